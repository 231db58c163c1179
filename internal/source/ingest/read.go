package ingest

import (
	"context"
	"errors"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
)

// Read returns the next events, and never waits. It returns an error once the stream is removed or closed.
func (s *Stream) Read(r Read) (Events, error) {
	query := streamlog.Query{From: r.From, To: r.To}
	if times := streamlog.Between(r.Since, r.Until); times != streamlog.Everything {
		query.Wanted = func(s streamlog.Summary) bool { return s.Times.Overlaps(times) }
	}
	// A column that has left the schema has lost its label, so what is stored of it is not given.
	schema := s.offer.shard.Load().Columns
	for _, c := range r.Columns {
		if catalog.Find(schema, c.Name) >= 0 {
			query.Columns = append(query.Columns, streamlog.Column(c))
		}
	}
	rows, progress, err := s.read(query, r.Eager, r.Most)
	if err != nil {
		return Events{}, err
	}
	e := Events{Batch: rows.Batch, Offset: make([]int64, rows.Rows), Time: rows.Time, Mark: rows.Mark, Arrived: rows.Arrived, Progress: progress}
	for i := range e.Offset {
		e.Offset[i] = rows.First + int64(i)
	}
	for i, c := range r.Columns {
		if catalog.Find(schema, c.Name) < 0 {
			e.Columns = slices.Insert(e.Columns, i, e.hidden(c))
		}
	}
	if slices.ContainsFunc(rows.Group, func(group int64) bool { return group != 0 }) {
		e.Revisable = make([]bool, rows.Rows)
		for i, group := range rows.Group {
			e.Revisable[i] = group != 0
		}
	}
	if slices.ContainsFunc(rows.Retracts, func(offset int64) bool { return offset >= 0 }) {
		e.Retracts = rows.Retracts
	}
	return e, nil
}

// hidden returns a column that is not in the schema. A time that is asked for as a BIGINT is in microseconds.
func (e *Events) hidden(c Column) vector.Vector {
	switch {
	case c.Type.Form != vector.Int:
	case sqltree.Same(c.Name, catalog.EventTime):
		return vector.Vector{Type: c.Type, Ints: e.Time}
	case sqltree.Same(c.Name, catalog.EventArrival):
		return vector.Vector{Type: c.Type, Ints: e.Arrived}
	case sqltree.Same(c.Name, catalog.EventOffset):
		return vector.Vector{Type: c.Type, Ints: e.Offset}
	}
	return vector.Repeat(c.Type, vector.Value{Null: true}, e.Rows)
}

// read returns the first events that a query wants, from memory if they are there.
func (s *Stream) read(query streamlog.Query, eager bool, most int) (streamlog.Rows, Progress, error) {
	q := s.queue
	q.mu.Lock()
	if err := q.usable(); err != nil {
		q.mu.Unlock()
		return streamlog.Rows{}, Progress{}, err
	}
	before, _ := s.log.Bounds()
	from, err := q.start(query.From, before.Next, eager)
	if err != nil {
		q.mu.Unlock()
		return streamlog.Rows{}, Progress{}, err
	}
	query.From, query.To = from, min(query.To, q.head(eager))
	if from < q.first() {
		query.To, query.Peek = min(query.To, q.first()), query.To < q.first()
		q.mu.Unlock()
		return s.readLog(query, eager)
	}
	q.readClock()
	runs, next := q.readTail(query, most)
	p := q.progress(next, eager, event.NoTime, event.NoTime)
	p.Log, p.From, p.Begins = s.log.ID(), from, q.begins(before)
	q.mu.Unlock()
	if runs == nil {
		return streamlog.NewRows(query.Columns, next), p, nil
	}
	rows := runs[0].Select(runs[0].columns, query.Columns)
	for _, r := range runs[1:] {
		rows.Concat(r.Select(r.columns, query.Columns))
	}
	return rows, p, nil
}

func (s *Stream) readLog(query streamlog.Query, eager bool) (streamlog.Rows, Progress, error) {
	found, err := s.log.Read(query)
	if err != nil {
		return streamlog.Rows{}, Progress{}, s.readFailed(err)
	}
	before, _ := s.log.Bounds()
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.readClock()
	p := q.progress(found.Next(), eager, found.After, found.Arrival)
	p.Log, p.From, p.Begins = s.log.ID(), found.From, q.begins(before)
	if count := len(found.Arrived); count > 0 {
		p.Arrival = found.Arrived[count-1]
	}
	return found.Rows, p, nil
}

// Resume returns the offset at which a reader goes on. That is 0 if the log is another. If a crash or a failed
// write has taken events that the reader had before their sync, it is the last that the reader knew to be durable.
func (s *Stream) Resume(p Position) (offset int64) {
	switch {
	case s.broken != nil || p.Log != s.log.ID():
		return 0
	case p.Next <= p.Durable:
		return p.Next
	}
	s.queue.mu.Lock()
	arrival, found := s.queue.arrivalOf(p.Next - 1)
	onDisk := p.Next <= s.queue.synced
	s.queue.mu.Unlock()
	if !found && onDisk {
		// The reader's next read meets any error again.
		run, _ := s.log.Read(streamlog.Query{From: p.Next - 1, To: p.Next})
		if run.From >= p.Next {
			// Retention has taken it, and so the reader has lost events in any case.
			return p.Next
		}
		if len(run.Arrived) == 1 {
			arrival, found = run.Arrived[0], true
		}
	}
	if found && arrival == p.Arrival {
		return p.Next
	}
	return p.Durable
}

// Await returns once the stream has got as far as w asks, and describes it as at its end. It has pending
// events written if they alone hold back the mark. It returns an error once the stream is removed or closed.
func (s *Stream) Await(ctx context.Context, w Wait) (p Progress, err error) {
	if s.broken != nil || w.Log != s.log.ID() {
		w.From, err = s.startOffset(ctx, w)
	} else {
		err = s.queue.await(ctx, w)
	}
	if err != nil {
		return p, err
	}
	before, _ := s.log.Bounds()
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	from, err := q.start(w.From, before.Next, w.Eager)
	if err != nil {
		return p, err
	}
	q.readClock()
	p = q.progress(max(from, q.head(w.Eager)), w.Eager, event.NoTime, event.NoTime)
	p.Log, p.From, p.Begins = s.log.ID(), from, q.begins(before)
	return p, nil
}

// startOffset returns the offset at which a new reader begins.
func (s *Stream) startOffset(ctx context.Context, w Wait) (int64, error) {
	since := s.queue.time() - w.Age.Microseconds()
	// The reader stores the offset, so a crash must not take the events before it.
	if err := s.queue.sync(ctx); err != nil || w.Log != 0 || w.Age < 0 {
		return 0, err
	}
	if w.Age == 0 {
		_, head := s.log.Bounds()
		return head.Next, nil
	}
	// An arrival that is still to come is from before the clock was set back.
	future := s.queue.time() + event.EarlyBy
	from, err := s.log.Since(func(arrival int64) bool { return arrival <= since || arrival > future })
	if err != nil {
		return 0, s.readFailed(err)
	}
	return from, nil
}

// readFailed keeps the cause, which has a path, for the owner.
func (s *Stream) readFailed(err error) error {
	if _, unreadable := errors.AsType[*streamlog.ReadError](err); !unreadable {
		return err
	}
	s.incidents.readFailed(fault.From(err))
	return errUnreadable(s.name)
}

// Retained is a stream's events as Parquet files.
type Retained struct {
	streamlog.Pinned
	// Begins is as in [Progress].
	Begins int64
}

// Retained pins at least the stream's events that have the times, those that were pending too.
func (s *Stream) Retained(ctx context.Context, times streamlog.Range, pool *spool.Pool) (Retained, error) {
	q := s.queue
	if err := q.sync(ctx); err != nil {
		return Retained{}, err
	}
	q.mu.Lock()
	schema := q.schema
	q.mu.Unlock()
	pinned, err := s.log.Pin(ctx, schema, times, pool)
	if err != nil {
		return Retained{}, s.readFailed(err)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return Retained{pinned, q.begins(pinned.Before)}, nil
}
