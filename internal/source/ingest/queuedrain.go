package ingest

import (
	"time"

	"github.com/edged/edged/internal/base/fault"
)

// This file is the queue as its flusher uses it.

// tick tells the queue of the time, and returns how much longer the pending batch may wait.
func (q *queue) tick() (flushIn time.Duration, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.readClock()
	q.notify()
	q.forget(q.uptime)
	switch b := q.pending; {
	case b.urgent || b.full || q.closed && !b.isEmpty():
		return 0, q.closed
	case b.wanted:
		return min(q.markAt, b.began+linger) - q.uptime, q.closed
	case !b.isEmpty():
		return b.began + linger - q.uptime, q.closed
	case q.status.writeErr != nil && !q.closed:
		return q.retryAt - q.uptime, q.closed
	}
	return maxSleep, q.closed
}

// take returns the pending batch for writing, and begins another.
func (q *queue) take() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.pending
	b.watermark, b.Marks = q.watermark, q.watermark.Marks()
	q.inFlight, q.pending = b, newBatch(q.schema, b.Next())
	if b.wanted {
		q.markAt = q.uptime + markSpacing
	}
	if b.full {
		// With some to spare, since one event more would have every column copied.
		q.pending.Grow(min(b.count()+b.count()/8, fullEvents))
		q.makeRoom()
	}
	return b
}

// finish ends the batch that was taken. If it is lost, so are the events that came
// since, whose offsets and watermarks counted on it.
func (q *queue) finish(b *batch, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.readClock()
	q.inFlight = nil
	wasFailing := q.status.writeErr != nil
	q.status.writeErr = err
	if err == nil {
		q.durable = b.watermark
		q.keep(b, q.uptime)
		b.finish(nil)
		if wasFailing {
			q.listening = q.uptime
			q.logger.Info("storing events again")
		}
		q.notify()
		return
	}
	if !wasFailing {
		e := fault.From(err)
		q.logger.Error("cannot store events", "why", e.Cause, "remedy", e.Remedy)
	}
	b.finish(err)
	q.pending.finish(err)
	q.pending, q.watermark, q.tags = newBatch(q.schema, q.synced), q.durable, nil
	q.activeNext, q.retryAt = min(q.activeNext, q.synced), q.uptime+retryEvery
	q.makeRoom()
	q.wakeAll()
}

func (q *queue) isClosed() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.closed
}
