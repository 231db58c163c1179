package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/aggregate"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

const (
	// limitGain is by how much a LIMIT below a join must be expected to shrink its leaf.
	limitGain = 4
	// groupGain is the same for a grouping. It is less, since its estimate already
	// assumes the worst: that each shard holds every group.
	groupGain = 2
)

// earlyRule has shards do what they can of the top ahead of the join. Each method
// that changes a draft reports whether that is still usable.
type earlyRule struct {
	binder    *dialect.Binder
	names     *namer
	columns   *columnIndex
	resolver  *resolver
	estimator *estimator
	secrecy   *secrecy
	localizer *localizer
}

func (r *earlyRule) apply(d *draft) bool {
	if len(d.leaves) < 2 {
		return true
	}
	for _, l := range d.leaves {
		if l.attach != nil && l.attach.exists && !r.dropDuplicates(d, l) {
			return false
		}
	}
	top := d.tree.With("from_table", nil)
	switch {
	case r.binder.Calls(top, sqltree.Volatile|sqltree.Opaque) || d.hasCorrelated(top) || r.binder.MayNotGroup(top):
		return true
	case sqltree.IsGrouped(top) || r.binder.Calls(top, sqltree.Aggregate):
		return r.aggregate(d, top)
	}
	return r.limit(d, top)
}

// groupedBy returns the draft of a local leaf that groups by some columns.
func groupedBy(columns []*column, groups float64) *draft {
	return &draft{tree: sqltree.GroupBy(sqltree.Select(nil), refs(columns)...), knownRows: groups}
}

// dropDuplicates shrinks the inner side of a join that asks only whether a row exists.
func (r *earlyRule) dropDuplicates(d *draft, l *leaf) bool {
	columns := r.columns.needed(d.predicates, l)
	groups := l.shardGroups(columns)
	if !l.sharded() || len(columns) == 0 || groups*groupGain > r.estimator.filteredRows(l) {
		return true
	}
	return r.localizer.shrink(d, l, groupedBy(columns, groups), columns)
}

// grouping is a way to aggregate one leaf early.
type grouping struct {
	leaf *leaf
	// aggregates are those that the leaf takes over, and top has placeholders for them.
	aggregates aggregates
	top        *sqltree.Node
	// fields are what top still reads of the view, and output their columns.
	fields []*field
	output []*column
	// keys are what the leaf is grouped by.
	keys         []*column
	groups, rows float64
}

func (g *grouping) rowsSaved() float64 { return g.rows - g.groups }

// aggregate groups one leaf by all that the joins and the top read of it outside
// aggregates. A group then joins as each of its rows would have.
func (r *earlyRule) aggregate(d *draft, top *sqltree.Node) bool {
	var best *grouping
	for _, l := range d.leaves {
		if g := r.groupingOf(d, top, l); g != nil && (best == nil || g.rowsSaved() > best.rowsSaved()) {
			best = g
		}
	}
	if best == nil {
		return true
	}
	l := best.leaf
	input := aggregateInput{from: sqltree.Table(d.placeholder), placeholder: d.placeholder, columns: l.columns, padded: l.attach != nil}
	parts, ok := best.aggregates.decompose(r.binder, input)
	// A sketch may be larger than all the values of its group.
	if !ok || best.groups*parts.width > best.rows*parts.plain {
		return true
	}
	calls := sqltree.List(best.aggregates.calls...)
	inner := groupedBy(best.keys, best.groups)
	inner.fills, inner.fillColumns, inner.barred = parts.states, r.columns.in(calls), r.secrecy.barredFrom(calls)
	for _, c := range l.columns {
		c.output = c.output && slices.Contains(best.keys, c) && slices.Contains(best.output, c)
	}
	if !r.localizer.shrink(d, l, inner, best.keys, best.aggregates.stateItems()...) {
		return false
	}
	d.view.fields = best.fields
	for _, placeholder := range best.aggregates.placeholders {
		state := stateOf(placeholder)
		d.view.add(&field{state, sqltree.Column(state)}, state)
	}
	d.fills, d.mergesStates = append(d.fills, parts.merges...), true
	d.tree = best.top.With("from_table", d.view.from(d.placeholder, r.names))
	return true
}

// groupingOf returns how a leaf could be aggregated early, or nil if it cannot or would gain too little.
func (r *earlyRule) groupingOf(d *draft, top *sqltree.Node, l *leaf) *grouping {
	if !l.sharded() || l.joinKind() != innerJoin && l.joinKind() != leftJoin {
		return nil
	}
	g, sc := &grouping{leaf: l}, d.view.leafScope(d.tree)
	// countsRows says that an aggregate stays in the top, and would notice that rows were merged.
	countsRows := false
	var take func(n *sqltree.Node) *sqltree.Node
	take = func(n *sqltree.Node) *sqltree.Node {
		if r.binder.KindOf(n) != sqltree.Aggregate {
			return n.Map(take)
		}
		if n.Bool("distinct") {
			return n
		}
		if call := r.resolver.resolve(n.As(""), sc, sqltree.Aggregate); call != nil && r.movable(call, l) {
			return g.aggregates.add(call, r.names).As(n.Alias())
		}
		countsRows = countsRows || !sqltree.IgnoresDuplicates(n)
		return n
	}
	g.top = top.Map(take)
	if countsRows {
		return nil
	}
	names := namesIn(g.top)
	for _, f := range d.view.fields {
		if names[sqltree.Fold(d.view.names[f])] {
			g.fields = append(g.fields, f)
			g.output = append(g.output, r.columns.in(f.expr)...)
		}
	}
	read := slices.Concat(g.output, r.columns.inPredicates(d.predicates))
	g.keys = l.having(func(c *column) bool { return slices.Contains(read, c) })
	g.groups, g.rows = l.shardGroups(g.keys), r.estimator.filteredRows(l)
	if len(g.keys) == 0 || g.groups*groupGain > g.rows {
		return nil
	}
	return g
}

// safeOperators seldom fail on values that their columns can hold.
var safeOperators = []string{"+", "-", "*", "~~", "!~~"}

// movable reports whether a leaf can compute an aggregate's state before its join.
func (r *earlyRule) movable(call *sqltree.Node, l *leaf) bool {
	if !within(r.columns.leavesIn(call), l) || !aggregate.IsPlain(call) || !r.secrecy.mayRunAt(call, l) {
		return false
	}
	// A padded row has no state, which must mean what its NULLs would have.
	if args := call.Args(); l.attach != nil {
		return call.Get("filter") == nil && (call.Function() == "count_star" || len(args) == 1 && r.columns.of(args[0]) != nil)
	}
	// The join may drop the very rows on which an argument would fail.
	return !call.Contains(func(n *sqltree.Node) bool {
		risky := n.Class() == "CAST" || n != call && n.Function() != "" && !slices.Contains(safeOperators, n.Function())
		return risky && n.Contains((*sqltree.Node).IsColumn)
	})
}

// limit takes the first rows of the kept side before its left joins, which drop no
// row. Only their keys then fetch the other tables' columns. An inner join may drop
// rows, so no LIMIT moves below one.
func (r *earlyRule) limit(d *draft, top *sqltree.Node) bool {
	kept := d.leaves[0]
	limit, limited := limitOf(top)
	if !limited || !kept.sharded() || !r.keepsEveryRow(d, top) {
		return true
	}
	modifiers := r.resolver.firstRows(top, d.view.leafScope(d.tree), limit)
	if modifiers == nil || !within(r.columns.leavesIn(modifiers), kept) || !r.secrecy.mayRunAt(modifiers, kept) {
		return true
	}
	rows := float64(len(kept.shards())) * float64(limit)
	if rows*limitGain > r.estimator.filteredRows(kept) {
		return true
	}
	inner := &draft{block: block{ordered: true}, tree: sqltree.Select(nil).With("modifiers", modifiers), knownRows: rows}
	return r.localizer.shrink(d, kept, inner, r.columns.needed(d.predicates, kept))
}

// keepsEveryRow reports whether each row of the first leaf reaches the top's LIMIT, whatever its other rows are.
func (r *earlyRule) keepsEveryRow(d *draft, top *sqltree.Node) bool {
	return top.Get("where_clause") == nil && sqltree.Modifier(top, "DISTINCT_MODIFIER") == nil &&
		!r.binder.Calls(top, sqltree.Window|sqltree.Unnest) &&
		!slices.ContainsFunc(d.leaves[1:], func(l *leaf) bool { return l.joinKind() != leftJoin }) &&
		!slices.ContainsFunc(d.predicates, func(p *predicate) bool { return p.on == nil })
}
