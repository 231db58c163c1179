package streamlog

import (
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
	segmentsKept = 16
	smallSegment = 8 << 20
	maxSegments  = 1024
)

// compressor is shared by all logs, and made at the first write.
var compressor = sync.OnceValue(func() *zstd.Encoder {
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
	return min(r.Size/segmentsKept, max(smallSegment, r.Size/maxSegments))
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
	if err := disk.Room(l.dir.path); err != nil {
		return l.dir.cannotWrite(err)
	}
	last := *l.index.last()
	h := batchHeader{Count: int32(b.Count), After: Head{Next: last.after.Next + int64(b.Count), Arrival: last.after.Arrival, Marks: b.Marks}}
	var frame []byte
	if b.Count > 0 {
		h.After.Arrival = max(h.After.Arrival, b.Arrival)
		frame = compressor().EncodeAll(b.Lines, make([]byte, 0, len(b.Lines)/4))
	}
	data, err := h.encode(b.Tags, frame)
	if err != nil {
		return err
	}

	now := l.age.now()
	full := last.size > last.start && last.size+int64(len(data)) > keep.segmentSize()
	old := !last.empty() && now-l.age.times.Began > keep.Age/segmentsKept
	if full || old || b.Count > 0 && !slices.Equal(b.Columns, last.columns) {
		if err := l.roll(last, b.Columns); err != nil {
			return err
		}
		last = *l.index.last()
	}
	times := l.age.times
	if b.Count > 0 {
		times.Ended = now
	}
	if last.empty() {
		times.Began = now
	}

	end := last.size + int64(len(data))
	writeHead := func() error { return l.head.write(l.headAt(last.number, end, times)) }
	if err := l.tail.append(data, writeHead); err != nil {
		return l.dir.cannotWrite(err)
	}
	l.age.times = times
	l.index.addBatch(storedBatch{batchHeader: h, tags: b.Tags, start: last.size, end: end})
	return nil
}

// roll begins a segment after the last.
func (l *Log) roll(last segment, columns []catalog.Column) error {
	header := segmentHeader{
		Log: l.id, Columns: columns, Head: last.after, Tags: l.index.taggings(),
		Previous: last.size, PreviousEnded: new(l.age.times.Ended),
	}
	data, err := header.encode()
	if err != nil {
		return err
	}
	if err := l.tail.begin(last.number+1, data); err != nil {
		return l.dir.cannotWrite(err)
	}
	l.index.addSegment(last.number+1, header, int64(len(data)), int64(len(data)))
	return nil
}

// Trim applies retention. It must be called after Open, and then every minute or so. It
// returns how long the oldest segment has left, which is the whole age if there are no events.
func (l *Log) Trim(keep Retention) (left time.Duration, err error) {
	// First, since it may make room on a full disk.
	left, err = l.removeExpired(keep)
	if err != nil || !l.index.hasEvents() {
		return left, err
	}
	return left, l.age.saveIfDue(func() error { return l.saveHead(false) })
}

func (l *Log) removeExpired(keep Retention) (left time.Duration, err error) {
	now, size := l.age.now(), l.index.size()
	for {
		oldest, only := l.index.segments[0], len(l.index.segments) == 1
		if only && oldest.empty() {
			return keep.Age, nil
		}
		left = keep.Age - (now - l.age.endOf(oldest, only))
		if !oldest.empty() && left > 0 && (only || size <= keep.Size) {
			return left, nil
		}
		if only {
			if err := l.roll(oldest, oldest.columns); err != nil {
				return 0, err
			}
		}
		if err := l.index.removeOldest(); err != nil {
			return 0, l.dir.cannotWrite(err)
		}
		// Or a power cut could bring it back without the next, which leaves a gap.
		if err := l.dir.sync(); err != nil {
			return 0, l.dir.cannotWrite(err)
		}
		size -= oldest.size
	}
}

// headAt returns the record that says that a segment is durable up to a size.
func (l *Log) headAt(segment, size int64, times segmentTimes) headRecord {
	now := l.age.clock()
	return headRecord{Log: l.id, Segment: segment, Size: size, Time: l.age.at(now), Boot: now.Boot, Uptime: now.Uptime, Times: times}
}

// saveHead writes the head file durably.
func (l *Log) saveHead(closed bool) error {
	last := l.index.last()
	record := l.headAt(last.number, last.size, l.age.times)
	record.Closed = closed
	if err := l.head.write(record); err != nil {
		return l.dir.cannotWrite(err)
	}
	return l.dir.cannotWrite(l.head.sync())
}
