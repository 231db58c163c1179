package tasks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/spool"
	"github.com/edged/edged/partition"
)

// maxUnits is the most in one job.
const maxUnits = 1_000_000

var errTooManyUnits = fault.New(fault.Invalid, "the job has more than %d units", maxUnits).Fix("Cut it into larger units, or into several jobs.")

// stamp tells whether a file has changed.
type stamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

func (s stamp) String() string { return fmt.Sprintf("%d@%d", s.size, s.modified) }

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

// batch is some units, and the files that were cut to make them.
type batch struct {
	units []partition.Unit
	cut   map[string]stamp
}

// add makes units of one file.
func (in inputs) add(ctx context.Context, b *batch, name string, info fs.FileInfo) error {
	file := partition.File{Name: name, Size: info.Size()}
	if in.spec.Cut == nil {
		if file.Size > spool.MaxSize {
			return fault.New(fault.Invalid, "%s is larger than %d GiB", filepath.Join(in.dir, name), spool.MaxSize>>30).Fix("Cut it into chunks with [split].")
		}
		b.units = append(b.units, partition.Files([]partition.File{file})...)
		return nil
	}
	f, err := os.Open(filepath.Join(in.dir, name))
	if err != nil {
		return fault.New(fault.Invalid, "cannot read %s: %v", filepath.Join(in.dir, name), fault.Reason(err)).Fix("Let the daemon's user read all of the input.")
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { f.Close() })()
	for unit, err := range partition.Chunks(file, io.LimitReader(f, file.Size), *in.spec.Cut) {
		if err != nil {
			return fault.New(fault.Invalid, "cannot cut the input into chunks: %v", err)
		}
		if b.units = append(b.units, unit); len(b.units) > maxUnits {
			return errTooManyUnits
		}
	}
	b.cut[name] = stampOf(info)
	return nil
}

// list returns all the units that there are now.
func (in inputs) list(ctx context.Context) (b batch, warnings []string, err error) {
	if b.cut = map[string]stamp{}; in.dir == "" {
		if b.units, err = partition.Grid(in.spec.Grid); err != nil {
			err = fault.New(fault.Invalid, "%v", err)
		}
		return b, nil, err
	}
	passed, err := in.walk(ctx, func(name string, info fs.FileInfo) error {
		if len(b.units) >= maxUnits {
			return errTooManyUnits
		}
		return in.add(ctx, &b, name, info)
	})
	if len(passed) > 0 {
		warnings = append(warnings, fmt.Sprintf("passing over what is not a plain file or a link to one: %s", some(passed)))
	}
	if err == nil && len(b.units) == 0 {
		warnings = append(warnings, fmt.Sprintf("there is nothing to do in %s", in.spec.Input))
	}
	return b, warnings, err
}

// some lists the first few names.
func some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// open returns a unit's input. A whole file is read as it is now, but a chunk only of the file that was cut.
func (in inputs) open(u partition.Unit, cut stamp) (source, error) {
	if u.File == "" {
		return source{io.NopCloser(bytes.NewReader(u.Text())), u.Size()}, nil
	}
	f, err := os.Open(filepath.Join(in.dir, u.File))
	if err != nil {
		return source{}, fmt.Errorf("cannot read %s: %w", u.File, fault.Reason(err))
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case in.spec.Cut == nil:
		return exactly(f, info.Size(), f), nil
	case stampOf(info) != cut:
		err = fmt.Errorf("%s has changed since it was cut into chunks", u.File)
	default:
		span := func(s partition.Span) io.Reader { return io.NewSectionReader(f, s.Offset, s.Length) }
		return exactly(io.MultiReader(span(u.Header), span(u.Body)), u.Size(), f), nil
	}
	f.Close()
	return source{}, err
}
