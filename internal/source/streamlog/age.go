package streamlog

import (
	"time"

	"github.com/edged/edged/internal/base/clock"
)

// firstSave is how long after its start a log that has lost power first saves its time.
const firstSave = time.Minute

// segmentTimes are the log's times that no segment's header has.
type segmentTimes struct {
	// Began and Ended are those of the last segment's first and last events.
	Began, Ended time.Duration
	// Undated is when the log first met segments that have no times, as older builds wrote them.
	Undated time.Duration
}

// ageClock tells the time by which retention goes: how long the log has surely existed. It counts
// the machine's uptime, and never the time of day, so it may fall behind real time but cannot gain
// on it. The head file carries it over a restart, and each segment's end is in the next one's header.
type ageClock struct {
	clock clock.Clock
	// It showed atStart when the clock read start.
	start   clock.Reading
	atStart time.Duration
	times   segmentTimes

	// saveAfter is how long after its start it is next saved, or 0 for never.
	saveAfter time.Duration
	// unsaved says that the head file is out of date.
	unsaved bool
}

func newAgeClock(now clock.Clock) ageClock { return ageClock{clock: now, start: now()} }

func (c *ageClock) at(r clock.Reading) time.Duration { return c.atStart + r.Since(c.start) }
func (c *ageClock) now() time.Duration               { return c.at(c.clock()) }

// resume goes on from the head file, and dates the segments that their successors do not.
func (c *ageClock) resume(saved headRecord, segments []segment, hasEvents bool) {
	c.atStart = saved.Time + c.start.Since(saved.reading())
	for _, s := range segments {
		if s.ended != nil {
			c.atStart = max(c.atStart, *s.ended)
		}
	}

	last := segments[len(segments)-1]
	current := saved.Segment == last.number && saved.Size == last.size
	c.times = segmentTimes{Began: c.atStart, Ended: c.atStart, Undated: saved.Times.Undated}
	switch {
	case current:
		c.times = saved.Times
	case saved.Segment == last.number:
		c.times.Began = saved.Times.Began
	case len(segments) > 1 && segments[len(segments)-2].ended == nil:
		c.times.Undated = c.atStart
	}

	rebooted := saved.Boot != c.start.Boot
	c.unsaved = hasEvents && (rebooted || !current)
	if hasRecord := saved.Log != 0; rebooted && hasRecord && !saved.Closed {
		c.saveAfter = firstSave
	}
}

// endOf returns the log's time at a segment's last event, or a later one.
func (c *ageClock) endOf(s segment, isLast bool) time.Duration {
	switch {
	case isLast:
		return c.times.Ended
	case s.ended == nil:
		return c.times.Undated
	}
	return *s.ended
}

// saveIfDue brings the head file up to date after the start. If the board has lost power it
// also does so now and then, or an idle log that is never closed would stay young for ever.
// Each wait doubles, so half of any run counts, for a few writes.
func (c *ageClock) saveIfDue(save func() error) error {
	run := c.clock().Since(c.start)
	if c.saveAfter > 0 && run >= c.saveAfter {
		c.saveAfter, c.unsaved = 2*run, true
	}
	if !c.unsaved {
		return nil
	}
	err := save()
	c.unsaved = err != nil
	return err
}
