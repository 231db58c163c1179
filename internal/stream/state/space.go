// Package state holds what a continuous query remembers: tables by key, timelines by instant, and cells.
//
// Each is a write-back cache over a [Store]. It loads what it is asked for and notes what changes, so a
// checkpoint writes only that. To spill is to checkpoint and then drop the cache.
//
// A structure's keys in the store are its name, with its length first, and then one of the tags below.
// These and their values are a stored format.
package state

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The tags of keys.
const (
	tagCell  = 'c' // a cell's value
	tagCount = 'n' // how many entries a table has
	tagEntry = 'e' // and a key: its value
	tagIndex = 'i' // and a block's number: its bounds
	tagBlock = 'b' // and a block's number: its rows
)

// MaxName is the most bytes in a structure's name.
const MaxName = 200

var errMalformed = errors.New("it is malformed")

// Store is what a space last saved. Its callbacks may use it again, and may keep the bytes that they get.
type Store interface {
	// Get returns a key's value, and whether it has one.
	Get(key []byte) (value []byte, found bool, err error)
	// Scan gives each key that has a prefix, in no order, until each returns false.
	Scan(prefix []byte, each func(key, value []byte) bool) error
	// Damaged words the error for a value that does not decode.
	Damaged(cause error) error
}

// Writer takes a space's changes, and copies the bytes. No key comes twice, and a prefix is cleared before any key in it is put.
type Writer interface {
	Put(key, value []byte)
	Delete(key []byte)
	Clear(prefix []byte)
}

// structure is a table, a timeline, a queue or a cell.
type structure interface {
	name() string
	changed() bool
	size() int64
	// write forgets no change, since the save may fail.
	write(Writer)
	saved()
	evict()
}

// Space is one query's state. One goroutine uses it at a time.
type Space struct {
	// store is nil if there is no disk.
	store      Store
	structures []structure
	err        error
}

// New returns the space that a store holds.
func New(store Store) *Space { return &Space{store: store} }

// Memory returns a space with no disk, for tests and for short work.
func Memory() *Space { return &Space{} }

// Err returns the first failure to load or to encode. Whatever was done since is void.
func (s *Space) Err() error { return s.err }

// Changed reports whether there is anything to save.
func (s *Space) Changed() bool {
	for _, st := range s.structures {
		if st.changed() {
			return true
		}
	}
	return false
}

// Size returns about how many bytes an eviction would free. It measures only what was edited since it was last called.
func (s *Space) Size() (size int64) {
	for _, st := range s.structures {
		size += st.size()
	}
	return size
}

// Save gives w what has changed, and calls commit to put that in the store. If it fails, the space is as it was.
// It must not be called while a table is being iterated.
func (s *Space) Save(w Writer, commit func() error) error {
	for _, st := range s.structures {
		st.write(w)
	}
	if s.err != nil {
		return s.err
	}
	if err := commit(); err != nil {
		return err
	}
	for _, st := range s.structures {
		st.saved()
	}
	return nil
}

// Evict drops the cache of each structure that has no unsaved change.
func (s *Space) Evict() {
	for _, st := range s.structures {
		if !st.changed() {
			st.evict()
		}
	}
}

func (s *Space) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// open returns the structure that has a name, which it makes at the first call.
func open[S structure](s *Space, name string, create func(home) S) S {
	if len(name) > MaxName {
		s.fail(fmt.Errorf("state: the name %q is too long", name))
	}
	for _, st := range s.structures {
		if st.name() != name {
			continue
		}
		if same, ok := st.(S); ok {
			return same
		}
		s.fail(fmt.Errorf("state: two kinds of structure are named %q", name))
	}
	made := create(home{s, name})
	s.structures = append(s.structures, made)
	return made
}

// home is a structure's part of the store. Its failures become the space's.
type home struct {
	space *Space
	label string
}

func (h home) name() string { return h.label }

// key appends the prefix of the keys that have a tag.
func (h home) key(buf []byte, tag byte) []byte {
	return append(append(binary.AppendUvarint(buf, uint64(len(h.label))), h.label...), tag)
}

// load decodes a key's value, and reports whether that was there and sound.
func (h home) load(tag byte, key []byte, decode func([]byte) error) bool {
	if h.space.store == nil || h.space.err != nil {
		return false
	}
	value, found, err := h.space.store.Get(append(h.key(make([]byte, 0, len(h.label)+len(key)+3), tag), key...))
	h.space.fail(err)
	return err == nil && found && h.sound(decode(value))
}

// scan gives each key that has a tag, without its prefix.
func (h home) scan(tag byte, each func(key, value []byte) bool) {
	if h.space.store == nil || h.space.err != nil {
		return
	}
	prefix := h.key(nil, tag)
	h.space.fail(h.space.store.Scan(prefix, func(key, value []byte) bool { return each(key[len(prefix):], value) }))
}

// sound reports whether a stored value decoded, and fails the space if not.
func (h home) sound(err error) bool {
	if err != nil && h.space.err == nil {
		h.space.fail(h.space.store.Damaged(fmt.Errorf("%s: %w", h.label, err)))
	}
	return err == nil
}
