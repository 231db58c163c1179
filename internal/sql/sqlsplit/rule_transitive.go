package sqlsplit

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// transitiveRule adds what follows from a join's equalities: filters for the other side
// of each, and joins between leaves that the query connects only through a third.
type transitiveRule struct {
	columns   *columnIndex
	estimator *estimator
	secrecy   *secrecy
}

// equality is a predicate that says two columns of like types are equal.
type equality struct {
	*predicate
	from, to *column
}

// inner reports whether the equality holds in every row of the join.
func (e equality) inner() bool {
	return e.on == nil && e.from.leaf.attach == nil && e.to.leaf.attach == nil
}

// passesFilters reports whether a row of to matters only if it passes the filters on from.
func (e equality) passesFilters() bool {
	return e.inner() || e.on == e.to.leaf && e.from.leaf.attach == nil
}

// apply adds filters to the leaves, and returns the predicates with any new ones.
func (r *transitiveRule) apply(predicates []*predicate) []*predicate {
	edges := r.equalities(predicates)
	for changed := true; changed; {
		changed = false
		for _, e := range edges {
			if e.passesFilters() {
				changed = r.copyFilters(e) || changed
			}
		}
	}
	var hubs []*column
	neighbours := map[*column][]*column{}
	for _, e := range edges {
		if !e.inner() {
			continue
		}
		if neighbours[e.from] == nil {
			hubs = append(hubs, e.from)
		}
		neighbours[e.from] = append(neighbours[e.from], e.to)
	}
	for _, hub := range hubs {
		predicates = r.bypass(predicates, hub, neighbours[hub])
	}
	return predicates
}

// looseTypes have equal values that can still be told apart, such as 0.0 and -0.0. So what
// holds for one need not for the other.
var looseTypes = []string{"DOUBLE", "FLOAT", "INTERVAL", "JSON", sqltype.Variant, sqltype.Decimal, sqltype.Enum, sqltype.Geometry}

// equalities lists each among the predicates once in each direction.
func (r *transitiveRule) equalities(predicates []*predicate) (list []equality) {
	for _, p := range predicates {
		if p.expr.Type() != "COMPARE_EQUAL" || len(p.leaves) != 2 {
			continue
		}
		a, b := r.columns.of(p.expr.Get("left")), r.columns.of(p.expr.Get("right"))
		if alike(a, b) && a.leaf != b.leaf && !sqltype.Of(a.Type).Is(looseTypes...) {
			list = append(list, equality{p, a, b}, equality{p, b, a})
		}
	}
	return list
}

// copyFilters copies the filters on one column of an equality to the other.
func (r *transitiveRule) copyFilters(e equality) (added bool) {
	target := e.to.leaf
	for _, f := range e.from.leaf.filters {
		if !r.mayCopy(f, e) {
			continue
		}
		copied := sqltree.Rewrite(f, func(n *sqltree.Node) *sqltree.Node {
			if r.columns.of(n) == e.from {
				return e.to.ref().As(n.Alias())
			}
			return n
		})
		if indexOf(target.filters, copied) >= 0 {
			continue
		}
		target.filters = append(target.filters, copied)
		added = true
		if e.on == nil {
			// The two filters keep the same keys, so their shares do not multiply.
			e.boost = max(e.boost, 1) / max(r.estimator.selectivity(copied), 1/mostRows)
		}
	}
	return added
}

func (r *transitiveRule) mayCopy(filter *sqltree.Node, e equality) bool {
	if !slices.Equal(r.columns.in(filter), []*column{e.from}) || !cannotFail(filter) {
		return false
	}
	// A string literal takes the type of the column beside it, and may not fit a narrower one.
	if e.from.Type != e.to.Type && filter.Contains(sqltree.IsText) {
		return false
	}
	return r.secrecy.worthCopying(e.to.leaf, filter)
}

// bypass returns the predicates with more that join the smallest neighbour of a column straight to the others.
func (r *transitiveRule) bypass(predicates []*predicate, hub *column, neighbours []*column) []*predicate {
	least := slices.MinFunc(neighbours, func(a, b *column) int {
		return cmp.Compare(r.estimator.filteredRows(a.leaf), r.estimator.filteredRows(b.leaf))
	})
	for _, c := range neighbours {
		if c.leaf == least.leaf || slices.ContainsFunc(predicates, func(p *predicate) bool { return within(p.leaves, c.leaf, least.leaf) }) {
			continue
		}
		// Beside the hub the new predicate says nothing new, so one that is always
		// true takes its share of the estimate back.
		direct := &predicate{expr: sqltree.Equal(least.ref(), c.ref()), leaves: []*leaf{least.leaf, c.leaf}}
		undo := &predicate{expr: sqltree.True(), leaves: []*leaf{least.leaf, c.leaf, hub.leaf}, undoes: direct}
		predicates = append(predicates, direct, undo)
	}
	return predicates
}
