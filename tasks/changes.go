package tasks

import (
	"errors"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/tasks/internal/files"
)

// An output is of one version of its input: a file cannot be opened once it has changed,
// nor read to its end if it is written meanwhile. A newer version gets units of its own,
// once those of the older have ended, so that its outputs are the ones that stay.

// maxReruns is how often a job runs again the files that have changed under it.
const maxReruns = 2

var errKeptChanging = errors.New("kept changing while the job ran. Resume the job once it rests, or give the job a copy")

// follow adds the files that arrive in the input folder. It runs beside the event loop.
func (d *director) follow() {
	found := func(batch files.Batch) {
		units := d.run.lateUnits(batch)
		d.loop.post(func() { d.add(units) })
	}
	d.run.stop(d.run.inputs.Follow(d.loop.span, found, d.run.reject))
}

// addChanged adds the units of the files that have changed since they were listed, and
// reports whether there were any. No unit may be under way.
func (d *director) addChanged() bool {
	var listed, changed files.Batch
	for _, f := range d.listed {
		if !d.run.inputs.Stale(f) {
			listed = append(listed, f)
			continue
		}
		next, err := d.run.inputs.Reread(d.loop.span, f)
		if err == nil && d.reruns == maxReruns {
			err = errKeptChanging
		}
		if err != nil {
			d.run.reject(f.Name, err)
			continue
		}
		listed = append(listed, next)
		changed = append(changed, next)
	}
	d.listed = listed
	if len(changed) == 0 {
		return false
	}
	d.reruns++
	d.run.status.warn("running again what changed while the job ran: %s", changed.Summary())
	d.add(d.run.lateUnits(changed))
	return true
}

// lateUnits returns those to run of files that were found after the job's start.
// A unit whose output's name is taken then fails alone.
func (r *run) lateUnits(batch files.Batch) []files.Unit {
	work, err := r.workIn(batch)
	if err != nil {
		r.stop(err)
		return nil
	}
	for _, u := range work.Conflicts {
		r.status.fail(unitFailure(u.Name, u.OutputName()+" is already there"))
	}
	return work.Units
}

// reject counts a file that gives no units as one unit that has failed.
func (r *run) reject(name string, err error) {
	r.status.addUnits(1)
	r.status.fail(unitFailure(name, fault.From(err).Cause))
}
