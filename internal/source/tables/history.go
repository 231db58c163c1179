package tables

import (
	"maps"
	"time"

	"github.com/edged/edged/internal/source/finished"
)

// A file that ends within a row may be finished, or may be waiting for the rest.
// It is taken as finished when no program has it open for writing, and it has
// rested for one of these times.
const (
	// restFresh is for a file that has not been seen to grow. A query waits it out.
	restFresh = 500 * time.Millisecond
	// restGrown is for one that has.
	restGrown = 20 * time.Second
	// restBuffered is for one that looks like a buffered log, if the kernel will not tell of its writers.
	restBuffered = 24 * time.Hour
	// bufferSize is the least that a C program holds back before it writes.
	bufferSize = 4096
)

// logAfter is how long a file must have been open for writing to be taken for a log, and not for half a copy.
const logAfter = time.Minute

// history is what a load remembers of a file for the next.
type history struct {
	file
	// seen is when it was first found as it is, by the monotonic clock.
	seen time.Time
	// sum is the checksum of its bytes.
	sum uint32
	// appends counts the times that it has grown as a log does.
	appends int
	// whole says that it has once been whole.
	whole bool
	// unended says that it ends within a row, and withheld that its end was left out.
	unended, withheld bool
	// buffered says that its writer is known to hold bytes back.
	buffered bool
	// rewrite is set while it is being saved anew.
	rewrite *rewrite
	// opened is since when it has been found open for writing.
	opened time.Time
	// copying says that queries are warned that it may be half a copy.
	copying bool
}

// histories has one for each file of a table, by its path.
type histories map[string]history

// next returns the history of a file as it is now, and its last one if it is still the same file.
func (all histories) next(f file) (now, last history) {
	last = all[f.path]
	if last.file == f {
		last.withheld = false
		return last, last
	}
	if last.inode != f.inode {
		last = history{whole: last.whole}
	}
	return history{file: f, seen: time.Now(), whole: last.whole, rewrite: last.rewrite, opened: last.opened}, last
}

// keepOnly forgets all but the files, which are in order.
func (all histories) keepOnly(files []file) {
	maps.DeleteFunc(all, func(path string, _ history) bool {
		_, found := findFile(files, path)
		return !found
	})
}

// due reports whether a file that has not changed would now be read otherwise.
func (all histories) due(growing *bool) bool {
	for _, h := range all {
		switch {
		case h.withheld && growing == nil && h.remaining() <= 0,
			h.rewrite != nil && h.isSaved(),
			h.copying && !h.mayBeCopying(finished.Watch(h.path)):
			return true
		}
	}
	return false
}

// rested returns how long the file has been unchanged, by our own watch or by its time, whichever is longer.
func (h history) rested() time.Duration {
	return max(time.Since(h.seen), time.Since(h.changeTime()))
}

// remaining returns how much longer the file must rest to be finished.
func (h history) remaining() time.Duration {
	rule := finished.Rule{Closed: restFresh, Unknown: restFresh}
	if h.appends > 0 {
		rule = finished.Rule{Closed: restGrown, Unknown: restGrown}
	}
	if h.buffered || h.appends > 1 || h.size%bufferSize == 0 {
		rule.Unknown = restBuffered
	}
	return rule.Remaining(finished.Watch(h.path), h.rested())
}

// awaitFinished reports whether the file is finished. It waits, if a moment will tell.
func (h history) awaitFinished(growing *bool) bool {
	if growing != nil {
		return !*growing
	}
	wait := h.remaining()
	if wait > restFresh {
		return false
	}
	time.Sleep(wait)
	return h.remaining() <= 0 && !h.hasChanged()
}

// recordWriter keeps opened up to date.
func (h *history) recordWriter(w finished.Writer) {
	switch {
	case w != finished.Open:
		h.opened = time.Time{}
	case h.opened.IsZero():
		h.opened = time.Now()
	}
}

// mayBeCopying reports whether the file's writer, as recorded, is too new to be taken for a logger.
func (h history) mayBeCopying(w finished.Writer) bool {
	return w == finished.Open && max(time.Since(h.opened), h.rested()) < logAfter
}
