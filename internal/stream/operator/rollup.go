package operator

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
)

// rollup holds groups that only grow, in memory and in the order in which they were first seen.
type rollup struct {
	// index has each group's number by its encoded keys.
	index map[string]int
	keys  []string
	// cells has those of each group in turn.
	cells []cell
	buf   []byte
}

// add takes some rows into their groups. diff has each row's copies, or is nil if all have one.
func (r *rollup) add(cs calls, keys vector.Batch, from, to int, diff []int64) {
	for row := from; row < to; row++ {
		r.buf = keys.AppendKey(r.buf[:0], row)
		group, ok := r.index[string(r.buf)]
		if !ok {
			if r.index == nil {
				r.index = make(map[string]int, cap(r.keys))
			}
			group = r.open(string(r.buf), len(cs))
			r.index[r.keys[group]] = group
		}
		if copies := entering(diff, int32(row)); copies > 0 {
			cs.add(r.cells[group*len(cs):], row, copies)
		}
	}
}

// open starts a group that add does not know of, and returns its number.
func (r *rollup) open(key string, width int) int {
	if len(r.keys) == cap(r.keys) {
		r.reserve(max(len(r.keys), 1), width)
	}
	r.keys, r.cells = append(r.keys, key), append(r.cells, make([]cell, width)...)
	return len(r.keys) - 1
}

// reserve makes room for so many more groups.
func (r *rollup) reserve(groups, width int) {
	r.keys = slices.Grow(r.keys, groups)
	r.cells = slices.Grow(r.cells, (cap(r.keys)-len(r.keys))*width)
}

// drain adds each group's keys to some columns and has the calls put its results, and then forgets them all.
// It tells overflowed the number of each group that has a sum out of range.
func (r *rollup) drain(cs calls, keys []vector.Vector, overflowed func(group int, t *vector.Type)) {
	// To clear a map costs by its greatest size, which is too much for the small instants after a large one.
	few := len(r.keys) < cap(r.keys)/fewRows
	for group, key := range r.keys {
		vector.AddValues(keys, key)
		if t := cs.put(r.cells[group*len(cs):]); t != nil {
			overflowed(group, t)
		}
		if few {
			delete(r.index, key)
		}
	}
	if !few {
		clear(r.index)
	}
	r.keys, r.cells = r.keys[:0], r.cells[:0]
}
