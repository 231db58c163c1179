package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// field is a name that FROM offers, with its value in terms of leaves' columns.
type field struct {
	name string
	expr *sqltree.Node
}

// source is an item of FROM.
type source struct {
	alias  string
	fields []*field
}

// scope is what the names in a SELECT can mean.
type scope struct {
	sources []*source
	// star holds the fields of *, which are also those that a bare name can reach.
	star []*field
	// using holds the names that a join merged.
	using []string
	// aliases are those of the select list. They hide an outer query's columns.
	aliases []string
	outer   *scope
}

func scopeOf(alias string, fields []*field) *scope {
	return &scope{sources: []*source{{alias, fields}}, star: fields}
}

func fieldsOf(l *leaf) (fields []*field) {
	for _, c := range l.columns {
		fields = append(fields, &field{c.Name, c.ref()})
	}
	return fields
}

// within returns the scope as the clauses of q see it.
func (sc *scope) within(q *sqltree.Node) *scope {
	inner := *sc
	inner.aliases = sqltree.SelectAliases(q)
	return &inner
}

func named(fields []*field, name string) []*field {
	return slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return !sqltree.Same(f.name, name) })
}

func (sc *scope) source(alias string) *source {
	if i := slices.IndexFunc(sc.sources, func(src *source) bool { return sqltree.Same(src.alias, alias) }); i >= 0 {
		return sc.sources[i]
	}
	return nil
}

// qualified returns the field that a dotted name begins with, or nil.
func (sc *scope) qualified(names []string) *field {
	if src := sc.source(names[0]); src != nil && len(names) > 1 {
		if found := named(src.fields, names[1]); len(found) == 1 {
			return found[0]
		}
	}
	return nil
}

// lookup returns the value of a name. It gives nil unless it is sure that DuckDB would agree.
func (s *splitter) lookup(sc *scope, names []string) *sqltree.Node {
	if sc == nil {
		if word := sqltree.Fold(names[0]); len(names) == 1 && sqltree.IsValueFunction(word) && !s.declared[word] {
			return sqltree.Column(word)
		}
		return nil
	}
	if f := sc.qualified(names); f != nil {
		return s.member(f, names[2:])
	}
	found := named(sc.star, names[0])
	switch {
	case len(found) == 1 && (len(names) == 1 || sc.source(names[0]) == nil):
		return s.member(found[0], names[1:])
	case len(found) > 0 || sc.source(names[0]) != nil || sqltree.ContainsName(sc.aliases, names[0]):
		return nil
	}
	return s.lookup(sc.outer, names)
}

// member returns a field, or a path into one that is a struct.
func (s *splitter) member(f *field, path []string) *sqltree.Node {
	if !f.expr.IsColumn() {
		// A computed value may fail on rows that its own query would have dropped.
		return nil
	}
	if c := s.columnOf(f.expr); len(path) > 0 && (c == nil || !sqltype.Of(c.Type).Is(sqltype.Struct)) {
		return nil
	}
	return sqltree.Column(append(f.expr.Names(), path...)...)
}

// resolve rewrites an expression in terms of leaves' columns. It returns nil
// unless the value depends on the row alone, but for calls of the allowed kinds.
func (s *splitter) resolve(expr *sqltree.Node, sc *scope, allowed sqltree.Kind) *sqltree.Node {
	ok := true
	var visit func(n *sqltree.Node) *sqltree.Node
	visit = func(n *sqltree.Node) *sqltree.Node {
		switch n.Class() {
		case "COLUMN_REF":
			value := s.lookup(sc, n.Names())
			ok = ok && value != nil
			return value.As(n.Alias())
		case "", "BETWEEN", "CASE", "CAST", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION", "OPERATOR", "TYPE":
			ok = ok && s.binder.KindOf(n)&^(allowed|sqltree.Clock) == 0 && n.Type() != "GROUPING_FUNCTION" && !readsNames(n)
			return n.Map(visit)
		}
		ok = false
		return n
	}
	if expr = visit(expr); !ok {
		return nil
	}
	return expr
}

// readsNames reports whether a call's result depends on what a column is called.
func readsNames(n *sqltree.Node) bool {
	return slices.Contains([]string{"alias", "struct_insert", "struct_pack", "struct_update", "union_value"}, n.Function()) &&
		slices.ContainsFunc(n.Items("arguments"), func(arg *sqltree.Node) bool {
			return arg.Text("name") == "" && arg.Get("expression").Contains((*sqltree.Node).IsColumn)
		})
}

// expand returns the fields of a star, or nil for one that does more than exclude.
func (sc *scope) expand(star *sqltree.Node) []*field {
	fields := sc.star
	if alias := star.Text("relation_name"); alias != "" {
		src := sc.source(alias)
		if src == nil {
			return nil
		}
		fields = src.fields
	}
	excluded := map[*field]bool{}
	names := star.Texts("exclude_list")
	for _, f := range fields {
		excluded[f] = sqltree.ContainsName(names, f.name)
	}
	for _, entry := range star.Items("qualified_exclude_list") {
		f := sc.qualified([]string{entry.Text("table"), entry.Text("column")})
		if f == nil {
			return nil
		}
		excluded[f], names = true, append(names, f.name)
	}
	// To exclude one side's merged column can bring out the other's.
	if !sqltree.IsPlainStar(star) || slices.ContainsFunc(names, func(name string) bool { return sqltree.ContainsName(sc.using, name) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return excluded[f] })
}
