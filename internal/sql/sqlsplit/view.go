package sqlsplit

import (
	"maps"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// view is the derived table in a top's FROM, which offers the join's columns under
// the names that the user wrote. So an unqualified name is never rewritten, and whether
// it means a column, an alias or a lambda's parameter is still DuckDB's to decide.
type view struct {
	alias string
	// fields are those that the top may read, and names what each is offered as.
	fields []*field
	names  map[*field]string
}

func (v *view) add(f *field, name string) {
	v.fields = append(v.fields, f)
	v.names[f] = name
}

// from returns the view as an item of FROM, over the join's placeholder.
func (v *view) from(placeholder string, names *namer) *sqltree.Node {
	var offered []*sqltree.Node
	for _, f := range v.fields {
		offered = append(offered, f.expr.As(v.names[f]))
	}
	if len(offered) == 0 {
		offered = append(offered, names.anyValue())
	}
	return sqltree.Derived(sqltree.Select(sqltree.Table(placeholder), offered...)).As(v.alias)
}

// leafScope returns the scope in which the names of the top q resolve to leaves' columns.
func (v *view) leafScope(q *sqltree.Node) *scope {
	var fields []*field
	for _, f := range v.fields {
		fields = append(fields, &field{v.names[f], f.expr})
	}
	return scopeOf(v.alias, fields).within(q)
}

// ownScope returns the scope in which they resolve to the view's own columns.
func (v *view) ownScope(q *sqltree.Node) *scope {
	var fields []*field
	for _, f := range v.fields {
		fields = append(fields, &field{v.names[f], sqltree.Column(v.alias, v.names[f])})
	}
	return scopeOf(v.alias, fields).within(q)
}

// approximate returns an expression of the top in terms of leaves' columns, well enough
// for an estimate: a name that means something else is taken for the column.
func (v *view) approximate(expr *sqltree.Node) *sqltree.Node {
	return sqltree.Rewrite(expr, func(n *sqltree.Node) *sqltree.Node {
		names := n.Names()
		for _, f := range v.fields {
			if len(names) > 0 && sqltree.Same(names[len(names)-1], v.names[f]) {
				return f.expr
			}
		}
		return n
	})
}

// viewBuilder points a top's names at a view, and adds to that each field which they could mean.
type viewBuilder struct {
	tables catalog.Catalog
	binder *dialect.Binder
	names  *namer
	// scope is that of the SELECT's FROM as the user wrote it.
	scope *scope

	view *view
	// failed says that the top needs more of FROM than columns by name.
	failed bool
}

// overView returns a SELECT without its FROM, and the view that can take the place of that. Both are nil if none can.
func overView(q *sqltree.Node, sc *scope, tables catalog.Catalog, binder *dialect.Binder, names *namer) (*sqltree.Node, *view) {
	b := &viewBuilder{tables: tables, binder: binder, names: names, scope: sc}
	b.view = &view{alias: names.unique("from"), names: map[*field]string{}}
	list := b.selectList(q)
	modifiers := q.Get("modifiers").Map(func(m *sqltree.Node) *sqltree.Node {
		if sqltree.OrdersByAll(m) {
			return m
		}
		return b.rewrite(m, nil)
	})
	top := q.With("from_table", nil).With("select_list", nil).With("modifiers", nil).
		Map(func(clause *sqltree.Node) *sqltree.Node { return b.rewrite(clause, nil) })
	if b.failed {
		return nil, nil
	}
	return top.With("select_list", sqltree.List(list...)).With("modifiers", sqltree.List(modifiers.Items()...)), b.view
}

// selectList returns the select items, with stars expanded.
func (b *viewBuilder) selectList(q *sqltree.Node) (list []*sqltree.Node) {
	var names []string // what each item is called
	for _, item := range q.Items("select_list") {
		if item.Class() != "STAR" {
			list = append(list, b.rewrite(item, nil))
			names = append(names, sqltree.ItemName(item))
			continue
		}
		fields := b.scope.expand(item)
		if len(fields) == 0 {
			b.failed = true
		}
		for _, f := range fields {
			list = append(list, sqltree.Column(b.view.alias, b.offer(f)))
			names = append(names, f.name)
		}
	}
	// Later clauses can find a select item by its column's name, which one that is
	// offered under another has lost. An alias gives it back, but would outrank
	// anything else of that name.
	later := q.With("select_list", nil).With("from_table", nil).With("where_clause", nil)
	for i, name := range names {
		if sqltree.Same(sqltree.ItemName(list[i]), name) || !sqltree.Mentions(later, name) {
			continue
		}
		if len(named(b.scope.star, name)) < 2 || sqltree.ContainsName(names[:i], name) || sqltree.ContainsName(names[i+1:], name) {
			b.failed = true
		}
		list[i] = list[i].As(name)
	}
	return list
}

// offer returns the name under which the top reads a field: its own, if that
// name alone reaches it.
func (b *viewBuilder) offer(f *field) string {
	if name, offered := b.view.names[f]; offered {
		return name
	}
	name := f.name
	if !slices.Equal(named(b.scope.star, name), []*field{f}) {
		name = b.names.unique(name)
	}
	b.view.add(f, name)
	return name
}

// rewrite points the qualified names in a part of the top at the view. Inside a
// subquery or a lambda, shadowed holds the names that it may define for itself.
func (b *viewBuilder) rewrite(n *sqltree.Node, shadowed map[string]bool) *sqltree.Node {
	switch {
	case n.IsColumn():
		return b.name(n, shadowed)
	case n.IsQuery() && n.Contains(sqltree.IsStored) && b.binder.Columns(n) != nil:
		return n
	case n.IsQuery():
		own := resolve.Declared(n, b.tables)
		maps.Copy(own, shadowed)
		// t.* in a subquery may be the outer t's, and then fails to bind.
		return b.inside(n, own)
	case n.Class() == "LAMBDA":
		own := map[string]bool{}
		for _, name := range sqltree.LambdaParameters(n) {
			own[sqltree.Fold(name)] = true
		}
		maps.Copy(own, shadowed)
		shadowed = own
	case n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE" || readsNames(n):
		b.failed = true
	}
	return n.Map(func(child *sqltree.Node) *sqltree.Node { return b.rewrite(child, shadowed) })
}

// inside rewrites a subquery, whose stars and positions are its own.
func (b *viewBuilder) inside(n *sqltree.Node, shadowed map[string]bool) *sqltree.Node {
	return n.Map(func(child *sqltree.Node) *sqltree.Node {
		if child.IsColumn() || child.IsQuery() || readsNames(child) {
			return b.rewrite(child, shadowed)
		}
		return b.inside(child, shadowed)
	})
}

func (b *viewBuilder) name(ref *sqltree.Node, shadowed map[string]bool) *sqltree.Node {
	names := ref.Names()
	isShadowed := shadowed[sqltree.Fold(names[0])]
	if f := b.scope.qualified(names); f != nil && !isShadowed {
		return sqltree.Column(append([]string{b.view.alias, b.offer(f)}, names[2:]...)...).As(ref.Alias())
	}
	switch fields := named(b.scope.star, names[0]); {
	case len(fields) == 1:
		b.offer(fields[0])
	case b.scope.source(names[0]) != nil && !isShadowed:
		b.failed = true // a whole row
	}
	return ref
}
