package state

import (
	"encoding/binary"
	"iter"
	"math"
)

// Codec says how a table's values are stored.
type Codec[V any] struct {
	Encode func(buf []byte, v *V) []byte
	// Decode fills a zero value, and may keep data.
	Decode func(data []byte, v *V) error
	// Size returns about how many bytes a value refers to. It is called once after each step that edits it, and may be nil.
	Size func(v *V) int
}

// Table maps keys of any length to values.
type Table[V any] struct {
	home
	codec Codec[V]
	cache cache[V]
	// count is the number of keys, whether or not they are cached.
	count int
	// deleted has the keys that only the store still has.
	deleted      map[string]struct{}
	deletedBytes int64
	// cleared says that nothing in the store counts any more, and stored that there is something.
	cleared, stored bool
}

// NewTable returns a space's table of that name.
func NewTable[V any](s *Space, name string, c Codec[V]) *Table[V] {
	return open(s, name, func(h home) *Table[V] {
		t := &Table[V]{home: h, codec: c}
		t.stored = h.load(tagCount, nil, func(data []byte) error {
			count, n := binary.Uvarint(data)
			if n <= 0 || count > math.MaxInt {
				return errMalformed
			}
			t.count = int(count)
			return nil
		})
		return t
	})
}

// Len returns the number of keys.
func (t *Table[V]) Len() int { return t.count }

// Get returns a key's value, which is only to be read, or nil.
func (t *Table[V]) Get(key []byte) *V {
	if e := t.find(key); e != nil {
		return &e.value
	}
	return nil
}

// Edit returns a key's value, which is zero if it is new, and marks it as changed. The pointer is good until the next save.
func (t *Table[V]) Edit(key []byte) (v *V, isNew bool) {
	e := t.find(key)
	isNew = e == nil
	if isNew {
		e = newEntry[V](key)
		_, e.stored = t.deleted[e.key]
		if e.stored {
			delete(t.deleted, e.key)
			t.deletedBytes -= int64(len(key)) + mapSlot
		}
		t.cache.add(e)
		t.count++
	}
	t.cache.touch(e)
	return &e.value, isNew
}

// Delete removes a key, if it is there.
func (t *Table[V]) Delete(key []byte) {
	e := t.find(key)
	if e == nil {
		return
	}
	t.cache.remove(e)
	t.count--
	if e.stored {
		if t.deleted == nil {
			t.deleted = map[string]struct{}{}
		}
		t.deleted[e.key] = struct{}{}
		t.deletedBytes += int64(len(key)) + mapSlot
	}
}

// Clear removes every key.
func (t *Table[V]) Clear() {
	t.cache, t.count = cache[V]{}, 0
	t.deleted, t.deletedBytes = nil, 0
	t.cleared = t.stored
}

// All gives each key and its value, which is only to be read, in no order and without filling the cache.
// Keys may be edited and deleted meanwhile. One that is added may be given or not.
func (t *Table[V]) All() iter.Seq2[string, *V] {
	return func(yield func(string, *V) bool) {
		whole := t.isWhole()
		if !whole && !t.allStored(yield) {
			return
		}
		for _, listed := range t.cache.entries() {
			// It may have been deleted meanwhile.
			e := t.cache.get([]byte(listed.key))
			if e != nil && (whole || !e.stored) && !yield(e.key, &e.value) {
				return
			}
		}
	}
}

// allStored gives the keys that the store has, and reports whether to go on.
func (t *Table[V]) allStored(yield func(string, *V) bool) bool {
	more := true
	t.scan(tagEntry, func(key, data []byte) bool {
		_, deleted := t.deleted[string(key)]
		switch e := t.cache.get(key); {
		case t.cleared:
			return false
		case e != nil:
			more = yield(e.key, &e.value)
		case !deleted:
			value := new(V)
			more = t.sound(t.codec.Decode(data, value)) && yield(string(key), value)
		}
		return more
	})
	return more
}

// isWhole reports whether every key is cached.
func (t *Table[V]) isWhole() bool { return t.cache.count == t.count }

func (t *Table[V]) find(key []byte) *entry[V] {
	if e := t.cache.get(key); e != nil || t.isWhole() {
		return e
	}
	if _, deleted := t.deleted[string(key)]; deleted {
		return nil
	}
	var e *entry[V]
	found := t.load(tagEntry, key, func(data []byte) error {
		e = newEntry[V](key)
		e.stored = true
		return t.codec.Decode(data, &e.value)
	})
	if !found {
		return nil
	}
	t.cache.add(e)
	t.cache.measure(e, t.codec.Size)
	return e
}

func (t *Table[V]) changed() bool { return t.cleared || len(t.cache.dirty) > 0 || len(t.deleted) > 0 }
func (t *Table[V]) size() int64   { return t.cache.size(t.codec.Size) + t.deletedBytes }
func (t *Table[V]) evict()        { t.cache = cache[V]{} }

func (t *Table[V]) write(w Writer) {
	if !t.changed() {
		return
	}
	prefix := t.key(make([]byte, 0, 256), tagEntry)
	if t.cleared {
		w.Clear(prefix)
	}
	for key := range t.deleted {
		w.Delete(append(prefix, key...))
	}
	var value []byte
	for _, e := range t.cache.dirty {
		value = t.codec.Encode(value[:0], &e.value)
		w.Put(append(prefix, e.key...), value)
	}
	if t.count == 0 {
		w.Delete(t.key(nil, tagCount))
	} else {
		w.Put(t.key(nil, tagCount), binary.AppendUvarint(nil, uint64(t.count)))
	}
}

func (t *Table[V]) saved() {
	t.cache.saved(t.codec.Size)
	t.deleted, t.deletedBytes = nil, 0
	t.cleared, t.stored = false, t.count > 0
}
