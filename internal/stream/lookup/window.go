package lookup

import (
	"fmt"
	"iter"
	"slices"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// batchRows is the most rows that are spooled, or dealt out, at once.
const batchRows = 8192

// instants are those of a question from one index up to another.
type instants struct{ from, to int64 }

func (in instants) count() int64 { return max(in.to-in.from, 0) }

func (in instants) overlap(o instants) instants {
	return instants{max(in.from, o.from), min(in.to, o.to)}
}

// window is a copy of an input's [operator.Spans]. DuckDB may scan a table several times at once,
// and a query's state allows one reader at a time. A large one is on disk.
type window struct {
	// types are those of its own columns.
	types  []vector.Type
	file   *spool.File
	blocks []block
	// dealt is how many rows it holds at all instants together.
	dealt int64
}

// block is some spans in the file: changes whose At is the first instant, whose Diff
// is the copies, and whose last column is the number of instants.
type block struct {
	offset, size int64
	covers       instants
}

// copyWindow reads some spans once. The caller closes the file.
func copyWindow(spans operator.Spans, pool *spool.Pool) (*window, error) {
	file, err := pool.New()
	if err != nil {
		return nil, err
	}
	w := &window{types: spans.Types, file: file}
	for batch, err := range spans.Each {
		for from := 0; err == nil && from < batch.Rows; from += batchRows {
			err = w.add(batch.Slice(from, min(from+batchRows, batch.Rows)))
		}
		if err != nil {
			file.Close()
			return nil, err
		}
	}
	return w, nil
}

func (w *window) add(spans vector.Batch) error {
	width := len(w.types)
	first, end, copies := spans.Columns[width].Ints, spans.Columns[width+1].Ints, spans.Columns[width+2].Ints
	lengths := vector.Vector{Type: vector.Bigint, Ints: make([]int64, spans.Rows)}
	for i := range lengths.Ints {
		if copies[i] < 0 {
			return fmt.Errorf("a window holds %d copies of a row", copies[i])
		}
		lengths.Ints[i] = instants{first[i], end[i]}.count()
		w.dealt += lengths.Ints[i] * copies[i]
	}
	rows := vector.Batch{Columns: append(spans.Columns[:width:width], lengths), Rows: spans.Rows}
	data := vector.Changes{Batch: rows, At: first, Diff: copies}.Encode(nil)
	w.blocks = append(w.blocks, block{w.file.Size(), int64(len(data)), instants{slices.Min(first), slices.Max(end)}})
	_, err := w.file.Write(data)
	return err
}

func (w *window) read(b block) (vector.Changes, error) {
	data := make([]byte, b.size)
	if _, err := w.file.ReadAt(data, b.offset); err != nil {
		return vector.Changes{}, err
	}
	return vector.DecodeChanges(append(slices.Clip(w.types), vector.Bigint), data)
}

// deal yields each copy of each row for each of some instants that holds it. If they are to
// be numbered, a last column has the instant's place among those.
func (w *window) deal(wanted instants, numbered bool) iter.Seq2[vector.Batch, error] {
	return func(yield func(vector.Batch, error) bool) {
		for _, b := range w.blocks {
			if b.covers.overlap(wanted).count() == 0 {
				continue
			}
			spans, err := w.read(b)
			if err != nil {
				yield(vector.Batch{}, err)
				return
			}
			own := vector.Batch{Columns: spans.Columns[:len(w.types)]}
			for rows, places := range expand(spans, wanted) {
				dealt := own.Take(rows)
				if numbered {
					dealt.Columns = append(dealt.Columns, vector.Vector{Type: vector.Bigint, Ints: places})
				}
				if !yield(dealt, nil) {
					return
				}
			}
		}
	}
}

// expand yields the rows of a block to deal out, and their instants' places, in buffers that it uses again.
func expand(spans vector.Changes, wanted instants) iter.Seq2[[]int32, []int64] {
	return func(yield func([]int32, []int64) bool) {
		var rows []int32
		var places []int64
		for row, length := range spans.Columns[len(spans.Columns)-1].Ints {
			held := wanted.overlap(instants{spans.At[row], spans.At[row] + length})
			for at := held.from; at < held.to; at++ {
				for range spans.Diff[row] {
					rows, places = append(rows, int32(row)), append(places, at-wanted.from)
					if len(rows) < batchRows {
						continue
					}
					if !yield(rows, places) {
						return
					}
					rows, places = rows[:0], places[:0]
				}
			}
		}
		yield(rows, places)
	}
}

// columnsOf returns those of an input's table.
func columnsOf(types []vector.Type, numbered bool) []catalog.Column {
	var columns []catalog.Column
	for i, t := range types {
		columns = append(columns, catalog.Column{Name: fmt.Sprint("c", i), Type: t.Name})
	}
	if numbered {
		columns = append(columns, catalog.Column{Name: plan.InstantColumn, Type: vector.Bigint.Name})
	}
	return columns
}
