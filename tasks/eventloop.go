package tasks

import (
	"context"
	"time"

	"github.com/edged/edged/internal/base/life"
)

// eventLoop lets one goroutine own a job's scheduler and pool. The goroutines
// that do the job's I/O run in its span, and post what they learn.
type eventLoop struct {
	span   *life.Span
	events chan func()
	began  time.Time
}

func newEventLoop(ctx context.Context) *eventLoop {
	return &eventLoop{span: life.Under(ctx), events: make(chan func(), 64), began: time.Now()}
}

// now counts from the start of the run, as the scheduler's times do.
func (l *eventLoop) now() time.Duration { return time.Since(l.began) }

// post has the loop call f, unless it has ended.
func (l *eventLoop) post(f func()) {
	select {
	case l.events <- f:
	case <-l.span.Done():
	}
}

// handle waits up to a timeout for an event, calls all that are queued, and reports whether there were any.
func (l *eventLoop) handle(timeout time.Duration) bool {
	select {
	case f := <-l.events:
		f()
		for range len(l.events) {
			(<-l.events)()
		}
		return true
	case <-time.After(timeout):
	case <-l.span.Done():
	}
	return false
}
