package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// subquery takes a term of WHERE that holds one subquery, as an attached leaf.
//
// The term itself stays as it is, and only the subquery's rows come from the
// leaf. So DuckDB still decides what a NULL does to NOT IN, or no rows to a count.
func (j *join) subquery(term *sqltree.Node, sc *scope) bool {
	var subs []*sqltree.Node
	term.Walk(func(n *sqltree.Node) bool {
		if n.Class() == "SUBQUERY" {
			subs = append(subs, n)
		}
		return !n.IsQuery()
	})
	if len(subs) != 1 || !subs[0].Query().Contains(sqltree.IsStored) {
		return false
	}
	sub, marker := subs[0], sqltree.Text(j.unique("subquery"))
	frame := j.resolve(sqltree.Replace(term, sub, marker), sc, 0)
	if child := sub.Get("child"); child != nil {
		if child = j.resolve(child, sc, 0); child == nil {
			return false
		}
		sub = sub.With("child", child)
	}
	if frame == nil {
		return false
	}
	take := j.correlated
	if j.binder.Columns(sub.Query()) != nil {
		take = j.uncorrelated
	}
	l, query := take(sub, sc)
	if l == nil {
		return false
	}
	p := &predicate{expr: sqltree.Replace(frame, marker, sub.WithQuery(query)), on: l, selectivity: 1}
	needs := without(j.leavesIn(p.expr), l)
	if len(needs) == 0 {
		return false
	}
	l.attach, p.leaves = &attachment{needs: needs, fanout: unknownShare, exists: sub.Text("subquery_type") != "SCALAR"}, append(slices.Clip(needs), l)

	// Only where a row needs a match to pass may the leaf's keys shrink the other side.
	semi := frame == marker && sub.Text("subquery_type") != "SCALAR"
	equalities := sqltree.Conjuncts(query.Get("where_clause"))
	if list := query.Items("select_list"); semi && sub.Text("comparison_type") == "COMPARE_EQUAL" && len(list) == 1 && j.alike(sub.Get("child"), list[0]) {
		equalities = append(equalities, sqltree.Equal(sub.Get("child"), list[0]))
	}
	for _, equality := range equalities {
		p.keys = mergeKeys(p.keys, j.keysOf(equality, l, semi))
	}
	if semi {
		l.attach.fanout = 0 // left to estimate, which knows the keys
	}
	j.leaves, j.predicates = append(j.leaves, l), append(j.predicates, p)
	return true
}

// alike reports whether two expressions are columns that IN and = compare in the same way.
func (s *splitter) alike(a, b *sqltree.Node) bool {
	x, y := s.columnOf(a), s.columnOf(b)
	if x == nil || y == nil || sqltype.Of(x.Type).Nested() {
		return false
	}
	signed := []string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT"}
	return x.Type == y.Type || slices.Contains(signed, x.Type) && slices.Contains(signed, y.Type)
}

// uncorrelated returns a leaf of the subquery's rows, and the query that reads them.
func (j *join) uncorrelated(sub *sqltree.Node, _ *scope) (*leaf, *sqltree.Node) {
	q := sub.Query()
	if sub.Text("subquery_type") == "ANY" && sqltree.IsFlat(q) {
		q = q.With("modifiers", sqltree.List(sqltree.Distinct()))
	}
	l := j.blockLeaf("subquery", q)
	if l == nil {
		return nil, nil
	}
	l.hole = j.unique("rows")
	var list []*sqltree.Node
	for _, c := range l.columns {
		list = append(list, c.ref())
	}
	return l, sqltree.Select(sqltree.Table(l.hole), list...)
}

// correlated returns a leaf of the rows that pass the subquery's own conditions,
// and the subquery over that leaf with the conditions that read the outer row.
func (j *join) correlated(sub *sqltree.Node, outer *scope) (*leaf, *sqltree.Node) {
	q := sub.Query()
	// A scalar subquery with no aggregate fails on a second row, perhaps for an
	// outer row that a later join would have dropped.
	scalar := sub.Text("subquery_type") == "SCALAR"
	if !sqltree.IsFlat(q) || scalar != j.binder.Calls(q.Get("select_list"), sqltree.Aggregate) {
		return nil, nil
	}
	inner := j.newJoin(q)
	own := inner.from(q.Get("from_table"))
	if own == nil {
		return nil, nil
	}
	own = own.within(q)
	both := *own
	both.outer = &scope{sources: outer.sources, star: outer.star, aliases: outer.aliases}

	var list, terms []*sqltree.Node
	for _, term := range inner.where(q.Get("where_clause"), own) {
		terms = append(terms, j.resolve(term, &both, 0))
	}
	for _, item := range q.Items("select_list") {
		list = append(list, j.resolve(item.As(""), &both, sqltree.Aggregate))
	}
	if slices.Contains(terms, nil) || slices.Contains(list, nil) {
		return nil, nil
	}
	hole := j.unique("rows")
	query := sqltree.Select(sqltree.Table(hole), list...).With("where_clause", sqltree.And(terms...))
	l := inner.asLeaf(j.columnsIn(query))
	if l != nil {
		l.hole = hole
	}
	return l, query
}

// asLeaf returns the join as one leaf, which takes over those of the columns that are the join's.
func (j *join) asLeaf(columns []*column) *leaf {
	if len(j.leaves) == 1 {
		return j.leaves[0]
	}
	d := j.draft()
	columns = slices.DeleteFunc(columns, func(c *column) bool { return !slices.Contains(j.leaves, c.leaf) })
	if d == nil || len(columns) == 0 {
		return nil
	}
	var list []*sqltree.Node
	var want []catalog.Column
	for _, c := range columns {
		c.output = true
		list, want = append(list, c.ref()), append(want, c.Column)
	}
	if !j.fuse(d) {
		return nil
	}
	d.tree = sqltree.Select(sqltree.Table(d.hole), list...)
	b, err := j.seal(d, want)
	if err != nil {
		return nil
	}
	l := &leaf{name: "subquery", block: b}
	for i, c := range columns {
		l.columns = append(l.columns, &column{Column: c.Column, id: c.id, leaf: l, index: i, base: c.base})
		j.columns[c.id] = l.columns[i]
	}
	return l
}
