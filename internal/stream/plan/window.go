package plan

import "time"

// Times are microseconds from the Unix epoch. Both bounds leave room to add any window.
const (
	// Dawn is before every event.
	Dawn = -1 << 61
	// Never is after every event.
	Never = 1 << 61
)

// The limits of a window.
const (
	MaxSpan = 3660 * 24 * 3600 * 1e6
	MaxRows = 10_000_000
	// MaxOverlap is the most windows that one event is in.
	MaxOverlap = 10_000
)

const hour = int64(time.Hour / time.Microsecond)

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
	Zone        string `msgpack:",omitempty"`
	// Shift is what the zone adds to the bounds of a window that follows no local clock.
	Shift int64    `msgpack:",omitempty"`
	By    []string `msgpack:",omitempty"`
	// Percent is 0 unless the stream is sampled.
	Percent float64 `msgpack:",omitempty"`
	Stratum string  `msgpack:",omitempty"`
	// Text is as the user wrote it.
	Text string
}

// Closes reports whether each window gives its rows once, when it ends.
func (w Window) Closes() bool { return w.Kind >= Hopping }

// Flaw says why there can be no such window, or is "".
func (w Window) Flaw() string {
	switch {
	case w.Zone != "" && w.Kind != Hopping:
		return "only a window with a SLIDE is aligned to a ZONE"
	case w.Kind != Hopping:
	case w.Size/w.Slide > MaxOverlap:
		return "the RANGE is more than 10,000 times the SLIDE\nMake the SLIDE longer."
	case w.IsLocal() && (w.Slide%hour != 0 || w.Size%hour != 0):
		return "a change of the clocks could cut this window in two\nWith a ZONE, make the SLIDE divide an hour, or make it and the RANGE whole hours."
	}
	return ""
}

// IsLocal reports whether the window's bounds are readings of a local clock. Those
// of a short slide are the same in summer and winter, and need only be shifted.
func (w Window) IsLocal() bool { return w.Zone != "" && hour%w.Slide != 0 }

// Pane returns the longest time into which both the window and its slide divide.
func (w Window) Pane() int64 {
	a, b := w.Size, w.Slide
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func mod(a, m int64) int64 { return (a%m + m) % m }

// Aligned returns the window with the Shift that its zone has at a time.
func (w Window) Aligned(zone *time.Location, now time.Time) Window {
	if w.Zone != "" && !w.IsLocal() {
		w.Shift = mod(-offset(zone, now.UnixMicro()), w.Slide)
	}
	return w
}
