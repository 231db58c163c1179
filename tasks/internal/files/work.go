package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
)

// Work is the units of a batch, sorted by what is in the output folder.
type Work struct {
	Batch Batch
	// Units need running.
	Units []Unit
	// Conflicts have an output that is there already, and that the job may neither keep nor replace.
	Conflicts []Unit
	// Done counts those whose outputs are current, or are to be kept.
	Done     int
	Warnings []string
}

// Bytes returns the size of the inputs of the units that need running.
func (w Work) Bytes() (total int64) {
	for _, u := range w.Units {
		total += u.Size()
	}
	return total
}

// Missing returns the work that is left in a batch.
func (o *Outputs) Missing(b Batch) (Work, error) {
	w := Work{Batch: b}
	if o.spec.Cut != nil {
		if err := o.removeSurplusChunks(b); err != nil {
			return w, err
		}
		w.Warnings = o.foreignChunks(b)
	}
	replaced := 0
	for _, f := range b {
		before := len(w.Units)
		for i := range f.units {
			u := Unit{Unit: &f.units[i], file: f}
			name := u.OutputName()
			existing, _ := os.Lstat(filepath.Join(o.spec.Output, name)) // nil, if there is none
			switch {
			// The outputs of a job that follows a folder are there to be taken away.
			case (existing != nil || o.spec.Follow) && o.progress.current(name, f, existing):
				w.Done++
			case existing == nil || o.progress.has(name):
				w.Units = append(w.Units, u)
			case o.spec.Existing == job.Overwrite:
				w.Units = append(w.Units, u)
				replaced++
			case o.spec.Existing == job.Skip:
				f.skipped = true
				w.Done++
			default:
				w.Conflicts = append(w.Conflicts, u)
			}
		}
		f.pending.Store(int64(len(w.Units) - before))
	}
	if replaced > 0 {
		w.Warnings = append(w.Warnings, fmt.Sprintf("replacing outputs that are already in %s: %d", o.spec.Output, replaced))
	}
	return w, nil
}

// removeSurplusChunks removes the job's own outputs of chunks that a file no longer has.
func (o *Outputs) removeSurplusChunks(b Batch) error {
	files, chunks := map[string]bool{}, map[string]bool{}
	for _, f := range b {
		files[f.Name] = true
		for _, u := range f.units {
			chunks[u.Name] = true
		}
	}
	for _, name := range o.progress.names() {
		chunk, isUnit := strings.CutSuffix(name, outputSuffix)
		file := strings.TrimSuffix(chunk, filepath.Ext(chunk))
		if !isUnit || chunks[chunk] || !files[file] {
			continue
		}
		if err := o.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return o.cannotWrite(err)
		}
	}
	return nil
}

// foreignChunks warns of outputs that would pass for a file's further chunks.
func (o *Outputs) foreignChunks(b Batch) (warnings []string) {
	for _, f := range b {
		if next := fmt.Sprintf("%s.%06d%s", f.Name, len(f.units)+1, outputSuffix); o.exists(next) {
			warnings = append(warnings, fmt.Sprintf("%s and any later chunks in %s are left from another job", next, o.spec.Output))
		}
	}
	return warnings
}

// CheckGatherName fails if the gather step's file is also the output of a unit of the batch.
func (o *Outputs) CheckGatherName(b Batch) error {
	if g := o.spec.Gather; g != nil && b.makes(g.File) {
		return fault.New(fault.Invalid, "the gather step's file %s is also a unit's output", g.File).Fix("Give it another name.")
	}
	return nil
}

// CheckNames returns why a job cannot begin, if the name of any of its outputs is taken.
func (o *Outputs) CheckNames(w Work, resumed bool) error {
	var taken []string
	for _, u := range w.Conflicts {
		taken = append(taken, u.OutputName())
	}
	if g := o.spec.Gather; g != nil && !o.progress.has(g.File) && o.spec.Existing == job.Refuse && o.exists(g.File) {
		taken = append(taken, g.File)
	}
	if len(taken) == 0 {
		return nil
	}
	e := fault.New(fault.Invalid, "%s already has %s", o.spec.Output, summarize(taken))
	switch {
	case resumed:
		return e.Fix("The job did not make that, so move it away and resume again.")
	case o.spec.Cut != nil:
		return e.Fix("Pass --overwrite to replace it, or give another --output.")
	}
	return e.Fix("Pass --skip-existing to keep what is there, or --overwrite to replace it, or give another --output.")
}
