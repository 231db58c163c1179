package operator

import (
	"encoding/binary"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// aggregate runs a plan.Aggregate.
type aggregate struct {
	*plan.Aggregate
	types []vector.Type
	// grows says that its input does, until a step is Revisable.
	grows bool
	bags  bags
	// groups is the state of a Continuous stage, and instant that of one which stands alone.
	groups  *state.Table[group]
	instant rollup
}

// group is the state for one value of the keys.
type group struct {
	rows  int64
	cells []cell
	// touched says that it has changed at the instant that is being worked out.
	touched bool
}

func groupCodec(width int) state.Codec[group] {
	return state.Codec[group]{
		Encode: func(buf []byte, g *group) []byte {
			buf = binary.AppendVarint(buf, g.rows)
			for i := range g.cells {
				buf = g.cells[i].encode(buf)
			}
			return buf
		},
		Decode: func(data []byte, g *group) error {
			r := newReader(data)
			g.rows, g.cells = r.int(), make([]cell, width)
			for i := range g.cells {
				g.cells[i].decode(r)
			}
			return r.end()
		},
		Size: func(g *group) (size int) {
			for i := range g.cells {
				size += g.cells[i].size()
			}
			return size
		},
	}
}

func newAggregate(n node) *aggregate {
	a := &aggregate{Aggregate: n.Aggregate, types: n.Types, grows: n.inputsGrow, bags: n.bags()}
	if n.continuous {
		a.groups = state.NewTable(n.Space, n.name+"groups", groupCodec(len(a.Calls)))
	}
	return a
}

// isTotal reports whether it has a row even for no input.
func (a *aggregate) isTotal() bool { return len(a.Keys) == 0 && !a.Distinct }

func (a *aggregate) step(s *step, in []vector.Changes) (vector.Changes, error) {
	cs := newCalls(a.Calls, a.groups == nil || a.grows && !s.Revisable, &a.bags)
	cs.read(in[0].Batch)
	var out vector.Changes
	if a.groups == nil {
		out = a.eachAlone(s, cs, in[0])
	} else {
		out = a.revise(s, cs, in[0])
	}
	if slices.Contains(out.Diff, 0) {
		out = out.Where(func(row int) bool { return out.Diff[row] != 0 })
	}
	return out, a.bags.err
}

// eachAlone gives the groups of each instant that ends. One that fails has a Diff of 0.
func (a *aggregate) eachAlone(s *step, cs calls, in vector.Changes) vector.Changes {
	keys, results := in.Pick(a.Keys), cs.write(len(s.Instants))
	out := vector.NewChanges(a.types[:len(a.Keys)])
	overflowed := func(group int, t *vector.Type) {
		out.Diff[out.Rows+group] = 0
		s.Fail(1, describeOverflow(t))
	}
	from := 0
	for now := range s.instants {
		if now.begins {
			a.bags.reset(s.room(now))
		}
		to := runEnd(in.At, from, now.at)
		a.instant.add(cs, keys, from, to, in.Diff)
		from = to
		if !now.ends {
			break
		}
		if a.isTotal() && len(a.instant.keys) == 0 {
			a.instant.open("", len(cs))
		}
		for range a.instant.keys {
			out.At, out.Diff = append(out.At, now.at), append(out.Diff, 1)
		}
		a.instant.drain(cs, out.Columns, overflowed)
		out.Rows = len(out.At)
	}
	if !s.More {
		a.instant = rollup{}
		a.bags.reset(nil)
	}
	out.Columns = append(out.Columns, results...)
	return out
}

// revise gives the old row and the new of each group at each instant that changes it. Those that are not to be emitted have a Diff of 0.
func (a *aggregate) revise(s *step, cs calls, in vector.Changes) vector.Changes {
	most := 2*in.Rows + 1
	r := revision{
		aggregate: a, calls: cs, fail: s.Fail, keys: pickCanonical(in.Batch, a.Keys), results: cs.write(most),
		rows: make([]int32, 0, most), at: make([]int64, 0, most), diff: make([]int64, 0, most),
	}
	if a.isTotal() && a.groups.Len() == 0 {
		r.touch(0, s.From)
		if in.Rows == 0 || in.At[0] > s.From {
			r.endInstant(s.From)
		}
	}
	for row, at := range in.At {
		if diff := in.Diff[row]; diff != 0 {
			g := r.touch(row, at)
			g.rows += diff
			cs.add(g.cells, row, diff)
		}
		if row+1 == in.Rows || in.At[row+1] != at {
			r.endInstant(at)
		}
	}
	out := vector.Changes{Batch: r.keys.Take(r.rows), At: r.at, Diff: r.diff}
	out.Columns = append(out.Columns, r.results...)
	return out
}

// revision is an aggregate's work on one step of a Continuous stage.
type revision struct {
	*aggregate
	calls calls
	fail  func(int64, func() string)
	keys  vector.Batch
	buf   []byte
	// touched has the groups that have changed at this instant.
	touched []touched
	// For each row of the output, rows has one of the input with its keys.
	results  []vector.Vector
	rows     []int32
	at, diff []int64
}

type touched struct {
	*group
	// row is one of the input with its keys, and old its former row in the output, or noRow.
	row, old int
}

// touch returns a row's group, and retracts its result if this is the first change to it at the instant.
func (r *revision) touch(row int, at int64) *group {
	r.buf = r.keys.AppendRow(r.buf[:0], row)
	g, isNew := r.groups.Edit(r.buf)
	if g.touched {
		return g
	}
	g.touched = true
	t := touched{g, row, noRow}
	if isNew {
		g.cells = make([]cell, len(r.calls))
	} else if (g.rows > 0 || r.isTotal()) && r.emit(t, at, -1) == nil {
		t.old = len(r.rows) - 1
	}
	r.touched = append(r.touched, t)
	return g
}

func (r *revision) emit(t touched, at, diff int64) (overflow *vector.Type) {
	overflow = r.calls.put(t.cells)
	if overflow != nil {
		diff = 0
	}
	r.rows, r.at, r.diff = append(r.rows, int32(t.row)), append(r.at, at), append(r.diff, diff)
	return overflow
}

// endInstant gives the new result of each group that was touched, and drops those that are empty.
func (r *revision) endInstant(at int64) {
	for _, t := range r.touched {
		t.touched = false
		switch {
		case t.rows > 0 || r.isTotal():
			row := len(r.rows)
			if overflow := r.emit(t, at, 1); overflow != nil {
				r.fail(1, describeOverflow(overflow))
			} else if t.old != noRow && sameRow(r.results, t.old, row) {
				r.diff[t.old], r.diff[row] = 0, 0
			}
		case t.rows == 0:
			r.drop(t)
		}
	}
	r.touched = r.touched[:0]
}

func (r *revision) drop(t touched) {
	for i := range t.cells {
		if x := t.cells[i].extra; x != nil {
			r.bags.clear(&x.values)
		}
	}
	r.buf = r.keys.AppendRow(r.buf[:0], t.row)
	r.groups.Delete(r.buf)
}
