package statedb

import (
	"bytes"
	"sync/atomic"

	"github.com/edged/edged/internal/stream/state"
)

// Stored is a space and its place on disk. One goroutine uses it at a time.
type Stored struct {
	*state.Space
	db      *DB
	shelf   *shelf
	name    string
	account account
	record  []byte
	// ended is set once it is closed or removed.
	ended atomic.Bool

	// file is nil, and number 0, until it has something there.
	file   *file
	number uint64
	// journaled says that part of its last save is still in the journal.
	journaled bool
}

func newStored(db *DB, on *shelf, name string) *Stored {
	s := &Stored{db: db, shelf: on, name: name}
	s.Space = state.New(store{s})
	return s
}

// load finds what was last saved.
func (s *Stored) load() error {
	f := s.shelf.existing()
	if f == nil {
		return nil
	}
	found, err := f.inspect(s.name)
	if found.number != 0 {
		s.file, s.number, s.record = f, found.number, found.record
	}
	return err
}

// Record returns the one that was last saved, or nil.
func (s *Stored) Record() []byte { return s.record }

// Pressed reports whether the space should be saved, so that it gives up its memory. Its owner asks after each step.
func (s *Stored) Pressed() bool { return s.db.budget.charge(&s.account, s.Size()) }

// Save stores what has changed and a record, which it keeps, atomically. Saves that come together share a commit.
// It then evicts the space, if that is pressed. After an error the space is whole, and can be saved later.
func (s *Stored) Save(record []byte) error {
	var b batch
	if !bytes.Equal(record, s.record) {
		b.setRecord(record)
	}
	if err := s.Space.Save(&b, func() error { return s.commit(&b) }); err != nil {
		return err
	}
	s.record = record
	// The save is durable by now. If its journal cannot be applied, the next read or save tries again and says why.
	if s.settle() == nil && s.Pressed() {
		s.Evict()
		s.db.budget.relieve(&s.account, s.Size())
	}
	return nil
}

func (s *Stored) commit(b *batch) error {
	if err := s.settle(); err != nil {
		return err
	}
	if b.isEmpty() && (s.number != 0 || s.shelf.scratch) {
		return nil
	}
	if s.file == nil {
		f, err := s.shelf.needed()
		if err != nil {
			return err
		}
		s.file = f
	}
	number, journaled, err := s.file.save(s.name, b.chunks())
	if err == nil {
		s.number, s.journaled = number, journaled
	}
	return err
}

// settle makes the file ready for the space's next read or save.
func (s *Stored) settle() error {
	if s.ended.Load() {
		return errClosed
	}
	if !s.journaled {
		return nil
	}
	err := s.file.applyJournal(s.name)
	s.journaled = err != nil
	return err
}

// Close drops what is unsaved, and all of a scratch space.
func (s *Stored) Close() {
	s.db.budget.leave(&s.account)
	if s.ended.Swap(true) {
		return
	}
	if !s.shelf.scratch {
		s.db.unclaim(s)
	} else if s.file != nil {
		s.shelf.release(s.file, s.name)
	}
}

// store is the [state.Store] of a space.
type store struct{ *Stored }

func (s store) Get(key []byte) (value []byte, found bool, err error) {
	if err := s.settle(); err != nil || s.number == 0 {
		return nil, false, err
	}
	short, rest := shorten(key)
	err = s.file.view(func(t *tree) (err error) {
		value, found, err = t.get(spacePrefix(s.number), append([]byte{tagState}, short...))
		value = bytes.Clone(value)
		return err
	})
	if err != nil || !found || len(rest) == 0 {
		return value, found, err
	}
	_, value, ok := lengthen(short, value)
	if !ok {
		return nil, false, s.Damaged(errMalformed)
	}
	return value, true, nil
}

func (s store) Scan(prefix []byte, each func(key, value []byte) bool) error {
	if err := s.settle(); err != nil || s.number == 0 {
		return err
	}
	space := append(spacePrefix(s.number), tagState)
	sound := true
	err := s.file.scan(append(bytes.Clone(space), prefix...), func(short, stored []byte) bool {
		var key, value []byte
		key, value, sound = lengthen(short[len(space):], stored)
		return sound && each(key, value)
	})
	if !sound {
		return s.Damaged(errMalformed)
	}
	return err
}

func (s store) Damaged(cause error) error { return damaged(s.shelf.path, cause) }
