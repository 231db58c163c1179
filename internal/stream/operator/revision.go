package operator

import (
	"github.com/edged/edged/internal/sql/vector"
)

// revision is an aggregate's work on one step of a Continuous stage.
type revision struct {
	*aggregate
	calls calls
	fail  func(int64, func() string)
	keys  vector.Batch
	buf   []byte
	// touched has the groups that have changed at this instant, and emptied those that have lost their last row at any.
	touched, emptied []touched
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

// revise gives the old row and the new of each group at each instant that changes it. Those that are not to be emitted have a Diff of 0.
func (a *aggregate) revise(s *step, cs calls, in vector.Changes) vector.Changes {
	most := 2*in.Rows + 1
	r := revision{
		aggregate: a, calls: cs, fail: s.Fail, keys: pickCanonical(in.Batch, a.Keys), results: cs.write(most),
		rows: make([]int32, 0, most), at: make([]int64, 0, most), diff: make([]int64, 0, most),
	}
	if a.isTotal() && a.groups.Len() == 0 {
		g := r.groupOf(0)
		g.touched, r.touched = true, []touched{{g, 0, noRow}}
		if in.Rows == 0 || in.At[0] > s.From {
			r.endInstant(s.From)
		}
	}
	for row, at := range in.At {
		g := r.groupOf(row)
		r.touch(g, row, at)
		if diff := in.Diff[row]; diff != 0 {
			g.rows += diff
			cs.add(g.cells, row, diff)
		}
		if row+1 == in.Rows || in.At[row+1] != at {
			r.endInstant(at)
		}
	}
	r.dropEmpty()
	out := vector.Changes{Batch: r.keys.Take(r.rows), At: r.at, Diff: r.diff}
	out.Columns = append(out.Columns, r.results...)
	return out
}

func (r *revision) groupOf(row int) *group {
	r.buf = r.keys.AppendRow(r.buf[:0], row)
	g, isNew := r.groups.Edit(r.buf)
	if isNew {
		g.cells = make([]cell, len(r.calls))
	}
	return g
}

// touch retracts a group's result before the first change to it at an instant.
func (r *revision) touch(g *group, row int, at int64) {
	if g.touched {
		return
	}
	g.touched = true
	t := touched{g, row, noRow}
	if (g.rows > 0 || r.isTotal()) && r.emit(t, at, -1) == nil {
		t.old = len(r.rows) - 1
	}
	r.touched = append(r.touched, t)
}

func (r *revision) emit(t touched, at, diff int64) (outOfRange *vector.Type) {
	outOfRange = r.calls.put(t.cells)
	if outOfRange != nil {
		diff = 0
	}
	r.rows, r.at, r.diff = append(r.rows, int32(t.row)), append(r.at, at), append(r.diff, diff)
	return outOfRange
}

// endInstant gives the new result of each group that was touched.
func (r *revision) endInstant(at int64) {
	for _, t := range r.touched {
		t.touched = false
		if t.rows <= 0 && !r.isTotal() {
			r.emptied = append(r.emptied, t)
			continue
		}
		row := len(r.rows)
		outOfRange := r.emit(t, at, 1)
		switch {
		case outOfRange != nil:
			r.fail(1, describeOverflow(outOfRange))
		case t.old == noRow || !sameRow(r.results, t.old, row):
		case t.old == row-1:
			r.truncate(t.old)
		default:
			r.diff[t.old], r.diff[row] = 0, 0
		}
	}
	r.touched = r.touched[:0]
}

// truncate takes back the last rows of the output.
func (r *revision) truncate(rows int) {
	r.rows, r.at, r.diff = r.rows[:rows], r.at[:rows], r.diff[:rows]
	for i := range r.results {
		v := &r.results[i]
		v.Nulls, v.Ints, v.Floats = atMost(v.Nulls, rows), atMost(v.Ints, rows), atMost(v.Floats, rows)
		v.Wides, v.Texts = atMost(v.Wides, rows), atMost(v.Texts, rows)
	}
}

func atMost[T any](values []T, count int) []T { return values[:min(len(values), count)] }

// dropEmpty waits for the end of a step, since a short window empties a group and fills it again many times in one.
func (r *revision) dropEmpty() {
	for _, t := range r.emptied {
		if t.rows != 0 || t.cells == nil {
			continue
		}
		for i := range t.cells {
			if x := t.cells[i].extra; x != nil {
				r.bags.clear(&x.values)
			}
		}
		t.cells = nil
		r.buf = r.keys.AppendRow(r.buf[:0], t.row)
		r.groups.Delete(r.buf)
	}
}
