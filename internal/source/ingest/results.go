package ingest

import (
	"context"
	"hash/fnv"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/sql/vector"
)

const (
	// MaxAppend is the most bytes of events in one Append.
	MaxAppend = 32 << 20
	// MaxTag is the most bytes in a tag.
	MaxTag = 64 << 10

	maxWriters    = 16384
	maxWriterName = 512
	// maxTags is the most bytes in all of a stream's tags, which each new segment repeats.
	maxTags = 64 << 20
)

// Tag says how far a named writer has got.
type Tag = streamlog.Tag

// Results is what a query stores in one atomic batch.
type Results struct {
	// Events are JSON objects. Their times with no zone are in UTC.
	Events [][]byte
	// Groups is nil, or has each one's group, or 0 for none. A group is its writer's own. Those
	// that are replaced are found quickly if their numbers rise with time.
	Groups []uint64
	// Replace lists the groups whose stored events are retracted first.
	Replace []uint64
	// Tag replaces the writer's last.
	Tag []byte
}

// UnsuitedError says that some results do not suit the stream. None was stored.
type UnsuitedError struct {
	// Indexes lists them in order, and Err is what is wrong with the last.
	Indexes []int
	Err     error
}

func (e *UnsuitedError) Error() string { return e.Err.Error() }
func (e *UnsuitedError) Unwrap() error { return e.Err }

// Writer stores one query's results. Once a batch of its own is lost, it takes no more. One goroutine uses it at a time.
type Writer struct {
	stream *Stream
	name   string
	// id is stored with each event that has a group.
	id   int64
	feed feed
}

// Writer returns one for a name. Only one of a name may be in use.
func (s *Stream) Writer(name string) *Writer {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return &Writer{stream: s, name: name, id: int64(hash.Sum64()), feed: feed{queue: s.queue}}
}

// Append returns once the results are queued. It keeps none of their slices, and does not hurry the sync. After an error none is queued.
func (w *Writer) Append(ctx context.Context, r Results) error {
	r.Replace = slices.Sorted(slices.Values(r.Replace))
	live, err := w.stream.liveEvents(ctx, w.id, r.Replace)
	if err != nil {
		return err
	}
	q := w.feed.queue
	return w.feed.withRoom(ctx, func() error {
		if err := q.checkResults(r, live); err != nil {
			return err
		}
		if err := w.stream.tagBudget().check(q.name, w.name, len(r.Tag)); err != nil {
			return err
		}
		if err := q.addResults(w.id, r, live); err != nil {
			return err
		}
		q.tags.set(w.name, len(r.Tag))
		q.pending.tag(streamlog.Tagging{Writer: w.name, Tag: Tag{Data: slices.Clone(r.Tag)}})
		w.feed.last = q.pending
		return nil
	})
}

// Sync returns once all that the writer has queued is durable.
func (w *Writer) Sync(ctx context.Context) error {
	if w.feed.last == nil {
		return nil
	}
	w.feed.Hurry()
	return w.feed.last.wait(ctx)
}

// Written returns the tag of a writer's last Append that is durable, if there was one. It first has any that is pending written.
func (s *Stream) Written(writer string) (Tag, bool) {
	if s.broken != nil {
		return Tag{}, false
	}
	if b := s.queue.hurryTag(writer); b != nil {
		<-b.done
	}
	return s.log.Tag(writer)
}

// Forget removes a writer's tag. If the disk fails, the tag stays.
func (s *Stream) Forget(writer string) {
	if _, found := s.Written(writer); !found {
		return
	}
	var b *batch
	q := s.queue
	err := q.withRoom(context.Background(), func() error {
		s.tagBudget().forget(writer)
		q.pending.tag(streamlog.Tagging{Writer: writer, Forget: true})
		b = q.hurry()
		return nil
	})
	if err == nil {
		<-b.done
	}
}

// hurryTag returns the last batch that has a tag of the writer's and is not yet durable, or nil.
func (q *queue) hurryTag(writer string) *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, found := q.pending.tagged[writer]; found {
		return q.hurry()
	}
	if b := q.inFlight; b != nil {
		if _, found := b.tagged[writer]; found {
			return b
		}
	}
	return nil
}

// checkResults refuses more than a batch can hold. The caller holds the lock.
func (q *queue) checkResults(r Results, live []run) error {
	size, rows, retracted := 0, len(r.Events), 0
	for _, text := range r.Events {
		size += len(text)
	}
	for _, events := range live {
		rows, retracted = rows+events.Rows.Rows, retracted+events.Size()
	}
	switch {
	case size > MaxAppend || int64(size+retracted)+int64(rows)*int64(q.rowBytes()) > streamlog.MaxBytes-2*fullBytes:
		return fault.New(fault.Invalid, "stream %s takes at most %d MiB of results at once", q.name, MaxAppend>>20).Fix("Select fewer rows or columns.")
	case r.Groups != nil && len(r.Groups) != len(r.Events):
		return fault.New(fault.Failed, "%d results for stream %s have %d groups", len(r.Events), q.name, len(r.Groups))
	}
	return nil
}

// addResults adds a retraction of each live event and then all the results, or nothing. The caller holds the lock.
func (q *queue) addResults(writer int64, r Results, live []run) error {
	b := q.pending
	rows, bytes, watermark, active, activeNext, status := b.Rows, b.bytes, q.watermark, q.active, q.activeNext, q.status
	rows.Columns = slices.Clone(rows.Columns)
	for _, events := range live {
		q.retract(events)
	}
	var unsuited UnsuitedError
	for i, text := range r.Events {
		row, at, err := q.resultParser.Parse(string(text), "", q.now)
		if err != nil {
			unsuited.Indexes, unsuited.Err = append(unsuited.Indexes, i), err
			continue
		}
		var group uint64
		if r.Groups != nil {
			group = r.Groups[i]
		}
		stamp := streamlog.Stamp{Time: at, Mark: q.watermark.Mark(), Retracts: -1}
		// A revision says nothing of how far time has got.
		if _, revised := slices.BinarySearch(r.Replace, group); !revised || group == 0 || q.spec.Time == "" {
			stamp = q.observe(at)
		}
		if group != 0 {
			stamp.Group, stamp.Writer = int64(group), writer
		}
		q.add(row, stamp)
		b.bytes += len(text)
	}
	if unsuited.Err == nil {
		return nil
	}
	// No reader has seen them.
	b.Rows, b.bytes, q.watermark, q.active, q.activeNext, q.status = rows, bytes, watermark, active, activeNext, status
	return &UnsuitedError{unsuited.Indexes, fault.New(fault.Invalid, "a result does not suit stream %s: %v", q.name, unsuited.Err).Fix("Change the query, or the stream's schema.")}
}

// retract adds for each event one that takes it back.
func (q *queue) retract(events run) {
	rows := events.Select(events.columns, q.schema.Vectors())
	row := make([]vector.Value, len(rows.Columns))
	for i := range rows.Rows {
		for c := range row {
			row[c] = rows.Columns[c].Value(i)
		}
		q.add(row, streamlog.Stamp{Time: rows.Time[i], Mark: q.watermark.Mark(), Group: rows.Group[i], Writer: rows.Writer[i], Retracts: rows.Retracts[i]})
	}
	q.pending.bytes += rows.Size()
}
