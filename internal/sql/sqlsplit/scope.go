package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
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
	// star holds the fields of *, which are also those that an unqualified name can reach.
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
		excluded[f] = true
		names = append(names, f.name)
	}
	// To exclude one side's merged column can bring out the other's.
	if !sqltree.IsPlainStar(star) || slices.ContainsFunc(names, func(name string) bool { return sqltree.ContainsName(sc.using, name) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return excluded[f] })
}

// joinScopes returns the scope of a join, and the conditions that its USING or NATURAL stands for.
func joinScopes(item *sqltree.Node, left, right *scope) (*scope, []*sqltree.Node) {
	if slices.ContainsFunc(right.sources, func(src *source) bool { return src.alias != "" && left.source(src.alias) != nil }) {
		return nil, nil
	}
	using := item.Texts("using_columns")
	if item.Text("ref_type") == "NATURAL" {
		for _, f := range right.star {
			if len(named(left.star, f.name)) > 0 {
				using = append(using, f.name)
			}
		}
	}
	sc := &scope{
		sources: slices.Concat(left.sources, right.sources),
		star:    slices.Concat(left.star, right.star),
		using:   slices.Concat(left.using, right.using, using),
	}
	var conditions []*sqltree.Node
	for _, name := range using {
		l, r := named(left.star, name), named(right.star, name)
		if len(l) != 1 || len(r) != 1 || !l[0].expr.IsColumn() || !r[0].expr.IsColumn() {
			return nil, nil
		}
		conditions = append(conditions, sqltree.Equal(l[0].expr, r[0].expr))
		sc.star = slices.DeleteFunc(sc.star, func(f *field) bool { return f == r[0] })
		if i := slices.Index(sc.star, l[0]); i >= 0 && item.Text("join_type") == "RIGHT" {
			sc.star[i] = r[0]
		}
	}
	return sc, conditions
}

// namesIn returns every folded word of the names in a tree's expressions and USING lists.
func namesIn(root *sqltree.Node) map[string]bool {
	names := map[string]bool{}
	for n := range root.All() {
		for _, name := range append(n.Names(), n.Texts("using_columns")...) {
			names[sqltree.Fold(name)] = true
		}
	}
	return names
}
