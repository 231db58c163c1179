package tasks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/gather"
	"github.com/edged/edged/partition"
)

// maxUnits is the most in one job.
const maxUnits = 1_000_000

var errTooManyUnits = fault.New(fault.Invalid, "the job has more than %d units", maxUnits).Fix("Cut it into larger units, or into several jobs.")

// inputs is where a job's units lie.
type inputs struct {
	spec job.Spec
	// dir is the folder that the units' files are relative to, and only the one file of it that counts, if that is all.
	dir, only string
}

func findInputs(spec job.Spec) (inputs, error) {
	if spec.Input == "" {
		return inputs{spec: spec}, nil
	}
	info, err := os.Stat(spec.Input)
	output, _ := os.Stat(spec.Output) // it need not exist yet
	switch {
	case err != nil:
		return inputs{}, fault.New(fault.Invalid, "cannot read the input %s: %v", spec.Input, fault.Reason(err)).Fix("Give a file or a folder that the daemon's user may read.")
	case os.SameFile(info, output):
		return inputs{}, fault.New(fault.Invalid, "the input and the output are one folder, so outputs would be taken for inputs").Fix("Give another --output, which may lie inside the input.")
	case info.IsDir():
		return inputs{spec: spec, dir: spec.Input}, nil
	case spec.Follow || !info.Mode().IsRegular():
		return inputs{}, fault.New(fault.Invalid, "the input %s is not a folder", spec.Input).Fix("Give a folder or, without --follow, a plain file.")
	}
	return inputs{spec, filepath.Dir(spec.Input), filepath.Base(spec.Input)}, nil
}

// walk calls each for the input's files, at any depth but for the output folder.
// It returns the names of what it passed over for not being a plain file.
func (in inputs) walk(ctx context.Context, each func(name string, info fs.FileInfo) error) (passed []string, err error) {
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
		case errors.Is(err, fs.ErrNotExist) && !linked && name != "", err == nil && os.SameFile(info, output):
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

// inputFile is one version of a file of the input, with its units. A grid is one with no name.
type inputFile struct {
	name  string
	stamp stamp
	units []partition.Unit
	// open counts the units that are to run, and have neither their outputs nor been given up.
	open atomic.Int64
	// superseded says that one was dropped since the file had changed, and skipped that it has another job's output.
	superseded, skipped bool
}

// batch is some files, in the order of their units.
type batch []*inputFile

// makes reports whether a unit's output has the name.
func (b batch) makes(output string) bool {
	name, ok := strings.CutSuffix(output, outputSuffix)
	return ok && slices.ContainsFunc(b, func(f *inputFile) bool {
		return slices.ContainsFunc(f.units, func(u partition.Unit) bool { return u.Name == name })
	})
}

// unit is one that is to run.
type unit struct {
	*partition.Unit
	from *inputFile
	// gathers is the input of the gather step, and nil for any other.
	gathers *[]gather.Piece
}

// output returns the name of the unit's.
func (u unit) output() string {
	if u.gathers != nil {
		return u.Name
	}
	return u.Name + outputSuffix
}

// read makes units of one file. With an error, it returns the file with none.
func (in inputs) read(ctx context.Context, name string, info fs.FileInfo) (*inputFile, error) {
	units, err := in.cut(ctx, partition.File{Name: name, Size: info.Size()})
	return &inputFile{name: name, stamp: stampOf(info), units: units}, err
}

// reread is read for a file as it is now.
func (in inputs) reread(ctx context.Context, name string) (*inputFile, error) {
	info, err := os.Stat(filepath.Join(in.dir, name))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, fault.Reason(err))
	}
	return in.read(ctx, name, info)
}

func (in inputs) cut(ctx context.Context, file partition.File) (units []partition.Unit, err error) {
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
		if len(units) == maxUnits {
			return nil, errTooManyUnits
		}
		units = append(units, unit)
	}
	return units, nil
}

// list returns all the files that there are now.
func (in inputs) list(ctx context.Context) (b batch, warnings []string, err error) {
	if in.dir == "" {
		units, err := partition.Grid(in.spec.Grid)
		if err != nil {
			return nil, nil, fault.New(fault.Invalid, "%v", err)
		}
		return batch{{units: units}}, nil, nil
	}
	total := 0
	passed, err := in.walk(ctx, func(name string, info fs.FileInfo) error {
		f, err := in.read(ctx, name, info)
		b, total = append(b, f), total+len(f.units)
		if max(total, len(b)) > maxUnits {
			return errTooManyUnits
		}
		return err
	})
	if len(passed) > 0 {
		warnings = append(warnings, fmt.Sprintf("passing over what is not a plain file or a link to one: %s", some(passed)))
	}
	if err == nil && total == 0 {
		warnings = append(warnings, fmt.Sprintf("there is nothing to do in %s", in.spec.Input))
	}
	return b, warnings, err
}

// changed reports whether another version has taken a file's place. One that was only taken away has not changed.
func (in inputs) changed(f *inputFile) bool {
	if f.name == "" {
		return false
	}
	info, err := os.Stat(filepath.Join(in.dir, f.name))
	return err == nil && info.Mode().IsRegular() && stampOf(info) != f.stamp
}

// some lists the first few names.
func some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// open returns a unit's input, of the version that was listed and no other.
func (in inputs) open(u unit) (source, error) {
	if u.File == "" {
		return inMemory(u.Text()), nil
	}
	f, err := os.Open(filepath.Join(in.dir, u.File))
	if err != nil {
		return source{}, fmt.Errorf("cannot read %s: %w", u.File, fault.Reason(err))
	}
	info, err := f.Stat()
	if err == nil && stampOf(info) != u.from.stamp {
		err = fmt.Errorf("%s has changed since it was listed", u.File)
	}
	if err != nil {
		f.Close()
		return source{}, err
	}
	span := func(s partition.Span) io.Reader { return io.NewSectionReader(f, s.Offset, s.Length) }
	return exactly(&unchanged{io.MultiReader(span(u.Header), span(u.Body)), u.Size(), f, u.from}, u.Size(), f), nil
}

// unchanged reads from a file, and holds the last bytes back if the file has been written meanwhile.
type unchanged struct {
	rest io.Reader
	left int64
	file *os.File
	was  *inputFile
}

func (u *unchanged) Read(p []byte) (int, error) {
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
		return 0, fmt.Errorf("%s changed while it was read", u.was.name)
	}
	return n, nil
}
