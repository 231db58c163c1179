package user

import (
	"context"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks"
)

var _ api.Jobs = (*Service)(nil)

func (s *Service) withJobs(c *session, work func(*tasks.Initiator) error) error {
	audit := s.newAudit()
	defer func() { s.warnIfUnsaved("what was sent", audit.Close()) }()
	jobs := tasks.StartForUser(c.mesh, c.discovery, exchange.NewDoor(c.mesh, audit), string(s.folder))
	defer jobs.Close()
	return work(jobs)
}

// withJournal is for what needs only the journal.
func (s *Service) withJournal(work func(*tasks.Initiator) error) error {
	return s.withMesh(func(m *mesh.Mesh) error { return s.withJobs(&session{mesh: m}, work) })
}

// RunJob directs a job from this process.
func (s *Service) RunJob(ctx context.Context, req job.Request, tell func(job.Status) error) error {
	if req.Detach {
		return fault.New(fault.Invalid, "a user runs no daemon to leave a job to").Fix("Leave out --detach, and run the command in the background.")
	}
	// The job follows the user's rights itself, and so does not take their loss for an interruption.
	return s.withSession(ctx, func(_ context.Context, c *session) error {
		return s.withJobs(c, func(jobs *tasks.Initiator) error {
			var last job.State
			err := jobs.Run(ctx, req, func(status job.Status) error {
				last = status.State
				return tell(status)
			})
			if err == nil && last == job.Interrupted {
				return context.Cause(ctx) // as from a daemon
			}
			return err
		})
	})
}

// ForecastJob implements [api.Jobs].
func (s *Service) ForecastJob(ctx context.Context, spec job.Spec) (forecast job.Forecast, err error) {
	err = s.withSession(ctx, func(ctx context.Context, c *session) error {
		return s.withJobs(c, func(jobs *tasks.Initiator) (err error) {
			forecast, err = jobs.Forecast(ctx, spec)
			return err
		})
	})
	return forecast, err
}

// ListJobs lists those of all the user's commands.
func (s *Service) ListJobs(context.Context) (list job.List, err error) {
	err = s.withJournal(func(jobs *tasks.Initiator) error {
		list = jobs.Jobs()
		return nil
	})
	return list, err
}

// CancelJob ends for good a job that no command is running.
func (s *Service) CancelJob(_ context.Context, req api.CancelRequest) (status job.Status, err error) {
	err = s.withJournal(func(jobs *tasks.Initiator) (err error) {
		status, err = jobs.Cancel(req.ID)
		return err
	})
	return status, err
}
