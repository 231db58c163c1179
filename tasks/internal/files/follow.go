package files

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/edged/edged/internal/source/finished"
)

const (
	// A followed folder is read every pollEvery, or after pollRest times as long as that took.
	pollEvery = 500 * time.Millisecond
	pollRest  = 10
)

// arrival is how long a file must have been unchanged to count as whole.
var arrival = finished.Rule{Closed: time.Second, Unknown: 5 * time.Second}

// arriving reports whether a name is one that programs give to a file or a folder until it is whole.
func arriving(name string) bool {
	return strings.HasPrefix(name, ".") || finished.IsPartialName(name)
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
			rested := start.Sub(s.since)
			if rested < arrival.Closed || old != nil && old.pending.Load() > 0 {
				return nil
			}
			if !arrival.Met(finished.Probe(filepath.Join(in.dir, name)), rested) {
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
