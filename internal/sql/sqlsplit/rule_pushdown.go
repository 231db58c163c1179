package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// pushdownRule copies each SELECT's conditions into the derived tables that group or
// unite, and so cannot simply be merged into it. It works on the tree, before any block is built.
type pushdownRule struct {
	tables   catalog.Catalog
	binder   *dialect.Binder
	columns  *columnIndex
	resolver *resolver
	secrecy  *secrecy
}

// apply works from the outside in, so that a condition can sink through several queries.
func (r *pushdownRule) apply(n *sqltree.Node) *sqltree.Node {
	if n.Type() == "SELECT_NODE" && n.Get("where_clause") != nil {
		for _, item := range fromItems(n) {
			if filtered := r.filtered(item); filtered != nil {
				n = sqltree.Replace(n, item.node, item.node.WithQuery(filtered))
			}
		}
	}
	return n.Map(r.apply)
}

// filtered returns a derived table's query with the conditions that can go into it, or nil if none can.
func (r *pushdownRule) filtered(item fromItem) *sqltree.Node {
	q := item.node.Query()
	if item.node.Type() != "SUBQUERY" || sqltree.IsFlat(q) || !q.Contains(sqltree.IsStored) {
		return nil
	}
	// The leaf is only for the conditions to resolve against.
	outputs := &leaf{}
	for i, c := range r.binder.Columns(sqltree.Select(item.node, sqltree.Star())) {
		r.columns.add(outputs, c, i)
	}
	filtered := q
	for _, term := range r.resolver.filtersOf(item, outputs) {
		if cannotFail(term) && !slices.ContainsFunc(r.columns.in(term), func(c *column) bool { return !portable(c.Column) }) {
			filtered = r.pushInto(filtered, term)
		}
	}
	if filtered == q || r.binder.Columns(filtered) == nil {
		return nil
	}
	return filtered
}

// pushInto returns a query with a condition on its output copied to its input,
// where that is sure to drop only rows that the condition would.
func (r *pushdownRule) pushInto(q, term *sqltree.Node) *sqltree.Node {
	picksRows := func(m *sqltree.Node) bool { return !sqltree.IsPlainDistinct(m) && m.Type() != "ORDER_MODIFIER" }
	if slices.ContainsFunc(q.Items("modifiers"), picksRows) || len(q.CTEs()) > 0 {
		return q
	}
	if q.Type() == "SET_OPERATION_NODE" && q.Text("setop_type") != "UNION_BY_NAME" {
		return q.With("children", q.Get("children").Map(func(branch *sqltree.Node) *sqltree.Node { return r.pushInto(branch, term) }))
	}
	if !r.takesFilters(q) || !r.mayEnter(q, term) {
		return q
	}
	inside := r.overInput(q, term)
	if inside == nil {
		return q
	}
	return q.With("where_clause", sqltree.And(append(sqltree.Conjuncts(q.Get("where_clause")), inside)...))
}

// takesFilters reports whether a query is a SELECT with a column for each item, none of
// whose rows depends on those of another group.
func (r *pushdownRule) takesFilters(q *sqltree.Node) bool {
	return q.Type() == "SELECT_NODE" && len(r.binder.Columns(q)) == len(q.Items("select_list")) &&
		q.Get("sample") == nil && len(q.Items("group_sets")) <= 1 && !r.binder.Calls(q, sqltree.Window|sqltree.Volatile) &&
		!q.Get("select_list").Contains(func(n *sqltree.Node) bool { return n.Class() == "STAR" })
}

// mayEnter reports whether every holder of the tables in a query may see a condition.
func (r *pushdownRule) mayEnter(q, term *sqltree.Node) bool {
	var leaves []*leaf
	for _, t := range resolve.Tables(q, r.tables) {
		leaves = append(leaves, &leaf{table: t, parts: t.Parts})
	}
	return r.secrecy.mayRunAt(term, leaves...)
}

// overInput rewrites a condition on a SELECT's output as one for its WHERE. It returns
// nil unless each column that it reads is one of the input's, unchanged.
func (r *pushdownRule) overInput(q, term *sqltree.Node) *sqltree.Node {
	list, types := q.Items("select_list"), r.binder.Columns(q)
	possible := true
	term = sqltree.Rewrite(term, func(n *sqltree.Node) *sqltree.Node {
		c := r.columns.named(n)
		if c == nil {
			return n
		}
		item := list[c.index]
		// A name that is also an alias may mean that alias in the select list, and a column in WHERE.
		ambiguous := slices.ContainsFunc(list, func(other *sqltree.Node) bool {
			return other != item && item.IsColumn() && sqltree.Same(other.Alias(), item.Names()[0])
		})
		if len(n.Names()) != 1 || !item.IsColumn() || ambiguous || types[c.index].Type != c.Type {
			possible = false
		}
		return item.As("")
	})
	if !possible {
		return nil
	}
	return term
}
