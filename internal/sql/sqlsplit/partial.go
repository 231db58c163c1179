package sqlsplit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// partial is a block's top in two halves. Both read the block's hole: shard as
// one shard's rows, and top as the union of what the shards yield.
type partial struct {
	shard, top string
	// empty has the columns of shard, and no rows.
	empty       string
	rows, width float64
	does        string
}

// halver cuts the top of a block over one table.
//
// A shard groups its rows by the top's own keys, or finer, and yields one row of
// each group. The top finds the same key in that row, so it needs no rewriting
// but for its aggregates.
type halver struct {
	*splitter
	d *draft
	// scope resolves names to the wrap's columns.
	scope *scope
	keys  []*sqltree.Node
	// aggregates are the calls that the shards compute, and holes stand for them in the top.
	aggregates []*sqltree.Node
	holes      []string
	failed     bool
}

// partialOf returns the halves of a draft's top, or nil if shards can do none of it.
func (s *splitter) partialOf(d *draft) *partial {
	q := d.tree
	var fields []*field
	for _, f := range d.wrap.fields {
		fields = append(fields, &field{d.wrap.names[f], sqltree.Column(d.wrap.alias, d.wrap.names[f])})
	}
	h := &halver{splitter: s, d: d, scope: scopeOf(d.wrap.alias, fields).within(q)}
	rest := q.With("from_table", nil).With("where_clause", nil)
	if d.hasCorrelated(rest) || s.binder.Calls(rest, sqltree.Volatile|sqltree.Opaque) {
		return nil
	}
	shard := sqltree.Select(q.Get("from_table"))
	if where := q.Get("where_clause"); where != nil {
		if where = s.resolve(where, h.scope, sqltree.Volatile); where == nil {
			return nil
		}
		shard = shard.With("where_clause", where)
	}
	var p *partial
	switch {
	case s.binder.MayNotGroup(rest):
	case sqltree.IsGrouped(q) || s.binder.Calls(rest, sqltree.Aggregate):
		h.groupKeys(q)
		p = h.grouped(shard, rest.Map(h.takeAggregates))
	case s.binder.Calls(rest, sqltree.Window|sqltree.Unnest):
	case sqltree.Modifier(q, "DISTINCT_MODIFIER") != nil:
		h.addKeys(q.Items("select_list")...)
		h.addKeys(orderKeys(q)...)
		for _, target := range sqltree.Modifier(q, "DISTINCT_MODIFIER").Items("distinct_on_targets") {
			h.addKeys(selected(q, target, true))
		}
		p = h.grouped(shard, rest)
	default:
		p = h.limited(shard, rest)
	}
	if p == nil {
		return nil
	}
	if _, err := s.check(&d.block, p.top, p.empty, d.columns); err != nil {
		return nil
	}
	// A value that the wrap computes would now cross a link.
	if slices.ContainsFunc(d.wrap.fields, func(f *field) bool { return !f.expr.IsColumn() }) {
		if columns, err := s.binder.Describe(p.empty); err != nil || !portable(columns...) {
			return nil
		}
	}
	return p
}

// selected returns the select item that a term of GROUP BY or ORDER BY stands
// for, or else the term. A name counts only if byAlias is set.
func selected(q, term *sqltree.Node, byAlias bool) *sqltree.Node {
	list := q.Items("select_list")
	if i, ok := term.Integer(); ok && i >= 1 && i <= len(list) {
		return list[i-1]
	}
	for _, item := range slices.Backward(list) {
		if names := term.Names(); byAlias && len(names) == 1 && sqltree.Same(item.Alias(), names[0]) {
			return item
		}
	}
	return term
}

func (h *halver) groupKeys(q *sqltree.Node) {
	for _, term := range q.Items("group_expressions") {
		// In GROUP BY a column comes before an alias.
		h.addKeys(selected(q, term, h.resolve(term, h.scope, 0) == nil))
	}
	if !sqltree.GroupsByAll(q) {
		return
	}
	// DuckDB adds the columns of HAVING and its kin to ALL.
	h.addKeys(h.columnsOutsideAggregates(sqltree.List(q.Get("having"), q.Get("qualify")))...)
	for _, key := range orderKeys(q) {
		if !slices.Contains(q.Items("select_list"), key) && !slices.ContainsFunc(q.Items("select_list"), func(item *sqltree.Node) bool { return sqltree.Shape(item) == sqltree.Shape(key) }) {
			h.addKeys(h.columnsOutsideAggregates(key)...)
		}
	}
	for _, item := range q.Items("select_list") {
		if h.binder.Calls(item, sqltree.Aggregate|sqltree.Window) {
			h.addKeys(h.columnsOutsideAggregates(item)...)
		} else {
			h.addKeys(item)
		}
	}
}

// orderKeys returns what each term of ORDER BY sorts by.
func orderKeys(q *sqltree.Node) (keys []*sqltree.Node) {
	order := sqltree.Modifier(q, "ORDER_MODIFIER")
	if sqltree.OrdersByAll(order) {
		return q.Items("select_list")
	}
	for _, term := range order.Items("orders") {
		keys = append(keys, selected(q, term.Get("expression"), true))
	}
	return keys
}

// addKeys makes the shards' groups at least as fine as the expressions.
func (h *halver) addKeys(exprs ...*sqltree.Node) {
	for _, expr := range exprs {
		key := h.resolve(expr.As(""), h.scope, 0)
		switch {
		case key == nil:
			// Whatever it is, it depends on no more than the top's other names.
			h.addKeys(h.columnsOutsideAggregates(h.d.tree.With("from_table", nil).With("where_clause", nil))...)
		case len(h.columnsOutsideAggregates(key)) > 0 && indexOf(h.keys, key) < 0:
			h.keys = append(h.keys, key)
		}
	}
}

func indexOf(exprs []*sqltree.Node, expr *sqltree.Node) int {
	shape := sqltree.Shape(expr)
	return slices.IndexFunc(exprs, func(other *sqltree.Node) bool { return sqltree.Shape(other) == shape })
}

// columnsOutsideAggregates returns the wrap's columns that a tree may name, other
// than in the aggregates that shards compute.
func (h *halver) columnsOutsideAggregates(root *sqltree.Node) (columns []*sqltree.Node) {
	root.Walk(func(n *sqltree.Node) bool {
		if names := n.Names(); len(names) > 0 {
			found := named(h.scope.star, names[0])
			if f := h.scope.qualified(names); f != nil {
				found = []*field{f}
			}
			if len(found) == 1 && !slices.Contains(columns, found[0].expr) {
				columns = append(columns, found[0].expr)
			}
		}
		return h.binder.KindOf(n) != sqltree.Aggregate || n.Bool("distinct")
	})
	return columns
}

// takeAggregates leaves a hole for each aggregate that the shards compute.
func (h *halver) takeAggregates(n *sqltree.Node) *sqltree.Node {
	if h.binder.KindOf(n) != sqltree.Aggregate {
		return n.Map(h.takeAggregates)
	}
	call := h.resolve(n.As(""), h.scope, sqltree.Aggregate)
	switch {
	case call == nil || n.Bool("export_state") || len(n.Items("order_bys", "orders")) > 0:
		h.failed = true
	case n.Bool("distinct"):
		// Merged states would count a value once for each shard that has it. So
		// the values travel, each once, and the call stays in the top.
		h.addKeys(n.Args()...)
		if filter := n.Get("filter"); filter != nil {
			h.addKeys(filter)
		}
	default:
		i := indexOf(h.aggregates, call)
		if i < 0 {
			i, h.aggregates, h.holes = len(h.holes), append(h.aggregates, call), append(h.holes, h.unique(n.Function()))
		}
		return sqltree.Column(h.holes[i]).As(n.Alias())
	}
	return n
}

func (h *halver) grouped(shard, top *sqltree.Node) *partial {
	if h.failed {
		return nil
	}
	p := &partial{does: "partial aggregate", rows: 1}
	var list []*sqltree.Node
	for _, ref := range h.columnsOutsideAggregates(top) {
		name := ref.Names()[1]
		p.width += h.d.wrap.width(ref)
		if indexOf(h.keys, ref) < 0 {
			ref = sqltree.Call("first", ref)
		}
		list = append(list, ref.As(name))
	}
	for _, key := range h.keys {
		p.rows *= h.d.wrap.distinct(key)
	}
	states, merges, ok := h.states(h.aggregates, h.holes, shard.Get("from_table"), h.d.hole, stub(h.d.joined()), false)
	if !ok {
		return nil
	}
	for _, hole := range h.holes {
		list = append(list, sqltree.Column(hole).As(stateOf(hole)))
		p.width += stateWidth
	}
	if len(list) == 0 {
		list = append(list, sqltree.Int(1).As(h.unique("row")))
	}
	shard = sqltree.GroupBy(shard.With("select_list", sqltree.List(list...)), h.keys...)
	if len(h.keys) == 0 {
		// With no key, even an empty shard would yield a row, and so make a group.
		shard = shard.With("having", sqltree.Greater(sqltree.Call("count_star"), sqltree.Int(0)))
	}
	return h.print(p, shard, top, states, merges)
}

// limited has each shard yield only the rows that could be among the top's first.
func (h *halver) limited(shard, top *sqltree.Node) *partial {
	limit, ok := limitOf(top)
	modifiers := h.firstRows(top, h.scope, limit)
	if !ok || modifiers == nil {
		return nil
	}
	p := &partial{does: fmt.Sprintf("first %d rows", limit), rows: float64(limit)}
	for _, f := range h.scope.star {
		p.width += h.d.wrap.width(f.expr)
	}
	return h.print(p, shard.With("select_list", sqltree.List(sqltree.Star())).With("modifiers", modifiers), top, nil, nil)
}

// firstRows returns the ORDER BY and LIMIT that take a top's first rows from its
// input, or nil if its order does not resolve.
func (s *splitter) firstRows(top *sqltree.Node, sc *scope, limit int) *sqltree.Node {
	var orders []*sqltree.Node
	terms := sqltree.Modifier(top, "ORDER_MODIFIER").Items("orders")
	for i, key := range orderKeys(top) {
		if key = s.resolve(key.As(""), sc, 0); key == nil {
			return nil
		}
		// A constant would be taken for a position.
		if key.Contains((*sqltree.Node).IsColumn) {
			orders = append(orders, terms[min(i, len(terms)-1)].With("expression", key))
		}
	}
	modifiers := []*sqltree.Node{sqltree.Modifier(top, "LIMIT_MODIFIER").With("limit", sqltree.Int(limit)).With("offset", nil)}
	if len(orders) > 0 {
		modifiers = slices.Insert(modifiers, 0, sqltree.Modifier(top, "ORDER_MODIFIER").With("orders", sqltree.List(orders...)))
	}
	return sqltree.List(modifiers...)
}

// limitOf returns LIMIT plus OFFSET, where both are plain numbers.
func limitOf(q *sqltree.Node) (int, bool) {
	const most = 1 << 29 // so that the sum fits an int anywhere
	m := sqltree.Modifier(q, "LIMIT_MODIFIER")
	limit, ok := m.Get("limit").Integer()
	offset, isNumber := m.Get("offset").Integer()
	return limit + offset, ok && m.Text("limit_type") == "ROW_COUNT" && (isNumber || m.Get("offset") == nil) && limit < most && offset < most
}

func (h *halver) print(p *partial, shard, top *sqltree.Node, states, merges []string) *partial {
	if !h.mayRunAt(sqltree.List(append(h.aggregates, shard)...), h.d.leaves[0]) {
		return nil
	}
	out := dialect.Printer{}
	out.Query(shard, &p.shard)
	out.Query(top.With("from_table", sqltree.Table(h.d.hole).As(h.d.wrap.alias)), &p.top)
	if out.Run(h.binder) != nil {
		return nil
	}
	p.shard = strings.NewReplacer(states...).Replace(p.shard)
	p.top = strings.NewReplacer(slices.Concat(merges, h.d.constants)...).Replace(p.top)
	p.empty = h.d.fillJoin(p.shard, stub(h.d.joined()))
	return p
}

// fillJoin returns SQL with a query in the place of the block's join.
func (b *block) fillJoin(sql, joined string) string {
	return strings.Replace(sql, sqltree.Ident(b.hole), "("+joined+")", 1)
}
