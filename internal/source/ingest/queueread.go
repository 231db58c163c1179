package ingest

import (
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
)

// This file is the queue as it serves reads. The caller of each method holds the lock.

// markAtOffset returns the watermark before the event at an offset, which is in memory or is the next to come.
func (q *queue) markAtOffset(offset int64) int64 {
	if r, found := q.find(offset); found {
		return r.Mark[offset-r.First]
	}
	return q.watermark.Mark()
}

// start returns the offset at which a reader goes on, given the log's oldest.
func (q *queue) start(from, oldest int64, eager bool) (int64, error) {
	switch {
	case from <= q.pending.Next():
		return max(from, oldest), nil
	case eager:
		return q.synced, nil
	}
	return 0, fault.New(fault.Failed, "the log of stream %s ends before events that were read from it", q.name).
		Fix("It may have been restored from a backup; start the query afresh.")
}

// readTail returns the first wanted events from an offset that is in memory, with no gap, and the offset after them.
// If there are none, that is the end of those asked for.
func (q *queue) readTail(query streamlog.Query, most int) (runs []run, next int64) {
	for next = query.From; next < query.To; {
		r, _ := q.find(next)
		end := query.To
		if most > 0 {
			end = min(end, next+int64(most))
		}
		r.Rows = r.Slice(next, min(end, r.Next()))
		switch {
		case query.Wanted == nil || query.Wanted(r.Summary()):
			runs, query.To = append(runs, r), end
		case runs != nil:
			return runs, next
		}
		next = r.Next()
	}
	return runs, next
}

// progress describes the stream to a reader that has read up to an offset. If the event there
// is not in memory, the reader knows its mark and about when it arrived.
func (q *queue) progress(next int64, eager bool, mark, arrived int64) Progress {
	p := Progress{Position: Position{Next: next, Durable: q.synced}, Idle: q.spec.Idle, Stalled: q.status.stalled(), Head: q.head(eager), Mark: mark}
	p.More = next < p.Head
	if next >= q.first() {
		p.Mark = q.markAtOffset(next)
	}
	if arrival, found := q.arrivalOf(next - 1); found {
		p.Arrival = arrival
	}
	p.Guess = p.Mark
	if p.More {
		if arrival, found := q.arrivalOf(next); found {
			arrived = arrival
		}
		if arrived != event.NoTime {
			p.Behind = time.Duration(min(max(q.now-arrived, 0), maxBehind.Microseconds())) * time.Microsecond
		}
		return p
	}
	p.Quiet = q.quiet(next)
	if next >= q.activeNext && q.spec.Time != "" {
		p.Guess = max(p.Guess, q.watermark.Marks().Guess)
	}
	if q.watermark.AllEarly() {
		p.Guess = max(p.Guess, q.now-q.spec.Lateness.Microseconds())
	}
	return p
}

// maxBehind keeps the age of an event from a wrong clock within a Duration.
const maxBehind = 100 * 365 * 24 * time.Hour

// begins is as in [Progress], given the log as it was before its oldest event.
func (q *queue) begins(before streamlog.Head) int64 {
	switch {
	case before.Next == 0:
		return event.NoTime
	case before.Latest != event.NoTime:
		return before.Latest + 1
	case before.Guess != event.NoTime:
		// Version 1 kept only the marks.
		return before.Guess + q.spec.Lateness.Microseconds() + 1
	}
	return before.Arrival + 1
}
