package scan

import (
	"math"
	"slices"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/stream/plan"
)

// gate says which of a cohort's events a tap is given, whatever its filter.
type gate struct {
	// The offsets are in [from, to), and the times in [since, until).
	from, to, since, until int64
	// Before the offset fresh, events are history. It is wanted from the time history on.
	fresh, history int64
}

// wide is the gate of a tap that takes all that comes.
var wide = gate{to: event.Never, since: math.MinInt64, until: math.MaxInt64}

// gateAt returns the tap's for the events from an offset on. What no longer matters there is left out, so that gates become equal.
func (t *Tap) gateAt(offset int64) gate {
	g := wide
	if t.Cursor.Next > offset {
		g.from = t.Cursor.Next
	}
	if t.Since > plan.Dawn && t.Cursor.Fresh > offset {
		g.fresh, g.history = t.Cursor.Fresh, t.Since
	}
	if r := t.Replay; r != nil {
		g.to, g.since, g.until = r.End.Next, r.Since, r.Until
	}
	return g
}

// skipsHistory reports whether events before Since are never given. A Rows window needs the last of them.
func (t *Tap) skipsHistory() bool { return t.Feed.Window.Kind != plan.Rows || t.Since >= plan.Never }

// isOrphan reports whether a row of a batch takes back an event that the tap was not given.
func (t *Tap) isOrphan(b *batch, row int32) bool {
	if b.Retracts == nil || b.Retracts[row] < 0 {
		return false
	}
	target := b.Retracts[row]
	return target < t.Cursor.First || target < t.Cursor.Fresh && b.Time[row] < t.Since && t.skipsHistory()
}

// admit returns those of some rows that a tap with this gate is given.
func (g gate) admit(t *Tap, b *batch, rows []int32) []int32 {
	if g == wide && b.Retracts == nil {
		return rows
	}
	skips := t.skipsHistory()
	return slices.DeleteFunc(slices.Clone(rows), func(row int32) bool {
		offset, at := b.Offset[row], b.Time[row]
		// A slow device's window has the events that came lately, however old they are.
		isOld := at < g.history && (!t.Feed.Lags || b.Mark[row] < g.history || b.Revisable != nil && b.Revisable[row])
		return offset < g.from || offset >= g.to || at < g.since || at >= g.until ||
			skips && offset < g.fresh && isOld || t.isOrphan(b, row)
	})
}

// times returns those outside which a tap with this gate is given no event, from an offset up to end.
func (g gate) times(t *Tap, offset int64) (since, until, end int64) {
	// A short stretch of history is not worth a read of its own.
	if g.fresh-offset > batchSize && t.skipsHistory() {
		return max(g.since, g.history), g.until, g.fresh
	}
	return g.since, g.until, event.Never
}
