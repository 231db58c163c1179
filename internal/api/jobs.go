package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
)

// Jobs is the part of a [Service] that offloads work.
type Jobs interface {
	// RunJob starts or resumes a job, and tells its status until it stops. Unless
	// it is detached, the job is interrupted when ctx ends. The error is for a job that did not start.
	RunJob(ctx context.Context, req job.Request, tell func(job.Status) error) error
	ForecastJob(ctx context.Context, spec job.Spec) (job.Forecast, error)
	ListJobs(ctx context.Context) (job.List, error)
	CancelJob(ctx context.Context, req CancelRequest) (job.Status, error)
}

// CancelRequest names the job to end for good.
type CancelRequest struct {
	ID string `json:"id"`
}

const (
	jobsPath     = "/v1/jobs"
	forecastPath = "/v1/forecasts"
	cancelPath   = "/v1/cancellations"
)

// serveJob answers with a line of JSON for each status.
func serveJob(s Jobs) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req, err := readRequest[job.Request](w, r)
		begun := false
		if err == nil {
			err = s.RunJob(r.Context(), req, func(status job.Status) error {
				w.Header().Set("Content-Type", "application/jsonl")
				begun = true
				if err := json.NewEncoder(w).Encode(status); err != nil {
					return err
				}
				return http.NewResponseController(w).Flush()
			})
		}
		if err != nil && !begun {
			writeError(w, err)
		}
	}
}

// RunJob implements [Jobs].
func (c *Client) RunJob(ctx context.Context, req job.Request, tell func(job.Status) error) error {
	r, err := c.open(ctx, http.MethodPost, jobsPath, req)
	if err != nil {
		return err
	}
	defer r.Close()
	for dec, id := json.NewDecoder(r), ""; ; {
		var status job.Status
		if err := dec.Decode(&status); err != nil && (ctx.Err() != nil || id == "") {
			return c.explain(ctx, err)
		} else if err != nil {
			return fault.From(c.explain(ctx, io.ErrUnexpectedEOF)).Fix("Once it runs again, go on with `edged task resume %s`.", id)
		}
		id = status.ID
		if err := tell(status); err != nil || req.Detach || status.State != job.Running {
			return err
		}
	}
}

// ForecastJob implements [Jobs]. It takes as long as cutting the input does.
func (c *Client) ForecastJob(ctx context.Context, spec job.Spec) (job.Forecast, error) {
	return await[job.Forecast](ctx, c, http.MethodPost, forecastPath, spec)
}

// ListJobs implements [Jobs].
func (c *Client) ListJobs(ctx context.Context) (job.List, error) {
	return call[job.List](ctx, c, http.MethodGet, jobsPath, nil)
}

// CancelJob implements [Jobs]. It returns once the job has stopped.
func (c *Client) CancelJob(ctx context.Context, req CancelRequest) (job.Status, error) {
	return await[job.Status](ctx, c, http.MethodPost, cancelPath, req)
}
