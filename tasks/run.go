package tasks

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/files"
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/journal"
	"github.com/edged/edged/tasks/internal/transfer"
)

// run is a job at its initiator, from its start or resumption until it stops.
type run struct {
	id     string
	spec   job.Spec
	stages []job.Stage
	// modules has the hash of each stage's, or "".
	modules []string
	// detached says that it is left to the daemon.
	detached    bool
	credentials transfer.Credentials

	inputs  files.Inputs
	outputs *files.Outputs
	status  *tracker
	journal journal.Dir
	// unstamped is carried over from its record.
	unstamped time.Time

	ctx  context.Context
	stop context.CancelCauseFunc
	// ended is closed once the job's claim is released.
	ended chan struct{}

	mu sync.Mutex
	// units has those that this run must do, by their numbers in the scheduler.
	units []files.Unit
}

// newRun checks a job for its initiator, and reads nothing but its modules.
func newRun(record journal.Record, self privacy.Member, pass exchange.Pass, j journal.Dir) (*run, error) {
	spec, err := resolveSpec(record.Spec, self)
	if err != nil {
		return nil, err
	}
	record.Spec = spec
	id, stages := record.Status.ID, spec.AllStages()
	label := privacy.NewLabel(*spec.Level, self.Name, spec.Allow)
	outputLabel := label.Join(record.Label)
	if why := outputLabel.Shortfall(self); why != "" {
		return nil, fault.New(fault.Refused, "job %s has outputs that are labelled %v, and %s now %s", id, outputLabel, self.Name, why).
			Fix("Cancel it, and start another job.")
	}
	status := job.Status{
		ID: id, State: job.Running, Started: time.Now(),
		Input: spec.Input, Output: spec.Output, Follow: spec.Follow, Level: new(outputLabel.Level),
	}
	for _, stage := range stages {
		status.Stages = append(status.Stages, stage.Name)
	}
	modules, err := hashModules(stages, record)
	if err != nil {
		return nil, err
	}
	inputs, err := files.FindInputs(spec)
	if err != nil {
		return nil, err
	}
	return &run{
		id: id, spec: spec, stages: stages, modules: modules,
		credentials: transfer.Credentials{Pass: pass, Provenance: exchange.Provenance{Label: label, Tables: []string{"job " + id}}},
		inputs:      inputs, outputs: files.NewOutputs(record, j), status: &tracker{status: status, outputLabel: outputLabel},
		journal: j, unstamped: record.Unstamped, ended: make(chan struct{}),
	}, nil
}

// resolveSpec is [job.Spec.Resolve], with the level that the job has at its initiator.
func resolveSpec(spec job.Spec, self privacy.Member) (job.Spec, error) {
	spec, err := spec.Resolve()
	switch {
	case err != nil:
		return spec, err
	case spec.Cut != nil && spec.Existing == job.Skip:
		return spec, fault.New(fault.Invalid, "--skip-existing cannot go with split, as a chunk's name does not tell which records it had").
			Fix("Go on with `edged task resume`, or pass --overwrite.")
	case spec.Level == nil:
		spec.Level = &self.Level
	case *spec.Level > self.Level:
		return spec, fault.New(fault.Invalid, "the job's level is %d, above %s's %d, so its outputs could not come home", *spec.Level, self.Name, self.Level).
			Fix("Give it level %d or less.", self.Level)
	}
	return spec, nil
}

// hashModules fails if a module is not the one with which the job began.
func hashModules(stages []job.Stage, record journal.Record) ([]string, error) {
	hashes := make([]string, len(stages))
	for i, stage := range stages {
		if stage.Wasm != "" {
			hash, err := files.HashModule(stage.Wasm)
			if err != nil {
				return nil, err
			}
			hashes[i] = hash
		}
		if i < len(record.Modules) && record.Modules[i] != hashes[i] {
			return nil, fault.New(fault.Invalid, "%s has changed since job %s began", stage.Wasm, record.Status.ID).
				Fix("Put the old module back, or start another job.")
		}
	}
	return hashes, nil
}

// listWork returns the units that there are to run now.
func (r *run) listWork(ctx context.Context, resumed bool) (files.Work, error) {
	batch, warnings, err := r.inputs.List(ctx)
	if err != nil {
		return files.Work{}, err
	}
	if resumed && len(batch) == 0 {
		return files.Work{}, fault.New(fault.Invalid, "the input %s has no files now", r.spec.Input).
			Fix("Mount its disk or put them back, or end the job with `edged task cancel %s`.", r.id)
	}
	r.status.warnAll(warnings)
	work, err := r.workIn(batch)
	if err != nil {
		return work, err
	}
	return work, r.outputs.CheckGatherName(batch)
}

// workIn returns the units of a batch that need running, and counts all of them in the status.
func (r *run) workIn(batch files.Batch) (files.Work, error) {
	work, err := r.outputs.Missing(batch)
	if err != nil {
		return work, err
	}
	r.status.warnAll(work.Warnings)
	r.status.update(func(s *job.Status) {
		s.Units += work.Done + len(work.Units) + len(work.Conflicts)
		s.Done += work.Done
		s.Earlier += work.Done
	})
	return work, nil
}

// demand returns what the job asks of its workers.
func (r *run) demand(work files.Work) demand {
	return demand{stages: r.stages, label: r.credentials.Provenance.Label, unitBytes: float64(work.Bytes()) / float64(max(len(work.Units), 1))}
}

// addUnits numbers units, and returns how many the run has now.
func (r *run) addUnits(units ...files.Unit) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.units = append(r.units, units...)
	return len(r.units)
}

func (r *run) unit(number int) (files.Unit, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if number < 0 || number >= len(r.units) {
		return files.Unit{}, false
	}
	return r.units[number], true
}

// openInput returns a module or a unit's input, for a worker.
func (r *run) openInput(item jobwire.Item) (transfer.Source, error) {
	if item.Module != "" {
		i := slices.Index(r.modules, item.Module)
		if i < 0 {
			return transfer.Source{}, transfer.ErrGone
		}
		return files.OpenModule(r.stages[i].Wasm)
	}
	u, ok := r.unit(item.Unit)
	switch {
	case !ok:
		return transfer.Source{}, transfer.ErrGone
	case u.IsGather():
		return r.outputs.OpenGathered(u).With(r.outputProvenance()), nil
	}
	return r.inputs.Open(u)
}

// outputProvenance returns that of all that the job has made, in this run and earlier ones.
func (r *run) outputProvenance() exchange.Provenance {
	label := r.status.label()
	provenance := r.credentials.Provenance.Join(exchange.Provenance{Label: label})
	for _, stage := range r.spec.Stages {
		provenance = provenance.Join(jobwire.CommandProvenance(stage.Command, label))
	}
	return provenance
}

// raiseLabel gives the job the label of a result. It must succeed before the result is stored, or
// shown in the status: a token sees the jobs of its level, with their failures' text.
func (r *run) raiseLabel(label privacy.Label) error {
	if changed := r.status.joinLabel(label); !changed {
		return nil
	}
	return r.save()
}

func (r *run) save() error {
	return r.journal.Save(journal.Record{
		Spec: r.spec, Modules: r.modules, Status: r.status.snapshot(),
		Detached: r.detached, Label: r.outputProvenance().Label, Unstamped: r.unstamped,
	})
}

// beginNew records a job before it makes its folder of temporary files, which after a kill only the record leads to.
func (r *run) beginNew() error {
	if err := r.outputs.Open(); err != nil {
		return err
	}
	if err := r.save(); err != nil {
		return err
	}
	if err := r.outputs.Begin(); err != nil {
		return errors.Join(err, r.journal.Remove(r.id))
	}
	return nil
}

// beginAgain is for a job that has a record, which stays as it was if the folder cannot be made.
func (r *run) beginAgain() error {
	if err := r.outputs.Begin(); err != nil {
		return err
	}
	if err := r.save(); err != nil {
		r.outputs.Abandon()
		return err
	}
	return nil
}
