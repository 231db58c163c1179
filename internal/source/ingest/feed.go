package ingest

import (
	"context"

	"github.com/edged/edged/internal/source/event"
)

// feed is one sender's run of events. Once one is lost to the disk it takes no more,
// so that what is stored is always the start of what was sent.
type feed struct {
	queue     *queue
	incidents *incidents
	// last is the batch of its last event.
	last *batch
}

// withRoom runs add under the queue's lock, once the feed can add an event.
func (f *feed) withRoom(ctx context.Context, add func() error) error {
	return f.queue.withRoom(ctx, func() error {
		if f.last != nil && f.last.err != nil {
			return f.last.err
		}
		return add()
	})
}

// add queues an event, or counts it and says what is wrong. The caller holds the queue's lock.
func (f *feed) add(text string, tooLarge bool, topic string) (flaw error) {
	flaw = event.ErrTooLarge
	if !tooLarge {
		flaw = f.queue.addEvent(text, topic)
	}
	if flaw != nil {
		f.incidents.reject(flaw, topic)
		return flaw
	}
	f.last = f.queue.pending
	return nil
}

// Hurry has the feed's events written at once.
func (f *feed) Hurry() {
	f.queue.mu.Lock()
	defer f.queue.mu.Unlock()
	if f.last == f.queue.pending {
		f.queue.hurry()
	}
}
