package circuit

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// The ledger goes with each batch of results to a stream, so its lists are bounded.
const (
	// maxSpans is the most that one batch of late rows makes stale. The nearest are joined.
	maxSpans = 8
	// maxStale spans may wait at once. Past that the oldest are joined, and their windows are all given again.
	maxStale = 32
	// maxNumbered spans keep a number of their own. Past that the oldest share the greatest, so numbers still rise.
	maxNumbered = 64
	// maxWithheld sessions are known not to have been given. Past that, all that are stale are given again.
	maxWithheld = 512
)

// Span is the instants from one up to another.
type Span struct{ From, To int64 }

func (s Span) holds(instant int64) bool { return s.From <= instant && instant < s.To }

// Cut has how far each of a query's logs was read, by names of the owner's choosing.
type Cut map[string]int64

// Stale is windows that were emitted, and that may now have other results.
type Stale struct {
	Span
	// Before is a cut of which the emitted results were true. So they need not be kept: a replay gives them.
	Before Cut
	// Partial says that they were emitted without a source that is now back, so that they are given again even if unchanged.
	Partial bool `msgpack:",omitempty"`
	// Unknown says that Before is no guide to what was emitted.
	Unknown bool `msgpack:",omitempty"`
}

// Numbered is windows that have the same revision.
type Numbered struct {
	Span
	Revision int64
}

// Withheld is the sessions of a key that were not emitted when they ended.
type Withheld struct {
	Span
	Key uint64
}

// Ledger is what a stage of closing windows knows of their revisions.
type Ledger struct {
	// Unseen is the instant before which a window was emitted only if it is Numbered.
	Unseen int64
	// Sealed, if set, is the instant before which no window is revised.
	Sealed *int64 `msgpack:",omitempty"`
	// Stale and Numbered are in order, and their spans do not overlap.
	Stale    []Stale    `msgpack:",omitempty"`
	Numbered []Numbered `msgpack:",omitempty"`
	Withheld []Withheld `msgpack:",omitempty"`
}

// after returns the parts of some spans from an instant on.
func after(spans []Span, instant int64) (kept []Span) {
	for _, s := range spans {
		if s.To > instant {
			kept = append(kept, Span{max(s.From, instant), s.To})
		}
	}
	return kept
}

// coarse returns at most maxSpans that cover the given ones, and as little else as they can.
func coarse(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	spans = joinWithin(spans, 0)
	if len(spans) <= maxSpans {
		return spans
	}
	gaps := make([]int64, len(spans)-1)
	for i := range gaps {
		gaps[i] = spans[i+1].From - spans[i].To
	}
	slices.Sort(gaps)
	return joinWithin(spans, gaps[len(gaps)-maxSpans])
}

func joinWithin(sorted []Span, gap int64) (joined []Span) {
	for _, s := range sorted {
		if last := len(joined) - 1; last >= 0 && s.From-joined[last].To <= gap {
			joined[last].To = max(joined[last].To, s.To)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// spoil notes that windows have become stale. One that is so already keeps its cut.
func (l *Ledger) spoil(spans []Span, cut func() Cut) {
	if l.Sealed != nil {
		spans = after(spans, *l.Sealed)
	}
	var before Cut
	for _, s := range coarse(spans) {
		for i := 0; s.From < s.To; i++ {
			gap := s
			if i < len(l.Stale) {
				gap.To, s.From = min(s.To, l.Stale[i].From), max(s.From, l.Stale[i].To)
			} else {
				s.From = s.To
			}
			if gap.From < gap.To {
				if before == nil {
					before = cut()
				}
				l.Stale = slices.Insert(l.Stale, i, Stale{Span: gap, Before: before})
				i++
			}
		}
	}
	for len(l.Stale) > maxStale {
		l.Stale[1].From, l.Stale[1].Before, l.Stale[1].Unknown = l.Stale[0].From, l.Stale[0].Before, true
		l.Stale = l.Stale[1:]
	}
}

// complete notes that windows which were emitted as partial can now be made whole.
func (l *Ledger) complete(span Span, cut func() Cut) {
	l.spoil([]Span{span}, cut)
	var parts []Stale
	for _, s := range l.Stale {
		from, to := min(max(span.From, s.From), s.To), min(max(span.To, s.From), s.To)
		for i, part := range []Span{{s.From, from}, {from, to}, {to, s.To}} {
			if part.From < part.To {
				parts = append(parts, Stale{part, s.Before, s.Partial || i == 1, s.Unknown})
			}
		}
	}
	l.Stale = parts
}

// withhold notes that a key's sessions which ended in a span are left to a revision.
func (l *Ledger) withhold(key string, span Span, cut func() Cut) {
	l.spoil([]Span{span}, cut)
	if len(l.Withheld) < maxWithheld {
		l.Withheld = append(l.Withheld, Withheld{span, xxhash.Sum64String(key)})
		return
	}
	for i := range l.Stale {
		l.Stale[i].Unknown = true
	}
}

// wasEmitted reports whether a window that had rows at its stale span's cut was.
func (l *Ledger) wasEmitted(w window) bool {
	_, numbered := l.revision(w.instant)
	key := xxhash.Sum64String(w.key)
	return (numbered || w.instant >= l.Unseen) && !slices.ContainsFunc(l.Withheld, func(h Withheld) bool { return h.Key == key && h.holds(w.instant) })
}

// revision returns the last that was given of a window, and whether one was out of its turn.
func (l *Ledger) revision(instant int64) (revision int64, found bool) {
	for _, n := range l.Numbered {
		if n.holds(instant) {
			return n.Revision, true
		}
	}
	return 0, false
}

// number notes the revision of some windows.
func (l *Ledger) number(latest Numbered) {
	var kept []Numbered
	for _, n := range l.Numbered {
		if n.From < latest.To && latest.From < n.To {
			latest.Revision = max(latest.Revision, n.Revision)
		}
		for _, part := range []Span{{n.From, min(n.To, latest.From)}, {max(n.From, latest.To), n.To}} {
			if part.From < part.To {
				kept = append(kept, Numbered{part, n.Revision})
			}
		}
	}
	kept = append(kept, latest)
	slices.SortFunc(kept, func(a, b Numbered) int { return cmp.Compare(a.From, b.From) })
	for len(kept) > maxNumbered {
		kept[1].From, kept[1].Revision = kept[0].From, max(kept[0].Revision, kept[1].Revision)
		kept = kept[1:]
	}
	l.Numbered = kept
}

// settle notes that the stale span which starts at one instant has been revised up to another.
func (l *Ledger) settle(span Span) {
	for i := range l.Stale {
		if l.Stale[i].From == span.From {
			l.Stale[i].From = span.To
			break
		}
	}
	l.Stale = slices.DeleteFunc(l.Stale, func(s Stale) bool { return s.From >= s.To })
	l.Withheld = slices.DeleteFunc(l.Withheld, func(h Withheld) bool {
		return !slices.ContainsFunc(l.Stale, func(s Stale) bool { return s.From < h.To && h.From < s.To })
	})
}
