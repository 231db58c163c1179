package operator

import (
	"encoding/binary"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// timer runs a plan.Timer. It puts off each change until its row holds, and undoes it when that ends.
//
// A row that comes late waits as much longer, since what would take it back is likely as late. So a slow clock fires no timer by itself.
type timer struct {
	// pending has the changes that are past the last step.
	pending *state.Timeline
	// waiting has the late rows of the input that have yet to enter, and due has each at the end of its wait.
	waiting *state.Table[wait]
	due     *state.Timeline
}

// wait is that of some copies of a row, which enter at one instant, but are not known to until another, or until they are retracted.
type wait struct{ copies, enters, until int64 }

var waitCodec = state.Codec[wait]{
	Encode: func(buf []byte, w *wait) []byte {
		return binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(buf, w.copies), w.enters), w.until)
	},
	Decode: func(data []byte, w *wait) error {
		r := newReader(data)
		w.copies, w.enters, w.until = r.int(), r.int(), r.int()
		return r.end()
	},
}

func newTimer(n node) *timer {
	return &timer{
		state.NewTimeline(n.Space, n.name+"pending", n.Types),
		state.NewTable(n.Space, n.name+"waiting", waitCodec), state.NewTimeline(n.Space, n.name+"due", n.inputs[0].Types),
	}
}

func (t *timer) first() int64 { return min(t.pending.First(), t.due.First()) }

func (t *timer) step(s *step, in []vector.Changes) (vector.Changes, error) {
	changes := t.schedule(s, in[0])
	var out vector.Changes
	out.Extend(t.pending.Pop(nil, s.Upto))
	out.Extend(t.release(s.Upto))
	now, later := changes.Split(func(row int) bool { return changes.At[row] < s.Upto })
	out.Extend(now)
	t.pending.Push(later)
	// A row that has left before its time cancels out then, and must not be seen to come and go.
	return Consolidate(out), nil
}

// schedule returns the changes that some make to the result, in no order.
func (t *timer) schedule(s *step, in vector.Changes) vector.Changes {
	width := len(in.Columns) - 2
	enters, leaves := &in.Columns[width], &in.Columns[width+1]
	out, delayed := edits{Batch: vector.Batch{Columns: in.Columns[:width], Rows: in.Rows}, rows: []int32{}}, edits{Batch: in.Batch, rows: []int32{}}
	var key []byte
	for row, at := range in.At {
		diff := in.Diff[row]
		lag := s.Lags[at]
		if lag > 0 || t.waiting.Len() > 0 {
			key = in.AppendRow(key[:0], row)
		}
		if w := t.waiting.Get(key); w != nil && diff < 0 {
			out.add(int32(row), w.enters, w.copies)
			t.waiting.Delete(key)
		}
		enter, leave := max(at, enters.Ints[row]), max(at, leaves.Ints[row])
		if enter >= leave || enters.IsNull(row) || leaves.IsNull(row) {
			continue
		}
		if until := enter + lag; lag > 0 && diff > 0 && enter > at && until < leave {
			w, isNew := t.waiting.Edit(key)
			if isNew {
				w.enters, w.until = enter, until
				delayed.add(int32(row), until, 1)
			}
			w.copies += diff
		} else {
			out.add(int32(row), enter, diff)
		}
		if leave < plan.Never {
			out.add(int32(row), leave, -diff)
		}
	}
	t.due.Push(delayed.changes())
	return out.changes()
}

// release returns the late rows whose wait ends before an instant.
func (t *timer) release(upto int64) vector.Changes {
	due := t.due.Pop(nil, upto)
	out := edits{Batch: vector.Batch{Columns: due.Columns[:len(due.Columns)-2], Rows: due.Rows}, rows: []int32{}}
	var key []byte
	for row, at := range due.At {
		key = due.AppendRow(key[:0], row)
		if w := t.waiting.Get(key); w != nil && w.until == at {
			out.add(int32(row), w.enters, w.copies)
			t.waiting.Delete(key)
		}
	}
	return out.changes()
}
