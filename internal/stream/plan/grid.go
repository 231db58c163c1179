package plan

import (
	"math"
	"time"
)

// Grid relates times to a window's instants, at which its result is worked out.
// The instants of hopping windows are their ends, as a local clock reads if they follow one.
type Grid struct {
	w Window
	// zone is nil unless the window is local.
	zone *time.Location
	// phase is the remainder of each end by the slide, and pane the length of a pane.
	phase, pane int64
}

// Grid returns the window's, given the zone that it names.
func (w Window) Grid(zone *time.Location) Grid {
	g := Grid{w: w, phase: w.Size + w.Shift, pane: w.Pane()}
	if w.IsLocal() {
		g.zone = zone
	}
	return g
}

func offset(zone *time.Location, t int64) int64 {
	_, seconds := time.UnixMicro(t).In(zone).Zone()
	return int64(seconds) * 1e6
}

// Settled returns the first instant whose result an event at the frontier, or after it, can still change.
func (g Grid) Settled(frontier int64) int64 {
	switch {
	case frontier <= Dawn || frontier >= Never || !g.w.Closes():
		return frontier
	case g.zone != nil:
		frontier += offset(g.zone, frontier)
	}
	return frontier + 1
}

// Needs returns the least frontier that settles an instant.
func (g Grid) Needs(instant int64) int64 {
	if !g.w.Closes() && instant < Never {
		return instant + 1
	}
	return g.Time(instant)
}

// Time returns when a local clock first shows an instant, or passes over it.
func (g Grid) Time(instant int64) int64 {
	if g.zone == nil || instant <= Dawn || instant >= Never {
		return instant
	}
	first := int64(math.MaxInt64)
	for _, near := range []int64{instant - 24*hour, instant + 24*hour} {
		if t := instant - offset(g.zone, near); t+offset(g.zone, t) >= instant {
			first = min(first, t)
		}
	}
	return first
}

// Next returns the first instant that there can be, at or after one.
func (g Grid) Next(instant int64) int64 {
	if g.w.Kind != Hopping || instant <= Dawn || instant >= Never {
		return instant
	}
	return instant + mod(g.phase-instant, g.w.Slide)
}

// Pane returns the time under which an event is kept. That is the start of its pane for a hopping
// window, by the local clock if it follows one, and likewise for a session. For others it is its own.
func (g Grid) Pane(t int64) int64 {
	if !g.w.Closes() {
		return t
	}
	if g.zone != nil {
		t += offset(g.zone, t)
	}
	// A session has no slide, so its pane is its gap, and events in one pane are in one session.
	return t - mod(t-g.w.Shift, g.pane)
}

// Around returns some times, from one up to another, that include a time and all have its Pane.
func (g Grid) Around(t int64) (from, to int64) {
	if !g.w.Closes() {
		return t, t + 1
	}
	from = g.Pane(t)
	if g.zone == nil {
		return from, from + g.pane
	}
	from -= offset(g.zone, t)
	to = from + g.pane
	start, end := time.UnixMicro(t).In(g.zone).ZoneBounds()
	if !start.IsZero() {
		from = max(from, start.UnixMicro())
	}
	if !end.IsZero() {
		to = min(to, end.UnixMicro())
	}
	return from, to
}

// FirstEnd returns the end of the first hopping window that does not end before a pane does.
func (g Grid) FirstEnd(pane int64) int64 { return g.Next(pane + g.pane) }

// IsLate reports whether a result that an event belongs to is already settled by a watermark.
func (g Grid) IsLate(t, mark int64) bool {
	if g.w.Kind == Hopping {
		return g.FirstEnd(g.Pane(t)) < g.Settled(max(mark, Dawn))
	}
	return t < mark
}
