package streamlog

import (
	"time"

	"github.com/edged/edged/internal/base/clock"
)

// Retention goes by a log's own time: how long the log has surely existed. It counts the
// machine's uptime, and never the time of day, so it may fall behind real time but cannot
// gain on it. The head file carries it over a restart, and the openings have each segment's.

// firstSave is how long after its start a log that has lost power first saves its time.
const firstSave = time.Minute

// stopwatch tells a log's time.
type stopwatch struct {
	clock clock.Clock
	// It showed atStart when the clock read start.
	start   clock.Reading
	atStart time.Duration
}

func (w stopwatch) at(r clock.Reading) time.Duration { return w.atStart + r.Since(w.start) }
func (w stopwatch) now() time.Duration               { return w.at(w.clock()) }

// resumeTime goes on from the head file, and dates the segments that their successors do not.
func (l *Log) resumeTime(saved head) {
	last := l.last()
	l.watch.atStart = saved.Time + l.watch.start.Since(saved.reading())
	for _, s := range l.segments {
		if s.ended != nil {
			l.watch.atStart = max(l.watch.atStart, *s.ended)
		}
	}
	now := l.watch.atStart

	l.undated, l.began, l.ended = saved.Undated, now, now
	if saved.Segment == last.number {
		l.began = saved.Began
		if saved.Size == last.size {
			l.ended = saved.Ended
		}
	} else if len(l.segments) > 1 && l.segments[len(l.segments)-2].ended == nil {
		l.undated = now
	}
}

// endOf returns the log's time at a segment's last event, or a later one.
func (l *Log) endOf(s segment) time.Duration {
	switch {
	case s.number == l.last().number:
		return l.ended
	case s.ended == nil:
		return l.undated
	}
	return *s.ended
}

// saveTime brings the head file up to date after the opening. If the board has lost power it
// also does so now and then, or an idle log that is never closed would stay young for ever.
// Each wait doubles, so half of any run counts, for a few writes.
func (l *Log) saveTime() error {
	run := l.watch.clock().Since(l.watch.start)
	if l.saveAfter > 0 && run >= l.saveAfter {
		l.saveAfter, l.unsaved = 2*run, true
	}
	if !l.unsaved {
		return nil
	}
	err := l.saveHead(false)
	l.unsaved = err != nil
	return err
}
