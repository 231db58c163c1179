package ingest

import (
	"time"

	"github.com/edged/edged/internal/base/fault"
)

const (
	// retryEvery is how often a disk that failed is tried, if no event tries it.
	retryEvery = 5 * time.Second
	// longestRest bounds a wait for a time on the clock, since the clock may be set, or the machine sleep, meanwhile.
	longestRest = time.Minute
)

// write is the goroutine that changes the log. It ends once the stream is closed and nothing is pending.
func (s *Stream) write() {
	timer := time.NewTimer(longestRest)
	defer timer.Stop()
	for {
		s.mu.Lock()
		now := time.Now()
		s.mark.Advance(now.UnixMicro())
		flushIn, trimIn, closed := s.flushIn(now), s.trimAt.Sub(now), s.closed
		rest := min(flushIn, trimIn, until(s.mark.Due(s.wantMark), now))
		s.mu.Unlock()
		switch {
		case flushIn <= 0:
			s.flush()
		case closed:
			return
		case trimIn <= 0:
			s.trim()
		default:
			timer.Reset(rest)
			select {
			case <-s.wake:
			case <-timer.C:
			}
		}
	}
}

// until returns the wait for a time in microseconds, up to longestRest.
func until(at int64, now time.Time) time.Duration {
	from := now.UnixMicro()
	return time.Duration(min(max(at, from), from+longestRest.Microseconds())-from) * time.Microsecond
}

// flushIn returns how much longer the pending batch may wait.
func (s *Stream) flushIn(now time.Time) time.Duration {
	b := s.pending
	switch {
	case b.urgent || b.sealed || s.wanted() || s.closed && b.Count > 0:
		return 0
	case b.Count > 0 && s.pace.bursting:
		return min(b.began.Add(linger).Sub(now), s.pace.times[s.pace.last].Add(burstPause).Sub(now))
	case b.Count > 0:
		return b.began.Add(linger).Sub(now)
	case s.failure != nil && !s.closed:
		return s.retryAt.Sub(now)
	}
	return longestRest
}

// flush writes the pending batch. Even with no events it has the mark, which is
// reported only once it is durable.
func (s *Stream) flush() {
	s.mu.Lock()
	b, keep := s.pending, retentionOf(s.spec)
	if b.mark, b.Marks = s.mark, s.mark.Marks(); b.Count == 0 {
		b.Columns = s.columns
	}
	s.flying, s.pending = b, newBatch(s.spare)
	if b.sealed {
		s.announce()
	}
	s.mu.Unlock()

	err := s.log.Append(b.Batch, keep)
	s.trim()

	s.mu.Lock()
	defer s.mu.Unlock()
	// A buffer is kept only while the stream is busy.
	if s.flying, s.spare = nil, nil; b.sealed && cap(b.Lines) <= 2*largeBatch {
		s.spare = b.Lines
	}
	b.finish(err)
	s.settle(b)
	s.announce()
}

// settle goes on from a batch that is done. If it is lost, so are the events that
// came since, whose offsets and marks counted on it.
func (s *Stream) settle(b *batch) {
	if b.err == nil {
		if s.kept = b.mark; s.failure != nil {
			s.failure, s.active = nil, time.Now()
			s.logger.Info("storing events again")
		}
		return
	}
	if e := fault.From(b.err); s.failure == nil {
		s.logger.Error("cannot store events", "why", e.Cause, "remedy", e.Remedy)
	}
	s.pending.finish(b.err)
	_, head := s.log.Bounds()
	s.pending, s.mark, s.next = newBatch(nil), s.kept, head.Next
	s.failure, s.retryAt = b.err, time.Now().Add(retryEvery)
}

// trim applies retention, and offers the count that is left.
func (s *Stream) trim() {
	s.mu.Lock()
	keep, now := retentionOf(s.spec), time.Now()
	s.trimAt = now.Add(longestRest)
	s.mu.Unlock()
	left, err := s.log.Trim(keep)
	if err != nil {
		s.logger.Warn("cannot apply retention", "why", fault.From(err).Cause)
		left = longestRest
	}
	s.mu.Lock()
	// A reload may have asked for another meanwhile.
	if due := now.Add(left); due.Before(s.trimAt) {
		s.trimAt = due
	}
	changed := !s.closed && s.rows() != s.Shard().Rows
	if changed {
		s.advertise(s.Policy())
	}
	s.mu.Unlock()
	if changed {
		s.changed()
	}
}
