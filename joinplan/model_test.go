package joinplan_test

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/edged/edged/joinplan"
)

// This file restates the package comment's cost model, for the twin and the
// checker. They are in an external package so as to share nothing with Search.

// set holds indexes of a block's relations, or of sites.
type set uint64

func setOf(indexes ...int) (s set) {
	for _, i := range indexes {
		s |= 1 << i
	}
	return s
}

func (s set) has(i int) bool    { return s&(1<<i) != 0 }
func (s set) covers(o set) bool { return s&o == o }
func (s set) size() int         { return bits.OnesCount64(uint64(s)) }
func (s set) first() int        { return bits.TrailingZeros64(uint64(s)) }

// output is what a step yields, where and when.
type output struct {
	site               int
	rows, bytes, ready float64
}

func bytesOf(rows, width float64) float64 { return rows * max(width, 1) }

// arrival returns when all the inputs are at a site: never, if a link is missing.
func arrival(p *joinplan.Problem, site int, inputs ...output) (last float64) {
	slices.SortFunc(inputs, func(a, b output) int { return cmp.Compare(a.ready, b.ready) })
	for i, in := range inputs {
		if in.site == site {
			last = max(last, in.ready)
			continue
		}
		link := p.Links[in.site][site]
		if link.Rate == 0 {
			return math.Inf(1)
		}
		var sent float64
		for _, queued := range inputs[:i+1] {
			if queued.site == in.site {
				sent = max(sent, queued.ready) + queued.bytes/link.Rate
			}
		}
		last = max(last, sent+link.RTT.Seconds()/2+p.Overhead.Seconds())
	}
	return last
}

// readyAt returns when a step ends that handles the given rows beside its inputs'.
func readyAt(p *joinplan.Problem, site int, rows float64, inputs ...output) float64 {
	var start float64
	if link := p.Links[p.Requester][site]; site != p.Requester {
		start = link.RTT.Seconds() / 2
		if link.Rate == 0 {
			return math.Inf(1)
		}
	}
	if p.Sites[site].Speed == 0 {
		return math.Inf(1)
	}
	for _, in := range inputs {
		rows += in.rows
	}
	return max(start, arrival(p, site, inputs...)) + rows/p.Sites[site].Speed
}

func relationRows(r *joinplan.Relation) (rows float64) {
	if r.Block != nil {
		return r.Block.Rows
	}
	for _, s := range r.Shards {
		rows += s.Rows
	}
	return rows
}

func joinRows(b *joinplan.Block, rels set) float64 {
	var log float64
	for i := range b.Relations {
		switch r := &b.Relations[i]; {
		case !rels.has(i):
		case r.Attach != nil:
			log += math.Log(r.Attach.Fanout)
		default:
			log += math.Log(relationRows(r))
		}
	}
	for _, p := range b.Predicates {
		if rels.covers(setOf(p.Relations...)) {
			log += math.Log(p.Selectivity)
		}
	}
	return min(max(math.Exp(log), 1), 1e100)
}

// joinWidth is the width of one relation, or of a join of several.
func joinWidth(b *joinplan.Block, rels set) (width float64) {
	waits := func(p int) bool { return rels.size() == 1 || !rels.covers(setOf(b.Predicates[p].Relations...)) }
	for i, r := range b.Relations {
		for _, c := range r.Columns {
			if rels.has(i) && (c.Output || slices.ContainsFunc(c.Predicates, waits)) {
				width += c.Width
			}
		}
	}
	return width
}

func inputWidth(r *joinplan.Relation) (width float64) {
	for _, c := range r.Columns {
		width += c.Width
	}
	return width
}

// keysOf returns the keys in a result, and the share of rows that they keep.
func keysOf(k *joinplan.Key, rows float64) (keys, kept float64) {
	keys = min(rows, k.FromDistinct)
	return keys, keys / k.Domain
}

// attachedAlone returns the attachment of rels, if it is one attached relation.
func attachedAlone(b *joinplan.Block, rels set) *joinplan.Attach {
	if rels.size() != 1 {
		return nil
	}
	return b.Relations[rels.first()].Attach
}

// mayJoin reports whether attached relations let first and second join in that order.
func mayJoin(b *joinplan.Block, first, second set) bool {
	a := attachedAlone(b, second)
	return attachedAlone(b, first) == nil && (a == nil || first.covers(setOf(a.Needs...)))
}

// readsOneShard reports whether a block reads one shard and nothing else.
func readsOneShard(b *joinplan.Block) bool {
	all := slices.Concat(b.Relations, b.Inputs)
	return len(all) == 1 && (len(all[0].Shards) == 1 || all[0].Block != nil && readsOneShard(all[0].Block))
}

// near allows for rounding, in sums and to whole nanoseconds.
func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9+1e-9*min(a, b) }
