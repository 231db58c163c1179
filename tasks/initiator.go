package tasks

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/files"
	"github.com/edged/edged/tasks/internal/journal"
	"github.com/edged/edged/tasks/internal/transfer"
	"github.com/edged/edged/tasks/internal/worker"
)

// statusInterval is how often a job's progress is told.
const statusInterval = 200 * time.Millisecond

var errCancelled = fault.New(fault.Failed, "the job was cancelled")

// cluster is a node's discovery, or a user's client of it.
type cluster interface{ Snapshot() discovery.Snapshot }

// network is how a job reaches its workers.
type network struct {
	mesh      *mesh.Mesh
	cluster   cluster
	door      *exchange.Door
	auctions  *auctioneer
	transfers *transfer.Service
	// local is this node's own worker, or nil for a user.
	local *worker.Worker
}

// Initiator directs the jobs that are submitted to a member. It is safe for concurrent use.
type Initiator struct {
	network
	jobs      *registry
	span      *life.Span
	protocols []string
}

func newInitiator(m *mesh.Mesh, c cluster, door *exchange.Door, folder state.Folder) *Initiator {
	span := life.New()
	return &Initiator{
		network: network{mesh: m, cluster: c, door: door, auctions: newAuctioneer(m, c), transfers: transfer.New(m, door, span)},
		jobs:    newRegistry(folder, m.Self().Name),
		span:    span,
	}
}

func (in *Initiator) serve(handlers map[string]func(*mesh.Stream)) {
	for protocol, handler := range handlers {
		in.mesh.Handle(protocol, handler)
		in.protocols = append(in.protocols, protocol)
	}
}

// Close interrupts the jobs that are running.
func (in *Initiator) Close() {
	for _, protocol := range in.protocols {
		in.mesh.Unhandle(protocol)
	}
	in.span.End(errStopping)
}

// Jobs lists those that were started here, oldest first.
func (in *Initiator) Jobs() job.List { return in.jobs.list() }

// Forecast returns a job's size and every node's verdict, and runs nothing.
// Outputs that are in the way give a warning, and their units count.
func (in *Initiator) Forecast(ctx context.Context, spec job.Spec) (job.Forecast, error) {
	r, err := newRun(journal.Record{Spec: spec}, in.mesh.Self(), in.door.Issue(), in.jobs.journal)
	if err != nil {
		return job.Forecast{}, err
	}
	work, err := r.listWork(ctx, false)
	if err != nil {
		return job.Forecast{}, err
	}
	if err := r.outputs.CheckNames(work, false); err != nil {
		e := fault.From(err)
		r.status.warn("%s, which a real run will not replace. %s", e.Cause, strings.TrimSuffix(e.Remedy, "."))
		work.Units = append(work.Units, work.Conflicts...)
	}
	bids := in.auctions.first(ctx, r.demand(work), false)
	f := job.Forecast{Units: len(work.Units), Bytes: work.Bytes(), Warnings: r.status.snapshot().Warnings, Choices: bids.verdicts.choices(r.stages)}
	if i := bids.verdicts.unmet(); i >= 0 {
		f.Problem = errCannotStart(r.stages[i], bids.verdicts[i], r.credentials.Provenance.Label)
	}
	return f, context.Cause(ctx)
}

// Run starts a job, or if req names one resumes it, and tells its status until it
// stops. The job is interrupted when ctx ends, unless it is detached: then Run
// returns after the first status. The error is for a job that did not start.
func (in *Initiator) Run(ctx context.Context, req job.Request, tell func(job.Status) error) error {
	record := journal.Record{Spec: req.Spec, Status: job.Status{ID: strings.ToLower(rand.Text()[:6])}}
	if req.Resume {
		var err error
		record, err = in.jobs.resumable(req.ID)
		if err != nil {
			return err
		}
	}
	// Taken first, so that no loss of rights can fall between it and the checks.
	clearance := in.mesh.Clearance()
	r, err := newRun(record, in.mesh.Self(), in.door.Issue(), in.jobs.journal)
	if err != nil {
		return err
	}
	r.detached = req.Detach
	r.ctx, r.stop = context.WithCancelCause(in.span)
	interrupt := func() { r.stop(context.Canceled) }
	detach := context.AfterFunc(ctx, interrupt)
	defer detach()

	if err := in.launch(clearance, r, req.Resume); err != nil {
		return err
	}
	if req.Detach {
		detach()
		return tell(r.status.snapshot())
	}
	for tell(r.status.snapshot()) == nil {
		select {
		case <-r.ended:
			return tell(r.status.snapshot())
		case <-time.After(statusInterval):
		}
	}
	interrupt()
	<-r.ended
	return nil
}

// launch runs a job in a goroutine, and returns once it has begun. One that cannot begin leaves no trace.
// The job stops when the clearance ends.
func (in *Initiator) launch(clearance context.Context, r *run, resumed bool) error {
	done, err := in.span.Hold()
	if err != nil {
		return err
	}
	release, err := in.jobs.claim(r)
	if err != nil {
		r.stop(err)
		done()
		return err
	}
	begun := make(chan error, 1)
	go func() {
		defer done()
		defer release()
		defer in.transfers.Offer(transfer.Initiator, r.credentials, r.openInput)()
		defer context.AfterFunc(clearance, func() { r.stop(context.Cause(clearance)) })()
		defer r.stop(nil)
		defer r.outputs.Close()

		d, err := in.prepare(r, resumed)
		begun <- err
		if err == nil {
			in.conclude(r, d.direct())
		}
	}()
	err = <-begun
	if err != nil {
		<-r.ended
	}
	return err
}

// prepare finds a job's units and workers. Only then does a new job touch the disk.
func (in *Initiator) prepare(r *run, resumed bool) (*director, error) {
	if resumed {
		// Another process may have ended it before this one claimed it.
		if _, err := in.jobs.loadUnfinished(r.id); err != nil {
			return nil, err
		}
		if err := r.outputs.Open(); err != nil {
			return nil, err
		}
		if err := r.outputs.Recover(); err != nil {
			return nil, err
		}
	}
	var work files.Work
	// A job that follows its folder finds its units as it runs.
	if !r.spec.Follow {
		var err error
		work, err = r.listWork(r.ctx, resumed)
		if err != nil {
			return nil, err
		}
		if err := r.outputs.CheckNames(work, resumed); err != nil {
			return nil, err
		}
	}
	bids := in.auctions.first(r.ctx, r.demand(work), true)
	if r.ctx.Err() != nil {
		return nil, context.Cause(r.ctx)
	}
	if i := bids.verdicts.unmet(); i >= 0 {
		if resumed {
			return nil, errNoWorker(r.stages[i], bids.verdicts[i], nil)
		}
		return nil, errCannotStart(r.stages[i], bids.verdicts[i], r.credentials.Provenance.Label)
	}
	begin := r.beginNew
	if resumed {
		begin = r.beginAgain
	}
	if err := begin(); err != nil {
		return nil, err
	}
	return newDirector(r, in.network, work, bids), nil
}

// conclude records how a job has stopped.
func (in *Initiator) conclude(r *run, cause error) {
	if err := r.outputs.Recover(); cause == nil {
		cause = err
	}
	r.status.update(func(s *job.Status) {
		s.Elapsed = time.Since(s.Started)
		s.State, s.Problem = outcome(*s, r.detached, cause, in.mesh.Ousted())
	})
	if err := errors.Join(r.save(), in.jobs.trim()); err != nil {
		r.status.warn("%s", fault.From(err).Cause)
	}
}

// outcome returns the state of a job that has stopped for a cause, or for none, and what its owner is told.
func outcome(s job.Status, detached bool, cause, ousted error) (job.State, *fault.Error) {
	resume := "`edged task resume " + s.ID + "`"
	switch {
	case errors.Is(cause, errCancelled):
		return job.Cancelled, errCancelled
	case errors.Is(cause, context.Canceled):
		return job.Interrupted, fault.New(fault.Failed, "the job was interrupted").Fix("Go on with %s.", resume)
	case errors.Is(cause, errStopping) && detached:
		return job.Interrupted, errStopping.Fix("The job goes on when it starts again.")
	case errors.Is(cause, errStopping):
		return job.Interrupted, errStopping.Fix("Once it runs again, go on with %s.", resume)
	case cause != nil && ousted != nil:
		return job.Failed, fault.From(ousted)
	case cause != nil:
		e := fault.From(cause)
		return job.Failed, e.Fix("%s Then go on with %s.", e.Remedy, resume)
	case s.Failed > 0:
		return job.Failed, fault.New(fault.Failed, "%d of %d units failed", s.Failed, s.Units).Fix("Mend them, and try those again with %s.", resume)
	}
	return job.Done, nil
}

// Cancel ends a job for good. The outputs that it has made stay.
func (in *Initiator) Cancel(id string) (job.Status, error) {
	if r := in.jobs.running(id); r != nil {
		r.stop(errCancelled)
		<-r.ended
	}
	return in.jobs.cancel(id)
}
