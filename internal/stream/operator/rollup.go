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
	// pages have the cells of each group in turn, pageGroups in each.
	pages [][]cell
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
		r.rehash()
	}
	hash := uint32(maphash.Bytes(hashSeed, key))
	for i := hash; ; i++ {
		s := &r.slots[i&uint32(len(r.slots)-1)]
		if s.group == 0 {
			r.start(key, width)
			*s = slot{hash, int32(r.len())}
		} else if s.hash != hash || !bytes.Equal(r.key(int(s.group-1)), key) {
			continue
		}
		return r.cells(int(s.group-1), width)
	}
}

func (r *rollup) key(group int) []byte {
	if group == 0 {
		return r.keys[:r.ends[0]]
	}
	return r.keys[r.ends[group-1]:r.ends[group]]
}

func (r *rollup) cells(group, width int) []cell {
	return r.pages[group/pageGroups][group%pageGroups*width:][:width]
}

// start adds a group. Only the first page grows, so that a few groups take little and many are never copied.
func (r *rollup) start(key []byte, width int) {
	number := r.len() / pageGroups
	if number == len(r.pages) {
		r.pages = append(r.pages, nil)
		if number > 0 {
			r.pages[number] = slices.Grow(*sparePages.Get().(*[]cell), pageGroups*width)
		}
	}
	page := slices.Grow(r.pages[number], width)
	r.pages[number] = page[:len(page)+width]
	if r.len() == cap(r.ends) {
		r.keys, r.ends = slices.Grow(r.keys, len(r.keys)), slices.Grow(r.ends, r.len())
	}
	r.keys = append(r.keys, key...)
	r.ends = append(r.ends, len(r.keys))
}

// rehash makes four times as many slots.
func (r *rollup) rehash() {
	size := max(minSlots, 4*len(r.slots))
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

const minSlots, pageGroups = 8, 256

// sparePages have no cells, and their room is zeroed.
var sparePages = sync.Pool{New: func() any { return new([]cell) }}

// release gives up the memory of one that has been drained.
func (r *rollup) release() {
	for i := 1; i < len(r.pages); i++ {
		sparePages.Put(new(r.pages[i]))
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
		if t := cs.put(r.cells(group, len(cs))); t != nil {
			overflows = append(overflows, overflow{group, t})
		}
	}
	// The small instants after a large one must not each clear its slots.
	if len(r.slots) > minSlots*max(2*r.len(), 1) {
		r.slots = r.slots[:minSlots]
	}
	clear(r.slots)
	for i := range r.pages[:(r.len()+pageGroups-1)/pageGroups] {
		clear(r.pages[i])
		r.pages[i] = r.pages[i][:0]
	}
	r.keys, r.ends = r.keys[:0], r.ends[:0]
	return overflows
}
