package streamlog

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/catalog"
)

const (
	// MaxBatch is the most bytes of lines in a batch.
	MaxBatch = 32 << 20
	// Retention removes whole segments, each a sixteenth of what it keeps. They are smaller
	// where that lets a reader copy part of one in memory, unless there would be too many.
	share        = 16
	smallSegment = 8 << 20
	maxSegments  = 1024
)

// packer is shared by all logs, and made at the first write.
var packer = sync.OnceValue(func() *zstd.Encoder {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(256<<10), // only a wrong option is an error
		zstd.WithEncoderConcurrency(2), zstd.WithLowerEncoderMem(true))
	return w
})

// Retention bounds a log: by the time since its events were stored, and by its bytes on disk.
type Retention struct {
	Age  time.Duration
	Size int64
}

func (r Retention) segmentSize() int64 {
	return min(r.Size/share, max(smallSegment, r.Size/maxSegments))
}

// Batch is what one write stores.
type Batch struct {
	// Lines has a line of CSV for each event: its Columns, and then catalog.EventColumns.
	Columns []catalog.Column
	Lines   []byte
	Count   int
	// Arrival is that of the last event, and Marks are as of after it.
	Arrival int64
	Marks   event.Marks
	Tags    []Tagging
}

// Append stores a batch durably, with one sync. After an error the log is as it was.
func (l *Log) Append(b Batch, keep Retention) error {
	if err := disk.Room(l.dir); err != nil {
		return l.cannotWrite(err)
	}
	s := *l.last()
	h := header{Count: int32(b.Count), After: Head{Next: s.after.Next + int64(b.Count), Arrival: s.after.Arrival, Marks: b.Marks}}
	var frame []byte
	if b.Count > 0 {
		h.After.Arrival = max(h.After.Arrival, b.Arrival)
		frame = packer().EncodeAll(b.Lines, make([]byte, 0, len(b.Lines)/4))
	}
	data, err := h.encode(b.Tags, frame)
	if err != nil {
		return err
	}
	full := s.size > s.start && s.size+int64(len(data)) > keep.segmentSize()
	now := l.watch.now()
	old := !s.empty() && now-l.began > keep.Age/share
	if full || old || b.Count > 0 && !slices.Equal(b.Columns, s.columns) {
		if err := l.begin(s, b.Columns); err != nil {
			return err
		}
	}
	began, ended := l.began, l.ended
	if b.Count > 0 {
		ended = now
	}
	if l.last().empty() {
		began = now
	}
	at := l.last().size
	if err := l.write(data, began, ended); err != nil {
		return l.cannotWrite(err)
	}
	l.began, l.ended = began, ended
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance(stored{header: h, tags: b.Tags, start: at, end: at + int64(len(data))})
	l.places.add(place{l.last().number, at, h.first()})
	return nil
}

// write adds a batch to the last segment, and then tells the head file.
func (l *Log) write(data []byte, began, ended time.Duration) error {
	if err := l.mend(); err != nil {
		return err
	}
	s := *l.last()
	_, err := l.file.WriteAt(data, s.size)
	if err == nil {
		err = l.file.Sync()
	}
	if err == nil {
		s.size += int64(len(data))
		err = l.writeHead(s, began, ended, false)
	}
	if l.torn = err != nil; l.torn {
		_ = l.mend() // the next write tries again
	}
	return err
}

// mend removes what a failed write has left.
func (l *Log) mend() (err error) {
	if l.stray != "" {
		if err := l.remove(l.stray); err != nil {
			return err
		}
		l.stray = ""
	}
	if l.torn {
		if err = l.file.Truncate(l.last().size); err == nil {
			err = l.file.Sync()
		}
		l.torn = err != nil
	}
	return err
}

func (l *Log) remove(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return disk.SyncDir(l.dir)
}

// begin adds a segment after the last.
func (l *Log) begin(last segment, columns []catalog.Column) error {
	if err := l.mend(); err != nil {
		return l.cannotWrite(err)
	}
	o := opening{Log: l.id, Columns: columns, Head: last.after, Previous: last.size, PreviousEnded: new(l.ended)}
	for _, writer := range slices.Sorted(maps.Keys(l.tags)) {
		o.Tags = append(o.Tags, Tagging{Writer: writer, Tag: l.tags[writer]})
	}
	data, err := o.encode()
	if err != nil {
		return err
	}
	next := segment{number: last.number + 1, columns: columns, start: int64(len(data)), size: int64(len(data)), before: last.after, after: last.after}
	var file *os.File
	if err = disk.Replace(l.path(next.number), data); err == nil {
		if file, err = os.OpenFile(l.path(next.number), os.O_RDWR, 0); err != nil {
			err = l.cannotWrite(err)
		}
	}
	if err != nil {
		// Left there, it would hide all that the last segment gets from now on.
		l.stray = l.path(next.number)
		_ = l.mend() // the next write tries again
		return err
	}
	l.file.Close() // all that was written is synced
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.segments != nil {
		l.last().ended = o.PreviousEnded
	}
	l.file, l.segments = file, append(l.segments, next)
	return nil
}

// Trim applies retention. It must be called after Open, and then every minute or so. It
// returns how long the oldest segment has left, which is the whole age if there are no events.
func (l *Log) Trim(keep Retention) (left time.Duration, err error) {
	// First, since it may make room on a full disk.
	if left, err = l.removeExpired(keep); err != nil || !l.hasEvents() {
		return left, err
	}
	return left, l.saveTime()
}

func (l *Log) removeExpired(keep Retention) (left time.Duration, err error) {
	now := l.watch.now()
	var size int64
	for _, s := range l.segments {
		size += s.size
	}
	for {
		s, only := l.segments[0], len(l.segments) == 1
		if only && s.empty() {
			return keep.Age, nil
		}
		left = keep.Age - (now - l.endOf(s))
		if !s.empty() && left > 0 && (only || size <= keep.Size) {
			return left, nil
		}
		if only {
			if err := l.begin(s, s.columns); err != nil {
				return 0, err
			}
		}
		// Under the lock, so that a reader which has found a segment can open it.
		l.mu.Lock()
		if err = os.Remove(l.path(s.number)); err == nil || errors.Is(err, fs.ErrNotExist) {
			l.segments, size, err = l.segments[1:], size-s.size, nil
		}
		l.mu.Unlock()
		if err == nil {
			// Or a power cut could bring it back without the next, which leaves a gap.
			err = disk.SyncDir(l.dir)
		}
		if err != nil {
			return 0, l.cannotWrite(err)
		}
	}
}

func (l *Log) cannotWrite(err error) error { return disk.CannotWrite("to "+l.dir, err) }
