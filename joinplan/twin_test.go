package joinplan_test

import (
	"math"
	"slices"

	"github.com/edged/edged/joinplan"
)

// twin lists every plan in the search space of the package comment. It never
// compares two until they are whole, so it assumes nothing about which parts
// the best plan is made of.
type twin struct {
	*joinplan.Problem
}

// candidate is one way to compute something.
type candidate struct {
	output
	// cleared holds the sites that satisfy its label.
	cleared set
}

// exhaust returns the least response time, or +Inf if there is no plan.
func exhaust(p *joinplan.Problem) float64 {
	best := math.Inf(1)
	twin{p}.finishes(p.Query, func(c candidate) {
		if c.cleared.has(p.Requester) {
			best = min(best, arrival(p, p.Requester, c.output))
		}
	})
	return best
}

// run returns the step that makes rows and bytes from inputs, and whether it can
// be done. With own, the site need not be cleared for what it already holds.
func (t twin) run(site int, own bool, rows, bytes float64, inputs ...candidate) (candidate, bool) {
	c := candidate{output{site: site, rows: rows, bytes: bytes}, ^set(0)}
	outputs := make([]output, 0, 4)
	for _, in := range inputs {
		if !in.cleared.has(site) && (!own || in.site != site) {
			return c, false
		}
		c.cleared &= in.cleared
		outputs = append(outputs, in.output)
	}
	c.ready = readyAt(t.Problem, site, rows, outputs...)
	return c, !math.IsInf(c.ready, 1)
}

// combine visits every way to take one candidate from each list.
func combine(lists [][]candidate, visit func([]candidate)) {
	picked := make([]candidate, len(lists))
	var pick func(int)
	pick = func(i int) {
		if i == len(lists) {
			visit(picked)
			return
		}
		for _, picked[i] = range lists[i] {
			pick(i + 1)
		}
	}
	pick(0)
}

func (t twin) finishes(b *joinplan.Block, visit func(candidate)) {
	var inputs [][]candidate
	if n := len(b.Relations); n > 0 {
		inputs = append(inputs, append(t.joins(b, edges(b), set(1)<<n-1), t.partials(b)...))
	}
	for i := range b.Inputs {
		inputs = append(inputs, t.whole(t.parts(&b.Inputs[i], inputWidth(&b.Inputs[i]))))
	}
	own := readsOneShard(b)
	combine(inputs, func(picked []candidate) {
		for site := range t.Sites {
			if c, ok := t.run(site, own, b.Rows, bytesOf(b.Rows, b.Width), picked...); ok {
				visit(c)
			}
		}
	})
}

// parts lists the scans of each shard, or the ways to finish the nested block.
func (t twin) parts(r *joinplan.Relation, width float64) [][]candidate {
	if r.Block != nil {
		var all []candidate
		t.finishes(r.Block, func(c candidate) { all = append(all, c) })
		return [][]candidate{all}
	}
	parts := make([][]candidate, len(r.Shards))
	for i, s := range r.Shards {
		var cleared set
		for j, site := range t.Sites {
			if s.Label.Admits(site.Member) {
				cleared |= setOf(j)
			}
		}
		for _, site := range s.Copies {
			if ready := readyAt(t.Problem, site, s.Scanned+s.Rows); !math.IsInf(ready, 1) {
				parts[i] = append(parts[i], candidate{output{site, s.Rows, bytesOf(s.Rows, width), ready}, cleared})
			}
		}
	}
	return parts
}

func (t twin) union(site int, parts []candidate) (candidate, bool) {
	if len(parts) == 1 {
		return parts[0], true
	}
	var rows, bytes float64
	for _, part := range parts {
		rows, bytes = rows+part.rows, bytes+part.bytes
	}
	return t.run(site, false, rows, bytes, parts...)
}

func (t twin) whole(parts [][]candidate) (all []candidate) {
	if len(parts) == 1 {
		return parts[0]
	}
	combine(parts, func(picked []candidate) {
		for site := range t.Sites {
			if c, ok := t.union(site, picked); ok {
				all = append(all, c)
			}
		}
	})
	return all
}

func (t twin) partials(b *joinplan.Block) []candidate {
	if b.Partial == nil {
		return nil
	}
	parts := t.parts(&b.Relations[0], joinWidth(b, 1))
	for _, scans := range parts {
		for i, scan := range scans {
			rows := min(scan.rows, b.Partial.Rows)
			scans[i], _ = t.run(scan.site, true, rows, bytesOf(rows, b.Partial.Width), scan)
		}
	}
	return t.whole(parts)
}

func (t twin) joins(b *joinplan.Block, edges []set, rels set) (all []candidate) {
	if rels.size() == 1 {
		return t.whole(t.parts(&b.Relations[rels.first()], joinWidth(b, rels)))
	}
	rows := joinRows(b, rels)
	bytes := bytesOf(rows, joinWidth(b, rels))
	join := func(site int, x, y candidate) {
		if c, ok := t.run(site, false, rows, bytes, x, y); ok {
			all = append(all, c)
		}
	}
	for left := set(1); left < rels; left++ {
		right := rels &^ left
		crosses := func(edge set) bool { return edge&left != 0 && edge&right != 0 }
		if !rels.covers(left) || !slices.ContainsFunc(edges, crosses) || !mayJoin(b, left, right) && !mayJoin(b, right, left) {
			continue
		}
		lefts := t.joins(b, edges, left)
		if left < right { // A join costs the same either way round.
			combine([][]candidate{lefts, t.joins(b, edges, right)}, func(pair []candidate) {
				for site := range t.Sites {
					join(site, pair[0], pair[1])
				}
			})
		}
		for _, p := range b.Predicates {
			for _, k := range p.Keys {
				if !t.NoKeyFilters && right == setOf(k.To) && left.has(k.From) && rels.covers(setOf(p.Relations...)) {
					t.filtered(&k, lefts, t.parts(&b.Relations[k.To], joinWidth(b, right)), join)
				}
			}
		}
	}
	return all
}

// filtered visits every join of one of lefts with parts, some reduced by its keys.
func (t twin) filtered(k *joinplan.Key, lefts []candidate, parts [][]candidate, join func(site int, x, y candidate)) {
	for _, left := range lefts {
		rows, kept := keysOf(k, left.rows)
		keys, ok := t.run(left.site, false, rows, bytesOf(rows, k.Width), left)
		if !ok || !(kept <= 0.7) {
			continue
		}
		for site := range t.Sites {
			forms := make([][]candidate, len(parts))
			for i, ways := range parts {
				forms[i] = slices.Clone(ways)
				for _, part := range ways {
					if c, ok := t.run(part.site, true, part.rows*kept, part.bytes*kept, part, keys); ok && part.site != site {
						forms[i] = append(forms[i], c)
					}
				}
			}
			combine(forms, func(picked []candidate) {
				if right, ok := t.union(site, picked); ok {
					join(site, left, right)
				}
			})
		}
	}
}

// edges returns groups of relations, any two of which are neighbours.
func edges(b *joinplan.Block) (groups []set) {
	var free set
	for i, r := range b.Relations {
		if r.Attach == nil {
			free |= setOf(i)
			continue
		}
		for _, need := range r.Attach.Needs {
			groups = append(groups, setOf(i, need))
		}
	}
	for _, p := range b.Predicates {
		groups = append(groups, setOf(p.Relations...))
	}
	var smallest set
	for i := range b.Relations {
		part := setOf(i) & free
		for range b.Relations {
			for _, g := range groups {
				if g&part != 0 {
					part |= g & free
				}
			}
		}
		least := -1
		for j := range b.Relations {
			if part.has(j) && (least < 0 || relationRows(&b.Relations[j]) < relationRows(&b.Relations[least])) {
				least = j
			}
		}
		if least == i {
			smallest |= setOf(i)
		}
	}
	return append(groups, smallest)
}
