package state

import (
	"unsafe"
)

// mapSlot is about what an index or a map takes for each key, with its spare room.
const mapSlot = 48

type entry[V any] struct {
	key   string
	short [24]byte
	value V
	// bytes is its size when it was last measured.
	bytes int
	// slot is its place in the dirty list, from 1, or 0 if it is clean.
	slot int32
	// stored says that the store has its key.
	stored bool
}

// cache is the entries of a table that are in memory.
type cache[V any] struct {
	index[V]
	// dirty has those that are unsaved. The first measured of them have not been edited since they were measured.
	dirty    []*entry[V]
	measured int32
	bytes    int64
}

// touch marks an entry as dirty and unmeasured.
func (c *cache[V]) touch(e *entry[V]) {
	switch {
	case e.slot == 0:
		c.dirty = append(c.dirty, e)
		e.slot = int32(len(c.dirty))
	case e.slot <= c.measured:
		c.move(e, c.measured)
		c.measured--
	}
}

// move swaps a dirty entry with the one in a slot.
func (c *cache[V]) move(e *entry[V], slot int32) {
	other := c.dirty[slot-1]
	c.dirty[slot-1], c.dirty[e.slot-1] = e, other
	other.slot, e.slot = e.slot, slot
}

func (c *cache[V]) remove(e *entry[V]) {
	if e.slot != 0 {
		last := len(c.dirty) - 1
		c.touch(e)
		c.move(e, int32(last+1))
		c.dirty[last] = nil
		c.dirty = c.dirty[:last]
	}
	c.bytes -= int64(e.bytes)
	if c.index.remove(e) {
		c.dirty = append([]*entry[V](nil), c.dirty...)
	}
}

func (c *cache[V]) measure(e *entry[V], sizeOf func(*V) int) {
	bytes := int(unsafe.Sizeof(*e)) + mapSlot
	if len(e.key) > len(e.short) {
		bytes += len(e.key)
	}
	if sizeOf != nil {
		bytes += sizeOf(&e.value)
	}
	c.bytes += int64(bytes - e.bytes)
	e.bytes = bytes
}

func (c *cache[V]) size(sizeOf func(*V) int) int64 {
	for _, e := range c.dirty[c.measured:] {
		c.measure(e, sizeOf)
	}
	c.measured = int32(len(c.dirty))
	return c.bytes
}

// saved marks every entry as clean.
func (c *cache[V]) saved(sizeOf func(*V) int) {
	for _, e := range c.dirty {
		c.measure(e, sizeOf)
		e.slot, e.stored = 0, true
	}
	c.dirty, c.measured = nil, 0
}
