// Package statedb keeps the state of a node's continuous queries on disk, and holds what they
// cache of it to one budget.
//
// The state of all standing queries is in one bbolt file, so that their checkpoints share syncs.
// State that need not outlive the process spills to a second one.
package statedb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

// MaxID is the most bytes in a space's ID.
const MaxID = 1024

// queryKind starts a space's name in the catalog, and its ID follows.
const queryKind = "q"

var errClosed = fault.New(fault.Failed, "the state of the continuous query is closed")

// Config says where state goes.
type Config struct {
	// Path and Scratch name the two files. Each is made when it is first needed.
	Path, Scratch string
	// Budget is about the most bytes that all spaces hold in memory.
	Budget int64
}

// DB is a node's state. It is safe for concurrent use.
type DB struct {
	budget  budget
	durable shelf
	scratch shelf

	mu sync.Mutex
	// open has the durable spaces that are in use, by name.
	open      map[string]*Stored
	scratches uint64
}

// Open checks the file, if there is one. For one that cannot be used, the error has cluster/state's ErrDamaged or ErrNewer in its chain.
func Open(cfg Config) (*DB, error) {
	db := &DB{
		budget: budget{limit: cfg.Budget, accounts: map[*account]struct{}{}}, open: map[string]*Stored{},
		durable: shelf{path: cfg.Path}, scratch: shelf{path: cfg.Scratch, scratch: true},
	}
	if _, err := os.Lstat(cfg.Path); errors.Is(err, fs.ErrNotExist) {
		return db, nil
	}
	f, err := openFile(cfg.Path)
	if err != nil {
		return nil, err
	}
	db.durable.file = f
	if err := f.finishRemovals(); err != nil && !disk.Failed(err) {
		// A full disk only leaves them for the next start.
		return nil, errors.Join(err, f.close())
	}
	return db, nil
}

// Check returns why Open would refuse a file, if it would. It writes nothing, and no process may have the file open.
func Check(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	f, err := openFile(path)
	if err != nil {
		return err
	}
	return f.close()
}

// Close ends every space. What they have not saved is lost.
func (db *DB) Close() error { return errors.Join(db.durable.close(), db.scratch.close()) }

// IDs lists the spaces that have been saved, in order.
func (db *DB) IDs() ([]string, error) {
	f := db.durable.existing()
	if f == nil {
		return nil, nil
	}
	return f.list(queryKind, false)
}

// Space opens the one with an ID, which is empty if it was never saved. It reads all of that once, to check
// it. pressed asks its owner, from any goroutine, to Save soon, and must not block.
func (db *DB) Space(id string, pressed func()) (*Stored, error) {
	s := newStored(db, &db.durable, queryKind+id)
	if err := db.claim(s); err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		s.Close()
		return nil, err
	}
	db.budget.join(&s.account, pressed)
	return s, nil
}

func (db *DB) claim(s *Stored) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.open[s.name] != nil {
		return fmt.Errorf("statedb: the space %q is already open", s.name)
	}
	db.open[s.name] = s
	return nil
}

func (db *DB) unclaim(s *Stored) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.open[s.name] == s {
		delete(db.open, s.name)
	}
}

// Scratch returns a new space that is never synced, and is gone once it is closed.
func (db *DB) Scratch(pressed func()) *Stored {
	db.mu.Lock()
	db.scratches++
	name := queryKind + strconv.FormatUint(db.scratches, 10)
	db.mu.Unlock()
	s := newStored(db, &db.scratch, name)
	db.budget.join(&s.account, pressed)
	return s
}

// Remove deletes a space, even one that is damaged. If that is open it can no longer be saved, and no Save of it may be under way.
func (db *DB) Remove(id string) error {
	name := queryKind + id
	if f := db.durable.existing(); f != nil {
		if err := f.remove(name); err != nil {
			return err
		}
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if s := db.open[name]; s != nil {
		s.ended.Store(true)
		delete(db.open, name)
	}
	return nil
}
