package cql

import (
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

// The columns that a result has, and the rows that make it do not.
const (
	revisionColumn = "_revision"
	partialColumn  = "_partial"
)

// markResultColumns puts placeholders for those in a query's select list, unless it has real columns of their names.
func markResultColumns(q *sqltree.Node, tables catalog.Catalog) *sqltree.Node {
	if !sqltree.Mentions(q.Get("select_list"), revisionColumn) && !sqltree.Mentions(q.Get("select_list"), partialColumn) {
		return q
	}
	types := map[string]*sqltree.Node{revisionColumn: sqltree.TypeName("BIGINT"), partialColumn: sqltree.TypeName("list", sqltree.TypeName("VARCHAR"))}
	declared := resolve.Declared(sqltree.MapTables(q.With("select_list", nil), nil, func(ref *sqltree.Node, _ *sqltree.CTE) *sqltree.Node {
		return sqltree.RenameTable(ref, sqltree.PlainSchema, ref.Text("table_name"))
	}), tables)
	var mark func(n *sqltree.Node) *sqltree.Node
	mark = func(n *sqltree.Node) *sqltree.Node {
		if n.IsQuery() {
			return n
		}
		if len(n.Names()) != 1 {
			return n.Map(mark)
		}
		if name := sqltree.Fold(n.Names()[0]); types[name] != nil && !declared[name] {
			return scalar.Placeholder(name, types[name], n).As(n.Alias())
		}
		return n
	}
	return q.With("select_list", q.Get("select_list").Map(func(item *sqltree.Node) *sqltree.Node {
		marked := mark(item)
		if marked == item || item.Alias() != "" {
			return marked
		}
		// It would be named after the placeholder's text.
		for n := range marked.All() {
			if name := scalar.StandsFor(n); name != "" {
				return marked.As(name)
			}
		}
		return marked
	}))
}

// output is the part of the outermost select list that is worked out as a result is emitted.
type output struct {
	*algebra.Context
	// items has the expression of each, by the name of the stage's column that has taken its place.
	items map[string]*sqltree.Node
	// parts are what those read of the stage, each under a name of its own.
	parts []*sqltree.Node
}

// isLate reports whether a node has a value only once a result is emitted.
func (o *output) isLate(n *sqltree.Node) bool {
	return scalar.StandsFor(n) != "" && (!scalar.IsNow(n) || o.Mode == plan.Continuous)
}

// takeOutput returns a query without those items of its select list, and the items.
func takeOutput(c *algebra.Context, q *sqltree.Node) (*sqltree.Node, *output) {
	o := &output{Context: c, items: map[string]*sqltree.Node{}}
	list, rest := slices.Clone(q.Items("select_list")), q.With("select_list", nil).With("from_table", nil).WithCTEs()
	for i, item := range q.Items("select_list") {
		if !item.Contains(o.isLate) {
			continue
		}
		before := len(o.parts)
		value := o.split(item.As(""))
		// The item's first part takes its place, so that positions keep their meaning.
		list[i] = scalar.True().As(scalar.Prefix + "item" + strconv.Itoa(i))
		if len(o.parts) > before {
			list = append(list, o.parts[before+1:]...)
			list[i] = o.parts[before]
		}
		o.items[list[i].Alias()] = value
		if isUsed(rest, item, i) || len(o.parts) > before && sqltree.Modifier(q, "DISTINCT_MODIFIER") != nil || sqltree.Mentions(sqltree.List(list...), item.Alias()) && !sqltree.Mentions(item, item.Alias()) {
			o.refuse(item)
		}
	}
	if len(o.items) == 0 {
		return q, o
	}
	return q.With("select_list", sqltree.List(list...)), o
}

// isUsed reports whether the other clauses of a SELECT may mean an item, which is at an index of its list.
func isUsed(clauses, item *sqltree.Node, index int) bool {
	terms := clauses.Items("group_expressions")
	for _, term := range sqltree.Modifier(clauses, "ORDER_MODIFIER").Items("orders") {
		terms = append(terms, term.Get("expression"))
	}
	byPosition := slices.ContainsFunc(terms, func(n *sqltree.Node) bool {
		place, _ := n.Integer()
		return place == index+1
	})
	// What is the same for all the rows of a result neither sorts nor groups them.
	return byPosition && item.Contains((*sqltree.Node).IsColumn) || sqltree.Mentions(clauses, item.Alias())
}

// refuse fails at the first node of a tree that is known too late for its place.
func (o *output) refuse(tree *sqltree.Node) {
	for n := range tree.All() {
		if o.isLate(n) && scalar.IsNow(n) {
			o.Fail(algebra.Unscheduled(n))
		} else if o.isLate(n) {
			o.Fail(n.Errorf("%s is known only once a result is, so nothing that makes the result can use it\nSelect it, or a plain expression of it.", scalar.StandsFor(n)))
		}
	}
}

// split moves to the parts all of an expression that the stage can work out, and returns the rest over their names.
func (o *output) split(n *sqltree.Node) *sqltree.Node {
	readsRows := func(m *sqltree.Node) bool {
		return m.IsColumn() || m.IsQuery() || m.Class() == "STAR" || o.KindOf(m)&^sqltree.Clock != 0
	}
	switch {
	case scalar.StandsFor(n) != "" || !n.Contains(readsRows):
		return n
	case n.Class() != "" && !n.Contains(o.isLate):
		name := scalar.Prefix + "part" + strconv.Itoa(len(o.parts))
		o.parts = append(o.parts, n.As(name))
		return sqltree.Column(name).As(n.Alias())
	case readsRows(n) || n.Class() == "LAMBDA":
		o.refuse(n)
		return n
	}
	return n.Map(o.split)
}

// build gives a query its columns and its Output. The stage's have the types that the user sees, and names are the binder's.
func (o *output) build(q *plan.Query, stage []catalog.Column, held []vector.Type, names []catalog.Column) {
	var layout []*scalar.Column
	for i, c := range stage {
		layout = append(layout, o.Add(scalar.Column{Name: c.Name, Type: held[i].Name}))
	}
	for _, part := range o.parts {
		i := catalog.Find(stage, part.Alias())
		layout[i].Name, layout[i].Origin = "", part
		if held[i].Name != stage[i].Type {
			o.Fail(part.Errorf("a value of type %s cannot be combined here with now(), %s or %s\nSelect them apart.", stage[i].Type, revisionColumn, partialColumn))
		}
	}
	revision, partial := o.Add(scalar.Column{Name: revisionColumn, Type: vector.Bigint.Name}), o.Add(scalar.Column{Name: partialColumn, Type: vector.Varchar.Name})
	late := map[string]*sqltree.Node{
		scalar.NowName: o.Now.Ref(), revisionColumn: revision.Ref(), partialColumn: sqltree.Call("from_json", partial.Ref(), scalar.Text(`["VARCHAR"]`)),
	}
	var values []*sqltree.Node
	q.Columns = nil
	for i, c := range stage {
		item, isLate := o.items[c.Name]
		switch {
		case isLate:
			c.Name = names[i].Name
			values = append(values, sqltree.Rewrite(item, func(n *sqltree.Node) *sqltree.Node {
				if n.IsColumn() {
					return layout[catalog.Find(stage, n.Names()[0])].Ref().As(n.Alias())
				}
				if value := late[scalar.StandsFor(n)]; value != nil {
					return value.As(n.Alias())
				}
				return n
			}))
			c.Type = o.Types(values[len(values)-1])[0]
		case layout[i].Name == "":
			continue
		default:
			if i < len(names) {
				c.Name = names[i].Name
			}
			values = append(values, layout[i].Ref())
		}
		q.Columns = append(q.Columns, catalog.Column{Name: c.Name, Type: c.Type})
	}
	types := slices.Repeat([]vector.Type{vector.Varchar}, len(values))
	for i, name := range o.Types(values...) {
		if t, _ := vector.TypeOf(name); t.Printable() {
			types[i] = t
		}
	}
	q.Output = o.Projection(values, types, append(layout, o.Now, revision, partial))
}
