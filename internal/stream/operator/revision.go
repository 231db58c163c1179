package operator

import (
	"github.com/edged/edged/internal/sql/vector"
)

// revision is an aggregate's work on one step of a Continuous stage.
type revision struct {
	*aggregate
	calls calls
	fail  func(int64, func() string)
	keys  vector.Keys
	// seen has the groups that have changed at any instant, and touched those that have at this one.
	seen, touched []touched
	// For each row of the results, keyRows has one of the input with its keys.
	results []vector.Vector
	keyRows []int32
	out     edits
}

type touched struct {
	*group
	// row is one of the input with its keys.
	row int32
}

// revise retracts the old row of each group, and gives the new, at each instant that changes it.
func (a *aggregate) revise(s *step, in vector.Changes) (edits, error) {
	cs := newCalls(a.Calls, a.grows && !s.Revisable, &a.bags)
	cs.read(in.Batch)
	most := in.Rows + min(in.Rows, a.groups.Len()) + 1
	keys := pickCanonical(in.Batch, a.Keys)
	r := revision{
		aggregate: a, calls: cs, fail: s.Fail, keys: keys.Keys(), results: cs.write(s.Arena, most),
		keyRows: vector.Lend[int32](s.Arena, most), out: newEdits(s.Arena, 2*in.Rows+1),
	}
	r.out.enters = vector.Lend[int64](s.Arena, most)
	if a.isTotal() && a.groups.Len() == 0 {
		t := touched{r.groupOf(nil), 0}
		t.seen, t.touched, t.result = true, true, noRow
		r.seen, r.touched = []touched{t}, []touched{t}
		if in.Rows == 0 || in.At[0] > s.From {
			r.endInstant(s.From)
		}
	}
	var g *group
	for row, at := range in.At {
		// A row that pushes another out of its window most often has the same keys.
		if row == 0 || at != in.At[row-1] || !sameRow(keys.Columns, row-1, row) {
			g = r.groupOf(r.keys.Of(row))
		}
		if !g.touched {
			r.touch(touched{g, int32(row)})
		}
		if diff := in.Diff[row]; diff != 0 {
			g.rows += diff
			cs.add(g.cells, row, diff)
		}
		if row+1 == in.Rows || in.At[row+1] != at {
			r.endInstant(at)
		}
	}
	r.endStep()
	r.out.Batch = s.Arena.Take(keys, r.keyRows)
	r.out.Columns = append(r.out.Columns, r.results...)
	return r.out, a.bags.err
}

func (r *revision) groupOf(key []byte) *group {
	g, isNew := r.groups.Edit(key)
	if isNew {
		g.cells = make([]cell, len(r.calls))
	}
	return g
}

// touch comes before the first change to a group at an instant.
func (r *revision) touch(t touched) {
	t.touched, r.touched = true, append(r.touched, t)
	if !t.seen {
		t.seen, r.seen = true, append(r.seen, t)
		t.result, _ = r.put(t, 0) // a failure was counted when it came about
	}
}

// put adds a group's result, and returns its row. That is noRow if it has none, or its sum is out of a type's range.
func (r *revision) put(t touched, enters int64) (row int32, outOfRange *vector.Type) {
	if t.rows <= 0 && !r.isTotal() {
		return noRow, nil
	}
	r.keyRows, r.out.enters = append(r.keyRows, t.row), append(r.out.enters, enters)
	outOfRange = r.calls.put(t.cells)
	if outOfRange != nil {
		r.unput()
		return noRow, outOfRange
	}
	return int32(len(r.keyRows) - 1), nil
}

// unput takes back the last result.
func (r *revision) unput() {
	rows := len(r.keyRows) - 1
	r.keyRows, r.out.enters = r.keyRows[:rows], r.out.enters[:rows]
	for i := range r.results {
		v := &r.results[i]
		v.Nulls, v.Ints, v.Floats = atMost(v.Nulls, rows), atMost(v.Ints, rows), atMost(v.Floats, rows)
		v.Wides, v.Texts = atMost(v.Wides, rows), atMost(v.Texts, rows)
	}
}

func atMost[T any](values []T, count int) []T { return values[:min(len(values), count)] }

// endInstant gives the new result of each group that was touched, in the place of its old.
func (r *revision) endInstant(at int64) {
	for _, t := range r.touched {
		t.touched = false
		row, outOfRange := r.put(t, 1)
		if outOfRange != nil {
			r.fail(1, describeOverflow(outOfRange))
		}
		if t.result != noRow && row != noRow && sameRow(r.results, int(t.result), int(row)) {
			r.unput()
			continue
		}
		if t.result != noRow {
			r.out.add(t.result, at, -1)
		}
		if row != noRow {
			r.out.add(row, at, 1)
		}
		t.result = row
	}
	r.touched = r.touched[:0]
}

// endStep drops the groups that are empty. That waits until now, since a short window empties a group and fills it again many times in a step.
func (r *revision) endStep() {
	for _, t := range r.seen {
		t.seen = false
		if t.rows != 0 || r.isTotal() {
			continue
		}
		for i := range t.cells {
			if x := t.cells[i].extra; x != nil {
				r.bags.clear(&x.values)
			}
		}
		r.groups.Delete(r.keys.Of(int(t.row)))
	}
}
