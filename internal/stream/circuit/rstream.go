package circuit

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// wholeResult is a stage's result as it is now, which RSTREAM gives at each instant.
type wholeResult struct {
	*base
	// rows has how many copies there are of each.
	rows *state.Table[int64]
}

var countCodec = state.Codec[int64]{
	Encode: func(buf []byte, n *int64) []byte { return appendInts(buf, *n) },
	Decode: func(data []byte, n *int64) error {
		r := reader{data: data}
		*n = r.int()
		return r.err
	},
	Size: func(*int64) int { return 8 },
}

func newWholeResult(b *base) *wholeResult {
	return &wholeResult{b, state.NewTable(b.env.Space, b.prefix+"result", countCodec)}
}

// rstreamInstants returns those at which an event arrives, or the result changes though no window does, as by a timer.
func rstreamInstants(arrivals []int64, sources []vector.Changes, result vector.Changes) []int64 {
	for _, at := range result.At {
		changed := func(source vector.Changes) bool {
			_, found := slices.BinarySearch(source.At, at)
			return found
		}
		if at > plan.Dawn && !slices.ContainsFunc(sources, changed) {
			arrivals = append(arrivals, at)
		}
	}
	slices.Sort(arrivals)
	return slices.Compact(arrivals)
}

// after applies changes, and returns the whole result at each of some instants.
func (r *wholeResult) after(changes vector.Changes, instants []int64) (vector.Changes, error) {
	out := vector.NewChanges(r.plan.Nodes[len(r.plan.Nodes)-1].Types)
	next, size := 0, 0
	var row []byte
	apply := func(until int64) {
		for ; next < changes.Rows && changes.At[next] <= until; next++ {
			row = changes.AppendRow(row[:0], next)
			copies, _ := r.rows.Edit(row)
			*copies += changes.Diff[next]
			if *copies == 0 {
				r.rows.Delete(row)
			}
		}
	}
	for _, at := range instants {
		apply(at)
		for row, copies := range r.rows.All() {
			if !out.Add(row, at, *copies) {
				return out, errDamaged
			}
			size += len(row)
		}
		if size > r.env.MaxResult {
			return out, ErrTooLarge
		}
	}
	apply(plan.Never)
	return out, nil
}
