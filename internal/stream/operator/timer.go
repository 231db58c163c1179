package operator

import (
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// timer runs a plan.Timer. It puts off each change until its row holds, and undoes it when that ends.
type timer struct {
	// pending has the changes that are past the last step.
	pending *state.Timeline
}

func newTimer(n node) *timer {
	return &timer{state.NewTimeline(n.Space, n.name+"pending", n.Types)}
}

func (t *timer) step(s *step, in []vector.Changes) (vector.Changes, error) {
	changes := schedule(in[0])
	var out vector.Changes
	out.Extend(t.pending.Pop(nil, s.Upto))
	out.Extend(changes.Where(func(row int) bool { return changes.At[row] < s.Upto }))
	t.pending.Push(changes.Where(func(row int) bool { return changes.At[row] >= s.Upto }))
	// A row that has left before its time cancels out then, and must not be seen to come and go.
	return Consolidate(out), nil
}

// schedule returns the changes that some make to the result, in no order.
func schedule(in vector.Changes) (out vector.Changes) {
	width := len(in.Columns) - 2
	enters, leaves := &in.Columns[width], &in.Columns[width+1]
	var rows []int32
	add := func(row int, at, diff int64) {
		if at < plan.Never {
			rows, out.At, out.Diff = append(rows, int32(row)), append(out.At, at), append(out.Diff, diff)
		}
	}
	for row, at := range in.At {
		enter, leave := max(at, enters.Ints[row]), max(at, leaves.Ints[row])
		if enter < leave && !enters.IsNull(row) && !leaves.IsNull(row) {
			add(row, enter, in.Diff[row])
			add(row, leave, -in.Diff[row])
		}
	}
	out.Batch = vector.Batch{Columns: in.Columns[:width], Rows: in.Rows}.Take(rows)
	return out
}
