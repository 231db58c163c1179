package tasks

import (
	"errors"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
)

// An output is of one version of its input: a file cannot be opened once it has changed,
// nor read to its end if it is written meanwhile. A newer version gets units of its own,
// once those of the older have ended, so that its outputs are the ones that stay.

// maxReruns is how often a job runs again the files that have changed under it.
const maxReruns = 2

var errKeptChanging = errors.New("kept changing while the job ran. Resume the job once it rests, or give the job a copy")

// fail gives a unit up, unless its input has changed, which may be why it failed.
func (d *director) fail(u unit, f job.Failure) {
	defer u.from.open.Add(-1)
	if !d.inputs.changed(u.from) {
		d.giveUp(f)
		return
	}
	u.from.superseded = true
	d.update(func(s *job.Status) { s.Units-- })
}

// reject counts a file that gives no units as one that has failed.
func (d *director) reject(name string, err error) {
	d.update(func(s *job.Status) { s.Units++ })
	d.giveUp(job.Failure{Unit: name, Status: -1, Why: fault.From(err).Cause})
}

// enqueue gives add the units to run of files that were found after the job's start.
func (d *director) enqueue(b batch, add func([]unit)) {
	t, err := d.sift(b)
	if err != nil {
		d.stop(err)
		return
	}
	for _, name := range t.taken {
		d.giveUp(job.Failure{Unit: strings.TrimSuffix(name, outputSuffix), Status: -1, Why: name + " is already there"})
	}
	add(t.units)
}

func (d *director) follow() {
	add := func(units []unit) { d.post(func() { d.add(units) }) }
	d.stop(d.inputs.follow(d.life, func(b batch) { d.enqueue(b, add) }, d.reject))
}

// rerun adds the units of the files that have changed since they were listed, and reports
// whether there were any. No unit may be under way.
func (d *director) rerun() bool {
	if d.ctx.Err() != nil {
		return false
	}
	var again batch
	var names []string
	for i, f := range d.listed {
		if f.skipped || !f.superseded && !d.inputs.changed(f) {
			continue
		}
		next, err := d.inputs.reread(d.life, f.name)
		if err == nil && d.reruns == maxReruns {
			err = errKeptChanging
		}
		if err != nil {
			d.reject(f.name, err)
			d.listed[i] = nil
			continue
		}
		d.listed[i], again, names = next, append(again, next), append(names, f.name)
	}
	d.listed = slices.DeleteFunc(d.listed, func(f *inputFile) bool { return f == nil })
	if len(again) == 0 {
		return false
	}
	d.reruns++
	d.warn("running again what changed while the job ran: %s", some(names))
	d.enqueue(again, d.add)
	return true
}
