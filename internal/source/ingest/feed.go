package ingest

import (
	"context"
	"fmt"
	"time"

	"github.com/edged/edged/internal/source/event"
)

// feed is one sender's run of events. Once one is lost to the disk it takes no more,
// so that what is stored is always the start of what was sent.
type feed struct {
	stream *Stream
	// last is the batch of its last event.
	last *batch
}

// lock takes the stream's lock once the feed can add an event, unless it returns an error.
func (f *feed) lock(ctx context.Context) error {
	if err := f.stream.lockRoom(ctx); err != nil {
		return err
	}
	if f.last != nil && f.last.err != nil {
		f.stream.mu.Unlock()
		return f.last.err
	}
	return nil
}

// add stores an event, or counts it and says what is wrong. The caller holds the lock.
func (f *feed) add(text []byte, tooLarge bool, topic string) (flaw error) {
	s := f.stream
	if flaw = event.ErrTooLarge; !tooLarge {
		flaw = s.add(s.parser, text, topic)
	}
	if flaw == nil {
		f.last = s.pending
		return nil
	}
	now := time.Now()
	s.counts.rejected, s.counts.when = s.counts.rejected+1, now
	if s.counts.cause = flaw.Error(); topic != "" {
		s.counts.cause = fmt.Sprintf("%v (topic %.100q)", flaw, topic)
	}
	// The cause quotes labelled data, and others may read the log.
	if now.Sub(s.counts.logged) >= time.Minute {
		s.counts.logged = now
		s.logger.Warn("skipped a bad event", "why", event.Redacted(flaw), "so_far", s.counts.rejected)
	}
	return flaw
}

// Hurry has the feed's events written at once.
func (f *feed) Hurry() {
	f.stream.mu.Lock()
	defer f.stream.mu.Unlock()
	if f.last == f.stream.pending {
		f.stream.hurry()
	}
}
