package ingest

import (
	"context"
	"slices"
	"time"

	"github.com/edged/edged/internal/source/event"
)

// This file is the queue as the readers that wait use it.

// waiter is a reader in Await.
type waiter struct {
	Wait
	wake chan struct{}
	// markDue is the time at which it will look again for its mark.
	markDue int64
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// sync waits until the pending events are durable or lost.
func (q *queue) sync(ctx context.Context) error {
	q.mu.Lock()
	if err := q.usable(); err != nil {
		q.mu.Unlock()
		return err
	}
	b := q.hurry()
	q.mu.Unlock()
	if b != nil {
		_ = b.wait(ctx) // lost events were never acknowledged, and their senders are told
	}
	return context.Cause(ctx)
}

// await returns once the wait is over.
func (q *queue) await(ctx context.Context, wait Wait) error {
	w := &waiter{Wait: wait, wake: make(chan struct{}, 1)}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters = append(q.waiters, w)
	defer func() { q.waiters = slices.DeleteFunc(q.waiters, func(o *waiter) bool { return o == w }) }()
	for ctx.Err() == nil {
		if err := q.usable(); err != nil {
			return err
		}
		q.readClock()
		if q.isOver(w) {
			return nil
		}
		sleep := q.plan(w)
		q.mu.Unlock()
		w.sleep(ctx, sleep)
		q.mu.Lock()
	}
	return context.Cause(ctx)
}

// sleep waits for a signal, and unless the duration is 0, for no longer than that.
func (w *waiter) sleep(ctx context.Context, d time.Duration) {
	var due <-chan time.Time
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		due = timer.C
	}
	select {
	case <-w.wake:
	case <-due:
	case <-ctx.Done():
	}
}

// The caller of each of the rest holds the lock.

// plan returns how long it is until time alone may end a wait, or 0 if it cannot.
func (q *queue) plan(w *waiter) (sleep time.Duration) {
	w.markDue = q.markDue(w)
	if w.markDue != event.Never {
		sleep = time.Duration(min(max(w.markDue-q.now, 1), time.Hour.Microseconds())) * time.Microsecond
	}
	if q.spec.Time == "" || w.Quiet {
		return sleep
	}
	idle := max(q.active, q.listening) + q.spec.Idle - q.uptime
	if idle <= 0 {
		// Only events that it cannot see yet keep the stream from being idle.
		idle = q.spec.Idle
	}
	if sleep == 0 {
		return idle
	}
	return min(sleep, idle)
}

// markDue returns when the clock alone may bring the watermark to where a reader wants it, or event.Never.
func (q *queue) markDue(w *waiter) int64 {
	if w.Mark == event.Never || q.watermark.Mark() >= w.Mark {
		return event.Never
	}
	return q.watermark.Due(w.Mark)
}

// isOver reports whether a wait is. If only pending events keep the reader from its mark, it has them written soon.
func (q *queue) isOver(w *waiter) bool {
	head := q.head(w.Eager)
	isIdle, isStalled := q.quiet(head) >= q.spec.Idle, q.status.stalled() != ""
	// An eager reader is past the head if a write has failed.
	if head >= w.Next || w.Eager && w.From > head || isIdle != w.Quiet || isStalled != w.Stalled {
		return true
	}
	if q.watermark.Mark() < w.Mark {
		return false
	}
	if q.markAtOffset(head) >= w.Mark {
		return true
	}
	if b := q.pending; b.count() > 0 && b.Mark[0] < w.Mark && !b.wanted {
		b.wanted = true
		q.wakeFlusher()
	}
	return false
}

// notify wakes the readers whose wait is over, or may be sooner than they think.
func (q *queue) notify() {
	for _, w := range q.waiters {
		if q.isOver(w) || q.markDue(w) < w.markDue {
			w.signal()
		}
	}
}

func (q *queue) wakeAll() {
	for _, w := range q.waiters {
		w.signal()
	}
}

// quiet is as in [Progress], for a reader that has read up to an offset.
func (q *queue) quiet(next int64) time.Duration {
	if q.spec.Time == "" || next < q.activeNext {
		return 0
	}
	// Events that have waited elsewhere get the idle time to come. If none does, the silence was real.
	if listened := q.uptime - q.listening; listened < q.spec.Idle {
		return min(listened, q.uptime-q.active)
	}
	return q.uptime - q.active
}
