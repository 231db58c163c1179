package pgcatalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/edged/edged/internal/api/pgwire/pgvalue"
	"github.com/edged/edged/internal/sql/sqltree"
)

// schemas has the names that catalog.sql gives to PostgreSQL's, since DuckDB has its own of those.
var schemas = map[string]string{"pg_catalog": pgSchema, "information_schema": infoSchema}

// rewrite turns a query in PostgreSQL's dialect into one that reads only catalog.sql's relations.
func rewrite(query *sqltree.Node, text string) (*sqltree.Node, error) {
	var ours, others int
	var err error
	query = sqltree.MapTables(keywordsAsTable(query), nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		path := ref.Texts("qualified_name", "path")
		name, schema := sqltree.Fold(path[len(path)-1]), pgSchema
		if len(path) > 1 {
			schema = schemas[sqltree.Fold(path[len(path)-2])]
		}
		switch {
		case cte != nil:
		case slices.Contains(relations[schema], name):
			ours++
			return sqltree.RenameTable(ref.As(cmp.Or(ref.Alias(), name)), schema, name)
		case len(path) > 1 && schema != "":
			err = ref.Errorf("the catalog has no table %s", strings.Join(path, "."))
		default:
			others++
		}
		return ref
	})
	switch {
	case err != nil:
		return nil, err
	case others > 0 && ours > 0:
		return nil, query.Errorf("a query cannot read both the catalog and the cluster's tables\nAsk for each by itself.")
	case others > 0:
		return nil, ErrNotCatalog
	}
	return translate(named(query, text)), nil
}

func keywordsAsTable(n *sqltree.Node) *sqltree.Node {
	if name := n.Get("function").Function(); name == "pg_get_keywords" {
		return sqltree.Table(name).As(n.Alias())
	}
	return n.Map(keywordsAsTable)
}

// named gives the answer's columns PostgreSQL's names, and has it print what is a name there.
func named(query *sqltree.Node, text string) *sqltree.Node {
	if query.Get("select_list") == nil {
		return query.With("children", query.Get("children").Map(func(branch *sqltree.Node) *sqltree.Node { return named(branch, text) }))
	}
	return query.With("select_list", query.Get("select_list").Map(func(item *sqltree.Node) *sqltree.Node {
		if item.Class() == "STAR" {
			return item
		}
		name := cmp.Or(item.Alias(), nameOf(item))
		if !strings.Contains(text, sqltree.Ident(name)) {
			name = sqltree.Fold(name)
		}
		if regType(item) != "" {
			item = sqltree.Cast(item.As(""), "VARCHAR")
		} else if item.IsColumn() && item.Alias() == "" {
			return item
		}
		return item.As(name)
	}))
}

func nameOf(item *sqltree.Node) string {
	switch names := item.Names(); {
	case len(names) > 0:
		return names[len(names)-1]
	case item.Class() == "CAST":
		return nameOf(item.Get("child"))
	case item.Function() != "" && !item.Bool("is_operator"):
		return strings.TrimSuffix(item.Function(), "_star")
	}
	return "?column?"
}

func typeName(cast *sqltree.Node) string { return sqltree.Fold(cast.Text("type_expr", "type_name")) }

// regType returns the type of a value that is an OID and prints as a name, or "".
func regType(n *sqltree.Node) string {
	if name := cmp.Or(typeName(n), strings.TrimPrefix(n.Function(), "to_")); slices.Contains([]string{"regclass", "regtype", "regnamespace"}, name) {
		return name
	}
	return ""
}

var types = map[string]string{"oid": "BIGINT", "name": "VARCHAR"}

func translate(n *sqltree.Node) *sqltree.Node {
	from := regType(n.Get("child"))
	n = n.Map(translate)
	child, alias := n.Get("child"), n.Alias()
	switch names := n.Names(); {
	case n.Class() == "COLLATE":
		return child.As(alias)
	case n.Class() == "TYPE":
		name := n.Text("type_name")
		return sqltree.TypeName(cmp.Or(types[sqltree.Fold(name)], name), n.Items("children")...)
	case n.Class() == "CAST" && regType(n) != "":
		return sqltree.Call("pg_"+regType(n), child).As(alias)
	case typeName(n) == "list":
		return n.With("child", asList(child))
	case typeName(n) == "regproc":
		return sqltree.Call("pg_bare", child).As(alias)
	case from != "" && (typeName(n) == "text" || typeName(n) == "varchar"):
		return sqltree.Call("pg_"+from+"_name", child).As(alias)
	case len(names) > 2 && schemas[sqltree.Fold(names[0])] != "":
		return sqltree.Column(names[1:]...).As(alias)
	case n.Function() != "":
		return call(n).As(alias)
	case n.Type() == "TABLE_FUNCTION" && alias != "" && n.Get("column_name_alias") == nil:
		// A function's one column goes by the alias too.
		return n.With("column_name_alias", sqltree.Strings(alias))
	}
	return n
}

func call(n *sqltree.Node) *sqltree.Node {
	switch name, args := n.Function(), n.Args(); {
	case name == "~" && len(args) == 2:
		return sqltree.Call("regexp_matches", args...)
	case name == "current_setting" && len(args) > 0:
		return sqltree.Call("pg_setting", args[0])
	case name == "unnest" && len(args) == 1 && args[0].Text("literal", "kind") == "STRING":
		// As in x = ANY('{a,b}').
		return sqltree.RenameCall(n, name).WithArgs(sqltree.CastTo(asList(args[0]), sqltree.TypeName("list", sqltree.TypeName("VARCHAR"))))
	}
	return sqltree.RenameCall(n, n.Function())
}

// asList turns the text of an array into that of a list, and leaves anything else.
func asList(n *sqltree.Node) *sqltree.Node {
	if list, err := pgvalue.Decode(pgtype.TextArrayOID, []byte(n.Text("literal", "text")), false); err == nil {
		return sqltree.Text(list)
	}
	return n
}
