package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A followed folder is read every pollEvery, or after pollRest times as long as that took.
	pollEvery = 500 * time.Millisecond
	pollRest  = 10
	// A file has arrived when no process here is writing it and it has not changed for
	// settled, or for settledBlind where the kernel will not say who is writing.
	settled      = time.Second
	settledBlind = 5 * time.Second
)

// arriving reports whether a name is one that programs give to a file or a folder until it is whole.
func arriving(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{".part", ".partial", ".filepart", ".crdownload", ".tmp"}, strings.ToLower(filepath.Ext(name)))
}

// quietFor returns how long a file must have been unchanged to count as whole, and false if it is being written.
func quietFor(path string) (time.Duration, bool) {
	f, err := os.Open(path)
	if err != nil {
		return settledBlind, true
	}
	defer f.Close()
	// The kernel refuses a read lease on a file that is open for writing.
	switch _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); {
	case errors.Is(err, unix.EAGAIN):
		return 0, false
	case err != nil:
		return settledBlind, true
	}
	return settled, true
}

// sighting is a file's state, and when that was first seen.
type sighting struct {
	stamp
	since time.Time
}

// Follow calls found with the files that finish arriving, also under a name that it has had, and
// bad for one that cannot be made into units. It returns when ctx ends or the folder cannot be read.
func (in Inputs) Follow(ctx context.Context, found func(Batch), bad func(name string, err error)) error {
	taken, seen := map[string]*File{}, map[string]sighting{}
	for {
		var b Batch
		start, present := time.Now(), map[string]sighting{}
		_, err := in.walk(ctx, func(name string, info fs.FileInfo) error {
			old := taken[name]
			if old != nil && old.stamp == stampOf(info) {
				return nil
			}
			s := seen[name]
			if s.stamp != stampOf(info) || s.since.IsZero() {
				s = sighting{stampOf(info), start}
			}
			present[name] = s
			if start.Sub(s.since) < settled || old != nil && old.pending.Load() > 0 {
				return nil
			}
			if quiet, closed := quietFor(filepath.Join(in.dir, name)); !closed || start.Sub(s.since) < quiet {
				return nil
			}
			f, err := in.read(ctx, name, info)
			taken[name] = f
			switch {
			case len(taken) > MaxUnits:
				return ErrTooManyUnits
			case err == nil:
				b = append(b, f)
			case ctx.Err() == nil:
				bad(name, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		seen = present
		if len(b) > 0 {
			found(b)
		}
		select {
		case <-time.After(max(pollEvery, pollRest*time.Since(start))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
