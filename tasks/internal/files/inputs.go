// Package files is a job's files at its initiator: the inputs, cut into units and watched
// for changes, and the output folder, where each output appears once and whole.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/partition"
	"github.com/edged/edged/tasks/internal/transfer"
)

// MaxUnits is the most in one job.
const MaxUnits = 1_000_000

// ErrTooManyUnits stops a job that has more.
var ErrTooManyUnits = fault.New(fault.Invalid, "the job has more than %d units", MaxUnits).Fix("Cut it into larger units, or into several jobs.")

// Inputs is where a job's units lie.
type Inputs struct {
	spec job.Spec
	// dir is the folder that the units' files are relative to. It is empty for a grid.
	dir string
	// only names the file, if the input is one.
	only string
}

// FindInputs checks that a job's input is there, and reads none of it.
func FindInputs(spec job.Spec) (Inputs, error) {
	if spec.Input == "" {
		return Inputs{spec: spec}, nil
	}
	info, err := os.Stat(spec.Input)
	output, _ := os.Stat(spec.Output) // it need not exist yet
	switch {
	case err != nil:
		return Inputs{}, fault.New(fault.Invalid, "cannot read the input %s: %v", spec.Input, fault.Reason(err)).Fix("Give a file or a folder that the daemon's user may read.")
	case os.SameFile(info, output):
		return Inputs{}, fault.New(fault.Invalid, "the input and the output are one folder, so outputs would be taken for inputs").Fix("Give another --output, which may lie inside the input.")
	case info.IsDir():
		return Inputs{spec: spec, dir: spec.Input}, nil
	case spec.Follow || !info.Mode().IsRegular():
		return Inputs{}, fault.New(fault.Invalid, "the input %s is not a folder", spec.Input).Fix("Give a folder or, without --follow, a plain file.")
	}
	return Inputs{spec, filepath.Dir(spec.Input), filepath.Base(spec.Input)}, nil
}

// walk calls each for the input's files, at any depth but for the output folder.
// It returns the names of what it passed over for not being a plain file.
func (in Inputs) walk(ctx context.Context, each func(name string, info fs.FileInfo) error) (passed []string, err error) {
	output, _ := os.Stat(in.spec.Output) // it need not exist yet
	var visit func(name string, linked bool) error
	visit = func(name string, linked bool) error {
		path := filepath.Join(in.dir, name)
		info, err := os.Stat(path)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil && info.Mode().IsRegular():
			return each(name, info)
		case errors.Is(err, fs.ErrNotExist) && !linked && name != "":
			return nil // removed since its folder was read
		case err == nil && os.SameFile(info, output):
			return nil
		case linked || err == nil && !info.IsDir():
			passed = append(passed, name)
			return nil
		}
		entries, err := os.ReadDir(path)
		if err != nil && (name == "" || !errors.Is(err, fs.ErrNotExist)) {
			return fault.New(fault.Invalid, "cannot read %s: %v", path, fault.Reason(err)).Fix("Let the daemon's user read all of the input.")
		}
		for _, e := range entries {
			if in.spec.Follow && arriving(e.Name()) {
				continue
			}
			if err := visit(filepath.Join(name, e.Name()), e.Type()&fs.ModeSymlink != 0); err != nil {
				return err
			}
		}
		return nil
	}
	err = visit(in.only, false)
	return passed, err
}

// read makes units of one file. With an error, it returns the file with none.
func (in Inputs) read(ctx context.Context, name string, info fs.FileInfo) (*File, error) {
	units, err := in.cut(ctx, partition.File{Name: name, Size: info.Size()})
	return &File{Name: name, stamp: stampOf(info), units: units}, err
}

func (in Inputs) cut(ctx context.Context, file partition.File) (units []partition.Unit, err error) {
	path := filepath.Join(in.dir, file.Name)
	if in.spec.Cut == nil {
		if file.Size > spool.MaxSize {
			return nil, fault.New(fault.Invalid, "%s is larger than %d GiB", path, spool.MaxSize>>30).Fix("Cut it into chunks with [split].")
		}
		return partition.Files([]partition.File{file}), nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot read %s: %v", path, fault.Reason(err)).Fix("Let the daemon's user read all of the input.")
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { f.Close() })()
	for unit, err := range partition.Chunks(file, io.LimitReader(f, file.Size), *in.spec.Cut) {
		if err != nil {
			return nil, fault.New(fault.Invalid, "cannot cut the input into chunks: %v", err)
		}
		if len(units) == MaxUnits {
			return nil, ErrTooManyUnits
		}
		units = append(units, unit)
	}
	return units, nil
}

// List returns all the files that there are now.
func (in Inputs) List(ctx context.Context) (b Batch, warnings []string, err error) {
	if in.dir == "" {
		units, err := partition.Grid(in.spec.Grid)
		if err != nil {
			return nil, nil, fault.New(fault.Invalid, "%v", err)
		}
		return Batch{{units: units}}, nil, nil
	}
	total := 0
	passed, err := in.walk(ctx, func(name string, info fs.FileInfo) error {
		f, err := in.read(ctx, name, info)
		b = append(b, f)
		total += len(f.units)
		if max(total, len(b)) > MaxUnits {
			return ErrTooManyUnits
		}
		return err
	})
	if len(passed) > 0 {
		warnings = append(warnings, fmt.Sprintf("passing over what is not a plain file or a link to one: %s", summarize(passed)))
	}
	if err == nil && total == 0 {
		warnings = append(warnings, fmt.Sprintf("there is nothing to do in %s", in.spec.Input))
	}
	return b, warnings, err
}

// changed reports whether another version has taken a file's place. One that was only taken away has not changed.
func (in Inputs) changed(f *File) bool {
	if f.Name == "" {
		return false
	}
	info, err := os.Stat(filepath.Join(in.dir, f.Name))
	return err == nil && info.Mode().IsRegular() && stampOf(info) != f.stamp
}

// Supersede reports whether the file of a unit that has failed has changed. If so, it is to be run again.
func (in Inputs) Supersede(u Unit) bool {
	if !in.changed(u.file) {
		return false
	}
	u.file.superseded = true
	return true
}

// Stale reports whether a file must be run again. One that has another job's output never is.
func (in Inputs) Stale(f *File) bool { return !f.skipped && (f.superseded || in.changed(f)) }

// Reread returns a file as it is now.
func (in Inputs) Reread(ctx context.Context, f *File) (*File, error) {
	info, err := os.Stat(filepath.Join(in.dir, f.Name))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", f.Name, fault.Reason(err))
	}
	return in.read(ctx, f.Name, info)
}

// Open returns a unit's input, of the version that was listed and no other.
func (in Inputs) Open(u Unit) (transfer.Source, error) {
	if u.File == "" {
		return transfer.FromBytes(u.Text()), nil
	}
	f, err := os.Open(filepath.Join(in.dir, u.File))
	if err != nil {
		return transfer.Source{}, fmt.Errorf("cannot read %s: %w", u.File, fault.Reason(err))
	}
	info, err := f.Stat()
	if err == nil && stampOf(info) != u.file.stamp {
		err = fmt.Errorf("%s has changed since it was listed", u.File)
	}
	if err != nil {
		f.Close()
		return transfer.Source{}, err
	}
	span := func(s partition.Span) io.Reader { return io.NewSectionReader(f, s.Offset, s.Length) }
	r := &unchangedReader{rest: io.MultiReader(span(u.Header), span(u.Body)), left: u.Size(), file: f, was: u.file}
	return transfer.NewSource(r, u.Size(), func() { f.Close() }), nil
}

// unchangedReader reads from a file, and holds the last bytes back if the file has been written meanwhile.
type unchangedReader struct {
	rest io.Reader
	left int64
	file *os.File
	was  *File
}

func (u *unchangedReader) Read(p []byte) (int, error) {
	n, err := u.rest.Read(p)
	u.left -= int64(n)
	if u.left > 0 {
		return n, err
	}
	info, err := u.file.Stat()
	if err != nil {
		return 0, err
	}
	if stampOf(info).written() != u.was.stamp.written() {
		return 0, fmt.Errorf("%s changed while it was read", u.was.Name)
	}
	return n, nil
}
