package sqlsplit

import (
	"maps"
	"slices"

	"github.com/edged/edged/internal/sqltree"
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
	list := w.selectList(q.Items("select_list"))
	modifiers := q.Get("modifiers").Map(func(m *sqltree.Node) *sqltree.Node {
		if ordersByAll(m) {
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
	offered := []*sqltree.Node{}
	for _, f := range w.fields {
		offered = append(offered, f.expr.As(w.names[f]))
		for _, c := range j.columnsIn(f.expr) {
			c.output = true
		}
	}
	if len(offered) == 0 {
		offered = append(offered, sqltree.Int(1).As(j.unique("row")))
	}
	lift := lifter{splitter: j.splitter, draft: d, blocks: true}
	d.wrap = w
	d.tree = q.Map(lift.node).With("from_table", sqltree.Derived(sqltree.Select(sqltree.Table(d.hole), offered...)).As(w.alias))
	return d
}

func (w *wrap) selectList(items []*sqltree.Node) (list []*sqltree.Node) {
	// ORDER BY finds a select item by its column's name, so one that is offered
	// under another needs the first as an alias.
	keepName := func(ref *sqltree.Node, name string) *sqltree.Node {
		if names := ref.Names(); ref.Alias() == "" && !sqltree.Same(names[len(names)-1], name) {
			return ref.As(name)
		}
		return ref
	}
	for _, item := range items {
		switch {
		case item.Class() == "STAR":
			fields := w.scope.expand(item)
			w.lost = w.lost || len(fields) == 0
			for _, f := range fields {
				list = append(list, keepName(sqltree.Column(w.alias, w.offer(f)), f.name))
			}
		case item.IsColumn():
			list = append(list, keepName(w.rewrite(item, nil), item.Names()[len(item.Names())-1]))
		default:
			list = append(list, w.rewrite(item, nil))
		}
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
		if n.Contains(isStored) && w.closed(n) != nil {
			return n
		}
		hidden = union(hidden, w.declaredIn(n))
		// t.* in a subquery may be the outer t's, and then fails to bind.
		return w.inside(n, hidden)
	case n.Class() == "LAMBDA":
		hidden = union(hidden, nil)
		for _, name := range lambdaParameters(n) {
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
