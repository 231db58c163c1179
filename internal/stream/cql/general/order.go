package general

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/algebra"
)

// sortTerm is a term of ORDER BY that stands for a column of the result, counted from 0.
type sortTerm struct {
	*sqltree.Node
	column int
}

func (t sortTerm) sql() string {
	text, how := fmt.Sprint("result.c", t.column+1), algebra.SortOf(t.Node, nil)
	if how.Descending {
		text += " DESC"
	}
	if how.NullsFirst {
		text += " NULLS FIRST"
	}
	return text
}

// sortOrder returns a query's ORDER BY over the columns of its result. It reports false if the query sorts by anything else.
func sortOrder(q *sqltree.Node) (terms []sortTerm, ok bool) {
	for _, term := range sqltree.Modifier(q, "ORDER_MODIFIER").Items("orders") {
		columns := columnsOf(term.Get("expression"), q.Items("select_list"))
		if columns == nil {
			return nil, false
		}
		for _, column := range columns {
			terms = append(terms, sortTerm{term, column})
		}
	}
	return terms, true
}

// columnsOf returns the places in a select list that a term of ORDER BY stands for.
func columnsOf(key *sqltree.Node, list []*sqltree.Node) (places []int) {
	if sqltree.List(list...).Contains(func(n *sqltree.Node) bool { return n.Class() == "COLLATE" }) {
		return nil
	}
	if i, ok := key.Integer(); ok {
		return []int{i - 1}
	}
	if sqltree.List(list...).Contains(func(n *sqltree.Node) bool { return n.Class() == "STAR" || n.Function() == "unnest" }) {
		return nil
	}
	if key.Class() == "STAR" && key.Get("expr") == nil {
		for i := range list {
			places = append(places, i)
		}
		return places
	}
	for i, item := range slices.Backward(list) {
		if names := key.Names(); len(names) == 1 && sqltree.Same(item.Alias(), names[0]) {
			return []int{i}
		}
	}
	if i := slices.IndexFunc(list, func(item *sqltree.Node) bool { return algebra.Same(item, key) }); i >= 0 {
		return []int{i}
	}
	return nil
}
