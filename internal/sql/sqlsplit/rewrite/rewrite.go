// Package rewrite holds the steps from one syntax tree to another that come before a
// query is split. None changes an answer. In the order in which they run:
//
//   - [NarrowExists] takes the star out of EXISTS.
//   - [NumberUses] numbers the tables in FROM, for the next two.
//   - [OverCells] reads a table's released cells in place of its rows.
//   - [NoteUnread] notes the columns that do not shape the answer.
//   - [InlineCTEs] puts CTEs in the place of their readers.
//
// Each takes a query from package resolve. A separator is text that the query does not contain.
package rewrite

import "github.com/edged/edged/internal/sql/sqltree"

// NarrowExists takes the star out of EXISTS, which reads no column.
func NarrowExists(query *sqltree.Node) *sqltree.Node {
	return sqltree.Rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		if n.Text("subquery_type") != "EXISTS" {
			return n
		}
		inner := n.Query()
		if list := inner.Items("select_list"); len(list) == 1 && sqltree.IsPlainStar(list[0]) && sqltree.IsFlat(inner) {
			return n.WithQuery(inner.With("select_list", sqltree.List(sqltree.Int(1))))
		}
		return n
	})
}
