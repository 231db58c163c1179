package cql

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// withPlainTables undoes [resolve.Expose] for the tables that are no streams. They
// are read by one-off queries, which expose their hidden columns themselves.
func withPlainTables(tree *sqltree.Node, tables catalog.Catalog) *sqltree.Node {
	return sqltree.Rewrite(tree, func(q *sqltree.Node) *sqltree.Node {
		var aliases []string
		var plain func(item *sqltree.Node) *sqltree.Node
		plain = func(item *sqltree.Node) *sqltree.Node {
			if item.Text("schema_name") == sqltree.ExposedSchema && !resolve.Table(item, tables).IsStream() {
				aliases = append(aliases, item.Alias())
				return sqltree.RenameTable(item, sqltree.PlainSchema, item.Text("table_name"))
			}
			return item.Map(plain)
		}
		from := plain(q.Get("from_table"))
		if len(aliases) == 0 {
			return q
		}
		hides := func(entry *sqltree.Node) bool {
			return sqltree.ContainsName(aliases, entry.Text("table")) && sqltree.Same(entry.Text("column"), catalog.NodeColumn)
		}
		return sqltree.Rewrite(q.With("from_table", from), func(n *sqltree.Node) *sqltree.Node {
			if excluded := n.Items("qualified_exclude_list"); slices.ContainsFunc(excluded, hides) {
				return n.With("qualified_exclude_list", sqltree.List(slices.DeleteFunc(slices.Clone(excluded), hides)...))
			}
			return n
		})
	})
}

// oneOff is a dialect in which a table has _node wherever that is named, as in a one-off query.
type oneOff struct {
	Dialect
	tables catalog.Catalog
}

// Describe implements [dialect.Dialect].
func (d oneOff) Describe(sql string) ([]catalog.Column, error) {
	if !strings.Contains(sqltree.Fold(sql), catalog.NodeColumn) {
		return d.Dialect.Describe(sql)
	}
	tree := d.Reparse(sql)
	if tree == nil {
		return nil, &sqltree.Problem{Position: -1, Message: "the query is too large to run over its windows"}
	}
	tree, err := resolve.Expose(tree, d.tables, d.Dialect)
	if err != nil {
		return nil, err
	}
	return dialect.Describe(d.Dialect, tree)
}
