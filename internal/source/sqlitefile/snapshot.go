// Package sqlitefile reads an SQLite file as it was after one commit, while its
// own program goes on writing to it. It makes and changes no file beside it.
//
// With a write-ahead log in use, SQLite gives a reader a snapshot and holds no
// writer up. Without one, a reader's lock makes a writer wait, or fail if it has
// set no timeout. So the file is read with no lock, and what was read counts
// only if nothing wrote to it meanwhile. A file that is too busy for that is
// copied first, which is much quicker than to read its rows.
package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/source/finished"
)

// Magic starts every SQLite file.
const Magic = "SQLite format 3\x00"

const (
	// A copy is tried with no lock for locklessTimeout, and a writer's lock is waited out for lockTimeout.
	locklessTimeout = time.Second
	lockTimeout     = 5 * time.Second
	// lockRetry is the pause between tries, short enough to fall between a busy writer's commits.
	lockRetry = 200 * time.Microsecond
	// copyStep is how much is copied between looks for a write.
	copyStep = 1 << 20
)

// Where the file's header has its read version, which is walVersion if it uses a write-ahead log, and its count of commits.
const (
	readVersionAt, walVersion = 19, 2
	commitsAt                 = 24
)

// Why a snapshot cannot be had. None of the texts quotes data.
var (
	ErrChanged   = errors.New("its SQLite file changed while it was read")
	ErrLocked    = errors.New("its SQLite file is locked by the program that writes it")
	ErrCrashed   = errors.New("its SQLite file has a write that was cut off, and that only a writer can undo")
	ErrNotSQLite = errors.New("one of its files is not an SQLite database")
)

// Snapshot is one state of a file. It is for one goroutine.
type Snapshot struct {
	file database
	// unlocked is set if the file is read with no lock, and is its state when that began.
	unlocked *state
	conn     *sql.Conn
	closers  []func()
}

// Open returns the file's last commit. Given a pool, it copies a file that a writer
// could otherwise disturb; with none, reading it may end in ErrChanged.
func Open(ctx context.Context, path string, pool *spool.Pool) (*Snapshot, error) {
	// SQLite keeps its other files beside the real one.
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{file: database{f, path}}
	if err := s.open(ctx, pool); err != nil {
		err = s.explain(err)
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) open(ctx context.Context, pool *spool.Pool) error {
	var header [readVersionAt + 1]byte
	if _, err := s.file.ReadAt(header[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(header[:len(Magic)]) != Magic {
		return ErrNotSQLite
	}
	switch {
	case header[readVersionAt] == walVersion:
		return s.openWAL(ctx, pool)
	case pool != nil:
		return s.openCopy(ctx, pool)
	}
	return s.openInPlace(ctx, "")
}

// openWAL opens a file that has, or will have, a write-ahead log.
func (s *Snapshot) openWAL(ctx context.Context, pool *spool.Pool) error {
	// Every user of such a file holds this lock. It keeps the last writer from
	// removing the log, which SQLite would make anew under our name.
	if err := retryLocked(ctx, lockTimeout, s.file.lock); err != nil {
		return err
	}
	log, err := os.Stat(s.file.path + "-wal")
	if errors.Is(err, os.ErrNotExist) || err == nil && log.Size() == 0 && pool == nil {
		return s.openInPlace(ctx, "")
	}
	if err != nil {
		return err
	}
	index, err := walIndexes.open(s.file.path + "-shm")
	if errors.Is(err, os.ErrNotExist) {
		// No program has it open, and SQLite can index the log in memory.
		return s.openInPlace(ctx, s.file.path+"-wal")
	}
	if err != nil {
		return err
	}
	s.closers = append(s.closers, index.close)
	// An index that we may not write can be unusable for the moment in which a writer builds it.
	deadline := time.Now().Add(locklessTimeout)
	for {
		err := s.connect(ctx, s.file.path, url.Values{"readonly_shm": {"1"}})
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(finished.Tick)
	}
}

// openInPlace reads the file with no lock, and with it the write-ahead log at a path, if one is given.
func (s *Snapshot) openInPlace(ctx context.Context, log string) error {
	var before state
	err := retryLocked(ctx, lockTimeout, func() (err error) {
		before, err = s.file.committedState()
		return err
	})
	if err != nil {
		return err
	}
	finished.AwaitTick(time.Unix(0, before.changed))
	s.unlocked = &before
	files := fileSystem{mainFile: io.NewSectionReader(s.file, 0, before.size)}
	if log == "" {
		return s.connectTo(ctx, files, url.Values{"immutable": {"1"}})
	}
	f, err := os.Open(log)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { f.Close() })
	info, err := f.Stat()
	if err != nil {
		return err
	}
	files[mainFile+"-wal"] = io.NewSectionReader(f, 0, info.Size())
	return s.connectTo(ctx, files, url.Values{"_pragma": {"locking_mode(exclusive)"}})
}

// openCopy copies a file between two commits, or failing that, under a reader's lock.
func (s *Snapshot) openCopy(ctx context.Context, pool *spool.Pool) error {
	var copied *spool.File
	take := func() (err error) {
		copied, err = s.file.copyTo(pool)
		return err
	}
	err := retryLocked(ctx, locklessTimeout, take)
	if errors.Is(err, ErrLocked) {
		if err := retryLocked(ctx, lockTimeout, s.file.lock); err != nil {
			return err
		}
		err = take()
		s.file.unlock()
	}
	if err != nil {
		return err
	}
	s.closers = append(s.closers, copied.Close)
	return s.connectTo(ctx, fileSystem{mainFile: io.NewSectionReader(copied, 0, copied.Size())}, url.Values{"immutable": {"1"}})
}

// retryLocked calls try until it gives something other than ErrLocked, or the time is up.
func retryLocked(ctx context.Context, timeout time.Duration, try func() error) error {
	deadline := time.Now().Add(timeout)
	for ctx.Err() == nil {
		if err := try(); !errors.Is(err, ErrLocked) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(lockRetry)
	}
	return context.Cause(ctx)
}

// connectTo is connect for a database that SQLite sees only as the given files.
func (s *Snapshot) connectTo(ctx context.Context, files fileSystem, options url.Values) error {
	name, unregister, err := register(files)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, unregister)
	options.Set("vfs", name)
	return s.connect(ctx, mainFile, options)
}

// connect begins the one transaction in which all is read.
func (s *Snapshot) connect(ctx context.Context, path string, options url.Values) error {
	options.Set("mode", "ro")
	db, err := sql.Open("sqlite", fmt.Sprintf("file:%s?%s", (&url.URL{Path: path}).EscapedPath(), options.Encode()))
	if err != nil {
		return err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return errors.Join(err, db.Close())
	}
	// A view that sorts has nowhere to write.
	const begin = "PRAGMA cache_size = -256; PRAGMA temp_store = memory; PRAGMA trusted_schema = off; BEGIN; SELECT count(*) FROM sqlite_schema"
	if _, err := conn.ExecContext(ctx, begin); err != nil {
		return errors.Join(err, conn.Close(), db.Close())
	}
	s.conn = conn
	s.closers = append(s.closers, func() { conn.Close(); db.Close() })
	return nil
}

// explain returns ErrChanged if a write may have spoiled what was read, and else err.
func (s *Snapshot) explain(err error) error {
	if s.unlocked != nil && !s.file.isUnchanged(*s.unlocked) {
		return ErrChanged
	}
	return err
}

// Close ends the transaction, and lets go of every lock.
func (s *Snapshot) Close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
	s.file.Close()
}
