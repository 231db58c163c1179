package index

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// condition is terms on one value: an Equal, a NotEqual, or any number of the others, which make a range.
type condition []*plan.Term

// path returns a filter's conditions in the order in which they are tested.
func path(f plan.Filter) (conditions []condition) {
	for i := range f.Terms {
		t := &f.Terms[i]
		same := slices.IndexFunc(conditions, func(c condition) bool { return isRange(t) && isRange(c[0]) && sameValue(t, c[0]) })
		if same < 0 {
			conditions = append(conditions, condition{t})
		} else {
			conditions[same] = append(conditions[same], t)
		}
	}
	slices.SortStableFunc(conditions, func(a, b condition) int { return compareTerms(a[0], b[0]) })
	return conditions
}

// First returns the term of a filter that is looked up first, or -1 if it has none.
func First(f plan.Filter) int {
	first := -1
	for i := range f.Terms {
		if first < 0 || compareTerms(&f.Terms[i], &f.Terms[first]) < 0 {
			first = i
		}
	}
	return first
}

// compareTerms puts first those that are cheap to test and likely to reject.
func compareTerms(a, b *plan.Term) int {
	rank := func(t *plan.Term) int {
		switch {
		case t.Calc != nil:
			return 3
		case t.Op == plan.NotEqual:
			return 2
		case isRange(t):
			return 1
		}
		return 0
	}
	return cmp.Compare(rank(a), rank(b))
}

func isRange(t *plan.Term) bool { return t.Op != plan.Equal && t.Op != plan.NotEqual }

// sameValue reports whether two terms over the same columns test the same value.
func sameValue(a, b *plan.Term) bool {
	if a.Calc == nil || b.Calc == nil {
		return a.Calc == b.Calc && a.Column == b.Column
	}
	return a.Calc.SQL[0] == b.Calc.SQL[0] && a.Calc.Zone == b.Calc.Zone && slices.Equal(a.Calc.Reads, b.Calc.Reads)
}

// key is the same only for conditions that are.
func (c condition) key() string {
	var key []byte
	for _, t := range c {
		key = fmt.Appendf(key, "%d:", t.Op)
		for _, v := range t.Values {
			key = fmt.Appendf(key, "%d %v %v %q", v.Int, v.Float, v.Wide, v.Text)
		}
	}
	return string(key)
}

func (c condition) holds(v *vector.Vector, row int) bool {
	for _, t := range c {
		if !operator.Holds(t, v, row) {
			return false
		}
	}
	return true
}

// intervals returns disjoint ones that hold the values which meet it. It must not be an Equal.
func (c condition) intervals() []interval {
	if c[0].Op == plan.NotEqual {
		at := bound{value: &c[0].Values[0], open: true}
		return []interval{{high: at}, {low: at}}
	}
	var in interval
	for _, t := range c {
		at := bound{value: &t.Values[0], open: t.Op == plan.Less || t.Op == plan.Greater}
		switch isHigh := t.Op == plan.Less || t.Op == plan.LessOrEqual; {
		case isHigh && at.compare(in.high, upper) < 0:
			in.high = at
		case !isHigh && at.compare(in.low, lower) > 0:
			in.low = at
		}
	}
	return []interval{in}
}
