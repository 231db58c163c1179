package tasks

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/journal"
)

const (
	// maxJobs is the most that a node directs at once.
	maxJobs = 32
	// statusEvery is how often a job's progress is told.
	statusEvery = 200 * time.Millisecond
)

var errCancelled = fault.New(fault.Failed, "the job was cancelled")

// Forecast returns a job's size and every node's verdict, and runs nothing.
func (s *Service) Forecast(ctx context.Context, spec job.Spec) (job.Forecast, error) {
	r, err := s.newRun(journal.Record{Spec: spec})
	if err != nil {
		return job.Forecast{}, err
	}
	todo, err := r.survey(ctx, false)
	if err != nil {
		return job.Forecast{}, err
	}
	f := job.Forecast{Units: len(todo.units), Bytes: todo.bytes(), Warnings: r.status.Warnings}
	v, _ := r.firstCall(ctx, todo.meanBytes(), false)
	for i, stage := range v {
		for _, one := range stage {
			n := one.Node
			f.Choices = append(f.Choices, job.Choice{
				Stage: r.stages[i].Name, Node: n.Member.Name, Local: n.Local, Reason: one.Reason, Gain: one.Gain,
				Slots: n.Slots, Speed: n.Speed, Load: n.Load, Temperature: n.Temperature, RTT: n.RTT,
			})
		}
	}
	if i := v.unmet(); i >= 0 {
		f.Problem = unsuitable(r.stages[i], v[i], nil)
	}
	return f, context.Cause(ctx)
}

// Run starts a job, or if req names one resumes it, and tells its status until it
// stops. The job is interrupted when ctx ends, unless it is detached: then Run
// returns after the first status. The error is for a job that did not start.
func (s *Service) Run(ctx context.Context, req job.Request, tell func(job.Status) error) error {
	record := journal.Record{Spec: req.Spec, Status: job.Status{ID: strings.ToLower(rand.Text()[:6])}}
	if req.Resume {
		var err error
		if record, err = s.resumable(req.ID); err != nil {
			return err
		}
	}
	clearance := s.mesh.Clearance()
	r, err := s.newRun(record)
	if err != nil {
		return err
	}
	r.detached = req.Detach
	done, err := s.life.Hold()
	if err != nil {
		return err
	}
	r.ctx, r.stop = context.WithCancelCause(s.life)
	interrupt := func() { r.stop(context.Canceled) }
	keep := context.AfterFunc(ctx, interrupt)
	defer keep()
	if err := s.claim(r); err != nil {
		done()
		return err
	}
	started := make(chan error, 1)
	go func() {
		defer done()
		defer s.unclaim(r)
		defer context.AfterFunc(clearance, func() { r.stop(context.Cause(clearance)) })()
		r.conduct(req.Resume, started)
	}()
	if err := <-started; err != nil {
		<-r.ended
		return err
	}
	if req.Detach {
		keep()
		return tell(r.snapshot())
	}
	for tell(r.snapshot()) == nil {
		select {
		case <-r.ended:
			return tell(r.snapshot())
		case <-time.After(statusEvery):
		}
	}
	interrupt()
	<-r.ended
	return nil
}

func claimOf(id string) string { return "job " + id }

func (s *Service) claim(r *run) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.claimed[r.id] != nil:
		return fault.New(fault.Invalid, "job %s is running", r.id).Fix("See it with `edged task status %s`.", r.id)
	case len(s.claimed) >= maxJobs:
		return fault.New(fault.Failed, "this node is already directing %d jobs", maxJobs).Fix("Wait for one, or cancel it.")
	}
	if r.release, err = state.Folder(s.dir).Claims().Take(claimOf(r.id)); errors.Is(err, state.ErrClaimed) {
		return fault.New(fault.Invalid, "job %s is running in another command", r.id).Fix("Stop that one with Ctrl-C, or wait for it to end.")
	} else if err != nil {
		return err
	}
	s.claimed[r.id], s.byTicket[r.pass.Ticket().ID] = r, r
	return nil
}

func (s *Service) unclaim(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.claimed, r.id)
	delete(s.byTicket, r.pass.Ticket().ID)
	r.release()
	close(r.ended)
}

func (s *Service) running(id string) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claimed[id]
}

func (s *Service) record(id string) (journal.Record, error) {
	record, err := s.journal.Load(id)
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.Invalid, "%s has no job %q", s.name(), id).Fix("See `edged task list`.")
	}
	return record, err
}

// resumable returns the job with the ID, or with none the latest, that has work left.
func (s *Service) resumable(id string) (journal.Record, error) {
	if id == "" {
		list := s.Jobs().Jobs
		if list = slices.DeleteFunc(list, func(j job.Status) bool { return !j.State.Resumable() }); len(list) == 0 {
			return journal.Record{}, fault.New(fault.Invalid, "%s has no job to resume", s.name()).Fix("See `edged task list`.")
		}
		id = list[len(list)-1].ID
	}
	// One whose client has just left takes a moment to stop.
	if r := s.running(id); r != nil && r.ctx.Err() != nil {
		<-r.ended
	}
	return s.withWorkLeft(id)
}

func (s *Service) withWorkLeft(id string) (journal.Record, error) {
	record, err := s.record(id)
	if now := record.Status.State; err == nil && now != job.Running && !now.Resumable() {
		err = fault.New(fault.Invalid, "job %s is %s", id, now).Fix("Start another with `edged task run`.")
	}
	return record, err
}

// Jobs lists those that were started here, oldest first.
func (s *Service) Jobs() (list job.List) {
	records, problems := s.journal.All()
	for _, err := range problems {
		list.Warnings = append(list.Warnings, fault.From(err).Cause)
	}
	for _, record := range records {
		status := record.Status
		if r := s.running(status.ID); r != nil {
			status = r.snapshot()
		} else if status.State == job.Running && state.Folder(s.dir).Claims().Held(claimOf(status.ID)) {
			status = s.afterDeath(status)
			status.State, status.Elapsed = job.Running, time.Since(status.Started)
		} else if again, err := s.journal.Load(status.ID); status.State == job.Running && err == nil {
			status = s.afterDeath(again.Status)
		}
		list.Jobs = append(list.Jobs, s.withObstacle(status))
	}
	return list
}

// afterDeath corrects the saved status of a job that this process is not running.
func (s *Service) afterDeath(status job.Status) job.Status {
	if status.State != job.Running {
		return status
	}
	made := map[string]bool{}
	_ = s.journal.Read(status.ID, func(e journal.Entry) { // resuming reports a log that cannot be read
		if e.Kind == journal.Made {
			made[e.Name] = true
		}
	})
	status.State, status.Done = job.Interrupted, max(status.Done, len(made))
	status.Units = max(status.Units, status.Done)
	return status
}

// Cancel ends a job for good. The outputs that it has made stay.
func (s *Service) Cancel(id string) (job.Status, error) {
	if r := s.running(id); r != nil {
		r.stop(errCancelled)
		<-r.ended
	}
	record, err := s.record(id)
	if err != nil {
		return record.Status, err
	}
	// The claim keeps it from being resumed meanwhile.
	r := &run{id: id, status: s.afterDeath(record.Status), ended: make(chan struct{})}
	r.ctx, r.stop = context.WithCancelCause(s.life)
	r.stop(errCancelled)
	r.pass = s.door.Issue()
	if err := s.claim(r); err != nil {
		return record.Status, err
	}
	defer s.unclaim(r)
	// Again, since another process may have ended it before the claim.
	if record, err = s.record(id); err != nil || record.Status.State == job.Cancelled {
		return record.Status, err
	}
	if record.Status.State == job.Done {
		return record.Status, fault.New(fault.Invalid, "job %s is already done", id)
	}
	record.Status = s.afterDeath(record.Status)
	if exists(record.Spec, tempFolder(id)) {
		// Whatever cannot be given its name is dropped, so that any job can be cancelled.
		if out, err := openOutputs(record.Spec, s.journal, id, newProgress(record.Unstamped)); err == nil {
			_ = errors.Join(out.settle(), out.root.RemoveAll(tempFolder(id)), out.root.Close())
		}
	}
	record.Status.State, record.Status.Problem = job.Cancelled, errCancelled
	return record.Status, s.journal.Save(record)
}
