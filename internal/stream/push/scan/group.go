package scan

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/index"
)

const (
	// A group's rows are sent once they take maxGathered, or minGathered while its outlet's groups hold maxPending.
	maxGathered = 4 << 20
	minGathered = 4 << 10
	maxPending  = 16 << 20
	// flushEvery keeps the counts and cursors of queries with long windows up to date.
	flushEvery = time.Minute
	// firstPause is that between the first two reports that have only counts. It then doubles.
	firstPause = 100 * time.Millisecond
)

// groupKey is equal for taps that are given the same rows, but perhaps for retractions.
type groupKey struct {
	feed *Feed
	gate gate
}

// group is taps that share a feeder, and so are sent its rows together.
type group struct {
	groupKey
	outlet *Outlet
	cohort *cohort
	taps   []*Tap
	slots  []int
	entry  *index.Entry[*group]
	// step numbers the last batch that it was offered.
	step int64
	pace index.Pace

	feeder   feeder
	selector *operator.Selector
	unsent
	failures Failures
	// pause is the least time between reports of counts alone, and counted when the last was sent.
	pause, counted time.Duration
}

// unsent is what a group holds beside its feeder's rows.
type unsent struct {
	// isHolding says that there is anything at all, which is then sent by the deadline.
	isHolding bool
	deadline  time.Duration
	size      int64
	late      int64
	revisable bool
}

func (g *group) env() operator.Env {
	return operator.Env{Eval: g.cohort.scan.eval, Fail: g.failures.Note}
}

// trims reports whether it is a Rows window's, and has history to read.
func (g *group) trims() bool { return g.gate.fresh > 0 && !g.taps[0].skipsHistory() }

func (g *group) gathers() bool { return Gathers(g.feed.Feed) || g.trims() }

// isPressed reports whether its outlet's groups hold too much.
func (g *group) isPressed() bool { return g.outlet.pending.Load() > maxPending }

func (g *group) isFull() bool { return g.size > maxGathered || g.size > minGathered && g.isPressed() }

// add gives the feeder some rows of a batch, of which the filter has kept some, and counts those on which it failed.
func (g *group) add(b *batch, rows, kept, failed []int32) error {
	e := b.events(g.slots, rows)
	if len(failed) > 0 {
		if g.selector == nil {
			g.selector = operator.NewSelector(g.feed.Filter, g.env())
		}
		if _, err := g.selector.Select(e.Batch, failed); err != nil {
			return err
		}
	}
	if len(rows) == 0 {
		return nil
	}
	if g.feeder == nil {
		g.feeder = g.newFeeder()
	}
	g.revisable = g.revisable || b.isRevisable(rows)
	return g.feeder.Add(e, kept)
}

func (g *group) newFeeder() feeder {
	if g.feed.Bare {
		return &bareFeeder{}
	}
	f := operator.NewFeeder(g.feed.Feed, g.feed.Zone, g.env())
	if g.trims() {
		return &lastRows{feeder: f, feed: g.feed.Feed, gate: g.gate}
	}
	return f
}

// hold notes that it keeps something back, until a deadline at the latest.
func (g *group) hold(deadline time.Duration) {
	if !g.isHolding {
		g.isHolding, g.deadline = true, deadline
		for _, t := range g.taps {
			t.follows.Store(nil)
		}
	}
	if g.feeder != nil {
		size := int64(g.feeder.Size())
		g.outlet.pending.Add(size - g.size)
		g.size = size
	}
}

// due returns the watermark at which its rows are sent.
func (g *group) due() int64 {
	if !g.isHolding || g.feeder == nil || g.gate.to != wide.to {
		return plan.Never
	}
	return g.feeder.Due()
}

// take empties the feeder.
func (g *group) take() (rows vector.Changes) {
	if g.feeder != nil {
		var late int64
		rows, late = g.feeder.Flush()
		g.late += late
	}
	return rows
}

// flush sends all that it holds, with the progress that this brings its taps to.
func (g *group) flush(p Progress) { g.send(g.take(), p) }

func (g *group) send(rows vector.Changes, p Progress) {
	r := Report{Rows: rows, Progress: p, Late: g.late, Revisable: g.revisable}
	r.Failed, r.Failure = g.failures.Take()
	if rows.Rows > 0 {
		accounts := make([]*Account, len(g.taps))
		for i, t := range g.taps {
			accounts[i] = t.Account
		}
		g.outlet.Charge(rows.Size(), accounts...)
	} else if r.Late+r.Failed > 0 {
		g.pause, g.counted = min(max(2*g.pause, firstPause), g.outlet.patience), clock()
	}
	g.tell(g.taps, r)
	wasHolding := g.isHolding
	g.discard()
	if wasHolding {
		g.follow(g.taps...)
	}
}

func (g *group) discard() {
	g.outlet.pending.Add(-g.size)
	g.unsent = unsent{}
}

// tell sends a report to some of its taps.
func (g *group) tell(taps []*Tap, r Report) {
	if r.Progress.Next >= g.gate.to {
		r.Progress.Position, r.Done = taps[0].Replay.End, true
	}
	r.Taps = make([]uint64, len(taps))
	for i, t := range taps {
		r.Taps[i], t.told = t.ID, r.Progress
		if r.Done {
			t.closed.Store(true)
		}
	}
	g.outlet.send(r)
}

// follow lets the readers of some of its taps see the cohort's progress, if that is theirs too.
func (g *group) follow(taps ...*Tap) {
	if g.gate.from == 0 && g.gate.to == wide.to {
		for _, t := range taps {
			t.follows.Store(g.cohort.beacon)
		}
	}
}

// join adds a tap. It must hold nothing.
func (g *group) join(t *Tap) {
	t.group, t.slot = g, len(g.taps)
	g.taps = append(g.taps, t)
	g.follow(t)
	t.worker.Store(g.cohort.worker)
	if t.closed.Load() {
		t.poke()
	}
}

func (g *group) drop(t *Tap) {
	last := len(g.taps) - 1
	g.taps[t.slot] = g.taps[last]
	g.taps[t.slot].slot = t.slot
	g.taps = slices.Delete(g.taps, last, last+1)
	t.group = nil
	t.worker.Store(nil)
	t.follows.Store(nil)
}

// where returns a copy of the list of its taps for which a test holds.
func (g *group) where(test func(*Tap) bool) (taps []*Tap) {
	for _, t := range g.taps {
		if test(t) {
			taps = append(taps, t)
		}
	}
	return taps
}
