package sqltree

import "cmp"

// The schemas in which the binder keeps its stubs: each table as it is, and with
// its hidden columns after the others.
const (
	PlainSchema   = "main"
	ExposedSchema = "exposed"
)

// IsStored reports whether n names a table in one of those schemas. Once a query's
// names are resolved, those are the cluster's tables, and any other name is a CTE.
func IsStored(n *Node) bool {
	schema := n.Text("schema_name")
	return n.IsTable() && (schema == PlainSchema || schema == ExposedSchema)
}

// Aliased returns a table in FROM with an alias, so that it keeps its name if it is renamed.
func Aliased(ref *Node) *Node {
	if ref.Alias() != "" {
		return ref
	}
	return ref.As(ref.Text("table_name"))
}

// FromName returns the alias of an item of FROM, or else the name of its table function, or "".
func FromName(item *Node) string { return cmp.Or(item.Alias(), item.Get("function").Function()) }

// IsPlainJoin reports whether an item of FROM is a join that matches rows by a condition
// alone, unlike an ASOF or a POSITIONAL one.
func IsPlainJoin(item *Node) bool {
	form := item.Text("ref_type")
	return item.Type() == "JOIN" && (form == "REGULAR" || form == "CROSS" || form == "NATURAL")
}

// HidesRight reports whether a join yields no column of its right side.
func HidesRight(join *Node) bool {
	return join.Text("join_type") == "SEMI" || join.Text("join_type") == "ANTI"
}

// MergedNames returns the USING columns of a FROM clause, and whether it has a NATURAL JOIN.
func MergedNames(from *Node) (names []string, natural bool) {
	from.Walk(func(item *Node) bool {
		names = append(names, item.Texts("using_columns")...)
		natural = natural || item.Text("ref_type") == "NATURAL"
		return item.Type() == "JOIN"
	})
	return names, natural
}
