package tasks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/journal"
	"github.com/edged/edged/internal/state"
	"github.com/edged/edged/partition"
)

// run is a job that this node directs, from its start or resumption until it stops.
type run struct {
	*Service
	credentials
	id     string
	spec   job.Spec
	stages []job.Stage
	// modules has the hash of each stage's, or "".
	modules []string
	inputs  inputs
	outputs *outputs

	ctx   context.Context
	stop  context.CancelCauseFunc
	ended chan struct{}
	// release frees the job for other processes.
	release func()

	mu     sync.Mutex
	status job.Status
	// units has those that this run must do, by their numbers on the board. The
	// gather step's comes last, and reads the outputs in gathered.
	units    []partition.Unit
	cut      map[string]stamp
	gathered []string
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

// unit returns one by its number, and the name of its output.
func (r *run) unit(number int) (u partition.Unit, output string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if u = r.units[number]; r.gathered != nil && number == len(r.units)-1 {
		return u, u.Name
	}
	return u, u.Name + outputSuffix
}

// input returns a module or a unit's input, for a worker.
func (r *run) input(it item) (source, error) {
	if i := slices.Index(r.modules, it.Module); it.Module != "" && i >= 0 {
		return openModule(r.stages[i].Wasm)
	}
	r.mu.Lock()
	if it.Module != "" || it.Unit < 0 || it.Unit >= len(r.units) {
		r.mu.Unlock()
		return source{}, errGone
	}
	u, gathered, isLast := r.units[it.Unit], r.gathered, it.Unit == len(r.units)-1
	cut := r.cut[u.File]
	r.mu.Unlock()
	if gathered != nil && isLast {
		return r.outputs.joined(gathered)
	}
	return r.inputs.open(u, cut)
}

// admit makes units known to workers, once the journal has the files that they were cut from.
func (r *run) admit(b batch) error {
	var entries []journal.Entry
	for name, stamp := range b.cut {
		entries = append(entries, journal.Entry{Kind: journal.Cut, Detail: stamp.String(), Name: name})
	}
	if len(entries) > 0 {
		if err := r.journal.Append(r.id, entries...); err != nil {
			return cannotWrite(string(r.journal), err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if maps.Copy(r.cut, b.cut); r.units == nil {
		r.units = b.units
	} else {
		r.units = append(r.units, b.units...)
	}
	if len(r.units) > maxUnits {
		return errTooManyUnits
	}
	return nil
}

func (r *run) save() error {
	return r.journal.Save(journal.Record{Spec: r.spec, Modules: r.modules, Status: r.snapshot()})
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
	if settleErr := r.outputs.settle(func(journal.Entry) {}); err == nil {
		err = settleErr
	}
	r.conclude(err)
	inUse := func(id string) bool { return state.Folder(r.dir).Claimed(claimOf(id)) }
	if err := errors.Join(r.save(), r.journal.Trim(inUse)); err != nil {
		r.warn("%s", fault.From(err).Cause)
	}
}

func (r *run) prepare(resumed bool) (d *director, err error) {
	var earlier progress
	if resumed {
		// Another process may have ended it before this one claimed it.
		if _, err := r.withWorkLeft(r.id); err != nil {
			return nil, err
		}
		earlier = progress{made: map[string]bool{}, cut: map[string]string{}}
		if r.outputs, err = openOutputs(r.spec, r.journal, r.id); err != nil {
			return nil, err
		}
		if err := r.outputs.settle(earlier.note); err != nil {
			return nil, err
		}
	}
	t, err := r.survey(r.ctx, earlier)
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
		if r.outputs, err = openOutputs(r.spec, r.journal, r.id); err != nil {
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
	return newDirector(r, t, earlier, v, bids), nil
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
