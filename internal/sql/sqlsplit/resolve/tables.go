package resolve

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Tables lists the tables that a query from [Query] names, each once.
func Tables(query *sqltree.Node, tables catalog.Catalog) (named []*catalog.Table) {
	for n := range query.All() {
		if t := Table(n, tables); t != nil && !slices.Contains(named, t) {
			named = append(named, t)
		}
	}
	return named
}

// Table returns the table that an item of FROM reads, or nil for any other node.
func Table(n *sqltree.Node, tables catalog.Catalog) *catalog.Table {
	if !sqltree.IsStored(n) {
		return nil
	}
	return tables.Table(n.Text("table_name"))
}

// Columns returns those of a table in FROM, with its hidden ones if [Expose] has given it those.
func Columns(ref *sqltree.Node, tables catalog.Catalog) []catalog.Column {
	if ref.Text("schema_name") == sqltree.ExposedSchema {
		return Table(ref, tables).AllColumns()
	}
	return Table(ref, tables).Columns
}

// Declared returns the folded names that a tree defines: its aliases, and the
// columns of its tables.
func Declared(root *sqltree.Node, tables catalog.Catalog) map[string]bool {
	names := map[string]bool{}
	add := func(list ...string) {
		for _, name := range list {
			names[sqltree.Fold(name)] = true
		}
	}
	for n := range root.All() {
		add(n.Alias(), n.Get("function").Function())
		add(n.Texts("column_name_alias")...)
		add(n.Texts("aliases")...)
		add(sqltree.LambdaParameters(n)...)
		if Table(n, tables) != nil {
			for _, c := range Columns(n, tables) {
				add(c.Name)
			}
		}
	}
	return names
}
