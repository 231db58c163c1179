package joinplan

// defaultBudget is in the units of effort, each 5 to 10 ns on a
// server. That is ample for a clique of ten relations on 15 sites.
const defaultBudget = 4_000_000

// ordering searches the join orders of a block. Its nodes begin as the
// relations. Past the budget, each round merges some nodes into one.
type ordering struct {
	*block
	// node and around hold, for each relation, the relations of its node and
	// those adjacent to that.
	node, around [MaxRelations]mask
	nodes        int
	// lone holds the relations that are still nodes of their own.
	lone  mask
	round int
	// iterating says that the block is past the budget.
	iterating bool
	// bySize holds the results that wait to be extended, by their count of nodes.
	bySize [][]*result
	// spent is the effort so far, at these prices for a new set and a join.
	spent, perSet, perJoin int64
}

// orderJoins fills the table up to the join of all relations, if it finds one.
// Past the budget this is Kossmann and Stocker's IDP-1: plan all joins of up to
// k nodes, make the best of the largest a node, and begin again. That node keeps
// its plan for every site, so merging fixes what is joined and not where.
func (b *block) orderJoins() {
	sites := int64(b.net.usable.count())
	o := ordering{block: b, nodes: len(b.leaves), lone: b.graph.all, perSet: 64 + sites*sites, perJoin: 8 + sites}
	o.bySize = make([][]*result, o.nodes+1)
	for r := range b.leaves {
		o.node[r], o.around[r] = bit(r), b.graph.vertices[r].adjacent
	}
	if o.nodes == 2 || o.affords(o.nodes, b.budget) {
		o.plan(o.nodes)
		return
	}
	b.iterated, o.iterating = true, true
	for o.nodes > 1 {
		best := o.plan(o.roundSize())
		if best == nil {
			return
		}
		o.merge(best.rels)
	}
}

// roundSize returns the most nodes that a round can afford to join. A round
// that does a tenth of the remaining joins gets a tenth of the remaining
// budget, so sparse graphs get large rounds and dense ones small.
func (o *ordering) roundSize() int {
	perNode := (o.budget - o.spent) / int64(o.nodes-1)
	k := 2
	for k < o.nodes && o.affords(k+1, perNode*int64(k)) {
		k++
	}
	return k
}

func (o *ordering) merge(rels mask) {
	around := o.adjacent(rels)
	for rest := rels; rest != 0; rest &^= o.node[rest.first()] {
		o.nodes--
	}
	o.nodes++
	for r := range rels.all() {
		o.node[r], o.around[r] = rels, around
	}
	o.lone &^= rels
}

func (o *ordering) adjacent(rels mask) (around mask) {
	for rest := rels; rest != 0; rest &^= o.node[rest.first()] {
		around |= o.around[rest.first()]
	}
	return around &^ rels
}

// grow visits once each connected set that adds up to room nodes to set. It
// adds those in next, or their neighbours, and never one that is excluded. It
// stops, and returns false, when visit does.
func (o *ordering) grow(set, next, excluded mask, size, room int, visit func(set mask, size int) bool) bool {
	next &^= excluded
	for next != 0 {
		r := next.first()
		excluded |= o.node[r]
		next &^= excluded
		if !visit(set|o.node[r], size+1) || room > 1 && !o.grow(set|o.node[r], next|o.around[r], excluded, size+1, room-1, visit) {
			return false
		}
	}
	return true
}

// partners visits once each connected set of up to room nodes that is adjacent
// to left and has nothing excluded.
func (o *ordering) partners(left, excluded mask, room int, visit func(right mask, size int) bool) bool {
	excluded |= left
	for next := o.adjacent(left) &^ excluded; next != 0 && room > 0; next &^= excluded {
		r := next.first()
		excluded |= o.node[r]
		if !visit(o.node[r], 1) || room > 1 && !o.grow(o.node[r], o.around[r], excluded, 1, room-1, visit) {
			return false
		}
	}
	return true
}

// effort prices the join of two sets, with the key filters that it may try.
func (o *ordering) effort(a, b mask) int64 {
	return o.perJoin + o.filterEffort(a, b) + o.filterEffort(b, a)
}

func (o *ordering) filterEffort(left, right mask) int64 {
	if !right.single() || right&o.targets == 0 {
		return 0
	}
	t := &o.keysTo[right.first()]
	if t.from&left == 0 {
		return 0
	}
	effort := 2 * o.perJoin * int64(t.copies)
	if len(o.leaves[right.first()].parts) > 1 {
		effort *= o.perJoin / 4
	}
	return effort
}

// affords reports whether planning all joins of up to k nodes takes no more
// than the given effort. Counting is far cheaper than planning.
func (o *ordering) affords(k int, effort int64) bool {
	var excluded mask
	count := func(left mask, size int) bool {
		effort -= o.perSet
		return effort >= 0 && o.partners(left, excluded, k-size, func(right mask, _ int) bool {
			effort -= o.effort(left, right)
			return effort >= 0
		})
	}
	for excluded != o.graph.all {
		r := (^excluded).first()
		excluded |= o.node[r]
		if !count(o.node[r], 1) || !o.grow(o.node[r], o.around[r], excluded, 1, k-1, count) {
			return false
		}
	}
	return true
}

// plan fills the table for all joins of up to k nodes, and returns the best of
// the largest. Like Moerkotte and Neumann's DPccp it meets each pair of
// connected sets once, and after all the pairs that make either set: it takes
// the nodes from last to first, and for each the sets that begin with it, from
// small to large.
func (o *ordering) plan(k int) (best *result) {
	o.round++
	bestSize := 2
	for r := len(o.leaves) - 1; r >= 0; r-- {
		if o.node[r].first() != r {
			continue
		}
		var excluded mask
		for i := range r {
			excluded |= o.node[i]
		}
		o.bySize[1] = append(o.bySize[1], o.table[o.node[r]])
		for size := 1; size <= k; size++ {
			for _, left := range o.bySize[size] {
				if !left.closed {
					o.overBudget = o.iterating && o.spent > o.budget
					o.filterJoins(left, o.lone)
					left.closed = true
				}
				if left.at == 0 {
					continue
				}
				if size > bestSize || size == bestSize && (best == nil || mergesBetter(left, best)) {
					best, bestSize = left, size
				}
				o.partners(left.rels, excluded, k-size, func(right mask, rightSize int) bool {
					o.extend(left, right, size+rightSize)
					return true
				})
			}
			o.bySize[size] = o.bySize[size][:0]
		}
	}
	return best
}

// extend joins left to the set rels, into a result of size nodes.
func (o *ordering) extend(left *result, rels mask, size int) {
	right := o.table[rels]
	if right == nil || right.at == 0 || !o.graph.joinable(left.rels, rels) {
		return
	}
	out := o.table[left.rels|rels]
	if out == nil {
		product := o.graph.size(left, right)
		out = o.newResult(product.rows(), o.graph.width(left.rels|rels), left.permitted&right.permitted&^o.graph.barredFrom(left.rels|rels))
		out.rels, out.size = left.rels|rels, product
		o.table[out.rels] = out
		o.spent += o.perSet
	}
	if out.round != o.round {
		out.round = o.round
		o.bySize[size] = append(o.bySize[size], out)
	}
	// What an earlier round closed, it planned from nodes at least as fine.
	if !out.closed {
		o.join(out, left, right)
		o.spent += o.effort(left.rels, rels)
	}
}

// mergesBetter reports whether a should be merged rather than b. A join that
// narrows the permitted sites is put off, since its keys can no longer reach
// the holders that it shuts out, whose tables must then travel whole.
func mergesBetter(a, b *result) bool {
	if x, y := a.permitted.count(), b.permitted.count(); x != y {
		return x > y
	}
	return a.cells[a.fastest(a.at)].time < b.cells[b.fastest(b.at)].time
}
