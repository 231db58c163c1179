package tasks

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/files"
	"github.com/edged/edged/tasks/internal/journal"
)

// maxJobs is the most that a member directs at once.
const maxJobs = 32

// registry knows a member's jobs: those in its journal, and which of them are running.
// A user's commands are separate processes, so a job is claimed in the folder too.
type registry struct {
	folder  state.Folder
	journal journal.Dir
	owner   string

	mu sync.Mutex
	// claimed holds each job that this process is starting, running or cancelling, by its ID.
	claimed map[string]*run
	// blocked holds why each detached job cannot be resumed yet.
	blocked map[string]*fault.Error
}

func newRegistry(folder state.Folder, owner string) *registry {
	return &registry{
		folder: folder, journal: journal.Dir(folder.Path("jobs")), owner: owner,
		claimed: map[string]*run{}, blocked: map[string]*fault.Error{},
	}
}

func claimName(id string) string { return "job " + id }

// claim keeps every other run off a job until release is called, which also closes r.ended.
func (g *registry) claim(r *run) (release func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.claimed[r.id] != nil:
		return nil, fault.New(fault.Invalid, "job %s is running", r.id).Fix("See it with `edged task status %s`.", r.id)
	case len(g.claimed) >= maxJobs:
		return nil, fault.New(fault.Failed, "this node is already directing %d jobs", maxJobs).Fix("Wait for one, or cancel it.")
	}
	unlock, err := g.folder.Claims().Take(claimName(r.id))
	if errors.Is(err, state.ErrClaimed) {
		return nil, fault.New(fault.Invalid, "job %s is running in another command", r.id).Fix("Stop that one with Ctrl-C, or wait for it to end.")
	}
	if err != nil {
		return nil, err
	}
	g.claimed[r.id] = r
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.claimed, r.id)
		unlock()
		close(r.ended)
	}, nil
}

// running returns the run of a job that this process has claimed, or nil.
func (g *registry) running(id string) *run {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.claimed[id]
}

// inUse reports whether any process has claimed a job.
func (g *registry) inUse(id string) bool { return g.folder.Claims().Held(claimName(id)) }

func (g *registry) trim() error { return g.journal.Trim(g.inUse) }

func (g *registry) load(id string) (journal.Record, error) {
	record, err := g.journal.Load(id)
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.Invalid, "%s has no job %q", g.owner, id).Fix("See `edged task list`.")
	}
	return record, err
}

// loadUnfinished fails for a job that has no work left.
func (g *registry) loadUnfinished(id string) (journal.Record, error) {
	record, err := g.load(id)
	if now := record.Status.State; err == nil && now != job.Running && !now.Resumable() {
		err = fault.New(fault.Invalid, "job %s is %s", id, now).Fix("Start another with `edged task run`.")
	}
	return record, err
}

// resumable returns the job with the ID, or with none the latest, that has work left.
func (g *registry) resumable(id string) (journal.Record, error) {
	if id == "" {
		stopped := slices.DeleteFunc(g.list().Jobs, func(j job.Status) bool { return !j.State.Resumable() })
		if len(stopped) == 0 {
			return journal.Record{}, fault.New(fault.Invalid, "%s has no job to resume", g.owner).Fix("See `edged task list`.")
		}
		id = stopped[len(stopped)-1].ID
	}
	// One whose client has just left takes a moment to stop.
	if r := g.running(id); r != nil && r.ctx.Err() != nil {
		<-r.ended
	}
	return g.loadUnfinished(id)
}

func (g *registry) list() (list job.List) {
	records, problems := g.journal.All()
	for _, err := range problems {
		list.Warnings = append(list.Warnings, fault.From(err).Cause)
	}
	for _, record := range records {
		status := g.current(record.Status)
		if why := g.blockedBy(status.ID); why != nil && status.State == job.Interrupted {
			status.Problem = why
		}
		list.Jobs = append(list.Jobs, status)
	}
	return list
}

// current brings a saved status up to date.
func (g *registry) current(saved job.Status) job.Status {
	if r := g.running(saved.ID); r != nil {
		return r.status.snapshot()
	}
	if saved.State != job.Running {
		return saved
	}
	if g.inUse(saved.ID) {
		status := g.replay(saved)
		status.State, status.Elapsed = job.Running, time.Since(status.Started)
		return status
	}
	// Its process has died, or else it has ended since it was read.
	record, err := g.journal.Load(saved.ID)
	if err != nil {
		return saved
	}
	return g.replay(record.Status)
}

// replay takes a job that was saved as running for interrupted, and counts the outputs in its log.
func (g *registry) replay(status job.Status) job.Status {
	if status.State != job.Running {
		return status
	}
	made := map[string]bool{}
	_ = g.journal.Read(status.ID, func(e journal.Entry) { // resuming reports a log that cannot be read
		if e.Kind == journal.Made {
			made[e.Name] = true
		}
	})
	status.State = job.Interrupted
	status.Done = max(status.Done, len(made))
	status.Units = max(status.Units, status.Done)
	return status
}

// cancel ends for good a job that is not running.
func (g *registry) cancel(id string) (job.Status, error) {
	record, err := g.load(id)
	if err != nil {
		return record.Status, err
	}
	// A run that has already stopped holds the claim, so that the job is not resumed meanwhile.
	stopped := &run{id: id, status: &tracker{status: g.replay(record.Status)}, ended: make(chan struct{})}
	stopped.ctx, stopped.stop = context.WithCancelCause(context.Background())
	stopped.stop(errCancelled)
	release, err := g.claim(stopped)
	if err != nil {
		return record.Status, err
	}
	defer release()

	// Again, since another process may have ended it before the claim.
	record, err = g.load(id)
	if err != nil || record.Status.State == job.Cancelled {
		return record.Status, err
	}
	if record.Status.State == job.Done {
		return record.Status, fault.New(fault.Invalid, "job %s is already done", id)
	}
	record.Status = g.replay(record.Status)
	files.NewOutputs(record, g.journal).CleanUp()
	record.Status.State, record.Status.Problem = job.Cancelled, errCancelled
	return record.Status, g.journal.Save(record)
}

// setBlocked notes why a detached job cannot be resumed, or with nil that it no longer waits.
func (g *registry) setBlocked(id string, why *fault.Error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if why == nil {
		delete(g.blocked, id)
		return
	}
	g.blocked[id] = why
}

func (g *registry) blockedBy(id string) *fault.Error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.blocked[id]
}
