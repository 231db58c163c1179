package tables

import (
	"maps"
	"slices"
	"time"
)

// A file that ends within a row may be finished, or may be waiting for the rest.
// It is taken as finished when no program has it open for writing, and it has
// rested for one of these times.
const (
	// restFresh is for a file that has not been seen to grow.
	restFresh = 500 * time.Millisecond
	// restGrown is for one that has.
	restGrown = 20 * time.Second
	// restBuffered is for one that looks like a buffered log, if the kernel will not tell of its writers.
	restBuffered = 24 * time.Hour
	// bufferSize is the least that a C program holds back before it writes.
	bufferSize = 4096
)

// trail is what a load remembers of a file for the next.
type trail struct {
	file
	// seen is when it was first found as it is, by a clock that is never set.
	seen time.Time
	// sum is the checksum of its bytes.
	sum uint32
	// appends counts the times that it has grown as a log does.
	appends int
	// whole says that it has once been whole, and unended that it now ends within a row.
	whole, unended bool
	// buffered says that its writer is known to hold bytes back, and withheld that its end was left out.
	buffered, withheld bool
	// rewrite is set while it is being saved anew.
	rewrite *rewrite
	// opened is since when it has been found open for writing, and copying says that this was noted.
	opened  time.Time
	copying bool
}

// trails has one for each file of a table, by its path.
type trails map[string]trail

// of returns a file's new trail, and its last if it is the same file.
func (all trails) of(f file) (now, last trail) {
	if last = all[f.path]; last.file == f {
		last.withheld = false
		return last, last
	}
	if last.inode != f.inode {
		last = trail{whole: last.whole}
	}
	return trail{file: f, seen: time.Now(), whole: last.whole, rewrite: last.rewrite, opened: last.opened}, last
}

// keepOnly forgets all but the files, which are in order.
func (all trails) keepOnly(files []file) {
	maps.DeleteFunc(all, func(path string, _ trail) bool {
		_, found := slices.BinarySearchFunc(files, path, byPath)
		return !found
	})
}

// due reports whether a file that has not changed would now be read otherwise.
func (all trails) due(growing *bool) bool {
	for _, t := range all {
		if t.withheld && growing == nil && t.remaining() <= 0 || t.rewrite != nil && t.isSaved() || t.copying && !t.watchWriter() {
			return true
		}
	}
	return false
}

func (t trail) rested() time.Duration {
	return max(time.Since(t.seen), time.Since(time.Unix(0, t.changed)))
}

// remaining returns how much longer the file must rest to be finished.
func (t trail) remaining() time.Duration {
	switch open, known := isOpenForWriting(t.path); {
	case open:
		return restBuffered
	case !known && (t.buffered || t.appends > 1 || t.size%bufferSize == 0):
		return restBuffered - t.rested()
	case t.appends > 0:
		return restGrown - t.rested()
	}
	return restFresh - t.rested()
}

// isFinished waits, if a moment will settle it.
func (t trail) isFinished(growing *bool) bool {
	if growing != nil {
		return !*growing
	}
	wait := t.remaining()
	if wait > restFresh {
		return false
	}
	time.Sleep(wait)
	return t.remaining() <= 0 && !t.hasChanged()
}
