package joinplan

import "slices"

const (
	// maxKept is the largest share of rows that a key filter may be expected to
	// keep. Past it, a small error in the estimate turns the gain into a loss.
	maxKept = 0.7
	// filterTries bounds the backtracking of all the gathers of a block's key
	// filters, of which there can be millions.
	filterTries = 32 * maxTries
)

// keyFilters is the part of a block's search that reduces one relation by the
// keys of the other input of its join.
type keyFilters struct {
	// targets holds the relations that some key could reduce.
	targets mask
	keysTo  []target
	// filters and reduced hold the choices to which cells refer.
	filters []filter
	reduced []source
	tries   int
	useful  []keySet
	// overBudget says that even the smallest rounds have overspent the budget, as
	// they do with many shards on many sites. Keys are then taken only at the
	// site of the join, or where their input is ready first.
	overBudget bool
}

// target is a relation that keys could reduce.
type target struct {
	// from holds the relations that the keys come from.
	keys []keyRef
	from mask
	// holders are the sites at which some part of the relation can be, and
	// copies counts the pairs of a part and such a site.
	holders mask
	copies  int
}

type keyRef struct {
	*Key
	predicate int
	// source is the key's Source, solved.
	source *leaf
}

// from returns the result whose keys are taken, for a join with left.
func (k keyRef) from(left *result) *result {
	if k.source != nil {
		return k.source.result
	}
	return left
}

// keySet is the keys of one result.
type keySet struct {
	keyRef
	rows, bytes, kept float64
}

// filter is a join by key filter. Its left input is computed at left and the keys
// at site, and the sources of the other's parts begin at reduced[sources].
type filter struct {
	keyRef
	left, site, sources int
}

func keysOf(k keyRef, rows float64) keySet {
	rows = min(rows, k.FromDistinct)
	return keySet{keyRef: k, rows: rows, bytes: rows * max(k.Width, minWidth), kept: rows / k.Domain}
}

func (k keySet) dominates(o keySet) bool {
	return k.rows <= o.rows && k.bytes <= o.bytes && k.kept <= o.kept && k.source == o.source
}

// indexKeys lists, for each relation, the keys that could reduce it and the sites that hold it.
func (b *block) indexKeys() {
	if b.noKeyFilters {
		return
	}
	b.keysTo, b.tries = make([]target, len(b.leaves)), filterTries
	for i := range b.spec.Predicates {
		for j := range b.spec.Predicates[i].Keys {
			k := &b.spec.Predicates[i].Keys[j]
			if k.Domain == 0 || len(b.leaves[k.To].parts) == 0 {
				continue
			}
			ref := keyRef{Key: k, predicate: i}
			if k.Source != nil {
				ref.source = b.newWhole(k.Source)
			}
			t := &b.keysTo[k.To]
			t.keys = append(t.keys, ref)
			t.from |= bit(k.From)
			b.targets |= bit(k.To)
		}
	}
	for r := range b.targets.all() {
		for _, part := range b.leaves[r].parts {
			b.keysTo[r].holders |= part.at
			b.keysTo[r].copies += part.at.count()
		}
	}
}

// filterJoins tries each key filter that makes out from one of the relations
// lone and the rest. It runs after the plain joins, whose times rule most out.
func (b *block) filterJoins(out *result, lone mask) {
	for r := range (out.rels & lone & b.targets).all() {
		rest := out.rels &^ bit(r)
		if b.keysTo[r].from&rest == 0 {
			continue
		}
		left := b.table[rest]
		if left == nil || left.at == 0 || !b.graph.joinable(rest, bit(r)) {
			continue
		}
		b.useful = b.useful[:0]
		for _, k := range b.keysTo[r].keys {
			if !rest.has(k.From) || !b.graph.predicates[k.predicate].within(out.rels) {
				continue
			}
			// A second scan is worth its while only to reach a holder that left's keys cannot.
			if k.source != nil && k.source.permitted&b.keysTo[r].holders&^left.permitted == 0 {
				continue
			}
			keys := keysOf(k, k.from(left).rows)
			if keys.kept <= maxKept && !slices.ContainsFunc(b.useful, func(o keySet) bool { return o.dominates(keys) }) {
				b.useful = append(slices.DeleteFunc(b.useful, keys.dominates), keys)
			}
		}
		for _, keys := range b.useful {
			j := filterJoin{block: b, out: out, left: left, from: keys.from(left), right: b.leaves[r], keys: keys}
			j.try()
		}
	}
}

// filterJoin is the search for one join by one key filter: over the site that
// takes the keys, the copies that reduce right, and the site of the join.
type filterJoin struct {
	*block
	// from is left, unless the key has a source of its own.
	out, left, from *result
	right           *leaf
	keys            keySet
}

func (j *filterJoin) try() {
	net, senders := j.net, j.from.at&j.from.permitted
	arrivals := j.arrivalsOf(j.left)
	rows := j.left.rows + j.right.rows*j.keys.kept + j.out.rows
	var sites mask
	for s := range j.out.permitted.all() {
		if arrivals[s].time+rows*net.perRow[s] < j.out.cells[s].time {
			sites |= bit(s)
		}
	}
	if sites == 0 || senders == 0 {
		return
	}
	anywhere := senders
	if j.overBudget {
		anywhere = bit(j.from.fastest(senders))
	}
	var soonest [MaxSites]float64
	for c := range (j.keysTo[j.keys.To].holders & j.from.permitted).all() {
		soonest[c] = never
		for a := range senders.all() {
			soonest[c] = min(soonest[c], j.keysAt(a, c))
		}
	}
	for s := range sites.all() {
		work := rows * net.perRow[s]
		least := j.leastArrival(s, &soonest, j.out.cells[s].time-work)
		for a := range (anywhere | senders&bit(s)).all() {
			if least+work >= j.out.cells[s].time {
				break
			}
			left := j.left.sentTo(net, j.leftAt(a, s), s)
			switch {
			case left.time+work >= j.out.cells[s].time:
			case len(j.right.parts) == 1:
				j.tryWhole(a, s, left, work)
			default:
				j.tryShards(a, s, left)
			}
		}
	}
}

// leftAt returns where left is computed for a join at s, with the keys taken at a.
func (j *filterJoin) leftAt(a, s int) int {
	if j.keys.source != nil {
		return j.arrivalsOf(j.left)[s].from
	}
	return a
}

// keysAt returns when the keys taken at site a are at site c.
func (j *filterJoin) keysAt(a, c int) float64 {
	return j.from.cells[a].time + (j.from.rows+j.keys.rows)*j.net.perRow[a] + j.net.path(a, c).time(j.keys.bytes)
}

// reducers returns the sites that may reduce a part for a join at s. At s
// itself there is no transfer to save.
func (j *filterJoin) reducers(part *result, s int) mask { return part.at & j.from.permitted &^ bit(s) }

// reducedAt returns when site c, with the keys at the given time, has reduced a part.
func (j *filterJoin) reducedAt(part *result, c int, keys float64) float64 {
	return max(part.cells[c].time, keys) + (part.rows*(1+j.keys.kept)+j.keys.rows)*j.net.perRow[c]
}

// leastArrival bounds from below when all parts can be at s with at least one
// reduced, given the soonest that keys can be at each site. It stops at limit.
func (j *filterJoin) leastArrival(s int, soonest *[MaxSites]float64, limit float64) float64 {
	all, one := j.net.start[s], never
	for _, part := range j.right.parts {
		t := never
		for c := range j.reducers(part, s).all() {
			t = min(t, j.reducedAt(part, c, soonest[c])+j.net.path(c, s).time(part.bytes*j.keys.kept))
		}
		one = min(one, t)
		all = max(all, min(t, j.arrivalsOf(part)[s].time))
		if all > limit {
			return never
		}
	}
	return max(all, one)
}

// tryWhole tries a relation of one part, which goes straight to the join and
// so may share a link with left.
func (j *filterJoin) tryWhole(a, s int, left cost, work float64) {
	part := j.right.result
	bytes := part.bytes * j.keys.kept
	for c := range j.reducers(part, s).all() {
		ready, p := j.reducedAt(part, c, j.keysAt(a, c)), j.net.path(c, s)
		last := max(left.time, ready+p.time(bytes), j.net.start[s])
		if j.leftAt(a, s) == c {
			last = max(last, p.both(j.left.cells[c].time, j.left.bytes, ready, bytes))
		}
		if last+work < j.out.cells[s].time {
			traffic := left.traffic + part.cells[c].traffic + moved(a, c, j.keys.bytes) + moved(c, s, bytes)
			j.reduced = append(j.reduced, source{uint8(c), true})
			j.keep(a, s, cost{last + work, traffic})
		}
	}
}

// tryShards tries a union at s of shards that are each reduced or not.
func (j *filterJoin) tryShards(a, s int, left cost) {
	g, perRow := &j.gather, j.net.perRow[s]
	g.begin(s, goal{before: 2 * perRow, floor: left.time, after: perRow, fixed: (j.left.rows + j.out.rows) * perRow}, j.out.cells[s].time)
	for _, part := range j.right.parts {
		g.offerAll(part, false)
		for c := range j.reducers(part, s).all() {
			reduced := cost{j.reducedAt(part, c, j.keysAt(a, c)), moved(a, c, j.keys.bytes)}
			g.offer(c, true, reduced, part.rows*j.keys.kept, part.bytes*j.keys.kept)
		}
		if !g.next() {
			return
		}
	}
	tries := min(max(j.tries, 0), maxTries)
	found := g.solve(tries)
	j.tries -= tries - g.tries
	if !found {
		return
	}
	list, c := g.settle(j.reduced)
	// With no shard reduced this is a plain join, which needs no keys.
	if slices.ContainsFunc(list[len(j.reduced):], func(s source) bool { return s.shrunk }) {
		j.reduced = list
		j.keep(a, s, cost{c.time, c.traffic + left.traffic})
	}
}

// keep makes the sources last added to reduced the plan for out at s.
func (j *filterJoin) keep(a, s int, c cost) {
	f := filter{j.keys.keyRef, j.leftAt(a, s), a, len(j.reduced) - len(j.right.parts)}
	index := j.out.cells[s].filter
	if index == 0 {
		j.filters = append(j.filters, f)
		index = int32(len(j.filters))
	} else {
		j.filters[index-1] = f
	}
	j.out.improve(s, cell{cost: c, left: j.left.rels, filter: index})
}
