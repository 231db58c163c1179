package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// This file has the questions that several phases ask of a top.

// overOneShardedLeaf reports whether the draft is a user's SELECT whose join is one sharded leaf.
func (d *draft) overOneShardedLeaf() bool {
	return d.view != nil && len(d.leaves) == 1 && d.leaves[0].sharded()
}

// hasCorrelated reports whether part of the top has a subquery that is not just
// one of its inputs. Such a one may read, or aggregate, the join's rows.
func (d *draft) hasCorrelated(part *sqltree.Node) bool {
	return part.Contains(func(n *sqltree.Node) bool { return n.Class() == "SUBQUERY" && !d.isInput(n.Query()) })
}

// isInput reports whether a query is SELECT * of one of the draft's inputs.
func (d *draft) isInput(q *sqltree.Node) bool {
	list := q.Items("select_list")
	return sqltree.IsFlat(q) && q.Get("where_clause") == nil && len(list) == 1 && sqltree.IsPlainStar(list[0]) &&
		slices.ContainsFunc(d.inputs, func(l *leaf) bool { return l.placeholder == q.Text("from_table", "table_name") })
}

// selected returns the select item that a term of GROUP BY or ORDER BY stands
// for, or else the term. A name counts only if byAlias is set.
func selected(q, term *sqltree.Node, byAlias bool) *sqltree.Node {
	list := q.Items("select_list")
	if i, ok := term.Integer(); ok && i >= 1 && i <= len(list) {
		return list[i-1]
	}
	if names := term.Names(); byAlias && len(names) == 1 {
		for _, item := range slices.Backward(list) {
			if sqltree.Same(item.Alias(), names[0]) {
				return item
			}
		}
	}
	return term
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

// limitOf returns LIMIT plus OFFSET, where both are plain numbers.
func limitOf(q *sqltree.Node) (int, bool) {
	const most = 1 << 29 // so that the sum fits an int anywhere
	m := sqltree.Modifier(q, "LIMIT_MODIFIER")
	limit, ok := m.Get("limit").Integer()
	if !ok || limit >= most || m.Text("limit_type") != "ROW_COUNT" {
		return 0, false
	}
	if m.Get("offset") == nil {
		return limit, true
	}
	offset, ok := m.Get("offset").Integer()
	return limit + offset, ok && offset < most
}

// firstRows returns the ORDER BY and LIMIT that take a top's first rows from its
// input, or nil if its order does not resolve.
func (r *resolver) firstRows(top *sqltree.Node, sc *scope, limit int) *sqltree.Node {
	order := sqltree.Modifier(top, "ORDER_MODIFIER")
	terms := order.Items("orders")
	var orders, modifiers []*sqltree.Node
	for i, key := range orderKeys(top) {
		resolved := r.resolve(key.As(""), sc, 0)
		if resolved == nil {
			return nil
		}
		// A constant would be taken for a position.
		if resolved.Contains((*sqltree.Node).IsColumn) {
			// ORDER BY ALL has one term for all its keys.
			orders = append(orders, terms[min(i, len(terms)-1)].With("expression", resolved))
		}
	}
	if len(orders) > 0 {
		modifiers = append(modifiers, order.With("orders", sqltree.List(orders...)))
	}
	modifiers = append(modifiers, sqltree.Modifier(top, "LIMIT_MODIFIER").With("limit", sqltree.Int(limit)).With("offset", nil))
	return sqltree.List(modifiers...)
}

// indexOf returns the position of the first expression that is written like expr, or -1.
func indexOf(exprs []*sqltree.Node, expr *sqltree.Node) int {
	shape := sqltree.Shape(expr)
	return slices.IndexFunc(exprs, func(other *sqltree.Node) bool { return other == expr || sqltree.Shape(other) == shape })
}
