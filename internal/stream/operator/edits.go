package operator

import (
	"github.com/edged/edged/internal/sql/vector"
)

// edits are changes that name their rows. A group's result enters at one instant and leaves at a later
// one, and as a single row it is filtered, projected and copied only once.
type edits struct {
	// Batch has each version of a row, and enters says how many copies of it do.
	vector.Batch
	enters []int64
	// These have each change's row of the batch, its instant and its Diff. rows is nil if each has its own, in turn.
	rows     []int32
	at, diff []int64
	arena    *vector.Arena
}

// newEdits returns none, with room for so many.
func newEdits(a *vector.Arena, count int) edits {
	return edits{rows: vector.Lend[int32](a, count), at: vector.Lend[int64](a, count), diff: vector.Lend[int64](a, count), arena: a}
}

func editsOf(c vector.Changes) edits {
	return edits{Batch: c.Batch, enters: c.Diff, at: c.At, diff: c.Diff}
}

func (e edits) changes() vector.Changes {
	if e.rows == nil {
		return vector.Changes{Batch: e.Batch, At: e.at, Diff: e.diff}
	}
	return vector.Changes{Batch: e.arena.Take(e.Batch, e.rows), At: e.at, Diff: e.diff}
}

// keep returns the changes of some of the batch's rows, which are in ascending order.
func (e edits) keep(versions []int32) edits {
	switch {
	case len(versions) == e.Rows:
		return e
	case e.rows == nil || len(versions) == 0:
		return editsOf(vector.Changes{Batch: e.Batch, At: e.at, Diff: e.diff}.Take(versions))
	}
	// places counts from 1.
	places := make([]int32, e.Rows)
	for i, version := range versions {
		places[version] = int32(i + 1)
	}
	kept := newEdits(e.arena, 2*len(versions))
	kept.Batch, kept.enters = e.arena.Take(e.Batch, versions), gather(e.enters, versions)
	for i, version := range e.rows {
		if place := places[version]; place > 0 {
			kept.add(place-1, e.at[i], e.diff[i])
		}
	}
	return kept
}

func (e *edits) add(row int32, at, diff int64) {
	e.rows, e.at, e.diff = append(e.rows, row), append(e.at, at), append(e.diff, diff)
}

// net sums the diffs of equal rows at each instant. It returns a copy of the rows for whose sums a test holds, in the
// order in which they were first seen. The changes must be sorted by instant.
func (e edits) net(wanted func(diff int64) bool) vector.Changes {
	if e.rows == nil {
		e.rows = vector.All(e.Rows)
	}
	out := edits{rows: vector.Lend[int32](e.arena, e.Rows), at: make([]int64, 0, e.Rows), diff: make([]int64, 0, e.Rows)}
	var sums []int64
	for from, to := range runs(e.at) {
		sums = append(sums[:0], e.diff[from:to]...)
		fold(e.Batch, e.rows[from:to], sums)
		for i, sum := range sums {
			if wanted(sum) {
				out.add(e.rows[from+i], e.at[from], sum)
			}
		}
	}
	return vector.Changes{Batch: e.Take(out.rows), At: out.at, Diff: out.diff}
}

// fewRows is the most that are quicker to compare in pairs than to hash.
const fewRows = 8

// fold moves the diff of each of some rows to the first that equals it.
func fold(b vector.Batch, rows []int32, diff []int64) {
	if len(rows) <= fewRows {
		for i := 1; i < len(rows); i++ {
			for first := range i {
				if sameRow(b.Columns, int(rows[first]), int(rows[i])) {
					diff[first], diff[i] = diff[first]+diff[i], 0
					break
				}
			}
		}
		return
	}
	var key []byte
	seen := make(map[string]int, len(rows))
	for i, row := range rows {
		key = b.AppendRow(key[:0], int(row))
		if first, ok := seen[string(key)]; ok {
			diff[first], diff[i] = diff[first]+diff[i], 0
		} else {
			seen[string(key)] = i
		}
	}
}
