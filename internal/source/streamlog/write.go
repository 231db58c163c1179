package streamlog

import (
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog/parquet"
)

const (
	// maxEvents is the most events in a batch.
	maxEvents = 1 << 24
	// MaxBytes is the most memory that they may take, at 32 bytes or more for each.
	MaxBytes = parquet.MaxChunk / 2
	// Retention removes whole segments, each a sixteenth of what it keeps. They are smaller
	// where that lets a reader copy a journal in memory, unless there would be too many.
	segmentsKept = 16
	smallSegment = 8 << 20
	maxSegments  = 1024
	// sealingWait is how soon retention looks again at a segment that was being sealed.
	sealingWait = 100 * time.Millisecond
)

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
	Schema Schema
	// Rows begin where the log ends.
	Rows
	// Marks are as of after the last.
	Marks event.Marks
	Tags  []Tagging
}

// header returns its own, but for the sizes and the sum.
func (b *Batch) header(before Head) batchHeader {
	h := batchHeader{Count: int32(b.Rows.Rows), After: before, Summary: b.Summary()}
	h.After.Next, h.After.Marks = before.Next+int64(h.Count), b.Marks
	for i, arrival := range b.Arrived {
		h.After.Arrival, h.After.Latest = arrival, max(h.After.Latest, min(b.Time[i], max(arrival+event.EarlyBy, b.Mark[i])))
	}
	return h
}

// Append stores a batch durably, with one sync. After an error the log is as it was.
func (l *Log) Append(b Batch, keep Retention) error {
	if err := disk.Room(l.dir.path); err != nil {
		return l.dir.cannotWrite(err)
	}
	last := l.index.last()
	h := b.header(last.after)
	e := parquet.NewEncoder()
	defer e.Release()
	var chunks []parquet.Chunk
	if h.Count > 0 {
		chunks = encodeRows(e, b.Rows, h.Summary)
	}
	data, err := h.encode(e, b.Tags, chunks)
	if err != nil {
		return err
	}

	now := l.age.now()
	// However large the tags are, to carry them at most doubles what is written.
	full := last.size > last.start+last.carried && last.size-last.carried+int64(len(data)) > max(keep.segmentSize(), last.carried)
	old := !last.empty() && now-l.age.times.Began > keep.Age/segmentsKept
	if full || old || last.version < formatVersion || h.Count > 0 && !b.Schema.Equal(last.schema) {
		if err := l.roll(last, b.Schema); err != nil {
			return err
		}
		last = l.index.last()
	}
	times := l.age.times
	if h.Count > 0 {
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
func (l *Log) roll(last segment, schema Schema) error {
	var carried []byte
	if tags := l.index.taggings(); tags != nil {
		var err error
		carried, err = (&batchHeader{After: last.after, Summary: noEvents}).encode(new(parquet.Encoder), tags, nil)
		if err != nil {
			return err
		}
	}
	header := segmentHeader{
		version: formatVersion, Log: l.id, Columns: schema.Columns, Time: schema.Time, Head: last.after,
		Carried: int64(len(carried)), Previous: last.size, PreviousEnded: new(l.age.times.Ended),
	}
	front, err := header.encode()
	if err != nil {
		return err
	}
	if err := l.tail.begin(last.number+1, append(front, carried...)); err != nil {
		return l.dir.cannotWrite(err)
	}
	s := newSegment(last.number+1, header, int64(len(front)))
	s.size += s.carried
	l.index.addSegment(s, header)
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
	// So that it is sealed, though no event may come.
	if last := l.index.last(); last.version < formatVersion {
		if err := l.roll(last, last.schema); err != nil {
			return left, err
		}
	}
	return left, l.age.saveIfDue(func() error { return l.saveHead(false) })
}

func (l *Log) removeExpired(keep Retention) (left time.Duration, err error) {
	for now := l.age.now(); ; {
		oldest, count, size := l.index.oldest()
		only := count == 1
		if only && oldest.empty() {
			return keep.Age, nil
		}
		left = keep.Age - (now - l.age.endOf(oldest, only))
		if !oldest.empty() && left > 0 && (only || size <= keep.Size) {
			return left, nil
		}
		if only {
			if err := l.roll(oldest, oldest.schema); err != nil {
				return 0, err
			}
		}
		removed, err := l.index.removeOldest()
		if err != nil || !removed {
			return sealingWait, l.dir.cannotWrite(err)
		}
		// Or a power cut could bring it back without the next, which leaves a gap.
		if err := l.dir.sync(); err != nil {
			return 0, l.dir.cannotWrite(err)
		}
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
