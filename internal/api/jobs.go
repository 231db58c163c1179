package api

import (
	"context"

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
