package scan

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/index"
)

type groups = map[*group]struct{}

// cohort is taps that read the log together. Some may be a little ahead, and wait for it.
type cohort struct {
	scan   *scan
	worker *worker
	// at is its progress, and seen is the same as the log gave it.
	at     Progress
	seen   ingest.Progress
	beacon *beacon
	steps  int64

	columns columns
	index   *index.Index[*group]
	groups  groups
	// shared has, for each key, the group that others merge into.
	shared map[groupKey]*group
	// unsettled are the groups whose gates will change, or that have yet to merge. unfiltered are those that every event concerns.
	unsettled, unfiltered groups
	// poked are those to attend to after the next step.
	poked groups
	// No group needs attention before the watermark reaches wake, or the clock deadline.
	wake     int64
	deadline time.Duration
}

func newCohort(w *worker, at ingest.Position) *cohort {
	return &cohort{
		scan: w.scan, worker: w, at: Progress{Cursor: Cursor{Position: at}, More: true}, beacon: &beacon{}, index: index.New[*group](w.scan.eval, clock),
		groups: groups{}, shared: map[groupKey]*group{}, unsettled: groups{}, unfiltered: groups{}, poked: groups{},
		wake: plan.Never, deadline: never,
	}
}

// add takes a tap that is not behind it.
func (c *cohort) add(t *Tap) {
	key := groupKey{t.Feed, t.gateAt(c.at.Next)}
	g := c.shared[key]
	if g == nil || g.isHolding {
		g = c.newGroup(key, t.outlet)
	}
	g.join(t)
	c.poked[g] = struct{}{}
}

func (c *cohort) newGroup(key groupKey, outlet *Outlet) *group {
	g := &group{groupKey: key, outlet: outlet, cohort: c, step: c.steps, slots: c.columns.acquire(key.feed.Columns)}
	g.entry = c.index.Add(key.feed.Filter, g.slots, g)
	c.groups[g], c.unsettled[g] = struct{}{}, struct{}{}
	if key.feed.KeepRejected {
		c.unfiltered[g] = struct{}{}
	}
	if known := c.shared[key]; known == nil || known.isHolding {
		if known != nil {
			c.unsettled[known] = struct{}{}
		}
		c.shared[key] = g
	}
	return g
}

// remove takes a tap out, and drops its group's rows if it is the last.
func (c *cohort) remove(t *Tap) {
	g := t.group
	g.drop(t)
	if len(g.taps) == 0 {
		c.dissolve(g)
	}
}

func (c *cohort) dissolve(g *group) {
	g.discard()
	c.index.Remove(g.entry)
	c.columns.release(g.slots)
	c.unshare(g)
	for _, set := range []groups{c.groups, c.unsettled, c.unfiltered, c.poked} {
		delete(set, g)
	}
}

func (c *cohort) unshare(g *group) {
	if c.shared[g.groupKey] == g {
		delete(c.shared, g.groupKey)
	}
}

// release takes out some taps of a group, which have had the events before a progress, and passes each on.
func (c *cohort) release(g *group, taps []*Tap, p Progress, then func(*Tap)) {
	taps = slices.Clone(taps)
	if g.isHolding {
		g.flush(p)
	}
	for _, t := range taps {
		if p.Next >= t.Cursor.Next {
			t.Cursor.Position = p.Position
		}
		c.remove(t)
		if !t.closed.Load() {
			then(t)
		}
	}
}

// disband passes on all its taps.
func (c *cohort) disband(then func(*Tap)) {
	for g := range c.groups {
		c.release(g, g.taps, c.at, then)
	}
}

// end sends a group's taps their last report.
func (c *cohort) end(g *group, r Report) {
	for _, t := range slices.Clone(g.taps) {
		r.Taps = append(r.Taps, t.ID)
		c.remove(t)
	}
	g.outlet.send(r)
}

// advance brings a group's gate up to date, and ends a replay that is done.
func (c *cohort) advance(g *group) {
	if c.at.Next >= g.gate.to {
		if open := g.where(func(t *Tap) bool { return !t.closed.Load() }); len(open) > 0 {
			g.flush(c.at)
		}
		c.release(g, g.taps, c.at, nil)
		return
	}
	if gate := g.taps[0].gateAt(c.at.Next); gate != g.gate {
		if g.trims() {
			if g.isHolding {
				g.flush(c.at)
			}
			g.feeder = nil
		}
		c.unshare(g)
		g.gate, c.poked[g] = gate, struct{}{}
		if !g.isHolding {
			g.follow(g.taps...)
		}
	}
}

// merge puts a group into an equal one, if neither holds anything.
func (c *cohort) merge(g *group) {
	switch into := c.shared[g.groupKey]; {
	case into == nil || into == g:
		c.shared[g.groupKey] = g
		if g.gate == wide {
			delete(c.unsettled, g)
		}
	case !into.isHolding && !g.isHolding:
		c.release(g, g.taps, c.at, into.join)
	}
}

// attend sends a group's taps what is due to them, and notes when more may be.
func (c *cohort) attend(g *group, now time.Duration) {
	if g.gate.from > 0 || g.gate.to != wide.to {
		return
	}
	waiting := g.where(func(t *Tap) bool { return t.isNews(&c.at) })
	for _, t := range waiting {
		t.asked.Store(false)
	}
	switch {
	case g.isHolding && (len(waiting) > 0 || c.at.Mark >= g.due() || now >= g.deadline):
		g.flush(c.at)
	case len(waiting) > 0:
		g.tell(waiting, Report{Progress: c.at})
	}
	for _, t := range g.taps {
		c.wake = min(c.wake, t.wanted())
	}
	c.expect(g)
}

// expect notes when what a group holds must be sent.
func (c *cohort) expect(g *group) {
	if g.isHolding && g.gate.to == wide.to {
		c.wake, c.deadline = min(c.wake, g.due()), min(c.deadline, g.deadline)
	}
}
