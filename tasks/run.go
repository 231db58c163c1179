package tasks

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/journal"
)

// run is a job that this node directs, from its start or resumption until it stops.
type run struct {
	*Service
	credentials
	id     string
	spec   job.Spec
	stages []job.Stage
	// modules has the hash of each stage's, or "".
	modules  []string
	inputs   inputs
	outputs  *outputs
	progress *progress
	// detached says that it is left to the daemon.
	detached bool

	ctx   context.Context
	stop  context.CancelCauseFunc
	ended chan struct{}
	// release frees the job for other processes.
	release func()

	mu     sync.Mutex
	status job.Status
	// units has those that this run must do, by their numbers on the board.
	units []unit
	// outputLabel is the job's, joined with that of every result.
	outputLabel privacy.Label
}

func (r *run) update(change func(*job.Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

func (r *run) snapshot() job.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.status
	if s.Nodes = slices.Clone(s.Nodes); s.State == job.Running {
		s.Elapsed = time.Since(s.Started)
	}
	return s
}

// credit changes a node's share.
func (r *run) credit(node string, change func(*job.Share)) {
	r.update(func(s *job.Status) {
		i := slices.IndexFunc(s.Nodes, func(n job.Share) bool { return n.Node == node })
		if i < 0 {
			i, s.Nodes = len(s.Nodes), append(s.Nodes, job.Share{Node: node})
		}
		change(&s.Nodes[i])
	})
}

func (r *run) giveUp(f job.Failure) {
	r.update(func(s *job.Status) {
		if s.Failed++; len(s.Failures) < job.MaxFailures {
			s.Failures = append(s.Failures, f)
		}
	})
}

func (r *run) unit(number int) unit {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.units[number]
}

// input returns a module or a unit's input, for a worker.
func (r *run) input(it item) (source, error) {
	if i := slices.Index(r.modules, it.Module); it.Module != "" && i >= 0 {
		return openModule(r.stages[i].Wasm)
	}
	r.mu.Lock()
	known := it.Module == "" && it.Unit >= 0 && it.Unit < len(r.units)
	r.mu.Unlock()
	if !known {
		return source{}, errGone
	}
	u := r.unit(it.Unit)
	if u.gathers != nil {
		return r.outputs.joined(*u.gathers).withProvenance(r.outputProvenance()), nil
	}
	return r.inputs.open(u)
}

// admit makes units known to workers.
func (r *run) admit(units []unit) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.units)+len(units) > maxUnits {
		return errTooManyUnits
	}
	r.units = append(r.units, units...)
	return nil
}

func (r *run) save() error {
	return r.journal.Save(journal.Record{
		Spec: r.spec, Modules: r.modules, Status: r.snapshot(), Detached: r.detached, Label: r.outputProvenance().Label, Unstamped: r.progress.unstamped,
	})
}

// conduct runs the job. It first sends on started whether it could begin, and if not leaves no trace.
func (r *run) conduct(resumed bool, started chan<- error) {
	defer r.stop(nil)
	defer func() {
		if r.outputs != nil {
			r.outputs.root.Close()
		}
	}()
	d, err := r.prepare(resumed)
	if started <- err; err != nil {
		return
	}
	err = d.direct()
	if settleErr := r.outputs.settle(); err == nil {
		err = settleErr
	}
	r.conclude(err)
	inUse := func(id string) bool { return state.Folder(r.dir).Claims().Held(claimOf(id)) }
	if err := errors.Join(r.save(), r.journal.Trim(inUse)); err != nil {
		r.warn("%s", fault.From(err).Cause)
	}
}

func (r *run) prepare(resumed bool) (d *director, err error) {
	if resumed {
		// Another process may have ended it before this one claimed it.
		if _, err := r.withWorkLeft(r.id); err != nil {
			return nil, err
		}
		if r.outputs, err = openOutputs(r.spec, r.journal, r.id, r.progress); err != nil {
			return nil, err
		}
		if err := r.outputs.settle(); err != nil {
			return nil, err
		}
	}
	t, err := r.survey(r.ctx, resumed)
	if err != nil {
		return nil, err
	}
	v, bids := r.firstCall(r.ctx, t.meanBytes(), true)
	if r.ctx.Err() != nil {
		return nil, context.Cause(r.ctx)
	}
	if i := v.unmet(); i >= 0 {
		return nil, unsuitable(r.stages[i], v[i], nil)
	}
	if !resumed {
		if r.outputs, err = openOutputs(r.spec, r.journal, r.id, r.progress); err != nil {
			return nil, err
		}
	}
	if err := r.outputs.root.Mkdir(tempFolder(r.id), 0o777); err != nil {
		return nil, cannotWrite(r.spec.Output, err)
	}
	if err := r.save(); err != nil {
		_ = r.outputs.root.Remove(tempFolder(r.id)) // err is the failure to report
		return nil, err
	}
	return newDirector(r, t, v, bids), nil
}

// conclude sets the state in which the job has stopped.
func (r *run) conclude(err error) {
	r.update(func(s *job.Status) {
		s.Elapsed = time.Since(s.Started)
		again := "`edged task resume " + r.id + "`"
		switch {
		case errors.Is(err, errCancelled):
			s.State, s.Problem = job.Cancelled, errCancelled
		case errors.Is(err, context.Canceled):
			s.State, s.Problem = job.Interrupted, fault.New(fault.Failed, "the job was interrupted").Fix("Go on with %s.", again)
		case errors.Is(err, errStopping) && r.detached:
			s.State, s.Problem = job.Interrupted, errStopping.Fix("The job goes on when it starts again.")
		case errors.Is(err, errStopping):
			s.State, s.Problem = job.Interrupted, errStopping.Fix("Once it runs again, go on with %s.", again)
		case err != nil && r.mesh.Ousted() != nil:
			s.State, s.Problem = job.Failed, fault.From(r.mesh.Ousted())
		case err != nil:
			e := fault.From(err)
			s.State, s.Problem = job.Failed, e.Fix("%s Then go on with %s.", e.Remedy, again)
		case s.Failed > 0:
			s.State, s.Problem = job.Failed, fault.New(fault.Failed, "%d of %d units failed", s.Failed, s.Units).Fix("Mend them, and try those again with %s.", again)
		default:
			s.State = job.Done
		}
	})
}
