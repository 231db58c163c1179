package scan

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/stream/push/index"
)

// portion is the rows of a batch that a group takes: all of them, those that its filter keeps, and those on which that fails.
type portion struct{ rows, kept, failed []int32 }

// first returns the first row, or reports that there is none.
func (p portion) first() (row int32, ok bool) {
	switch {
	case len(p.failed) > 0 && (len(p.rows) == 0 || p.failed[0] < p.rows[0]):
		return p.failed[0], true
	case len(p.rows) > 0:
		return p.rows[0], true
	}
	return 0, false
}

func (p portion) before(end int32) portion {
	cut := func(rows []int32) []int32 {
		n, _ := slices.BinarySearch(rows, end)
		return rows[:n]
	}
	return portion{cut(p.rows), cut(p.kept), cut(p.failed)}
}

// offer gives a group what its filter has found in a batch.
func (c *cohort) offer(b *batch, m index.Match[*group]) {
	g := m.Owner
	g.step = c.steps
	if m.Err != nil {
		c.end(g, Report{Err: m.Err})
		return
	}
	if b.Retracts != nil {
		m.Owner = c.split(g, b)
		if m.Owner != nil {
			c.offer(b, m)
		}
	}
	t := g.taps[0]
	p := portion{kept: g.gate.admit(t, b, m.Kept), failed: g.gate.admit(t, b, m.Failed)}
	p.rows = p.kept
	if g.feed.KeepRejected {
		p.rows = g.gate.admit(t, b, b.allRows())
	}
	isSlow := c.feed(g, b, p) || m.Slow
	if isSlow && len(g.taps) > 0 && !g.taps[0].isSlow {
		c.release(g, g.taps, b.after, func(t *Tap) {
			t.isSlow = true
			t.proceed(false)
		})
	}
}

// split moves to a new group the taps that differ from a group's first in which of a batch's retractions
// they are given. It returns nil if none does.
func (c *cohort) split(g *group, b *batch) *group {
	first := g.taps[0]
	others := g.where(func(t *Tap) bool {
		isAlike := t.Cursor.First == first.Cursor.First && t.Cursor.Fresh == first.Cursor.Fresh && t.Since == first.Since
		return !isAlike && slices.ContainsFunc(b.allRows(), func(row int32) bool { return t.isOrphan(b, row) != first.isOrphan(b, row) })
	})
	if others == nil {
		return nil
	}
	made := c.newGroup(g.groupKey, g.outlet)
	c.release(g, others, c.at, made.join)
	if len(made.taps) == 0 {
		c.dissolve(made)
		return nil
	}
	c.poked[made] = struct{}{}
	return made
}

// feed gives a group as much of its portion as its taps have credit for, and reports whether it is too slow.
func (c *cohort) feed(g *group, b *batch, p portion) (isSlow bool) {
	first, ok := p.first()
	if !ok {
		return false
	}
	if spent := g.where((*Tap).IsSpent); spent != nil {
		at := b.upTo(first)
		if !g.isHolding {
			g.tell(spent, Report{Progress: at})
		}
		c.park(g, spent, at)
		if len(g.taps) == 0 {
			return false
		}
	}
	end := g.affords(b, p.rows)
	p = p.before(end)
	start := clock()
	if err := g.add(b, p.rows, p.kept, p.failed); err != nil {
		c.end(g, Report{Err: err})
		return false
	}
	now := clock()
	// Only DuckDB's expressions can be of any cost.
	isSlow = (g.feed.Select.Calc != nil || len(p.failed) > 0) && g.pace.IsSlow(now-start, len(p.rows)+len(p.failed))
	if int(end) < b.Rows {
		g.flush(b.upTo(end))
		c.park(g, g.taps, b.upTo(end))
		return false
	}
	g.deliver(b.after, now)
	c.expect(g)
	if b.More && !g.isHolding {
		// They would have to leave at the next batch, and then read it again.
		c.park(g, g.where((*Tap).IsSpent), b.after)
	}
	return isSlow
}

// park takes some taps out until they have credit again.
func (c *cohort) park(g *group, taps []*Tap, at Progress) {
	if len(taps) > 0 {
		c.release(g, taps, at, func(t *Tap) { t.Await(func() { t.proceed(false) }) })
	}
}

// affords returns the row of a batch before which a group must stop, so as not to be sent far more than its credit.
func (g *group) affords(b *batch, rows []int32) (end int32) {
	if len(rows) > 1 && (!g.gathers() || g.isPressed()) {
		if most := max(g.outlet.limit()/b.width(g.slots), 1); int64(len(rows)) > 2*most {
			return rows[most]
		}
	}
	return int32(b.Rows)
}

// deliver sends what a batch has left in a group, or keeps it back.
func (g *group) deliver(after Progress, now time.Duration) {
	if g.gathers() {
		// All at once, so that equal groups are then empty together, and merge.
		g.hold(now.Truncate(flushEvery) + flushEvery)
		if g.isFull() {
			g.flush(after)
		}
		return
	}
	rows := g.take()
	switch hasCounts := g.late+g.failures.count > 0; {
	case rows.Rows > 0, hasCounts && now >= g.counted+g.pause:
		g.send(rows, after)
	case hasCounts:
		g.hold(g.counted + g.pause)
	}
}
