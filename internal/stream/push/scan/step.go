package scan

import (
	"math"
	"slices"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/index"
)

// step reads a batch that ends by an offset, and gives each group its part.
func (c *cohort) step(limit int64) {
	events, err := c.scan.stream.Read(c.nextRead(limit))
	switch {
	case c.isTakenBack() || err == nil && events.From != c.at.Next:
		c.replace()
		return
	case err != nil:
		c.abort(err)
		return
	}
	b := &batch{Events: events, before: c.at.Position, after: c.scan.progressOf(&events.Progress)}
	c.steps++
	if b.Rows > 0 {
		b.Batch = c.columns.arrange(events.Batch, c.scan.node)
		c.deal(b)
	}
	before := c.at
	c.at, c.seen = b.after, events.Progress
	c.review(&before)
	c.beacon.set(c.at)
}

// nextRead asks for no more than some group needs.
func (c *cohort) nextRead(limit int64) ingest.Read {
	r := ingest.Read{From: c.at.Next, To: limit, Columns: c.columns.toRead(), Eager: c.scan.eager, Most: batchSize}
	if len(c.unsettled) < len(c.groups) {
		return r
	}
	since, until, to, last := int64(math.MaxInt64), int64(math.MinInt64), limit, int64(0)
	for g := range c.groups {
		first, beyond, end := g.gate.times(g.taps[0], r.From)
		since, until, to, last = min(since, first), max(until, beyond), min(to, end), max(last, g.gate.to)
	}
	r.To = min(limit, last)
	if since > math.MinInt64 || until < math.MaxInt64 {
		r.Since, r.Until, r.To = since, until, min(r.To, to)
	}
	return r
}

// isTakenBack reports whether a failed write has lost events that its taps have read before their sync.
func (c *cohort) isTakenBack() bool {
	if !c.scan.eager {
		return false
	}
	isGone := func(p ingest.Position) bool { return p.Next > p.Durable && c.scan.stream.Resume(p) != p.Next }
	for g := range c.unsettled {
		if g.gate.from > 0 && slices.ContainsFunc(g.taps, func(t *Tap) bool { return isGone(t.Cursor.Position) }) {
			return true
		}
	}
	return isGone(c.at.Position)
}

// replace has each tap find its place again, since the log no longer goes on from the cohort's.
func (c *cohort) replace() {
	c.scan.places.forget()
	for g := range c.groups {
		// What a tap has read and not been told of must not count as lost.
		if g.gate.from == 0 && c.steps > 0 {
			g.flush(c.at)
		}
	}
	c.disband(func(t *Tap) {
		if err := t.place(); err != nil {
			t.outlet.send(Report{Taps: []uint64{t.ID}, Unreadable: err})
		}
	})
}

// abort ends every tap, since the log cannot be read.
func (c *cohort) abort(err error) {
	for g := range c.groups {
		c.end(g, Report{Unreadable: err})
	}
}

// deal offers a batch to the groups that it concerns.
func (c *cohort) deal(b *batch) {
	for _, m := range c.index.Match(b.Batch) {
		c.offer(b, m)
	}
	for g := range c.unfiltered {
		if g.step != c.steps {
			c.offer(b, index.Match[*group]{Owner: g})
		}
	}
}

// review attends to the groups for which a step may have brought news.
func (c *cohort) review(before *Progress) {
	for g := range c.unsettled {
		c.advance(g)
	}
	p, now := &c.at, clock()
	isNews := p.Problem != before.Problem || (p.Quiet > 0) != (before.Quiet > 0) || p.Quiet > 0 && p.Next != before.Next || before.More && !p.More
	which := c.poked
	if isNews || p.Mark >= c.wake || now >= c.deadline {
		which, c.wake, c.deadline = c.groups, plan.Never, never
	}
	for g := range which {
		c.attend(g, now)
	}
	if len(c.poked) > 0 {
		c.poked = groups{}
	}
	for g := range c.unsettled {
		c.merge(g)
	}
}

// wait returns what the cohort waits for at the head.
func (c *cohort) wait() ingest.Wait {
	w := ingest.Wait{
		Log: c.at.Log, From: c.at.Next, Next: c.at.Next + 1, Mark: event.Never, Eager: c.scan.eager,
		Quiet: isQuiet(&c.seen), Stalled: c.seen.Stalled != "",
	}
	if c.wake < plan.Never {
		w.Mark = c.wake
	}
	return w
}
