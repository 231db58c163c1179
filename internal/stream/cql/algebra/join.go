package algebra

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

func isTable(r Rel) bool {
	_, is := r.(*Table)
	return is
}

// product joins the inputs one by one. It starts with a stream, and takes next whichever has a key to what is joined so far.
func (l *lowering) product(p *Product, need []*scalar.Column) flow {
	rest, where := slices.Clone(p.inputs), slices.Clone(p.where)
	take := func(test func(Rel) bool) Rel {
		i := max(slices.IndexFunc(rest, test), 0)
		taken := rest[i]
		rest = slices.Delete(rest, i, i+1)
		return taken
	}
	f := l.lower(take(func(r Rel) bool { return !isTable(r) }), append(l.Reads(where...), need...))
	for len(rest) > 0 {
		next := take(func(r Rel) bool {
			return slices.ContainsFunc(where, func(n *sqltree.Node) bool { return l.keyOf(n, f.layout, r) != nil })
		})
		both := slices.Concat(f.layout, next.Columns(), []*scalar.Column{l.Now})
		applies := func(n *sqltree.Node) bool { return l.Within(n, both) && !l.isTimed(n) }
		on := keep(where, applies)
		where = slices.DeleteFunc(where, applies)
		f = l.join(plan.Inner, f, next, on, append(l.Reads(where...), need...))
	}
	return l.filter(f, where, need)
}

// keyOf returns a condition as an equality of something on the left with something on the right, or nil.
func (l *lowering) keyOf(condition *sqltree.Node, left []*scalar.Column, right Rel) *scalar.Comparison {
	for _, c := range scalar.Comparisons(l.Expand(condition)) {
		for _, c := range []scalar.Comparison{c, c.Flipped()} {
			t, isTable := right.(*Table)
			if c.Op == plan.Equal && len(l.Reads(c.Left)) > 0 && len(l.Reads(c.Right)) > 0 &&
				l.Within(c.Left, left) && l.Within(c.Right, right.Columns()) && (!isTable || t.mayWorkOut(l.Context, c.Right)) {
				return &c
			}
		}
	}
	return nil
}

// keyType returns the type in which a key is compared, or the zero type if Go cannot compare it.
func (l *lowering) keyType(key *scalar.Comparison) vector.Type {
	types := l.Types(key.Left, key.Right)
	if t, held := vector.TypeOf(types[0]); held && t.Ordered() && types[0] == types[1] {
		return t
	}
	return l.Compared(sqltree.Equal(key.Left, key.Right))[0]
}

// side is the columns that an input of a join is to have.
type side struct {
	values []*sqltree.Node
	types  []vector.Type
}

func (l *lowering) sideOf(has, need []*scalar.Column) side {
	values := scalar.Refs(keep(has, func(c *scalar.Column) bool { return slices.Contains(need, c) }))
	return side{values, l.Held(values...)}
}

// key returns the index of a value as a type, which it adds unless it is there.
func (s *side) key(c *Context, value *sqltree.Node, typ vector.Type) int {
	for i, other := range s.values {
		if c.Bare(value) != nil && c.Bare(other) == c.Bare(value) && s.types[i] == typ {
			return i
		}
	}
	s.values, s.types = append(s.values, value), append(s.types, typ)
	return len(s.values) - 1
}

// join joins a relation to one that is lowered, and gives at least those of some columns that they have.
func (l *lowering) join(kind plan.JoinKind, left flow, right Rel, on []*sqltree.Node, need []*scalar.Column) flow {
	var keys []*scalar.Comparison
	var rest []*sqltree.Node
	for _, condition := range on {
		if key := l.keyOf(condition, left.layout, right); key != nil && l.keyType(key) != (vector.Type{}) {
			keys = append(keys, key)
		} else {
			rest = append(rest, condition)
		}
	}
	left = l.withNow(left, rest...)
	need = append(l.Reads(rest...), need...)
	a, b := l.sideOf(left.layout, need), l.sideOf(right.Columns(), need)
	if l.Mode != plan.Continuous || isTable(right) {
		// To drop a column would cost more than it saves, as the rows are not kept for long.
		a = l.sideOf(left.layout, left.layout)
	}
	j := &plan.Join{Kind: kind}
	for _, key := range keys {
		typ := l.keyType(key)
		j.LeftKeys, j.RightKeys = append(j.LeftKeys, a.key(l.Context, key.Left, typ)), append(j.RightKeys, b.key(l.Context, key.Right, typ))
	}
	left = l.project(left, a.values, a.types)
	var other flow
	if t, ok := right.(*Table); ok {
		other = l.table(t, b)
	} else {
		other = l.compute(right, b.values, b.types)
	}
	layout := slices.Concat(left.layout, other.layout)
	j.On = l.Filter(rest, layout)
	if kind == plan.Semi || kind == plan.Anti {
		layout = left.layout
	}
	return l.add(plan.Node{Join: j}, layout, left, other)
}

// table returns the answer to a one-off query for some values of a table.
func (l *lowering) table(t *Table, s side) flow {
	if len(s.values) == 0 {
		// A query has at least one column.
		s = side{[]*sqltree.Node{scalar.True()}, []vector.Type{vector.Boolean}}
	}
	spell := func(n *sqltree.Node) *sqltree.Node {
		return l.Substitute(n, func(c *scalar.Column) *sqltree.Node { return valueOf(t.Defs, c) })
	}
	var list, where []*sqltree.Node
	var layout []*scalar.Column
	var names []string
	for i, typ := range l.Types(s.values...) {
		value, column := s.values[i], l.Bare(s.values[i])
		if typ != s.types[i].Name {
			value, column = scalar.Cast(value, s.types[i].Name), nil
		}
		if column == nil {
			column = l.Add(scalar.Column{Origin: value, Type: s.types[i].Name})
		}
		list, layout = append(list, spell(value).As(fmt.Sprint("c", i))), append(layout, column)
		names = append(names, l.Words(s.values[i]))
	}
	for _, condition := range t.where {
		where = append(where, spell(condition))
	}
	texts, err := l.Print(sqltree.Select(t.From, list...).With("where_clause", sqltree.And(where...)))
	if err != nil {
		l.Fail(err)
		return flow{layout: layout}
	}
	return l.add(plan.Node{Table: new(intern(&l.stage.Tables, plan.Table{SQL: texts[0], Types: s.types, Names: names}))}, layout)
}
