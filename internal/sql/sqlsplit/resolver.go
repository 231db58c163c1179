package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// resolver rewrites the names in an expression as the ids of leaves' columns. It gives
// up unless it is sure that DuckDB would agree, and the expression then stays in the top.
type resolver struct {
	binder  *dialect.Binder
	columns *columnIndex
	// declared holds every folded name that the query or its tables define.
	declared map[string]bool
}

// resolve rewrites an expression in terms of its scope's fields. It returns nil
// unless the value depends on the row alone, but for calls of the allowed kinds.
func (r *resolver) resolve(expr *sqltree.Node, sc *scope, allowed sqltree.Kind) *sqltree.Node {
	ok := true
	var visit func(n *sqltree.Node) *sqltree.Node
	visit = func(n *sqltree.Node) *sqltree.Node {
		switch n.Class() {
		case "COLUMN_REF":
			value := r.lookup(sc, n.Names())
			ok = ok && value != nil
			return value.As(n.Alias())
		case "", "BETWEEN", "CASE", "CAST", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION", "OPERATOR", "TYPE":
			ok = ok && r.binder.KindOf(n)&^(allowed|sqltree.Clock) == 0 && n.Type() != "GROUPING_FUNCTION" && !readsNames(n)
			return n.Map(visit)
		}
		ok = false
		return n
	}
	resolved := visit(expr)
	if !ok {
		return nil
	}
	return resolved
}

// lookup returns the value of a dotted name, or nil.
func (r *resolver) lookup(sc *scope, names []string) *sqltree.Node {
	for ; sc != nil; sc = sc.outer {
		if f := sc.qualified(names); f != nil {
			return r.member(f, names[2:])
		}
		found, isSource := named(sc.star, names[0]), sc.source(names[0]) != nil
		switch {
		case len(found) == 1 && (len(names) == 1 || !isSource):
			return r.member(found[0], names[1:])
		case len(found) > 0 || isSource || sqltree.ContainsName(sc.aliases, names[0]):
			return nil
		}
	}
	if word := sqltree.Fold(names[0]); len(names) == 1 && sqltree.IsValueFunction(word) && !r.declared[word] {
		return sqltree.Column(word)
	}
	return nil
}

// member returns a field, or a path into one that is a struct, or nil.
func (r *resolver) member(f *field, path []string) *sqltree.Node {
	if !f.expr.IsColumn() {
		// A computed value may fail on rows that its own query would have dropped.
		return nil
	}
	if c := r.columns.of(f.expr); len(path) > 0 && (c == nil || !sqltype.Of(c.Type).Is(sqltype.Struct)) {
		return nil
	}
	return sqltree.Column(append(f.expr.Names(), path...)...)
}

// nameFields names the fields of an item of FROM as DuckDB does, with its aliases and no
// duplicate. It returns nil if DuckDB finds another number of them.
func (r *resolver) nameFields(item *sqltree.Node, fields []*field) []*field {
	names := r.binder.Columns(sqltree.Select(item, sqltree.Star()))
	if len(names) != len(fields) {
		return nil
	}
	for i, f := range fields {
		fields[i] = &field{names[i].Name, f.expr}
	}
	return fields
}

// readsNames reports whether a call's result depends on what a column is called.
func readsNames(n *sqltree.Node) bool {
	return slices.Contains([]string{"alias", "struct_insert", "struct_pack", "struct_update", "union_value"}, n.Function()) &&
		slices.ContainsFunc(n.Items("arguments"), func(arg *sqltree.Node) bool {
			return arg.Text("name") == "" && arg.Get("expression").Contains((*sqltree.Node).IsColumn)
		})
}
