package sqlsplit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/aggregate"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// partial is a block's top in two halves. Both read the block's placeholder: shard
// as one shard's rows, and top as the union of what the shards yield.
type partial struct {
	shard, top string
	// does, rows and width describe the shard's half.
	does        string
	rows, width float64
}

// partialsRule has each shard start on the top of a block over one table. The
// block keeps its whole top too, and the planner chooses between the two.
type partialsRule struct {
	binder    *dialect.Binder
	names     *namer
	resolver  *resolver
	estimator *estimator
	secrecy   *secrecy
}

// of returns the halves of an assembled draft's top, or nil if shards can do none of it.
func (r *partialsRule) of(d *draft) *partial {
	if !d.overOneShardedLeaf() {
		return nil
	}
	q := d.tree
	sc := d.view.ownScope(q)
	top := q.With("from_table", nil).With("where_clause", nil)
	if d.hasCorrelated(top) || r.binder.Calls(top, sqltree.Volatile|sqltree.Opaque) || r.binder.MayNotGroup(top) {
		return nil
	}
	shard := sqltree.Select(q.Get("from_table"))
	if where := q.Get("where_clause"); where != nil {
		resolved := r.resolver.resolve(where, sc, sqltree.Volatile)
		if resolved == nil {
			return nil
		}
		shard = shard.With("where_clause", resolved)
	}
	groups := &shardGrouping{binder: r.binder, names: r.names, resolver: r.resolver, scope: sc, top: top}
	switch {
	case sqltree.IsGrouped(q) || r.binder.Calls(top, sqltree.Aggregate):
		groups.addGroupKeys()
		return r.grouped(d, groups, shard, top.Map(groups.takeAggregates))
	case r.binder.Calls(top, sqltree.Window|sqltree.Unnest):
		return nil
	case sqltree.Modifier(q, "DISTINCT_MODIFIER") != nil:
		groups.addDistinctKeys()
		return r.grouped(d, groups, shard, top)
	}
	return r.limited(d, sc, shard, top)
}

// halves is a partial whose SQL is still in trees.
type halves struct {
	shard, top *sqltree.Node
	// states fill the shard's placeholders for the calls, and merges the top's.
	calls          []*sqltree.Node
	states, merges []string
}

// grouped has each shard yield one row for each of its groups.
func (r *partialsRule) grouped(d *draft, g *shardGrouping, shard, top *sqltree.Node) *partial {
	if g.failed {
		return nil
	}
	p := &partial{does: "partial aggregate", rows: 1}
	var list []*sqltree.Node
	for _, ref := range g.columnsOutsideAggregates(top) {
		name := ref.Names()[1]
		p.width += r.estimator.widthIn(d.view, ref)
		if indexOf(g.keys, ref) < 0 {
			ref = sqltree.Call("first", ref)
		}
		list = append(list, ref.As(name))
	}
	for _, key := range g.keys {
		p.rows *= r.estimator.distinctIn(d.view, key)
	}
	parts, ok := g.aggregates.decompose(r.binder, aggregateInput{from: shard.Get("from_table"), placeholder: d.placeholder, columns: d.joined()})
	if !ok {
		return nil
	}
	list = append(list, g.aggregates.stateItems()...)
	p.width += parts.width
	if len(list) == 0 {
		list = append(list, r.names.anyValue())
	}
	shard = sqltree.GroupBy(shard.With("select_list", sqltree.List(list...)), g.keys...)
	if len(g.keys) == 0 {
		// With no key, even an empty shard would yield a row, and so make a group.
		shard = shard.With("having", sqltree.Greater(sqltree.Call("count_star"), sqltree.Int(0)))
	}
	return r.assemble(d, p, halves{shard: shard, top: top, calls: g.aggregates.calls, states: parts.states, merges: parts.merges})
}

// limited has each shard yield only the rows that could be among the top's first.
func (r *partialsRule) limited(d *draft, sc *scope, shard, top *sqltree.Node) *partial {
	limit, ok := limitOf(top)
	if !ok {
		return nil
	}
	modifiers := r.resolver.firstRows(top, sc, limit)
	if modifiers == nil {
		return nil
	}
	p := &partial{does: fmt.Sprintf("first %d rows", limit), rows: float64(limit)}
	for _, f := range sc.star {
		p.width += r.estimator.widthIn(d.view, f.expr)
	}
	shard = shard.With("select_list", sqltree.List(sqltree.Star())).With("modifiers", modifiers)
	return r.assemble(d, p, halves{shard: shard, top: top})
}

// assemble returns p with the text of its halves. It returns nil unless the shards may
// see theirs, its rows can travel, and the two together yield the block's types.
func (r *partialsRule) assemble(d *draft, p *partial, h halves) *partial {
	if !r.secrecy.mayRunAt(sqltree.List(append(slices.Clip(h.calls), h.shard)...), d.leaves[0]) {
		return nil
	}
	var out dialect.Printer
	out.Query(h.shard, &p.shard)
	out.Query(h.top.With("from_table", sqltree.Table(d.placeholder).As(d.view.alias)), &p.top)
	if out.Run(r.binder) != nil {
		return nil
	}
	p.shard = strings.NewReplacer(h.states...).Replace(p.shard)
	p.top = strings.NewReplacer(slices.Concat(h.merges, d.fills)...).Replace(p.top)

	empty := fillOne(p.shard, d.placeholder, stub(d.joined()))
	if _, err := bindTop(r.binder, &d.block, p.top, empty, d.columns); err != nil {
		return nil
	}
	// A value that the view computes would cross a link.
	if slices.ContainsFunc(d.view.fields, func(f *field) bool { return !f.expr.IsColumn() }) {
		if columns, err := r.binder.Describe(empty); err != nil || !portable(columns...) {
			return nil
		}
	}
	return p
}

// shardGrouping collects what a shard groups by, and what it aggregates.
//
// A shard groups its rows by the top's own keys, or finer, and yields one row of
// each group. The top finds the same key in that row, so it needs no rewriting
// but for its aggregates.
type shardGrouping struct {
	binder   *dialect.Binder
	names    *namer
	resolver *resolver
	// top has neither FROM nor WHERE, and scope resolves its names to the view's columns.
	top   *sqltree.Node
	scope *scope

	keys       []*sqltree.Node
	aggregates aggregates
	// failed says that the top has an aggregate on which no shard can start.
	failed bool
}

// addGroupKeys adds the keys of a top that aggregates.
func (g *shardGrouping) addGroupKeys() {
	for _, term := range g.top.Items("group_expressions") {
		// In GROUP BY a column comes before an alias.
		g.addKeys(selected(g.top, term, g.resolver.resolve(term, g.scope, 0) == nil))
	}
	if !sqltree.GroupsByAll(g.top) {
		return
	}
	// DuckDB adds to ALL the columns of HAVING, QUALIFY and ORDER BY.
	list := g.top.Items("select_list")
	g.addKeys(g.columnsOutsideAggregates(sqltree.List(g.top.Get("having"), g.top.Get("qualify")))...)
	for _, key := range orderKeys(g.top) {
		if indexOf(list, key) < 0 {
			g.addKeys(g.columnsOutsideAggregates(key)...)
		}
	}
	for _, item := range list {
		if g.binder.Calls(item, sqltree.Aggregate|sqltree.Window) {
			g.addKeys(g.columnsOutsideAggregates(item)...)
		} else {
			g.addKeys(item)
		}
	}
}

// addDistinctKeys adds the keys of a top with DISTINCT.
func (g *shardGrouping) addDistinctKeys() {
	g.addKeys(g.top.Items("select_list")...)
	g.addKeys(orderKeys(g.top)...)
	for _, target := range sqltree.Modifier(g.top, "DISTINCT_MODIFIER").Items("distinct_on_targets") {
		g.addKeys(selected(g.top, target, true))
	}
}

// addKeys makes the shards' groups at least as fine as the expressions.
func (g *shardGrouping) addKeys(exprs ...*sqltree.Node) {
	for _, expr := range exprs {
		key := g.resolver.resolve(expr.As(""), g.scope, 0)
		switch {
		case key == nil:
			// Whatever it is, it depends on no more than the top's other names.
			g.addKeys(g.columnsOutsideAggregates(g.top)...)
		case len(g.columnsOutsideAggregates(key)) > 0 && indexOf(g.keys, key) < 0:
			g.keys = append(g.keys, key)
		}
	}
}

// columnsOutsideAggregates returns the view's columns that a tree may name, other
// than in the aggregates that shards compute.
func (g *shardGrouping) columnsOutsideAggregates(root *sqltree.Node) (columns []*sqltree.Node) {
	root.Walk(func(n *sqltree.Node) bool {
		if names := n.Names(); len(names) > 0 {
			found := named(g.scope.star, names[0])
			if f := g.scope.qualified(names); f != nil {
				found = []*field{f}
			}
			if len(found) == 1 && !slices.Contains(columns, found[0].expr) {
				columns = append(columns, found[0].expr)
			}
		}
		return g.binder.KindOf(n) != sqltree.Aggregate || n.Bool("distinct")
	})
	return columns
}

// takeAggregates leaves a placeholder for each aggregate that the shards compute.
func (g *shardGrouping) takeAggregates(n *sqltree.Node) *sqltree.Node {
	if g.binder.KindOf(n) != sqltree.Aggregate {
		return n.Map(g.takeAggregates)
	}
	call := g.resolver.resolve(n.As(""), g.scope, sqltree.Aggregate)
	if call == nil || !aggregate.IsPlain(n) {
		g.failed = true
		return n
	}
	if !n.Bool("distinct") {
		return g.aggregates.add(call, g.names).As(n.Alias())
	}
	// Merged states would count a value once for each shard that has it. So
	// the values travel, each once, and the call stays in the top.
	g.addKeys(n.Args()...)
	if filter := n.Get("filter"); filter != nil {
		g.addKeys(filter)
	}
	return n
}
