package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// equality is a predicate that says two columns of like types are equal.
type equality struct {
	*predicate
	from, to *column
}

// equalities lists each such predicate once in each direction.
func (j *join) equalities() (list []equality) {
	for _, p := range j.predicates {
		left, right := p.expr.Get("left"), p.expr.Get("right")
		if p.expr.Type() != "COMPARE_EQUAL" || len(p.leaves) != 2 || !j.alike(left, right) {
			continue
		}
		// Equal floats and intervals can still be told apart, so what holds for one need not for the other.
		if a, b := j.columnOf(left), j.columnOf(right); a.leaf != b.leaf && !sqltype.Of(a.Type).Is("DOUBLE", "FLOAT", "INTERVAL", "JSON", sqltype.Variant, sqltype.Decimal, sqltype.Enum, sqltype.Geometry) {
			list = append(list, equality{p, a, b}, equality{p, b, a})
		}
	}
	return list
}

// inner reports whether the equality holds in every row of the join.
func (e equality) inner() bool {
	return e.on == nil && e.from.leaf.attach == nil && e.to.leaf.attach == nil
}

// deduce adds what follows from the equalities: filters for the other side of
// each, and joins between leaves that the query connects only through a third.
func (j *join) deduce() {
	if !j.uses(Transitive) {
		return
	}
	edges := j.equalities()
	for changed := true; changed; {
		changed = false
		for _, e := range edges {
			if e.inner() || e.on == e.to.leaf && e.from.leaf.attach == nil {
				changed = j.passFilters(e) || changed
			}
		}
	}
	edges = slices.DeleteFunc(edges, func(e equality) bool { return !e.inner() })
	done := map[*column]bool{}
	for _, e := range edges {
		if !done[e.from] {
			done[e.from] = true
			j.bypass(e.from, edges)
		}
	}
}

// passFilters copies the filters on one column of an equality to the other.
func (j *join) passFilters(e equality) (added bool) {
	for _, f := range e.from.leaf.filters {
		if !slices.Equal(j.columnsIn(f), []*column{e.from}) || !cannotFail(f) || e.from.Type != e.to.Type && f.Contains(sqltree.IsText) || !j.worthCopying(e.to.leaf, f) {
			continue
		}
		passed := sqltree.Rewrite(f, func(n *sqltree.Node) *sqltree.Node {
			if j.columnOf(n) == e.from {
				return e.to.ref().As(n.Alias())
			}
			return n
		})
		if indexOf(e.to.leaf.filters, passed) < 0 {
			e.to.leaf.filters, added = append(e.to.leaf.filters, passed), true
			if e.on == nil {
				// The two filters keep the same keys, so their shares do not multiply.
				e.boost = max(e.boost, 1) / max(j.selectivity(passed), 1/mostRows)
			}
		}
	}
	return added
}

// bypass joins the smallest neighbour of a column straight to its other neighbours.
func (j *join) bypass(hub *column, edges []equality) {
	var around []*column
	for _, e := range edges {
		if e.from == hub {
			around = append(around, e.to)
		}
	}
	if len(around) < 2 {
		return
	}
	rows := func(c *column) float64 { return c.leaf.total() * j.selectivityOfAll(c.leaf.filters) }
	least := around[0]
	for _, c := range around {
		if rows(c) < rows(least) {
			least = c
		}
	}
	for _, c := range around {
		if c.leaf == least.leaf || slices.ContainsFunc(j.predicates, func(p *predicate) bool { return len(including(p.leaves, c.leaf, least.leaf)) == 2 }) {
			continue
		}
		// Beside the hub the new predicate says nothing new, so one that is always
		// true takes its share of the estimate back.
		direct := &predicate{expr: sqltree.Equal(least.ref(), c.ref()), leaves: []*leaf{least.leaf, c.leaf}}
		j.predicates = append(j.predicates, direct, &predicate{expr: sqltree.True(), leaves: []*leaf{least.leaf, c.leaf, hub.leaf}, undoes: direct})
	}
}
