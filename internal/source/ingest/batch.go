package ingest

import (
	"context"
	"strconv"
	"time"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
)

const (
	// linger is the longest that an event waits for others to share its write.
	linger = time.Second
	// largeBatch is the bytes of lines at which a batch is written, and takes no more.
	largeBatch = 1 << 20
	// A burst is so many events within burstSpan. A pause after one suggests a sender
	// that waits for them to be acknowledged.
	burst      = 10
	burstSpan  = 10 * time.Millisecond
	burstPause = 2 * time.Millisecond
)

// batch is events that become durable together. Stream.mu guards it until it is done.
type batch struct {
	streamlog.Batch
	mark  event.Watermark
	began time.Time
	// An urgent batch is written at once. So is a sealed one, which also takes no more.
	urgent, sealed bool
	// active says that one of its events was not early.
	active bool

	// done is closed once it is durable, or lost for the reason in err.
	done chan struct{}
	err  error
}

func newBatch(buffer []byte) *batch {
	return &batch{Batch: streamlog.Batch{Lines: buffer[:0]}, done: make(chan struct{})}
}

func (b *batch) finish(err error) {
	b.Lines, b.err = nil, err
	close(b.done)
}

// Done and Err make it an mqtt.Receipt.
func (b *batch) Done() <-chan struct{} { return b.done }
func (b *batch) Err() error            { return b.err }

func (b *batch) wait(ctx context.Context) error {
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// pace knows when the latest events came.
type pace struct {
	times [burst]time.Time
	last  int
	// bursting says that they were a burst.
	bursting bool
}

// note takes an arrival, and reports whether it begins a burst.
func (p *pace) note(now time.Time) bool {
	was := p.bursting
	p.last = (p.last + 1) % burst
	p.times[p.last] = now
	p.bursting = now.Sub(p.times[(p.last+1)%burst]) <= burstSpan
	return p.bursting && !was
}

// lockRoom takes the lock once the pending batch has room, unless it returns an error.
func (s *Stream) lockRoom(ctx context.Context) error {
	for s.mu.Lock(); ; s.mu.Lock() {
		err, news := s.usable(), s.news
		if err == nil && !s.pending.sealed {
			return nil
		}
		if s.mu.Unlock(); err != nil {
			return err
		}
		select {
		case <-news:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// add puts an event in the pending batch, or says what is wrong with it. The caller holds the lock.
func (s *Stream) add(parser *event.Parser, text []byte, topic string) error {
	b := s.pending
	lines, at, err := parser.Append(b.Lines, text, topic)
	if err != nil {
		return err
	}
	now := time.Now()
	stamp := s.mark.Observe(at, now.UnixMicro())
	lines = append(strconv.AppendInt(lines, stamp.Time, 10), ',')
	lines = append(strconv.AppendInt(lines, stamp.Mark, 10), ',')
	b.Lines = append(strconv.AppendInt(lines, s.next, 10), '\n')
	if b.Count++; b.Count == 1 {
		b.began, b.Columns = now, s.columns
	}
	s.next, b.Arrival = s.next+1, now.UnixMicro()
	b.sealed = int64(len(b.Lines)) >= min(largeBatch, s.spec.RetainSize/8)
	if stamp.Early {
		s.counts.early, s.counts.ahead = s.counts.early+1, at-now.UnixMicro()
	} else {
		if !b.active && now.Sub(s.active) >= s.spec.Idle {
			s.announce()
		}
		s.active, b.active = now, true
	}
	if s.pace.note(now) || b.Count == 1 || b.sealed || s.wanted() {
		s.nudge()
	}
	return nil
}

// wanted reports whether a reader waits for what is pending.
func (s *Stream) wanted() bool { return s.next >= s.wantNext || s.mark.Mark() >= s.wantMark }

// hurry has all that is pending written at once, and returns the last batch to wait for, or nil.
func (s *Stream) hurry() *batch {
	if s.pending.Count == 0 && s.pending.Tags == nil {
		return s.flying
	}
	s.pending.urgent = true
	s.nudge()
	return s.pending
}
