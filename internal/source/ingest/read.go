package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/streamlog"
)

// Await returns once the stream has got as far as w asks. It has pending events
// written if that would do. It returns an error once the stream is removed or closed.
func (s *Stream) Await(ctx context.Context, w Wait) (p Progress, err error) {
	if s.broken != nil || w.Log != s.log.ID() {
		w.From, err = s.startOffset(ctx, w)
	} else {
		err = s.queue.await(ctx, w)
	}
	if err != nil {
		return p, err
	}
	// Before the span, so that all that came before the quiet is in the log.
	activity := s.queue.activity()
	p = Progress{Position: Position{Log: s.log.ID()}, Quiet: activity.quiet, Idle: activity.idle, Stalled: activity.stalled}
	span, err := s.log.Span(w.From, 0)
	if errors.Is(err, streamlog.ErrGone) {
		return p, fault.New(fault.Failed, "the log of stream %s ends before events that were read from it", s.name).
			Fix("It may have been restored from a backup; start the query afresh.")
	}
	if err != nil {
		return p, s.readFailed(err)
	}
	p.From, p.Next, p.More = span.From, span.Next, span.More
	p.Mark, p.Guess = span.Mark, span.Mark
	if !span.More {
		p.Guess = max(span.Guess, activity.guess)
	}
	return p, nil
}

// startOffset returns the offset at which a new reader begins.
func (s *Stream) startOffset(ctx context.Context, w Wait) (int64, error) {
	now := time.Now().UnixMicro()
	// What came before the reader must not be taken for new, and it needs the present watermark.
	if err := s.queue.sync(ctx, true); err != nil || w.Log != 0 || w.Age < 0 {
		return 0, err
	}
	// An event that came during the write, or a clock that was set back, moves the present.
	if _, head := s.log.Bounds(); w.Age == 0 || head.Arrival > now+w.Age.Microseconds() {
		now = max(now, head.Arrival)
	}
	from, err := s.log.Since(now - w.Age.Microseconds())
	if err != nil {
		return 0, s.readFailed(err)
	}
	return from, nil
}

// readFailed keeps the cause, which has a path, for the owner.
func (s *Stream) readFailed(err error) error {
	s.incidents.readFailed(fault.From(err))
	return errUnreadable(s.name)
}

// Retained pins all the stream's events, those that were pending too.
func (s *Stream) Retained(ctx context.Context) (streamlog.Pinned, error) {
	if err := s.queue.sync(ctx, false); err != nil {
		return streamlog.Pinned{}, err
	}
	p, err := s.log.PinAll()
	if err != nil {
		err = s.readFailed(err)
	}
	return p, err
}

// Pin pins the events [from, to) of a log. It returns streamlog.ErrGone if the log is another, or lacks some.
func (s *Stream) Pin(log uint64, from, to int64) (streamlog.Pinned, error) {
	if from == to {
		return streamlog.Pinned{}, nil
	}
	if s.broken != nil || log != s.log.ID() {
		return streamlog.Pinned{}, streamlog.ErrGone
	}
	p, err := s.log.Pin(from, to)
	if err != nil && !errors.Is(err, streamlog.ErrGone) {
		err = s.readFailed(err)
	}
	return p, err
}
