// Package index finds which of many filters each event passes, at no cost for those that it does not.
//
// It is a discrimination network, as in Rete (Forgy, 1982) and PSoup (Chandrasekaran and Franklin,
// 2002). A filter is a path from the root, with an edge for its condition on each value, and
// filters that begin alike share that part of their paths. For
//
//	k = 'a' AND v > 10
//	k = 'a' AND v > 20
//	k = 'b' AND abs(v) > 10
//
// the root looks k up in a hash table. The node for 'a' looks v up among sorted intervals, and the
// node for 'b' has DuckDB work out abs(v), for the rows that reach it. A path has the equalities on
// bare columns first, then their ranges, and the computed values last. Equal programs are worked out
// once, and distinct ones over the same inputs are packed into one statement.
package index

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Index holds filters, each for an owner. It is not safe for concurrent use.
type Index[T any] struct {
	root     node[T]
	programs programs
	search   search[T]
}

// New returns an empty one. It times programs by the clock.
func New[T any](eval vector.Evaluator, clock func() time.Duration) *Index[T] {
	return &Index[T]{programs: newPrograms(eval, clock)}
}

// Entry is a filter in an index.
type Entry[T any] struct {
	owner T
	node  *node[T]
	// slot is its place among the node's entries, and match one more than its place among a search's matches.
	slot, match int
}

// node is reached by the rows that meet every condition on the way to it.
type node[T any] struct {
	// from is nil for the root.
	from    *edge[T]
	entries []*Entry[T]
	probes  []*probe[T]
}

// Add adds a filter. columns has, for each column that it may name, that column's place in a batch.
func (x *Index[T]) Add(f plan.Filter, columns []int, owner T) *Entry[T] {
	n, depth := &x.root, 0
	for _, c := range path(f) {
		var value operand
		if first := c[0]; first.Calc == nil {
			value.column = columns[first.Column]
		} else {
			value.program = x.programs.find(first.Calc, columns, depth)
			depth++
		}
		n = &n.probeOf(value).edgeOf(c).to
	}
	e := &Entry[T]{owner: owner, node: n, slot: len(n.entries)}
	n.entries = append(n.entries, e)
	return e
}

func (n *node[T]) probeOf(value operand) *probe[T] {
	for _, p := range n.probes {
		if p.operand == value {
			return p
		}
	}
	if value.program != nil {
		value.program.users++
	}
	p := &probe[T]{operand: value, node: n}
	n.probes = append(n.probes, p)
	return p
}

// Remove takes an entry out, and with it the part of its path that no other has.
func (x *Index[T]) Remove(e *Entry[T]) {
	n := e.node
	last := len(n.entries) - 1
	n.entries[e.slot] = n.entries[last]
	n.entries[e.slot].slot = e.slot
	n.entries = slices.Delete(n.entries, last, last+1)
	for n.from != nil && len(n.entries) == 0 && len(n.probes) == 0 {
		p := n.from.probe
		p.remove(n.from)
		n = p.node
		if p.isEmpty() {
			n.probes = slices.DeleteFunc(n.probes, func(o *probe[T]) bool { return o == p })
			x.programs.release(p.program)
		}
	}
}
