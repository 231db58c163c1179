// Package streamlog keeps a stream's events on disk: a bounded log of batches, each
// of which survives a crash whole or not at all. Only its owner can read it.
//
// A log is a folder of numbered segments, of which only the last grows, and a head file. A
// batch is written and synced, the head file is overwritten, and then the batch is
// acknowledged. At the start, a bad batch is cut off as torn only if it lies past what the
// head file says. Batches are verified at each read, and any other damage is an error:
// a log is never read as fewer events.
package streamlog

import (
	"math/rand/v2"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/catalog"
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
// a log of the columns if there is none.
func Open(folder string, columns []catalog.Column, now clock.Clock) (*Log, error) {
	dir := directory{folder}
	l := &Log{dir: dir, index: newIndex(dir), tail: tail{dir: dir}, head: headFile{dir: dir}, age: newAgeClock(now)}
	numbers, err := dir.list()
	if err != nil {
		return nil, err
	}
	if len(numbers) == 0 {
		l.id = rand.Uint64() | 1
		return l, l.roll(segment{after: Head{Arrival: event.NoTime, Marks: event.NoMarks}}, columns)
	}
	l.id, err = l.index.load(numbers)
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
	last := *l.index.last()
	if saved.Segment > last.number {
		return l.dir.cannotRead(l.dir.segment(saved.Segment), errLastMissing)
	}
	l.index.last().size = last.start
	if err := l.tail.recover(last, saved.durable(last.number), l.index.addBatch); err != nil {
		return l.dir.cannotRead(l.dir.segment(last.number), err)
	}
	l.age.resume(saved, l.index.segments, l.index.hasEvents())
	return nil
}

// ID returns the log's identity, which is never 0.
func (l *Log) ID() uint64 { return l.id }

// Bounds returns the offset of the oldest event, and where the log ends.
func (l *Log) Bounds() (oldest int64, head Head) { return l.index.bounds() }

// Tag returns a writer's, if it has one, and how many writers have.
func (l *Log) Tag(writer string) (tag Tag, found bool, writers int) { return l.index.tag(writer) }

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
