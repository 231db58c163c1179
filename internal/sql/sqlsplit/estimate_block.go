package sqlsplit

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// estimate fills in a draft's selectivities and rows.
func (e *estimator) estimate(d *draft) {
	for _, l := range d.allLeaves() {
		l.selectivity = e.selectivityOfAll(l.filters)
	}
	for _, p := range d.predicates {
		switch {
		case p.on == nil && len(p.keys) > 0:
			p.selectivity = min(max(p.boost, 1)/p.keys[0].domain(), 1)
		case p.undoes != nil:
			p.selectivity = 1 / cmp.Or(p.undoes.selectivity, 1)
		}
	}
	for _, l := range d.leaves {
		if l.attach != nil && l.attach.fanout == 0 {
			l.attach.fanout = fanout(l, d.predicates)
		}
	}
	if d.view != nil {
		e.passDistinct(d)
	}
	rows, does := e.topRows(d, max(inputRows(&d.block), 1))
	d.rows, d.does = cmp.Or(d.knownRows, rows), strings.Join(does, ", ")
}

// inputRows returns the rows that a block's top reads.
func inputRows(b *block) float64 {
	if len(b.leaves) == 0 {
		rows := float64(unknownRows)
		for _, l := range b.inputs {
			rows += l.rows()
		}
		return rows
	}
	rows := 1.0
	for i, l := range b.leaves {
		if l.attach != nil {
			rows *= l.attach.fanout
		} else {
			rows *= l.rows()
		}
		// Each predicate as soon as its leaves are in, so that the product stays in range.
		for _, p := range b.predicates {
			if slices.Contains(p.leaves, l) && within(p.leaves, b.leaves[:i+1]...) {
				rows *= p.selectivity
			}
		}
		rows = min(rows, mostRows)
	}
	return rows
}

// fanout returns by how much an attached leaf multiplies the rows that it joins.
func fanout(l *leaf, predicates []*predicate) float64 {
	// A row has so many matches, and this share of the rows has any.
	matches, matched := 1.0, unknownShare
	for _, p := range predicates {
		for _, k := range p.keys {
			if p.on != l || k.to != l {
				continue
			}
			reverse := keyFilter{from: l, to: k.from}
			for _, t := range k.terms {
				reverse.terms = append(reverse.terms, &keyTerm{fromDistinct: t.toDistinct, toDistinct: t.fromDistinct, baseRows: t.baseRows})
			}
			matches = l.rows() / k.domain()
			matched = min(reverse.present(l.rows())/k.domain(), 1)
		}
	}
	switch l.joinKind() {
	case leftJoin:
		return max(matches, 1)
	case antiJoin:
		return max(1-matched, leastUnmatched)
	default:
		return matched
	}
}

// leastUnmatched is the share of rows that an anti join is taken to keep, however many keys it has.
const leastUnmatched = 0.1

// passDistinct gives each column of a block that only shows a leaf's column the count of that one's values.
func (e *estimator) passDistinct(d *draft) {
	for i, item := range d.tree.Items("select_list") {
		if c := e.columns.of(d.view.approximate(item)); c != nil && i < len(d.columns) {
			d.columns[i].Distinct = c.Distinct
		}
	}
}

// topRows returns the rows that a top makes of those it reads, and in words what it does.
func (e *estimator) topRows(d *draft, rows float64) (_ float64, does []string) {
	q := d.tree
	if d.view != nil {
		rows *= math.Pow(unknownShare, float64(len(sqltree.Conjuncts(q.Get("where_clause")))))
	}
	if len(d.leaves) == 0 {
		does = append(does, "run whole")
	}
	switch {
	case sqltree.GroupsByAll(q):
		rows = min(rows, e.groups(d, q.Items("select_list")))
		does = append(does, "aggregate")
	case sqltree.IsGrouped(q) || d.mergesStates || e.binder.Calls(q.Get("select_list"), sqltree.Aggregate):
		rows = min(rows, e.groups(d, q.Items("group_expressions")))
		does = append(does, "aggregate")
	case sqltree.Modifier(q, "DISTINCT_MODIFIER") != nil:
		rows = min(rows, e.groups(d, q.Items("select_list")))
		does = append(does, "distinct")
	}
	if q.Get("having") != nil || q.Get("qualify") != nil {
		rows *= havingShare
	}
	if e.binder.Calls(q.With("from_table", nil), sqltree.Window) {
		does = append(does, "window")
	}
	if sqltree.Modifier(q, "ORDER_MODIFIER") != nil {
		does = append(does, "sort")
	}
	if limit, ok := limitOf(q); ok {
		rows = min(rows, float64(limit))
		does = append(does, "limit")
	}
	return max(rows, 1), does
}

// groups returns the combinations of values of those of a top's terms that are not aggregates.
func (e *estimator) groups(d *draft, terms []*sqltree.Node) float64 {
	count := 1.0
	for _, term := range terms {
		if !e.binder.Calls(term, sqltree.Aggregate) {
			count = min(count*e.distinctIn(d.view, selected(d.tree, term, true)), mostRows)
		}
	}
	return count
}

// distinctIn returns the values of an expression of a top, which may have no view.
func (e *estimator) distinctIn(v *view, expr *sqltree.Node) float64 {
	if v == nil {
		return unknownValues
	}
	value := v.approximate(expr)
	if c := e.columns.of(value); c != nil {
		return min(c.values(), c.leaf.rows())
	}
	return min(e.distinct(value), unknownValues)
}

// widthIn returns the bytes of the columns that an expression of a top reads.
func (e *estimator) widthIn(v *view, expr *sqltree.Node) (bytes float64) {
	for _, c := range e.columns.in(v.approximate(expr)) {
		bytes += c.width()
	}
	return bytes
}
