package operator

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
)

// withSpans adds the three columns of [Spans] to some rows.
func withSpans(b vector.Batch, from, to, copies []int64) vector.Batch {
	b.Columns = append(slices.Clip(b.Columns), bigints(from), bigints(to), bigints(copies))
	return b
}

// spansAlone returns the spans of rows that are each in one instant: those that were spooled, and then some more.
func spansAlone(earlier *spool, c vector.Changes) Spans {
	spans := func(c vector.Changes) vector.Batch {
		to := make([]int64, c.Rows)
		for row, at := range c.At {
			to[row] = at + 1
		}
		return withSpans(c.Batch, c.At, to, c.Diff)
	}
	return Spans{c.Types(), func(yield func(vector.Batch, error) bool) {
		for block := range earlier.all {
			if !yield(spans(block), nil) {
				return
			}
		}
		if c.Rows > 0 {
			yield(spans(c), nil)
		}
	}}
}

// span is the instants, by their indexes, for which a relation has so many copies of a row.
type span struct {
	row string
	member
	from, to int64
}

// advance takes in those of some changes that are at some instants, and returns what it holds at each.
func (r *relation) advance(c vector.Changes, instants []int64) Spans {
	// ended has the spans that a change has ended, and since the start of the one that each changed row has now.
	var ended []span
	since := map[string]int64{}
	var buf []byte
	row, _ := slices.BinarySearch(c.At, instants[0])
	for i, at := range instants {
		for ; row < c.Rows && c.At[row] == at; row++ {
			buf = c.AppendRow(buf[:0], row)
			was, encoded := r.add(buf, c.Diff[row]), string(buf)
			if from := since[encoded]; from < int64(i) && was.copies > 0 {
				ended = append(ended, span{encoded, was, from, int64(i)})
			}
			since[encoded] = int64(i)
		}
	}
	return Spans{r.types, func(yield func(vector.Batch, error) bool) {
		spans := slices.Clone(ended)
		for row, m := range r.rows.All() {
			if m.copies > 0 {
				spans = append(spans, span{row, *m, since[row], int64(len(instants))})
			}
			if len(spans) < len(ended)+bulkRows {
				continue
			}
			if !yield(r.batchOf(spans)) {
				return
			}
			spans = spans[:0]
		}
		if len(spans) > 0 {
			yield(r.batchOf(spans))
		}
	}}
}

// batchOf puts spans in the order in which their rows entered, so that a small window's list() does not change by chance.
func (r *relation) batchOf(spans []span) (vector.Batch, error) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.arrival, b.arrival) })
	b := vector.NewBatch(r.types)
	from, to, copies := make([]int64, len(spans)), make([]int64, len(spans)), make([]int64, len(spans))
	for i, s := range spans {
		if !b.AddRow(s.row) {
			return vector.Batch{}, errDamaged
		}
		from[i], to[i], copies[i] = s.from, s.to, s.copies
	}
	return withSpans(b, from, to, copies), nil
}
