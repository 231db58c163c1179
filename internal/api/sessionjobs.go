package api

import (
	"context"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

// ErrNoJob is the answer for a job that does not exist, or that the token may not see.
var ErrNoJob = fault.New(fault.Invalid, "this node has no such job at the token's level").Fix("List the jobs for their IDs.")

// ListJobs has the jobs whose level the token has.
func (s *Session) ListJobs(ctx context.Context) ([]job.Status, error) {
	list, err := read(ctx, s, s.auth.node.ListJobs)
	if err != nil {
		return nil, err
	}
	jobs := slices.DeleteFunc(list.Jobs, s.hides)
	for _, j := range jobs {
		if err := s.auditFailures(j); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// Job returns one that ListJobs would.
func (s *Session) Job(ctx context.Context, id string) (job.Status, error) {
	list, err := read(ctx, s, s.auth.node.ListJobs)
	if err != nil {
		return job.Status{}, err
	}
	i := slices.IndexFunc(list.Jobs, func(j job.Status) bool { return j.ID == id })
	if i < 0 {
		return job.Status{}, ErrNoJob
	}
	return s.deliverJob(list.Jobs[i])
}

// CancelJob ends one that ListJobs has.
func (s *Session) CancelJob(ctx context.Context, id string) (job.Status, error) {
	if s.token.ReadOnly {
		return job.Status{}, errReadOnly
	}
	if _, err := s.Job(ctx, id); err != nil {
		return job.Status{}, err
	}
	status, err := s.auth.node.CancelJob(ctx, CancelRequest{id})
	if err != nil {
		return job.Status{}, err
	}
	// Its level may have risen meanwhile.
	return s.deliverJob(status)
}

func (s *Session) hides(j job.Status) bool { return j.Level == nil || *j.Level > s.Member().Level }

func (s *Session) deliverJob(j job.Status) (job.Status, error) {
	if s.hides(j) {
		return job.Status{}, ErrNoJob
	}
	if err := s.auditFailures(j); err != nil {
		return job.Status{}, err
	}
	return j, nil
}

// failuresShown is how far a token has seen the failures of a job's run.
type failuresShown struct {
	started time.Time
	count   int
}

// auditFailures audits the failures of a job, which quote its programs. A console asks
// every few seconds, so they are recorded only when there are some that are new to the token.
func (s *Session) auditFailures(j job.Status) error {
	now := failuresShown{j.Started.UTC(), len(j.Failures)}
	if before, _ := s.token.shown.Load(j.ID); now.count == 0 || before == now {
		return nil
	}
	provenance := exchange.Provenance{Label: privacy.Label{Level: *j.Level}, Tables: []string{"job " + j.ID}}
	if err := s.data.Door.Deliver(s.data.Door.IssueFor(s.data.bearer), provenance, "error", int64(now.count), 0); err != nil {
		return err
	}
	s.token.shown.Store(j.ID, now)
	return nil
}
