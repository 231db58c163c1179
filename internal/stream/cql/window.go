package cql

import (
	"math"
	"time"
)

// Times are microseconds from the Unix epoch. Both bounds leave room to add any window.
const (
	// Dawn is before every event.
	Dawn = -1 << 61
	// Never is after every event.
	Never = 1 << 61
)

const (
	hour    = int64(time.Hour / time.Microsecond)
	maxSpan = 3660 * 24 * 3600 * 1e6
	maxRows = 10_000_000
	// maxOverlap is the most windows that one event is in.
	maxOverlap = 10_000
)

// Kind is a kind of window.
type Kind uint8

// The kinds of window. The numbers are stored.
const (
	// Unbounded holds everything. It is the window of a stream that is given none.
	Unbounded Kind = iota
	// Sliding holds the last Size microseconds. NOW is the last one.
	Sliding
	// Rows holds the last Size rows of each key.
	Rows
	// Hopping is a window of Size that starts at each multiple of Slide. It tumbles if they are equal.
	Hopping
	// Session holds a key's events until one is followed by none for Size.
	Session
)

// Emit is the operator that turns a changing result into a stream.
type Emit int

// The output operators. The numbers are stored.
const (
	Istream Emit = iota
	Dstream
	Rstream
)

func (e Emit) String() string { return [...]string{"ISTREAM", "DSTREAM", "RSTREAM"}[e] }

// Window is what turns a stream into a relation.
type Window struct {
	Kind        Kind
	Size, Slide int64
	Zone        string
	By          []string
	// Percent is 0 unless the stream is sampled.
	Percent float64
	Stratum string
	// Text is as the user wrote it.
	Text string
}

// Closes reports whether each window gives its rows once, when it ends.
func (w Window) Closes() bool { return w.Kind >= Hopping }

func (w Window) flaw() string {
	switch {
	case w.Zone != "" && w.Kind != Hopping:
		return "only a window with a SLIDE is aligned to a ZONE"
	case w.Kind != Hopping:
	case w.Size/w.Slide > maxOverlap:
		return "the RANGE is more than 10,000 times the SLIDE\nMake the SLIDE longer."
	case w.isLocal() && (w.Slide%hour != 0 || w.Size%hour != 0):
		return "a change of the clocks could cut this window in two\nWith a ZONE, make the SLIDE divide an hour, or make it and the RANGE whole hours."
	}
	return ""
}

// isLocal reports whether the window's bounds are readings of a local clock. Those
// of a short slide are the same in summer and winter, and need only be shifted.
func (w Window) isLocal() bool { return w.Zone != "" && hour%w.Slide != 0 }

// pane returns the longest time into which both the window and its slide divide.
func (w Window) pane() int64 {
	a, b := w.Size, w.Slide
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func mod(a, m int64) int64 { return (a%m + m) % m }

// Grid relates times to a query's instants, at which its result is worked out.
// The instants of hopping windows are their ends, as a local clock reads if they follow one.
type Grid struct {
	w Window
	// zone is nil unless the window is local.
	zone *time.Location
	// phase is the remainder of each end by the slide.
	phase int64
}

// Grid returns the query's grid, given the zone that Zone names.
func (q *Query) Grid(zone *time.Location) Grid {
	g := Grid{w: q.Sources[0].Window, phase: q.Sources[0].Window.Size + q.Shift}
	if g.w.isLocal() {
		g.zone = zone
	}
	return g
}

// Zone names the zone to which the query's windows are aligned, or is "".
func (q *Query) Zone() string { return q.Sources[0].Window.Zone }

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
	return g.time(instant)
}

// time returns when a local clock first shows an instant, or passes over it.
func (g Grid) time(instant int64) int64 {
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

// Only reports whether an instant is the one window's end from done up to another instant.
func (g Grid) Only(instant, done, upto int64) bool {
	return g.w.Kind == Hopping && instant == g.Next(done) && instant < upto && upto <= instant+g.w.Slide
}

// Earliest returns the first instant at which an event that is not behind a mark can give a result.
func (g Grid) Earliest(mark int64) int64 {
	if g.w.Kind == Session && mark > Dawn {
		return mark + g.w.Size
	}
	return g.Next(g.Settled(mark))
}
