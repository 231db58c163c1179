// Package resolve settles what the table names in a query mean, before the query
// is bound and split. [Query] tells tables from CTEs, and [Expose] gives hidden
// columns to the SELECTs that name them. Neither changes an answer or the name of a column.
// [InUTC] then settles what a stream's TIMESTAMP means beside a TIMESTAMPTZ.
package resolve

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// UnknownTable is the error for a name in FROM that is no table of the cluster.
type UnknownTable struct {
	Name     string
	Position int
}

func (e *UnknownTable) Error() string { return "the cluster has no table " + sqltree.Ident(e.Name) }

// Query gives each table in the query a schema and an alias, so that from here
// on a name with no schema is a CTE. It also removes the spellings that would
// hide a column or the clock from us.
func Query(query *sqltree.Node, tables catalog.Catalog, d dialect.Dialect) (*sqltree.Node, error) {
	exposes := namesAny(query, catalog.HiddenNames...)
	query, err := pinNames(query, d, func(n *sqltree.Node) bool { return exposes || isRespelled(n) })
	query = sqltree.MapTables(query, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		if cte != nil {
			return ref
		}
		path := unqualified(ref.Texts("qualified_name", "path"))
		t := tables.Table(path[0])
		if t == nil || len(path) > 1 {
			if err == nil {
				err = &UnknownTable{Name: ref.Text("table_name"), Position: ref.Position()}
			}
			return ref
		}
		return sqltree.RenameTable(sqltree.Aliased(ref), sqltree.PlainSchema, t.Name)
	})
	return sqltree.Rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		if n.Function() != "" {
			return plainCall(n)
		}
		if isUnorderedDenseRank(n) {
			return sqltree.RenameCall(n, "rank").With("type", sqltree.String("WINDOW_RANK"))
		}
		// main.t.a would not find t under its alias.
		if names := unqualified(n.Names()); len(names) > 1 && len(names) < len(n.Names()) && tables.Table(names[0]) != nil {
			return n.With("column_names", sqltree.Strings(names...))
		}
		return n
	}), err
}

// isUnorderedDenseRank reports whether a call is dense_rank() with no ORDER BY, on
// which DuckDB 2.0 can crash the process. All its rows are peers, so rank() is the same.
func isUnorderedDenseRank(n *sqltree.Node) bool {
	return n.Type() == "WINDOW_RANK_DENSE" && len(n.Items("orders"))+len(n.Items("arg_orders")) == 0
}

// edit returns what takes the place of a node, given the node with its children edited.
type edit func(n, rebuilt *sqltree.Node) *sqltree.Node

// rebuild applies an edit to every node of a tree, children first.
func rebuild(n *sqltree.Node, change edit) *sqltree.Node {
	return change(n, n.Map(func(child *sqltree.Node) *sqltree.Node { return rebuild(child, change) }))
}

// pinNames gives an alias to each select item with a part that may change, since a
// column with none is named after its text.
func pinNames(query *sqltree.Node, d dialect.Dialect, changes func(*sqltree.Node) bool) (*sqltree.Node, error) {
	names := map[*sqltree.Node]*string{}
	out := dialect.Printer{}
	for q := range query.All() {
		for _, item := range q.Items("select_list") {
			if isNamedByText(item) && item.Contains(changes) {
				names[item] = new(string)
				out.Expr(item, names[item])
			}
		}
	}
	err := out.Run(d)
	return rebuild(query, func(n, rebuilt *sqltree.Node) *sqltree.Node {
		if name := names[n]; name != nil {
			return rebuilt.As(*name)
		}
		return rebuilt
	}), err
}

// isRespelled reports whether [Query] changes a node's text.
func isRespelled(n *sqltree.Node) bool {
	return n.IsTable() || n.Function() != "" && plainCall(n) != n || isUnorderedDenseRank(n)
}

// isNamedByText reports whether a select item is one column, which DuckDB names after the item's text.
func isNamedByText(item *sqltree.Node) bool {
	if sqltree.ItemName(item) != "" || item.Class() == "POSITIONAL_REFERENCE" {
		return false
	}
	expands := item.Class() != "SUBQUERY" && item.Contains(func(n *sqltree.Node) bool {
		return n.Class() == "STAR" && (n == item || n.Bool("columns")) || n.Function() == "unnest"
	})
	return !expands && !slices.ContainsFunc(item.Args(), func(n *sqltree.Node) bool { return n.Class() == "STAR" })
}

// unqualified drops the names of DuckDB's default database and schema, and of PostgreSQL's schema, from a path.
func unqualified(path []string) []string {
	for _, prefix := range []string{"memory", "main", "public"} {
		if len(path) > 1 && sqltree.Same(path[0], prefix) {
			path = path[1:]
		}
	}
	return path
}

// plainCall turns x.f(y) into f(x, y), and drops a schema, which would pass by
// the macros that fix the clock.
func plainCall(n *sqltree.Node) *sqltree.Node {
	path := n.Texts("qualified_name", "path")
	if len(path) > 1 {
		receiver := slices.Clip(path[:len(path)-1])
		n = sqltree.RenameCall(n, path[len(path)-1])
		if slices.ContainsFunc(receiver, func(part string) bool {
			return !slices.Contains([]string{"system", "memory", "main", "pg_catalog"}, sqltree.Fold(part))
		}) {
			first := n.WithArgs(sqltree.Column(receiver...)).Items("arguments")
			n = n.With("arguments", sqltree.List(append(first, n.Items("arguments")...)...))
		}
	}
	if args := n.Args(); n.Function() == "age" && len(args) == 1 {
		return n.WithArgs(sqltree.Call("current_date"), args[0])
	}
	return n
}

// InPublic reports whether a name starts with PostgreSQL's default schema, which DuckDB lacks and [Query] drops.
func InPublic(n *sqltree.Node) bool {
	path := append(n.Texts("qualified_name", "path"), n.Names()...)
	return len(path) > 1 && sqltree.Same(path[0], "public")
}
