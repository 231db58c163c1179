package ingest

import (
	"context"
	"time"

	"github.com/edged/edged/internal/source/event"
)

// This file is the queue as its readers use it.

// sync waits until the pending events are durable or lost, and if asked the present watermark too.
func (q *queue) sync(ctx context.Context, withWatermark bool) error {
	q.mu.Lock()
	if err := q.usable(); err != nil {
		q.mu.Unlock()
		return err
	}
	b := q.hurry()
	q.watermark.Advance(time.Now().UnixMicro())
	if _, head := q.log.Bounds(); withWatermark && q.status.writeErr == nil && q.watermark.Mark() > head.Mark {
		b = q.pending
		b.urgent = true
		q.wakeWriter()
	}
	q.mu.Unlock()
	if b != nil {
		_ = b.wait(ctx) // lost events were never acknowledged, and their senders are told
	}
	return context.Cause(ctx)
}

// await returns once the wait is over.
func (q *queue) await(ctx context.Context, w Wait) error {
	for {
		changed, idle, err := q.poll(w)
		if changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-idle:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// poll returns no channels if a wait is over. Otherwise it asks the writer for what the
// reader wants, and either channel says when to poll again.
func (q *queue) poll(w Wait) (changed <-chan struct{}, idle <-chan time.Time, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.usable(); err != nil {
		return nil, nil, err
	}
	_, head := q.log.Bounds()
	untilIdle := q.spec.Idle - q.quiet(time.Now())
	isIdle, isStalled := untilIdle <= 0, q.status.stalled() != ""
	if head.Next >= w.Next || head.Mark >= w.Mark || isIdle != w.Quiet || isStalled != w.Stalled {
		return nil, nil, nil
	}
	// While writes fail, to ask for one would only wake the reader again.
	if q.status.writeErr == nil {
		q.waiters.next, q.waiters.mark = min(q.waiters.next, w.Next), min(q.waiters.mark, w.Mark)
		q.wakeWriter()
	}
	if !isIdle && q.spec.Time != "" {
		idle = time.After(untilIdle)
	}
	return q.waiters.changed, idle, nil
}

// quiet is as in [Progress]. The caller holds the lock.
func (q *queue) quiet(now time.Time) time.Duration {
	if q.spec.Time == "" || q.pending.active || q.inFlight != nil && q.inFlight.active {
		return 0
	}
	return now.Sub(q.active)
}

// activity is the part of a [Progress] that the log does not know.
type activity struct {
	quiet, idle time.Duration
	stalled     string
	// guess is the watermark by this node's clock if every event was early, and else event.NoTime.
	guess int64
}

func (q *queue) activity() activity {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	a := activity{quiet: q.quiet(now), idle: q.spec.Idle, stalled: q.status.stalled(), guess: event.NoTime}
	if q.watermark.AllEarly() {
		a.guess = now.Add(-q.spec.Lateness).UnixMicro()
	}
	return a
}
