// Package streamlog keeps a stream's events on disk: a bounded log of batches, each
// of which survives a crash whole or not at all. Only its owner can read it.
//
// A log is a folder of numbered segments and a head file. Only the last segment grows, as a journal. A
// batch is written and synced, the head file is overwritten, and then the batch is
// acknowledged. At the start, a bad batch is cut off as torn only if it lies past what the
// head file says. A full journal is sealed as a Parquet file, which DuckDB reads where it lies.
//
// Every segment and block knows the range of its events' times, so a reader skips those that it does not
// want. What it reads is verified each time, and any other damage is an error: a log is never read as fewer events.
package streamlog

import (
	"math/rand/v2"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/source/event"
)

// Log is safe for concurrent use, but only one goroutine may call Append, Trim and Close.
type Log struct {
	dir   directory
	id    uint64
	index *index

	// Only that goroutine uses these.
	tail tail
	head headFile
	age  ageClock
}

// Open returns the log in a folder. It cuts off what a crash left of a batch, and makes
// a log of the schema if there is none.
func Open(folder string, schema Schema, now clock.Clock) (*Log, error) {
	dir := directory{folder}
	l := &Log{dir: dir, index: newIndex(dir), tail: tail{dir: dir}, head: headFile{dir: dir}, age: newAgeClock(now)}
	files, err := dir.list()
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		l.id = rand.Uint64() | 1
		return l, l.roll(segment{after: Head{Arrival: event.NoTime, Marks: event.NoMarks, Latest: event.NoTime}}, schema)
	}
	l.id, err = l.index.load(files)
	if err != nil {
		return nil, err
	}
	if err := l.recover(); err != nil {
		l.closeFiles()
		return nil, err
	}
	return l, nil
}

// recover reads the last segment to its last whole batch, and goes on from the head file's times.
func (l *Log) recover() error {
	saved, err := l.head.read(l.id)
	if err != nil {
		return l.dir.cannotRead(l.dir.head(), err)
	}
	last := l.index.last()
	if saved.Segment > last.number || last.sealed {
		missing := segment{version: last.version}
		return l.dir.cannotRead(l.dir.segment(max(saved.Segment, last.number+1), missing.suffix()), errLastMissing)
	}
	l.index.segments[len(l.index.segments)-1].size = last.start
	// The carried tags were durable before the file had its name.
	durable := max(saved.durable(last.number), last.start+last.carried)
	if err := l.tail.recover(last, durable, l.index.addBatch); err != nil {
		return l.dir.cannotRead(l.dir.segment(last.number, last.suffix()), err)
	}
	l.age.resume(saved, l.index.segments, l.index.hasEvents())
	return nil
}

// ID returns the log's identity, which is never 0.
func (l *Log) ID() uint64 { return l.id }

// Silence returns the time that has surely passed since its last event. Only its writer may call it.
func (l *Log) Silence() time.Duration { return max(l.age.now()-l.age.times.Ended, 0) }

// Bounds returns the log as it was before its oldest event, and as it is after its last.
func (l *Log) Bounds() (before, after Head) { return l.index.bounds() }

// Tag returns a writer's, if it has one. Its data must not be changed.
func (l *Log) Tag(writer string) (tag Tag, found bool) {
	l.index.mu.Lock()
	defer l.index.mu.Unlock()
	tag, found = l.index.tags[writer]
	return tag, found
}

// TagSizes returns the size of each writer's tag.
func (l *Log) TagSizes() map[string]int {
	sizes := map[string]int{}
	for _, t := range l.index.taggings() {
		sizes[t.Writer] = len(t.Tag.Data)
	}
	return sizes
}

// Unsealed reports whether Seal has work.
func (l *Log) Unsealed() bool {
	l.index.mu.Lock()
	defer l.index.mu.Unlock()
	return l.index.unsealed() != nil
}

// Close saves the log's time and frees the log, even if that fails. What is pinned can still be read.
func (l *Log) Close() error {
	defer l.closeFiles()
	if !l.tail.isOpen() || !l.index.hasEvents() {
		return nil
	}
	return l.saveHead(true)
}

func (l *Log) closeFiles() {
	l.tail.close()
	l.head.close()
}
