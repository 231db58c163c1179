package cql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// plainItems lists the items of a FROM clause that no join pads with NULLs, and of
// which each row is joined without regard to the others.
func plainItems(item *sqltree.Node) []*sqltree.Node {
	switch {
	case item.Get("sample") != nil || len(item.Items("column_name_alias")) > 0:
		return nil
	case item.Type() != "JOIN":
		return []*sqltree.Node{item}
	case item.Alias() != "" || item.Text("ref_type") != "REGULAR" && item.Text("ref_type") != "CROSS":
		return nil
	}
	switch item.Text("join_type") {
	case "INNER":
		return append(plainItems(item.Get("left")), plainItems(item.Get("right"))...)
	case "LEFT", "SEMI", "ANTI":
		return plainItems(item.Get("left"))
	case "RIGHT":
		return plainItems(item.Get("right"))
	}
	return nil
}

// selectOver returns the SELECT of which an item is one of the plain ones, or nil.
func selectOver(tree, item *sqltree.Node) *sqltree.Node {
	for q := range tree.All() {
		if q.Type() == "SELECT_NODE" && q.Get("sample") == nil && slices.Contains(plainItems(q.Get("from_table")), item) {
			return q
		}
	}
	return nil
}

func isGrouped(q *sqltree.Node) bool {
	return len(q.Items("group_expressions"))+len(q.Items("group_sets")) > 0 || q.Text("aggregate_handling") == "FORCE_AGGREGATES" || q.Get("having") != nil
}

// isLinear reports whether the result for two sets of an item's rows is their two results together.
func (c *compiler) isLinear(q, item *sqltree.Node) bool {
	if q.Type() != "SELECT_NODE" || isGrouped(q) || q.Get("qualify") != nil || q.Get("sample") != nil ||
		slices.ContainsFunc(q.Items("modifiers"), func(m *sqltree.Node) bool { return m.Type() != "ORDER_MODIFIER" }) ||
		c.calls(sqltree.List(q.Get("select_list"), q.Get("modifiers")), sqltree.Aggregate|sqltree.Window|sqltree.Opaque) {
		return false
	}
	return slices.ContainsFunc(plainItems(q.Get("from_table")), func(from *sqltree.Node) bool {
		return from == item || from.Type() == "SUBQUERY" && c.isLinear(from.Query(), item)
	})
}

// decorrelates reports whether DuckDB can be relied on to run a query for many instants at once.
func (c *compiler) decorrelates(tree *sqltree.Node) bool {
	return !c.calls(tree, sqltree.Volatile) && !tree.Contains(func(n *sqltree.Node) bool {
		return n.Get("sample") != nil || n.Class() == "COLLATE" || slices.Contains([]string{"RECURSIVE_CTE_NODE", "PIVOT", "SHOW_REF"}, n.Type()) ||
			n.Type() == "JOIN" && (slices.Contains([]string{"FULL", "OUTER"}, n.Text("join_type")) || slices.Contains([]string{"ASOF", "POSITIONAL"}, n.Text("ref_type")))
	})
}

// sortOrder returns a query's ORDER BY over the columns c1, c2 and so on of its
// result. It reports false if the query sorts by anything else.
func sortOrder(q *sqltree.Node) (terms []string, ok bool) {
	list := q.Items("select_list")
	for _, m := range q.Items("modifiers") {
		for _, term := range m.Items("orders") {
			how := map[string]string{"DESCENDING": " DESC"}[term.Text("type")]
			if nulls := term.Text("null_order"); strings.HasPrefix(nulls, "NULLS") {
				how += " " + strings.ReplaceAll(nulls, "_", " ")
			}
			places := placesOf(term.Get("expression"), list)
			if places == nil {
				return nil, false
			}
			for _, place := range places {
				terms = append(terms, fmt.Sprint("c", place, how))
			}
		}
	}
	return terms, true
}

// placesOf returns the places in a select list, from 1, that a term of ORDER BY stands for.
func placesOf(key *sqltree.Node, list []*sqltree.Node) (places []int) {
	if i, ok := key.Integer(); ok {
		return []int{i}
	}
	if sqltree.List(list...).Contains(func(n *sqltree.Node) bool {
		return n.Class() == "STAR" || n.Class() == "COLLATE" || n.Function() == "unnest"
	}) {
		return nil
	}
	if key.Class() == "STAR" && key.Get("expr") == nil {
		for i := range list {
			places = append(places, i+1)
		}
		return places
	}
	for i, item := range slices.Backward(list) {
		if names := key.Names(); len(names) == 1 && sqltree.Same(item.Alias(), names[0]) {
			return []int{i + 1}
		}
	}
	if i := slices.IndexFunc(list, func(item *sqltree.Node) bool { return sqltree.Shape(item) == sqltree.Shape(key) }); i >= 0 {
		return []int{i + 1}
	}
	return nil
}

// readsAll reports whether a tree may read columns that it does not name.
func readsAll(tree *sqltree.Node, alias string) (found bool) {
	tree.Walk(func(n *sqltree.Node) bool {
		if n.Type() == "ORDER_MODIFIER" && len(n.Items("orders")) == 1 {
			if all := n.Items("orders")[0].Get("expression"); all.Class() == "STAR" && all.Get("expr") == nil {
				return false // ORDER BY ALL is over the select list
			}
		}
		found = found || n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE" || n.Type() == "PIVOT" || n.Text("ref_type") == "NATURAL" ||
			len(n.Names()) == 1 && sqltree.Same(n.Names()[0], alias)
		return !found
	})
	return found
}
