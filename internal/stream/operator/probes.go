package operator

import (
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// probes is a join's work on one step.
type probes struct {
	*join
	// final says that a left row which has a match will never be needed again.
	final bool
	// padding encodes the right part of a row that has none.
	padding string
	// pending are not yet settled, and found has the other side's rows for each in turn.
	pending []probe
	found   []entry
	buf     []byte
	out     vector.Changes
	err     error
}

// probe is a change to one side.
type probe struct {
	row      string
	at, diff int64
	isLeft   bool
	// count is a left row's copies after it. For a right row it is how many had its key before.
	count int64
	// end is that of its part of found.
	end int
}

// pair returns the left and the right of its row and one that it has found.
func (c *probe) pair(other entry) (left, right string) {
	if c.isLeft {
		return c.row, other.key
	}
	return other.key, c.row
}

// find notes a bag's rows for the next probe.
func (p *probes) find(rows *page) {
	if rows.children == nil {
		p.found = append(p.found, rows.entries...)
		return
	}
	for e := range p.bags.after(rows, 0) {
		p.found = append(p.found, e)
	}
}

func (p *probes) add(c probe) {
	c.end = len(p.found)
	p.pending = append(p.pending, c)
	if len(p.pending)+len(p.found) >= bulkRows {
		p.settle()
	}
}

// settle gives what the pending probes change in the result.
func (p *probes) settle() {
	if p.on != nil && len(p.found) > 0 && p.err == nil {
		p.filter()
	}
	if p.on == nil && givesPairs(p.Kind) {
		p.out.Grow(len(p.found))
	}
	start := 0
	for i := 0; i < len(p.pending) && p.err == nil; i++ {
		c := &p.pending[i]
		if c.isLeft {
			p.settleLeft(c, p.found[start:c.end])
		} else {
			p.settleRight(c, p.found[start:c.end])
		}
		start = c.end
	}
	p.pending, p.found = p.pending[:0], p.found[:0]
	if p.err == nil {
		p.err = checkSize(int64(p.out.Rows), len(p.types))
	}
}

// filter leaves no copies of the rows that were found and do not pass On.
func (p *probes) filter() {
	pairs := vector.NewChanges(p.pairTypes)
	pairs.Grow(len(p.found))
	for i := range p.pending {
		for c := &p.pending[i]; pairs.Rows < c.end && p.err == nil; {
			other := p.found[pairs.Rows]
			left, right := c.pair(other)
			p.put(&pairs, left, right, c.at, c.diff*other.count)
		}
	}
	if p.err != nil {
		return
	}
	var kept []int32
	kept, p.err = p.on.choose(pairs.Batch, nil, pairs.Diff)
	for i := range p.found {
		if len(kept) > 0 && int(kept[0]) == i {
			kept = kept[1:]
		} else {
			p.found[i].count = 0
		}
	}
}

func (p *probes) settleLeft(c *probe, rights []entry) {
	for _, right := range rights {
		if right.count != 0 && givesPairs(p.Kind) {
			p.put(&p.out, c.row, right.key, c.at, c.diff*right.count)
		}
	}
	matches := copies(rights)
	p.putAlone(c.row, matches, c.at, c.diff)
	if p.matched != nil && c.count == 0 {
		p.setMatched(c.row, 0)
	} else if p.matched != nil {
		p.setMatched(c.row, matches)
	}
}

func (p *probes) settleRight(c *probe, lefts []entry) {
	for _, left := range lefts {
		if left.count == 0 {
			continue
		}
		if givesPairs(p.Kind) {
			p.put(&p.out, left.key, c.row, c.at, c.diff*left.count)
		}
		before := c.count
		if p.matched != nil {
			before = p.getMatched(left.key)
			p.setMatched(left.key, before+c.diff)
		}
		if p.Kind != plan.Inner && presence(before) != presence(before+c.diff) {
			p.putAlone(left.key, before, c.at, -left.count)
			p.putAlone(left.key, before+c.diff, c.at, left.count)
		}
	}
}

func (p *probes) getMatched(left string) int64 {
	p.buf = append(p.buf[:0], left...)
	if matches := p.matched.Get(p.buf); matches != nil {
		return *matches
	}
	return 0
}

func (p *probes) setMatched(left string, matches int64) {
	p.buf = append(p.buf[:0], left...)
	if matches == 0 {
		p.matched.Delete(p.buf)
		return
	}
	stored, _ := p.matched.Edit(p.buf)
	*stored = matches
}

// putAlone gives a left row by itself, if the join does for one with so many matches.
func (p *probes) putAlone(left string, matches, at, diff int64) {
	if givesAlone(p.Kind, matches > 0) {
		p.put(&p.out, left, p.padding, at, diff)
	}
}

// put adds a change whose row is encoded in two parts.
func (p *probes) put(to *vector.Changes, left, right string, at, diff int64) {
	leftRest, leftOK := vector.AddValues(to.Columns[:p.leftWidth], left)
	rightRest, rightOK := vector.AddValues(to.Columns[p.leftWidth:], right)
	if !leftOK || !rightOK || leftRest != "" || rightRest != "" {
		p.err = errDamaged
	}
	to.Rows++
	to.At, to.Diff = append(to.At, at), append(to.Diff, diff)
}
