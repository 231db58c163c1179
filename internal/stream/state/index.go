package state

import (
	"hash/maphash"
	"unsafe"
)

// index finds entries by their keys. A map would keep each key apart from its entry, and so miss the processor's
// cache twice as often, and would never give memory back.
type index[V any] struct {
	// slots are probed linearly. They are a power of two, of which at most half are used.
	slots []slot[V]
	count int
}

type slot[V any] struct {
	hash  uint64
	entry *entry[V]
}

const minSlots = 4

var hashSeed = maphash.MakeSeed()

// newEntry returns one that has a copy of a key, within itself if that is short.
func newEntry[V any](key []byte) *entry[V] {
	e := new(entry[V])
	if len(key) <= len(e.short) {
		e.key = unsafe.String(&e.short[0], copy(e.short[:], key))
	} else {
		e.key = string(key)
	}
	return e
}

func (x *index[V]) mask() uint64 { return uint64(len(x.slots) - 1) }

// get returns a key's entry, or nil.
func (x *index[V]) get(key []byte) *entry[V] {
	if x.count == 0 {
		return nil
	}
	hash := maphash.Bytes(hashSeed, key)
	for i := hash; ; i++ {
		if s := &x.slots[i&x.mask()]; s.entry == nil || s.hash == hash && s.entry.key == string(key) {
			return s.entry
		}
	}
}

// add takes an entry whose key it lacks.
func (x *index[V]) add(e *entry[V]) {
	x.count++
	if 2*x.count > len(x.slots) {
		x.resize(max(2*len(x.slots), minSlots))
	}
	x.place(slot[V]{maphash.String(hashSeed, e.key), e})
}

func (x *index[V]) place(s slot[V]) {
	i := s.hash & x.mask()
	for x.slots[i].entry != nil {
		i = (i + 1) & x.mask()
	}
	x.slots[i] = s
}

func (x *index[V]) resize(size int) {
	old := x.slots
	x.slots = make([]slot[V], size)
	for _, s := range old {
		if s.entry != nil {
			x.place(s)
		}
	}
}

// remove takes out an entry that it has, and reports whether it has then shrunk.
func (x *index[V]) remove(e *entry[V]) (shrunk bool) {
	mask := x.mask()
	hole := maphash.String(hashSeed, e.key) & mask
	for x.slots[hole].entry != e {
		hole = (hole + 1) & mask
	}
	// Each later slot of the run moves back, unless that would put it before where its search begins.
	for i := (hole + 1) & mask; x.slots[i].entry != nil; i = (i + 1) & mask {
		if (i-x.slots[i].hash)&mask >= (i-hole)&mask {
			x.slots[hole], hole = x.slots[i], i
		}
	}
	x.slots[hole] = slot[V]{}
	x.count--
	const keptSlots = 128
	shrunk = len(x.slots) > keptSlots && x.count < len(x.slots)/16
	if shrunk {
		x.resize(len(x.slots) / 4)
	}
	return shrunk
}

// entries lists all that it has now.
func (x *index[V]) entries() []*entry[V] {
	all := make([]*entry[V], 0, x.count)
	for _, s := range x.slots {
		if s.entry != nil {
			all = append(all, s.entry)
		}
	}
	return all
}
