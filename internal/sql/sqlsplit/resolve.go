package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// UnknownTable is the error for a name in FROM that is no table of the cluster.
type UnknownTable struct {
	Name     string
	Position int
}

func (e *UnknownTable) Error() string { return "the cluster has no table " + sqltree.Ident(e.Name) }

// Resolve gives each table in the query a schema and an alias, so that from here
// on a name with no schema is a CTE. It also removes the spellings that would
// hide a column or the clock from us.
func Resolve(query *sqltree.Node, tables catalog.Catalog, d Dialect) (*sqltree.Node, error) {
	query, err := pinNames(query, d)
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
		return aliased(ref).Renamed(sqltree.PlainSchema, t.Name)
	})
	return rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		if n.Function() != "" {
			return plainCall(n)
		}
		if isUnorderedDenseRank(n) {
			return n.Named("rank").With("type", sqltree.String("WINDOW_RANK"))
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

// pinNames gives an alias to each select item whose text we will change, since a
// column with none is named after its text.
func pinNames(query *sqltree.Node, d Dialect) (*sqltree.Node, error) {
	hidden := namesNode(query)
	names := map[*sqltree.Node]*string{}
	out := printer{}
	for q := range query.All() {
		for _, item := range q.Items("select_list") {
			changes := hidden || item.Contains(func(n *sqltree.Node) bool {
				return n.IsTable() || n.Function() != "" && plainCall(n) != n || isUnorderedDenseRank(n)
			})
			expands := item.Class() != "SUBQUERY" && item.Contains(func(n *sqltree.Node) bool {
				return n.Class() == "STAR" && (n == item || n.Bool("columns")) || n.Function() == "unnest"
			})
			if changes && !expands && nameOf(item) == "" && item.Class() != "POSITIONAL_REFERENCE" && !slices.ContainsFunc(item.Args(), func(n *sqltree.Node) bool { return n.Class() == "STAR" }) {
				names[item] = new(string)
				out.expr(item, names[item])
			}
		}
	}
	if len(names) == 0 {
		return query, nil
	}
	err := out.run(d)
	var pin func(n *sqltree.Node) *sqltree.Node
	pin = func(n *sqltree.Node) *sqltree.Node {
		if name := names[n]; name != nil {
			return n.Map(pin).As(*name)
		}
		return n.Map(pin)
	}
	return pin(query), err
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

func aliased(ref *sqltree.Node) *sqltree.Node {
	if ref.Alias() != "" {
		return ref
	}
	return ref.As(ref.Text("table_name"))
}

// Tables lists the tables that a query from Resolve names, each once.
func Tables(query *sqltree.Node, tables catalog.Catalog) (named []*catalog.Table) {
	for n := range query.All() {
		if t := tableOf(n, tables); t != nil && !slices.Contains(named, t) {
			named = append(named, t)
		}
	}
	return named
}

func isStored(n *sqltree.Node) bool {
	schema := n.Text("schema_name")
	return n.IsTable() && (schema == sqltree.PlainSchema || schema == sqltree.NodeSchema)
}

func tableOf(n *sqltree.Node, tables catalog.Catalog) *catalog.Table {
	if !isStored(n) {
		return nil
	}
	return tables.Table(n.Text("table_name"))
}

// rewrite applies f to every node, children first.
func rewrite(n *sqltree.Node, f func(*sqltree.Node) *sqltree.Node) *sqltree.Node {
	return f(n.Map(func(child *sqltree.Node) *sqltree.Node { return rewrite(child, f) }))
}

// narrowExists takes the star out of EXISTS, which reads no column.
func narrowExists(query *sqltree.Node) *sqltree.Node {
	return rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		inner := n.Query()
		if list := inner.Items("select_list"); n.Text("subquery_type") == "EXISTS" && len(list) == 1 && isPlainStar(list[0]) && isFlat(inner) {
			return n.WithQuery(inner.With("select_list", sqltree.List(sqltree.Int(1))))
		}
		return n
	})
}

// plainCall turns x.f(y) into f(x, y), and drops a schema, which would pass by
// the macros that fix the clock.
func plainCall(n *sqltree.Node) *sqltree.Node {
	path := n.Texts("qualified_name", "path")
	if len(path) > 1 {
		receiver := slices.Clip(path[:len(path)-1])
		n = n.Named(path[len(path)-1])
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

func isPlainStar(n *sqltree.Node) bool {
	return n.Class() == "STAR" && !n.Bool("columns") && n.Get("expr") == nil && n.Alias() == "" &&
		len(n.Items("replace_list"))+len(n.Items("rename_list")) == 0
}

// isFlat reports whether a query has no clause but SELECT, FROM and WHERE.
func isFlat(q *sqltree.Node) bool {
	return q.Type() == "SELECT_NODE" && len(q.CTEs())+len(q.Items("modifiers")) == 0 && !isGrouped(q) &&
		q.Get("qualify") == nil && q.Get("sample") == nil
}

// isGrouped reports whether a SELECT has GROUP BY or HAVING.
func isGrouped(q *sqltree.Node) bool {
	return len(q.Items("group_expressions"))+len(q.Items("group_sets")) > 0 || groupsByAll(q) || q.Get("having") != nil
}

func groupsByAll(q *sqltree.Node) bool { return q.Text("aggregate_handling") == "FORCE_AGGREGATES" }

// InPublic reports whether a name starts with PostgreSQL's default schema, which DuckDB lacks and Resolve drops.
func InPublic(n *sqltree.Node) bool {
	path := append(n.Texts("qualified_name", "path"), n.Names()...)
	return len(path) > 1 && sqltree.Same(path[0], "public")
}
