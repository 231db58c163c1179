package tasks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
)

// todo is the units of a batch that need running.
type todo struct {
	batch batch
	units []unit
	// taken has the outputs that are there already, and that the job may neither keep nor replace.
	taken []string
}

func (t todo) bytes() (total int64) {
	for _, u := range t.units {
		total += u.Size()
	}
	return total
}

func (t todo) meanBytes() float64 { return float64(t.bytes()) / float64(max(len(t.units), 1)) }

// sift passes over the units of a batch whose outputs are current, and counts all of them.
func (r *run) sift(b batch) (todo, error) {
	t := todo{batch: b}
	if err := r.dropSurplus(b); err != nil {
		return t, err
	}
	var total, replaced int
	for _, f := range b {
		total += len(f.units)
		before := len(t.units)
		for i := range f.units {
			u := unit{Unit: &f.units[i], from: f}
			name := u.output()
			there, _ := os.Lstat(filepath.Join(r.spec.Output, name)) // nil, if it is not
			switch {
			// The outputs of a job that follows a folder are there to be taken away.
			case (there != nil || r.spec.Follow) && r.progress.current(name, f, there):
			case there == nil || r.progress.has(name):
				t.units = append(t.units, u)
			case r.spec.Existing == job.Overwrite:
				t.units, replaced = append(t.units, u), replaced+1
			case r.spec.Existing == job.Skip:
				f.skipped = true
			default:
				t.taken = append(t.taken, name)
			}
		}
		f.open.Store(int64(len(t.units) - before))
	}
	r.update(func(s *job.Status) {
		done := total - len(t.units) - len(t.taken)
		s.Units, s.Done, s.Earlier = s.Units+total, s.Done+done, s.Earlier+done
	})
	if replaced > 0 {
		r.warn("replacing outputs that are already in %s: %d", r.spec.Output, replaced)
	}
	return t, nil
}

// dropSurplus removes the job's own outputs of chunks that a file no longer has, and tells of another job's.
func (r *run) dropSurplus(b batch) error {
	if r.spec.Cut == nil {
		return nil
	}
	files, wanted := map[string]bool{}, map[string]bool{}
	for _, f := range b {
		files[f.name] = true
		for _, u := range f.units {
			wanted[u.Name] = true
		}
	}
	for _, name := range r.progress.names() {
		chunk, isChunk := strings.CutSuffix(name, outputSuffix)
		if !isChunk || wanted[chunk] || !files[strings.TrimSuffix(chunk, filepath.Ext(chunk))] {
			continue
		}
		if err := r.outputs.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return cannotWrite(r.spec.Output, err)
		}
	}
	for _, f := range b {
		if next := fmt.Sprintf("%s.%06d%s", f.name, len(f.units)+1, outputSuffix); exists(r.spec, next) {
			r.warn("%s and any later chunks in %s are left from another job", next, r.spec.Output)
		}
	}
	return nil
}

// survey returns the units that there are to run now. A job that follows its folder finds them later.
func (r *run) survey(ctx context.Context, resumed bool) (todo, error) {
	if r.spec.Follow && r.id != "" {
		return todo{}, nil
	}
	b, warnings, err := r.inputs.list(ctx)
	if err != nil {
		return todo{}, err
	}
	if resumed && len(b) == 0 {
		return todo{}, fault.New(fault.Invalid, "the input %s has no files now", r.spec.Input).Fix("Mount its disk or put them back, or end the job with `edged task cancel %s`.", r.id)
	}
	for _, w := range warnings {
		r.warn("%s", w)
	}
	t, err := r.sift(b)
	if err != nil {
		return t, err
	}
	if g := r.spec.Gather; g != nil {
		if b.makes(g.File) {
			return t, fault.New(fault.Invalid, "the gather step's file %s is also a unit's output", g.File).Fix("Give it another name.")
		}
		if !r.progress.has(g.File) && r.spec.Existing == job.Refuse && exists(r.spec, g.File) {
			t.taken = append(t.taken, g.File)
		}
	}
	if len(t.taken) == 0 {
		return t, nil
	}
	taken := fault.New(fault.Invalid, "%s already has %s", r.spec.Output, some(t.taken))
	switch {
	case resumed:
		return t, taken.Fix("The job did not make that, so move it away and resume again.")
	case r.spec.Cut != nil:
		return t, taken.Fix("Pass --overwrite to replace it, or give another --output.")
	}
	return t, taken.Fix("Pass --skip-existing to keep what is there, or --overwrite to replace it, or give another --output.")
}
