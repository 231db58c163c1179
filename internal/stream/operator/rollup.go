package operator

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/edged/edged/internal/sql/vector"
)

// rollup holds groups that only grow, in memory and in the order in which they were first seen.
// It has a hash table of its own, since a map would allocate each key, and most groups are short-lived.
type rollup struct {
	// keys has each group's encoded keys in turn, and ends says where each ends.
	keys []byte
	ends []int
	// cells has those of each group in turn.
	cells []cell
	// slots are probed linearly, and at most half are used.
	slots []slot
}

type slot struct {
	hash uint32
	// group counts from 1, so that the zero slot is free.
	group int32
}

var hashSeed = maphash.MakeSeed()

func (r *rollup) len() int { return len(r.ends) }

// indexBytes returns about what its groups take besides their cells.
func (r *rollup) indexBytes() int { return len(r.keys) + 32*len(r.ends) }

// add takes some rows into their groups. diff has each row's copies, which are positive.
func (r *rollup) add(cs calls, keys *vector.Keys, from, to int, diff []int64) {
	for row := from; row < to; row++ {
		cs.add(r.find(keys.Of(row), len(cs)), row, diff[row])
	}
}

// find returns the cells of a group, which it starts if there is none. They are good until the next call.
func (r *rollup) find(key []byte, width int) []cell {
	if 2*r.len() >= len(r.slots) {
		r.rehash(2 * r.len())
	}
	hash := uint32(maphash.Bytes(hashSeed, key))
	for i := hash; ; i++ {
		s := &r.slots[i&uint32(len(r.slots)-1)]
		if s.group == 0 {
			if r.len() == cap(r.ends) {
				r.reserve(max(r.len(), 1), width)
			}
			r.keys, r.cells = append(r.keys, key...), append(r.cells, make([]cell, width)...)
			r.ends = append(r.ends, len(r.keys))
			*s = slot{hash, int32(r.len())}
		} else if s.hash != hash || !bytes.Equal(r.key(int(s.group-1)), key) {
			continue
		}
		return r.cells[int(s.group-1)*width:]
	}
}

func (r *rollup) key(group int) []byte {
	if group == 0 {
		return r.keys[:r.ends[0]]
	}
	return r.keys[r.ends[group-1]:r.ends[group]]
}

// reserve makes room for so many more groups.
func (r *rollup) reserve(groups, width int) {
	r.keys = slices.Grow(r.keys, groups*len(r.keys)/max(r.len(), 1))
	r.ends, r.cells = slices.Grow(r.ends, groups), slices.Grow(r.cells, groups*width)
}

// rehash makes slots for so many groups in all.
func (r *rollup) rehash(groups int) {
	size := minSlots
	for size <= 2*groups {
		size *= 2
	}
	old := r.slots
	r.slots = make([]slot, size)
	for _, s := range old {
		if s.group == 0 {
			continue
		}
		i := s.hash & uint32(size-1)
		for r.slots[i].group != 0 {
			i = (i + 1) & uint32(size-1)
		}
		r.slots[i] = s
	}
}

const (
	minSlots = 8
	// manyGroups is the least for which memory is used again. A few must not hold on to that of many.
	manyGroups = 1024
)

var spareRollups = sync.Pool{New: func() any { return new(rollup) }}

// begin makes room in one that has no memory, for about so many groups.
func (r *rollup) begin(groups, width int) {
	if groups >= manyGroups {
		*r = *spareRollups.Get().(*rollup)
		r.slots = nil
	}
	r.reserve(groups+groups/4, width)
	r.rehash(groups)
}

// release gives up the memory of one that has been drained.
func (r *rollup) release() {
	if cap(r.ends) >= manyGroups {
		spareRollups.Put(new(*r))
	}
	*r = rollup{}
}

// overflow is a group whose sum is out of the range of a type.
type overflow struct {
	group int
	of    *vector.Type
}

// drain adds each group's keys to some columns and has the calls put its results, and then forgets them all.
func (r *rollup) drain(cs calls, keys []vector.Vector) (overflows []overflow) {
	encoded := string(r.keys)
	for group := range r.ends {
		encoded, _ = vector.AddValues(keys, encoded)
		if t := cs.put(r.cells[group*len(cs):]); t != nil {
			overflows = append(overflows, overflow{group, t})
		}
	}
	// The small instants after a large one must not each clear its slots.
	if len(r.slots) > minSlots*max(2*r.len(), 1) {
		r.slots = r.slots[:minSlots]
	}
	clear(r.slots)
	r.keys, r.ends, r.cells = r.keys[:0], r.ends[:0], r.cells[:0]
	return overflows
}
