// Package streamlog keeps a stream's events on disk: a bounded log of batches, each
// of which survives a crash whole or not at all. Only its owner can read it.
package streamlog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/catalog"
)

const suffix = ".csv.zst"

// Log is safe for concurrent use, but only one goroutine may call Append, Trim and Close.
type Log struct {
	dir string
	id  uint64

	// file is the last segment. If torn, it may have part of a failed write at its end.
	file *os.File
	torn bool
	// stray is the path of a segment that was not begun, and may be there all the same.
	stray string
	// headFile is nil until it is first written.
	headFile *os.File

	watch stopwatch
	// These are as in [head].
	began, ended, undated time.Duration
	// saveAfter is how long after its opening the log next saves its time, or 0 for never.
	saveAfter time.Duration
	// unsaved says that the head file is out of date since the opening.
	unsaved bool

	// mu guards what follows against the writer, which reads it with no lock.
	mu       sync.Mutex
	segments []segment
	tags     map[string]Tag
	places   places
}

// segment is a file of batches.
type segment struct {
	number  int64
	columns []catalog.Column
	// The batches lie from start to size, and take the log from before to after.
	start, size   int64
	before, after Head
	// ended is from the next segment's opening.
	ended *time.Duration
}

func (s segment) empty() bool { return s.before.Next == s.after.Next }

func (l *Log) path(number int64) string {
	return filepath.Join(l.dir, fmt.Sprintf("%012d%s", number, suffix))
}

// Open returns the log in dir. It cuts off what a crash left of a batch, and makes
// a log of the columns if there is none.
func Open(dir string, columns []catalog.Column, now clock.Clock) (*Log, error) {
	l := &Log{dir: dir, tags: map[string]Tag{}, watch: stopwatch{clock: now, start: now()}}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, l.cannotRead(dir, err)
	}
	var tags []Tagging
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), suffix)
		if number, err := strconv.ParseInt(name, 10, 64); ok && err == nil {
			if tags, err = l.load(number); err != nil {
				return nil, l.cannotRead(l.path(number), err)
			}
		} else if strings.HasPrefix(name, ".tmp-") {
			_ = os.Remove(filepath.Join(dir, name)) // a segment that was never begun does no harm
		}
	}
	if l.segments == nil {
		l.id = rand.Uint64() | 1
		return l, l.begin(segment{after: Head{Arrival: event.NoTime, Marks: event.NoMarks}}, columns)
	}
	l.retag(tags)
	saved, err := l.readHead()
	if err != nil {
		return nil, l.cannotRead(l.headPath(), err)
	}
	last := l.last().number
	if saved.Segment > last {
		return nil, l.cannotRead(l.path(saved.Segment), errLastMissing)
	}
	if err := l.recover(saved.durable(last)); err != nil {
		l.closeFiles()
		return nil, l.cannotRead(l.path(last), err)
	}
	l.resumeTime(saved)
	rebooted := saved.Boot != l.watch.start.Boot
	l.unsaved = l.hasEvents() && (rebooted || saved.Segment != last || saved.Size != l.last().size)
	if rebooted && saved.Log == l.id && !saved.Closed {
		l.saveAfter = firstSave
	}
	return l, nil
}

func (l *Log) hasEvents() bool { return l.segments[0].before.Next < l.last().after.Next }

// load adds a segment by its opening, which also says how the one before ended.
func (l *Log) load(number int64) ([]Tagging, error) {
	f, err := os.Open(l.path(number))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	o, start, err := readOpening(f)
	if err != nil {
		return nil, err
	}
	if l.segments != nil {
		previous := l.last()
		if o.Log != l.id || previous.number != number-1 || previous.size != o.Previous {
			return nil, errGap
		}
		previous.after, previous.ended = o.Head, o.PreviousEnded
	}
	l.id = o.Log
	l.segments = append(l.segments, segment{number: number, columns: o.Columns, start: start, size: info.Size(), before: o.Head, after: o.Head})
	return o.Tags, nil
}

var (
	errGap         = errors.New("a gap")
	errLastMissing = errors.New("the last segment is missing")
)

func (l *Log) last() *segment { return &l.segments[len(l.segments)-1] }

// recover reads the last segment to its last whole batch. Only what is past its durable
// bytes can be a torn write.
func (l *Log) recover(durable int64) (err error) {
	s := l.last()
	if l.file, err = os.OpenFile(l.path(s.number), os.O_RDWR, 0); err != nil {
		return err
	}
	size := s.size
	s.size = s.start
	switch err := check(l.file, s.start, size, s.before.Next, l.advance); {
	case errors.Is(err, errBadNote) && s.size >= durable:
		return l.cutTail(size)
	case err != nil:
		return err
	case s.size < durable && durable != unknownSize:
		return errBadNote
	}
	// A batch or a segment that a killed process wrote may not be on the disk yet.
	return errors.Join(l.file.Sync(), disk.SyncDir(l.dir))
}

// cutTail removes a torn batch. Each is synced before the next is written, so one
// that has another after it was whole once, and was acknowledged.
func (l *Log) cutTail(size int64) error {
	at := l.last().size
	tail, err := io.ReadAll(io.NewSectionReader(l.file, at+1, min(size-at, 2*MaxBatch)))
	if err != nil {
		return err
	}
	if hasBatch(tail, l.last().after.Next) {
		return errBadNote
	}
	return errors.Join(l.file.Truncate(at), l.file.Sync())
}

// advance takes in a batch at the end of the last segment.
func (l *Log) advance(b stored) {
	s := l.last()
	s.size, s.after = b.end, b.After
	l.retag(b.tags)
}

func (l *Log) retag(tags []Tagging) {
	for _, t := range tags {
		if l.tags[t.Writer] = t.Tag; t.Forget {
			delete(l.tags, t.Writer)
		}
	}
}

func (l *Log) cannotRead(path string, err error) error {
	switch {
	case errors.Is(err, errNewer):
		return fault.New(fault.Failed, "%s is from a newer edged, and this one reads format %d", path, formatVersion).Fix("Upgrade edged on this machine.")
	case errors.Is(err, errGap):
		return fault.New(fault.Failed, "events are missing before %s", path).Fix("Check the disk, then remove the files before that one, and reload the daemon.")
	case errors.Is(err, errLastMissing):
		return fault.New(fault.Failed, "%s is missing, and had the latest events", path).Fix("Check the disk, then put it back or remove the files before it, and restart the daemon.")
	case errors.Is(err, errBadNote):
		return fault.New(fault.Failed, "%s is damaged", path).
			Fix("Check the disk, and save what `zstd -dc` can read of that file and those before it. Then remove them, and restart the daemon.")
	}
	return disk.CannotRead("the log in "+l.dir, err)
}

// ID returns the log's identity, which is never 0.
func (l *Log) ID() uint64 { return l.id }

// Bounds returns the offset of the oldest event, and where the log ends.
func (l *Log) Bounds() (oldest int64, head Head) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments[0].before.Next, l.last().after
}

// Tag returns a writer's, if it has one, and how many writers have.
func (l *Log) Tag(writer string) (tag Tag, found bool, writers int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	tag, found = l.tags[writer]
	return tag, found, len(l.tags)
}

// Close saves the log's time and frees the log, even if that fails. What is pinned can still be read.
func (l *Log) Close() (err error) {
	if l.file != nil && l.hasEvents() {
		err = l.saveHead(true)
	}
	l.closeFiles()
	return err
}

func (l *Log) closeFiles() {
	// All that must last is synced, and a nil file only gives an error.
	l.file.Close()
	l.headFile.Close()
	l.file, l.headFile = nil, nil
}
