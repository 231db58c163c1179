package sqlsplit

import (
	"maps"
	"slices"

	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// wrap stands in a top's FROM, and offers the join's columns under the names
// that the user wrote. A bare name is never rewritten, so whether it means a
// column, an alias or a lambda's parameter is still DuckDB's to decide.
type wrap struct {
	*join
	alias string
	scope *scope
	// fields are those that the top may read, and names what each is offered as.
	fields []*field
	names  map[*field]string
	// lost says that the top needs more of FROM than columns by name.
	lost bool
}

// finish makes the top of what remains of a SELECT.
func (j *join) finish(q *sqltree.Node, sc *scope) *draft {
	d := j.draft()
	if d == nil {
		return nil
	}
	w := &wrap{join: j, alias: j.unique("from"), scope: sc, names: map[*field]string{}}
	list := w.selectList(q)
	modifiers := q.Get("modifiers").Map(func(m *sqltree.Node) *sqltree.Node {
		if sqltree.OrdersByAll(m) {
			return m
		}
		return w.rewrite(m, nil)
	})
	q = q.With("from_table", nil).With("select_list", nil).With("modifiers", nil).
		Map(func(clause *sqltree.Node) *sqltree.Node { return w.rewrite(clause, nil) }).
		With("select_list", sqltree.List(list...)).With("modifiers", sqltree.List(modifiers.Items()...))
	if w.lost {
		return nil
	}
	for _, f := range w.fields {
		for _, c := range j.columnsIn(f.expr) {
			c.output = true
		}
	}
	lift := j.newLifter(d, true)
	d.wrap, d.tree = w, q.Map(lift.node).With("from_table", w.from(d.hole))
	return d
}

// from returns the wrap as an item of FROM, over the table hole.
func (w *wrap) from(hole string) *sqltree.Node {
	var offered []*sqltree.Node
	for _, f := range w.fields {
		offered = append(offered, f.expr.As(w.names[f]))
	}
	if len(offered) == 0 {
		offered = append(offered, sqltree.Int(1).As(w.unique("row")))
	}
	return sqltree.Derived(sqltree.Select(sqltree.Table(hole), offered...)).As(w.alias)
}

// sources returns the scope in which the names of the top q resolve to leaves' columns.
func (w *wrap) sources(q *sqltree.Node) *scope {
	var fields []*field
	for _, f := range w.fields {
		fields = append(fields, &field{w.names[f], f.expr})
	}
	return scopeOf(w.alias, fields).within(q)
}

// hasCorrelated reports whether part of the top has a subquery that is not just
// one of its inputs. Such a one may read, or aggregate, the join's rows.
func (d *draft) hasCorrelated(n *sqltree.Node) bool {
	return n.Contains(func(sub *sqltree.Node) bool {
		q := sub.Query()
		list := q.Items("select_list")
		return sub.Class() == "SUBQUERY" && (!sqltree.IsFlat(q) || q.Get("where_clause") != nil || len(list) != 1 || !sqltree.IsPlainStar(list[0]) ||
			!slices.ContainsFunc(d.inputs, func(l *leaf) bool { return l.hole == q.Text("from_table", "table_name") }))
	})
}

func (w *wrap) selectList(q *sqltree.Node) (list []*sqltree.Node) {
	var names []string // what each item is called
	for _, item := range q.Items("select_list") {
		if item.Class() != "STAR" {
			list, names = append(list, w.rewrite(item, nil)), append(names, sqltree.ItemName(item))
			continue
		}
		fields := w.scope.expand(item)
		w.lost = w.lost || len(fields) == 0
		for _, f := range fields {
			list, names = append(list, sqltree.Column(w.alias, w.offer(f))), append(names, f.name)
		}
	}
	// Later clauses can find a select item by its column's name, which one that is
	// offered under another has lost. An alias gives it back, but would outrank
	// anything else of that name.
	later := q.With("select_list", nil).With("from_table", nil).With("where_clause", nil)
	for i, name := range names {
		if sqltree.Same(sqltree.ItemName(list[i]), name) || !later.Contains(func(n *sqltree.Node) bool { return len(n.Names()) == 1 && sqltree.Same(n.Names()[0], name) }) {
			continue
		}
		w.lost = w.lost || len(named(w.scope.star, name)) < 2 || sqltree.ContainsName(names[:i], name) || sqltree.ContainsName(names[i+1:], name)
		list[i] = list[i].As(name)
	}
	return list
}

// offer returns the name under which the top reads a field: its own, if that
// name alone reaches it.
func (w *wrap) offer(f *field) string {
	if _, ok := w.names[f]; !ok {
		w.fields, w.names[f] = append(w.fields, f), f.name
		if !slices.Equal(named(w.scope.star, f.name), []*field{f}) {
			w.names[f] = w.unique(f.name)
		}
	}
	return w.names[f]
}

// rewrite points qualified names at the wrap, and offers every field that a name
// could mean. Inside a subquery, hidden holds the names that it may define for itself.
func (w *wrap) rewrite(n *sqltree.Node, hidden map[string]bool) *sqltree.Node {
	switch {
	case n.IsColumn():
		return w.name(n, hidden)
	case n.IsQuery():
		if n.Contains(sqltree.IsStored) && w.binder.Columns(n) != nil {
			return n
		}
		hidden = union(hidden, resolve.Declared(n, w.catalog))
		// t.* in a subquery may be the outer t's, and then fails to bind.
		return w.inside(n, hidden)
	case n.Class() == "LAMBDA":
		hidden = union(hidden, nil)
		for _, name := range sqltree.LambdaParameters(n) {
			hidden[sqltree.Fold(name)] = true
		}
	case n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE" || readsNames(n):
		w.lost = true
	}
	return n.Map(func(child *sqltree.Node) *sqltree.Node { return w.rewrite(child, hidden) })
}

// inside rewrites a subquery, whose stars and positions are its own.
func (w *wrap) inside(n *sqltree.Node, hidden map[string]bool) *sqltree.Node {
	return n.Map(func(child *sqltree.Node) *sqltree.Node {
		if child.IsColumn() || child.IsQuery() || readsNames(child) {
			return w.rewrite(child, hidden)
		}
		return w.inside(child, hidden)
	})
}

func union(a, b map[string]bool) map[string]bool {
	out := map[string]bool{}
	maps.Copy(out, a)
	maps.Copy(out, b)
	return out
}

func (w *wrap) name(ref *sqltree.Node, hidden map[string]bool) *sqltree.Node {
	names := ref.Names()
	isHidden := hidden[sqltree.Fold(names[0])]
	if f := w.scope.qualified(names); f != nil && !isHidden {
		return sqltree.Column(append([]string{w.alias, w.offer(f)}, names[2:]...)...).As(ref.Alias())
	}
	switch fields := named(w.scope.star, names[0]); {
	case len(fields) == 1:
		w.offer(fields[0])
	case w.scope.source(names[0]) != nil && !isHidden:
		w.lost = true // a whole row
	}
	return ref
}
