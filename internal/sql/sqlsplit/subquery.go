package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// subquery takes a term of WHERE that holds one subquery, as an attached leaf. If
// it reports false, the join is as it was.
//
// The term itself stays as it is, and only the subquery's rows come from the
// leaf. So DuckDB still decides what a NULL does to NOT IN, or no rows to a count.
func (j *join) subquery(term *sqltree.Node, sc *scope) bool {
	sub := onlySubquery(term)
	if sub == nil || !sub.Query().Contains(sqltree.IsStored) {
		return false
	}
	// A literal stands in for the subquery while the rest of the term is resolved.
	standIn := sqltree.Text(j.builder.names.unique("subquery"))
	around := j.resolver.resolve(sqltree.Replace(term, sub, standIn), sc, 0)
	if around == nil {
		return false
	}
	if operand := sub.Get("child"); operand != nil {
		resolved := j.resolver.resolve(operand, sc, 0)
		if resolved == nil {
			return false
		}
		sub = sub.With("child", resolved)
	}
	var l *leaf
	var query *sqltree.Node
	if j.builder.binder.Columns(sub.Query()) != nil {
		l, query = j.uncorrelated(sub)
	} else {
		l, query = j.correlated(sub, sc)
	}
	if l == nil {
		return false
	}
	sub = sub.WithQuery(query)
	expr := sqltree.Replace(around, standIn, sub)
	needs := without(j.columns.leavesIn(expr), l)
	if len(needs) == 0 {
		return false
	}

	l.attach = &attachment{kind: subqueryJoin, needs: needs, exists: !isScalar(sub)}
	// In a semi join a row needs a match to pass. The estimator works out its fanout from the keys.
	semi := around == standIn && !isScalar(sub)
	if !semi {
		l.attach.fanout = unknownShare
	}
	p := &predicate{expr: expr, on: l, leaves: append(slices.Clip(needs), l), selectivity: 1, keys: j.builder.keys.ofSubquery(sub, l, semi)}
	j.leaves = append(j.leaves, l)
	j.predicates = append(j.predicates, p)
	return true
}

// onlySubquery returns the subquery of a term that has just one, not counting those inside it.
func onlySubquery(term *sqltree.Node) *sqltree.Node {
	var subs []*sqltree.Node
	term.Walk(func(n *sqltree.Node) bool {
		if n.Class() == "SUBQUERY" {
			subs = append(subs, n)
		}
		return !n.IsQuery()
	})
	if len(subs) != 1 {
		return nil
	}
	return subs[0]
}

func isScalar(sub *sqltree.Node) bool { return sub.Text("subquery_type") == "SCALAR" }

// uncorrelated returns a leaf of the subquery's rows, and the query that reads them.
func (j *join) uncorrelated(sub *sqltree.Node) (*leaf, *sqltree.Node) {
	q := sub.Query()
	if sub.Text("subquery_type") == "ANY" && sqltree.IsFlat(q) {
		q = q.With("modifiers", sqltree.List(sqltree.Distinct()))
	}
	l := j.builder.blockLeaf(unnamed, q)
	if l == nil {
		return nil, nil
	}
	l.placeholder = j.builder.names.unique("rows")
	return l, sqltree.Select(sqltree.Table(l.placeholder), refs(l.columns)...)
}

// correlated returns a leaf of the rows that pass the subquery's own conditions,
// and the subquery over that leaf with the conditions that read the outer row.
func (j *join) correlated(sub *sqltree.Node, outer *scope) (*leaf, *sqltree.Node) {
	q := sub.Query()
	// A scalar subquery with no aggregate fails on a second row, perhaps for an
	// outer row that a later join would have dropped.
	if !sqltree.IsFlat(q) || isScalar(sub) != j.builder.binder.Calls(q.Get("select_list"), sqltree.Aggregate) {
		return nil, nil
	}
	inner, own, rest := j.builder.takeJoin(q)
	if inner == nil {
		return nil, nil
	}
	both := *own
	both.outer = &scope{sources: outer.sources, star: outer.star, aliases: outer.aliases}

	var list, terms []*sqltree.Node
	for _, term := range rest {
		terms = append(terms, j.resolver.resolve(term, &both, 0))
	}
	for _, item := range q.Items("select_list") {
		list = append(list, j.resolver.resolve(item.As(""), &both, sqltree.Aggregate))
	}
	if slices.Contains(terms, nil) || slices.Contains(list, nil) {
		return nil, nil
	}
	placeholder := j.builder.names.unique("rows")
	query := sqltree.Select(sqltree.Table(placeholder), list...).With("where_clause", sqltree.And(terms...))
	l := j.builder.joinLeaf(inner, j.columns.in(query))
	if l == nil {
		return nil, nil
	}
	l.placeholder = placeholder
	return l, query
}
