package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// earlyGain is by how much a step below a join must be expected to shrink its leaf.
const earlyGain = 4

// early has shards do what they can of the top ahead of the join. It reports
// whether the draft is still usable.
func (s *splitter) early(d *draft) bool {
	if !s.uses(Early) || len(d.leaves) < 2 {
		return true
	}
	for _, l := range d.leaves {
		if l.attach != nil && l.attach.exists && !s.dropDuplicates(d, l) {
			return false
		}
	}
	top := d.tree.With("from_table", nil)
	if s.binder.Calls(top, sqltree.Volatile|sqltree.Opaque) || d.hasCorrelated(top) || s.binder.MayNotGroup(top) {
		return true
	}
	if sqltree.IsGrouped(top) || s.binder.Calls(top, sqltree.Aggregate) {
		return s.aggregateEarly(d, top)
	}
	return s.limitEarly(d, top)
}

// groups estimates the distinct rows of some of a leaf's columns, and how many rows it has.
func (s *splitter) groups(l *leaf, columns []*column) (groups, rows float64) {
	groups, rows = float64(len(l.shards())), l.total()*s.selectivityOfAll(l.filters)
	for _, c := range columns {
		groups = min(groups*c.values(), mostRows)
	}
	return groups, rows
}

func refs(columns []*column) (list []*sqltree.Node) {
	for _, c := range columns {
		list = append(list, c.ref())
	}
	return list
}

// dropDuplicates shrinks the inner side of a join that asks only whether a row exists.
func (s *splitter) dropDuplicates(d *draft, l *leaf) bool {
	columns := s.needed([]*leaf{l}, d.predicates)
	groups, rows := s.groups(l, columns)
	// Each shard may hold every value, so the gain is less than for the table as a whole.
	if !l.sharded() || len(columns) == 0 || groups*earlyGain/2 > rows {
		return true
	}
	return s.shrink(d, l, &draft{tree: sqltree.GroupBy(sqltree.Select(nil), refs(columns)...), known: groups}, columns) != nil
}

// aggregateEarly groups one leaf by all that the joins and the top read of it
// outside aggregates. A group then joins as each of its rows would have.
func (s *splitter) aggregateEarly(d *draft, top *sqltree.Node) bool {
	var best *grouping
	for _, l := range d.leaves {
		if g := s.groupingOf(d, top, l); g != nil && (best == nil || g.rows-g.groups > best.rows-best.groups) {
			best = g
		}
	}
	if best == nil {
		return true
	}
	inner := &draft{tree: sqltree.GroupBy(sqltree.Select(nil), refs(best.columns)...), known: best.groups}
	inner.barred = s.barredFrom(best.calls...)
	var states []*sqltree.Node
	for i, call := range best.calls {
		inner.reads = append(inner.reads, s.columnsIn(call)...)
		states = append(states, sqltree.Column(best.holes[i]).As(stateOf(best.holes[i])))
	}
	var merges []string
	var ok bool
	if inner.constants, merges, ok = s.states(best.calls, best.holes, sqltree.Table(d.hole), d.hole, stub(best.leaf.columns), best.leaf.attach != nil); !ok {
		return true
	}
	for _, c := range best.leaf.columns {
		c.output = c.output && slices.Contains(best.columns, c) && slices.Contains(best.output, c)
	}
	if s.shrink(d, best.leaf, inner, best.columns, states...) == nil {
		return false
	}
	w := d.wrap
	w.fields = best.fields
	for _, hole := range best.holes {
		f := &field{stateOf(hole), sqltree.Column(stateOf(hole))}
		w.fields, w.names[f] = append(w.fields, f), f.name
	}
	d.constants, d.merged, d.tree = append(d.constants, merges...), true, best.top.With("from_table", w.from(d.hole))
	return true
}

// grouping is a way to aggregate one leaf early.
type grouping struct {
	leaf *leaf
	// calls are the aggregates that the leaf takes over, and holes stand for them in top.
	calls []*sqltree.Node
	holes []string
	top   *sqltree.Node
	// fields are what top still reads of the wrap, and output their columns.
	fields []*field
	output []*column
	// columns are what the leaf is grouped by.
	columns      []*column
	groups, rows float64
}

func (s *splitter) groupingOf(d *draft, top *sqltree.Node, l *leaf) *grouping {
	if !l.sharded() || l.attach != nil && l.attach.join != "LEFT" {
		return nil
	}
	g, sc, possible := &grouping{leaf: l}, d.wrap.sources(d.tree), true
	var take func(n *sqltree.Node) *sqltree.Node
	take = func(n *sqltree.Node) *sqltree.Node {
		if s.binder.KindOf(n) != sqltree.Aggregate {
			return n.Map(take)
		}
		call := s.resolve(n.As(""), sc, sqltree.Aggregate)
		if call != nil && !n.Bool("distinct") && s.movable(call, l) {
			i := indexOf(g.calls, call)
			if i < 0 {
				i, g.calls, g.holes = len(g.holes), append(g.calls, call), append(g.holes, s.unique(n.Function()))
			}
			return sqltree.Column(g.holes[i]).As(n.Alias())
		}
		possible = possible && (n.Bool("distinct") || sqltree.IgnoresDuplicates(n))
		return n
	}
	if g.top = top.Map(take); !possible {
		return nil
	}
	names := namesIn(g.top)
	for _, f := range d.wrap.fields {
		if names[sqltree.Fold(d.wrap.names[f])] {
			g.fields, g.output = append(g.fields, f), append(g.output, s.columnsIn(f.expr)...)
		}
	}
	read := slices.Clone(g.output)
	for _, p := range d.predicates {
		read = append(read, s.columnsIn(p.expr)...)
	}
	g.columns = l.having(func(c *column) bool { return slices.Contains(read, c) })
	if g.groups, g.rows = s.groups(l, g.columns); len(g.columns) == 0 || g.groups*earlyGain/2 > g.rows {
		return nil
	}
	return g
}

// movable reports whether a leaf can compute an aggregate's state before its join.
func (s *splitter) movable(call *sqltree.Node, l *leaf) bool {
	if len(without(s.leavesIn(call), l)) > 0 || call.Bool("export_state") || len(call.Items("order_bys", "orders")) > 0 || !s.mayRunAt(call, l) {
		return false
	}
	// A padded row has no state, which must mean what its NULLs would have.
	if args := call.Args(); l.attach != nil {
		return call.Get("filter") == nil && (call.Function() == "count_star" || len(args) == 1 && s.columnOf(args[0]) != nil)
	}
	// The join may drop the very rows on which an argument would fail.
	return !call.With("function_name", sqltree.String("+")).Contains(func(n *sqltree.Node) bool {
		risky := n.Class() == "CAST" || n.Function() != "" && !slices.Contains([]string{"+", "-", "*", "~~", "!~~"}, n.Function())
		return risky && n.Contains((*sqltree.Node).IsColumn)
	})
}

// limitEarly takes the first rows of the kept side before its left joins, which
// drop no row. Only their keys then fetch the other tables' columns.
func (s *splitter) limitEarly(d *draft, top *sqltree.Node) bool {
	limit, ok := limitOf(top)
	kept := d.leaves[0]
	if !ok || !kept.sharded() || top.Get("where_clause") != nil || sqltree.Modifier(top, "DISTINCT_MODIFIER") != nil || s.binder.Calls(top, sqltree.Window|sqltree.Unnest) ||
		slices.ContainsFunc(d.leaves[1:], func(l *leaf) bool { return l.attach == nil || l.attach.join != "LEFT" }) ||
		slices.ContainsFunc(d.predicates, func(p *predicate) bool { return p.on == nil }) {
		return true
	}
	modifiers := s.firstRows(top, d.wrap.sources(d.tree), limit)
	groups, rows := s.groups(kept, nil)
	if modifiers == nil || len(without(s.leavesIn(modifiers), kept)) > 0 || !s.mayRunAt(modifiers, kept) || groups*float64(limit)*earlyGain > rows {
		return true
	}
	inner := &draft{block: block{ordered: true}, tree: sqltree.Select(nil).With("modifiers", modifiers), known: groups * float64(limit)}
	return s.shrink(d, kept, inner, s.needed([]*leaf{kept}, d.predicates)) != nil
}
