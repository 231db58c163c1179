package ingest

import (
	"time"

	"github.com/edged/edged/internal/base/fault"
)

// This file is the queue as its writer uses it.

// due is when a queue next needs its writer.
type due struct {
	// flush is how much longer the pending batch may wait, and watermark how long
	// until the clock alone may move the watermark to where a reader wants it.
	flush, watermark time.Duration
	closed           bool
}

// tick tells the queue of the time, and returns what is due.
func (q *queue) tick(now time.Time) due {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.watermark.Advance(now.UnixMicro())
	d := due{flush: maxSleep, watermark: until(q.watermark.Due(q.waiters.mark), now), closed: q.closed}
	switch b := q.pending; {
	case b.urgent || b.sealed || q.waiters.wants(q.next, q.watermark.Mark()) || q.closed && b.Count > 0:
		d.flush = 0
	case b.Count > 0 && q.arrivals.bursting:
		d.flush = min(b.began.Add(linger).Sub(now), q.arrivals.latest().Add(burstPause).Sub(now))
	case b.Count > 0:
		d.flush = b.began.Add(linger).Sub(now)
	case q.status.writeErr != nil && !q.closed:
		d.flush = q.retryAt.Sub(now)
	}
	return d
}

// until returns the wait for a time in microseconds, up to maxSleep.
func until(at int64, now time.Time) time.Duration {
	from := now.UnixMicro()
	return time.Duration(min(max(at, from), from+maxSleep.Microseconds())-from) * time.Microsecond
}

// take returns the pending batch for writing, and begins another. Even with no events a
// batch has the watermark, which readers are told only once it is durable.
func (q *queue) take() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.pending
	b.watermark, b.Marks = q.watermark, q.watermark.Marks()
	if b.Count == 0 {
		b.Columns = q.columns
	}
	q.inFlight, q.pending = b, newBatch(q.spare)
	if b.sealed {
		q.waiters.wakeAll()
	}
	return b
}

// finish ends the batch that was taken. If it is lost, so are the events that came
// since, whose offsets and watermarks counted on it.
func (q *queue) finish(b *batch, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.waiters.wakeAll()
	q.inFlight, q.spare = nil, nil
	// A buffer is kept only while the stream is busy.
	if b.sealed && cap(b.Lines) <= 2*largeBatch {
		q.spare = b.Lines
	}
	b.finish(err)

	wasFailing := q.status.writeErr != nil
	q.status.writeErr = err
	if err == nil {
		q.durable = b.watermark
		if wasFailing {
			q.active = time.Now()
			q.logger.Info("storing events again")
		}
		return
	}
	if !wasFailing {
		e := fault.From(err)
		q.logger.Error("cannot store events", "why", e.Cause, "remedy", e.Remedy)
	}
	q.pending.finish(err)
	_, head := q.log.Bounds()
	q.pending, q.watermark, q.next = newBatch(nil), q.durable, head.Next
	q.retryAt = time.Now().Add(retryEvery)
}

func (q *queue) isClosed() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.closed
}
