package state

import "github.com/edged/edged/internal/base/wire"

// Cell is one small value, which is stored in msgpack and never evicted.
type Cell[V any] struct {
	home
	value V
	dirty bool
}

// NewCell returns a space's cell of that name. A new one holds the zero value.
func NewCell[V any](s *Space, name string) *Cell[V] {
	return open(s, name, func(h home) *Cell[V] {
		c := &Cell[V]{home: h}
		h.load(tagCell, nil, func(data []byte) error { return wire.Unmarshal(data, &c.value) })
		return c
	})
}

// Get returns the value. A change to a slice or a map in it is saved only after a Set.
func (c *Cell[V]) Get() V { return c.value }

// Set replaces the value.
func (c *Cell[V]) Set(value V) { c.value, c.dirty = value, true }

func (c *Cell[V]) changed() bool { return c.dirty }
func (c *Cell[V]) size() int64   { return 0 }
func (c *Cell[V]) saved()        { c.dirty = false }
func (c *Cell[V]) evict()        {}

func (c *Cell[V]) write(w Writer) {
	if !c.dirty {
		return
	}
	data, err := wire.Marshal(&c.value)
	c.space.fail(err)
	w.Put(c.key(nil, tagCell), data)
}
