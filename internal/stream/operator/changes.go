package operator

import (
	"iter"
	"math"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// runs yields the bounds of each instant's changes, given their sorted instants.
func runs(at []int64) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from := 0; from < len(at); {
			to := runEnd(at, from, at[from])
			if !yield(from, to) {
				return
			}
			from = to
		}
	}
}

// runEnd returns the first change from one on that is not at an instant.
func runEnd(at []int64, from int, instant int64) int {
	for from < len(at) && at[from] == instant {
		from++
	}
	return from
}

// Consolidate sums the diffs of equal rows at each instant, and drops those that come to zero. The
// result is sorted by instant, and within one is in the order in which its rows were first seen.
func Consolidate(c vector.Changes) vector.Changes {
	return editsOf(c.Sorted()).net(func(diff int64) bool { return diff != 0 })
}

// sameRow reports whether two rows have the same encoding.
func sameRow(columns []vector.Vector, i, j int) bool {
	// Rows of one instant most often differ in their last columns, where the aggregates are.
	for c := len(columns) - 1; c >= 0; c-- {
		v := &columns[c]
		if null := v.IsNull(i); null != v.IsNull(j) || !null && !sameValue(v, i, j) {
			return false
		}
	}
	return true
}

func sameValue(v *vector.Vector, i, j int) bool {
	switch v.Type.Form {
	case vector.Int:
		return v.Ints[i] == v.Ints[j]
	case vector.Float:
		return math.Float64bits(v.Floats[i]) == math.Float64bits(v.Floats[j])
	case vector.Wide:
		return v.Wides[i] == v.Wides[j]
	}
	return v.Texts[i] == v.Texts[j]
}

// Sort orders the changes of each instant, and keeps the order of those that sort alike.
func Sort(c vector.Changes, order []plan.SortKey) vector.Changes {
	c = c.Sorted()
	if len(order) == 0 {
		return c
	}
	rows := vector.All(c.Rows)
	for from, to := range runs(c.At) {
		slices.SortFunc(rows[from:to], func(i, j int32) int {
			if by := compareRows(c.Batch, order, int(i), int(j)); by != 0 {
				return by
			}
			return int(i - j)
		})
	}
	if slices.IsSorted(rows) {
		return c
	}
	return c.Take(rows)
}

func compareRows(b vector.Batch, order []plan.SortKey, i, j int) int {
	for _, key := range order {
		v := &b.Columns[key.Column]
		by := v.Compare(i, v, j)
		reversed := key.Descending
		if v.IsNull(i) || v.IsNull(j) {
			reversed = key.NullsFirst
		}
		if by != 0 && reversed {
			return -by
		} else if by != 0 {
			return by
		}
	}
	return 0
}
