// Package shape answers questions about a continuous query from its syntax tree alone.
package shape

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// PlainItems lists the items of a FROM clause that no join pads with NULLs, and of
// which each row is joined without regard to the others.
func PlainItems(item *sqltree.Node) []*sqltree.Node {
	switch {
	case item.Get("sample") != nil:
		return nil
	case item.Type() != "JOIN":
		return []*sqltree.Node{item}
	case item.Alias() != "" || !sqltree.IsPlainJoin(item):
		return nil
	}
	switch item.Text("join_type") {
	case "INNER":
		return append(PlainItems(item.Get("left")), PlainItems(item.Get("right"))...)
	case "LEFT", "SEMI", "ANTI":
		return PlainItems(item.Get("left"))
	case "RIGHT":
		return PlainItems(item.Get("right"))
	}
	return nil
}

// SelectOver returns the SELECT of which an item is one of the plain ones, or nil.
func SelectOver(tree, item *sqltree.Node) *sqltree.Node {
	for q := range tree.All() {
		if q.Type() == "SELECT_NODE" && q.Get("sample") == nil && slices.Contains(PlainItems(q.Get("from_table")), item) {
			return q
		}
	}
	return nil
}

// CallsItself reports whether a SELECT calls a function of some kinds, other than in its subqueries.
func CallsItself(d *dialect.Binder, q *sqltree.Node, kinds sqltree.Kind) (found bool) {
	sqltree.List(q.Get("select_list"), q.Get("having"), q.Get("qualify"), q.Get("modifiers")).Walk(func(n *sqltree.Node) bool {
		found = found || d.KindOf(n)&kinds != 0
		return !n.IsQuery()
	})
	return found
}

// aggregates reports whether a SELECT may have an aggregate. One in a subquery that reads only outer columns is its own.
func aggregates(d *dialect.Binder, q *sqltree.Node) (found bool) {
	sqltree.List(q.Get("select_list"), q.Get("qualify"), q.Get("modifiers")).Walk(func(n *sqltree.Node) bool {
		found = found || d.KindOf(n)&(sqltree.Aggregate|sqltree.Opaque) != 0
		return !n.IsQuery() || !readsOwnRows(d, n)
	})
	return found
}

// readsOwnRows reports whether each aggregate of a subquery is surely over that one's rows: it
// has no argument, or the subquery binds by itself once its WHERE is left out.
func readsOwnRows(d *dialect.Binder, q *sqltree.Node) bool {
	return !d.Calls(q, sqltree.Aggregate) || d.Columns(q.With("where_clause", nil)) != nil
}

// IsLinear reports whether the result for two sets of an item's rows is their two results together. The query has no CTE.
func IsLinear(d *dialect.Binder, q, item *sqltree.Node) bool {
	if q.Type() != "SELECT_NODE" || sqltree.IsGrouped(q) || q.Get("qualify") != nil || q.Get("sample") != nil ||
		slices.ContainsFunc(q.Items("modifiers"), func(m *sqltree.Node) bool { return m.Type() != "ORDER_MODIFIER" }) ||
		CallsItself(d, q, sqltree.Window) || aggregates(d, q) {
		return false
	}
	return slices.ContainsFunc(PlainItems(q.Get("from_table")), func(from *sqltree.Node) bool {
		return from == item || from.Type() == "SUBQUERY" && IsLinear(d, from.Query(), item)
	})
}

// NeedsEvents reports whether a query surely has no rows when all its windows are empty. It has no CTE.
func NeedsEvents(d *dialect.Binder, q *sqltree.Node, isStream func(*sqltree.Node) bool) bool {
	if q.Type() == "SET_OPERATION_NODE" {
		return !slices.ContainsFunc(q.Items("children"), func(child *sqltree.Node) bool { return !NeedsEvents(d, child, isStream) })
	}
	if q.Type() != "SELECT_NODE" || (sqltree.IsGrouped(q) || aggregates(d, q)) && !hasKeys(q) {
		return false
	}
	return slices.ContainsFunc(PlainItems(q.Get("from_table")), func(from *sqltree.Node) bool {
		return isStream(from) || from.Type() == "SUBQUERY" && NeedsEvents(d, from.Query(), isStream)
	})
}

// hasKeys reports whether each of a SELECT's groupings surely has a key.
func hasKeys(q *sqltree.Node) bool {
	if sqltree.GroupsByAll(q) {
		aliases := sqltree.SelectAliases(q)
		return slices.ContainsFunc(q.Items("select_list"), func(item *sqltree.Node) bool {
			return item.IsColumn() && !sqltree.ContainsName(aliases, item.Names()[0])
		})
	}
	sets := q.Items("group_sets")
	return len(sets) > 0 && !slices.ContainsFunc(sets, func(set *sqltree.Node) bool { return len(set.Items()) == 0 })
}

// ReadsAll reports whether a tree may read columns of an item of FROM that it does not name.
func ReadsAll(tree *sqltree.Node, alias string) (found bool) {
	tree.Walk(func(n *sqltree.Node) bool {
		found = found || n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE" || n.Type() == "PIVOT" || n.Text("ref_type") == "NATURAL" ||
			len(n.Names()) == 1 && sqltree.Same(n.Names()[0], alias)
		return !found && !sqltree.OrdersByAll(n)
	})
	return found
}
