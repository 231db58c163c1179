package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/job"
)

// maxRequestBytes holds the longest query, however it is escaped.
const maxRequestBytes = 2 << 20

const restartRemedy = "If edged was upgraded, restart the daemon so that it matches this command."

// The path of each method. A query's is not that of the HTTP listener, as its answer has edged's own framing.
const (
	statusPath      = "/v1/status"
	reloadPath      = "/v1/reload"
	peersPath       = "/v1/peers"
	invitePath      = "/v1/invitations"
	membersPath     = "/v1/members"
	revokePath      = "/v1/revocations"
	keyPath         = "/v1/key"
	tokensPath      = "/v1/tokens"
	revokeTokenPath = "/v1/tokens/revocations"
	queryPath       = "/v1/rows"
	explainPath     = "/v1/plans"
	tablesPath      = "/v1/tables"
	forgetPath      = "/v1/tables/forget"
	auditPath       = "/v1/audit"
	eventsPath      = "/v1/events"
	watchPath       = "/v1/results"
	watchesPath     = "/v1/watches"
	dropPath        = "/v1/drops"
	jobsPath        = "/v1/jobs"
	forecastPath    = "/v1/forecasts"
	cancelPath      = "/v1/cancellations"
)

func routes(s Service) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+statusPath, get(s.Status))
	mux.Handle("GET "+peersPath, get(s.Peers))
	mux.Handle("POST "+invitePath, post(s.Invite))
	mux.Handle("GET "+membersPath, get(s.Members))
	mux.Handle("POST "+membersPath, post(s.SetMember))
	mux.Handle("POST "+revokePath, post(s.Revoke))
	mux.Handle("POST "+keyPath, post(s.ImportKey))
	mux.Handle("GET "+tokensPath, get(s.ListTokens))
	mux.Handle("POST "+tokensPath, post(s.CreateToken))
	mux.Handle("POST "+revokeTokenPath, post(s.RevokeToken))
	mux.Handle("POST "+queryPath, serveRows(s))
	mux.Handle("POST "+explainPath, post(s.Explain))
	mux.Handle("GET "+tablesPath, get(s.Tables))
	mux.Handle("GET "+auditPath, get(s.Audit))
	mux.Handle("POST "+watchPath, serveWatch(s))
	mux.Handle("POST "+watchesPath, post(s.CreateWatch))
	mux.Handle("GET "+watchesPath, get(s.ListWatches))
	mux.Handle("POST "+dropPath, post(s.DropWatch))
	mux.Handle("POST "+jobsPath, serveJob(s))
	mux.Handle("GET "+jobsPath, get(s.ListJobs))
	mux.Handle("POST "+forecastPath, post(s.ForecastJob))
	mux.Handle("POST "+cancelPath, post(s.CancelJob))
	if streams, ok := s.(Streams); ok {
		mux.Handle("POST "+eventsPath, servePublish(streams))
	}
	if reloader, ok := s.(Reloader); ok {
		mux.Handle("POST "+reloadPath, get(reloader.Reload))
	}
	if forgetter, ok := s.(Forgetter); ok {
		mux.Handle("POST "+forgetPath, post(forgetter.Forget))
	}
	mux.Handle("/", refuse(fault.New(fault.Invalid, "the daemon does not know this request").Fix(restartRemedy)))
	return mux
}

// guard ends a node's queries when it is lowered. Once it is ousted, its owner can
// still read its records, and everything else says why not.
func guard(c Clearance, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		clearance, path := c.Clearance(), r.URL.Path
		records := path == auditPath || r.Method == http.MethodGet && (path == jobsPath || path == membersPath)
		if err := c.Ousted(); err != nil && !records {
			writeError(w, err)
			return
		}
		if path == queryPath || path == explainPath || path == watchPath {
			ctx, cancel := life.Within(r.Context(), clearance)
			defer cancel()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	}
}

// get serves a method that takes no argument.
func get[Resp any](method func(context.Context) (Resp, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		resp, err := method(r.Context())
		reply(w, resp, err)
	}
}

// post serves a method whose argument is the request's body.
func post[Req, Resp any](method func(context.Context, Req) (Resp, error)) http.HandlerFunc {
	return withRequest(func(ctx context.Context, w http.ResponseWriter, req Req) {
		resp, err := method(ctx, req)
		reply(w, resp, err)
	})
}

// serveJob answers with a line of JSON for each status.
func serveJob(s Jobs) http.HandlerFunc {
	return withRequest(func(ctx context.Context, w http.ResponseWriter, req job.Request) {
		begun := false
		err := s.RunJob(ctx, req, func(status job.Status) error {
			w.Header().Set("Content-Type", "application/jsonl")
			begun = true
			if err := json.NewEncoder(w).Encode(status); err != nil {
				return err
			}
			return http.NewResponseController(w).Flush()
		})
		if err != nil && !begun {
			writeError(w, err)
		}
	})
}

// withRequest refuses a body that is not a Req.
func withRequest[Req any](serve func(context.Context, http.ResponseWriter, Req)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req, err := readRequest[Req](w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		serve(r.Context(), w, req)
	}
}

func refuse(err error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { writeError(w, err) }
}

func readRequest[Req any](w http.ResponseWriter, r *http.Request) (req Req, err error) {
	// Only once the body is read to its end does net/http notice a client leave.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return req, fault.New(fault.Invalid, "the request is larger than 2 MiB").Fix("Send a smaller one.")
	}
	if err != nil {
		return req, err
	}
	d := json.NewDecoder(bytes.NewReader(body))
	// An option from a newer client must not be dropped without a word.
	d.DisallowUnknownFields()
	if err := d.Decode(&req); err != nil {
		return req, fault.New(fault.Invalid, "the daemon cannot read the request: %v", err).Fix(restartRemedy)
	}
	return req, nil
}

func reply[Resp any](w http.ResponseWriter, resp Resp, err error) {
	if err != nil {
		writeError(w, err)
		return
	}
	WriteJSON(w, http.StatusOK, resp)
}

// problem is a [fault.Error] in JSON.
type problem struct {
	Kind   fault.Kind `json:"kind"`
	Cause  string     `json:"cause"`
	Remedy string     `json:"remedy,omitempty"`
	// Starting carries [ErrStarting].
	Starting bool `json:"starting,omitempty"`
}

func problemOf(err error) *problem {
	e := fault.From(err)
	return &problem{Kind: e.Kind, Cause: e.Cause, Remedy: e.Remedy, Starting: errors.Is(err, ErrStarting)}
}

func (p *problem) err() error {
	if p.Starting {
		return ErrStarting
	}
	return &fault.Error{Kind: p.Kind, Cause: p.Cause, Remedy: p.Remedy}
}

// StatusOf returns HTTP's for a kind of error.
func StatusOf(kind fault.Kind) int {
	switch kind {
	case fault.Invalid:
		return http.StatusBadRequest
	case fault.Refused:
		return http.StatusForbidden
	case fault.Unreachable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func writeError(w http.ResponseWriter, err error) {
	p := problemOf(err)
	WriteJSON(w, StatusOf(p.Kind), p)
}

// WriteJSON answers with one value.
func WriteJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone, so there is nobody to tell
}
