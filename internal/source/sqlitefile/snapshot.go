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
	"time"

	"github.com/edged/edged/internal/base/spool"
)

// Magic starts every SQLite file.
const Magic = "SQLite format 3\x00"

const (
	// A copy is tried with no lock for lockless, and a writer's lock is waited out for patience.
	lockless = time.Second
	patience = 5 * time.Second
	copyStep = 1 << 20
	// tick is more than the step in which file times move.
	tick = 20 * time.Millisecond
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
	path string
	file *os.File
	// unlocked is set if the file is read with no lock, and is its state when that began.
	unlocked *state
	conn     *sql.Conn
	closers  []func()
}

// Open returns the file's last commit. Given a pool, it copies a file that a writer
// could otherwise disturb; with none, reading it may end in ErrChanged.
func Open(ctx context.Context, path string, pool *spool.Pool) (s *Snapshot, err error) {
	s = new(Snapshot)
	// SQLite keeps its other files beside the real one.
	if s.path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	if s.file, err = os.Open(s.path); err != nil {
		return nil, err
	}
	if err := s.open(ctx, pool); err != nil {
		err = s.explain(err)
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) open(ctx context.Context, pool *spool.Pool) error {
	var header [20]byte
	if _, err := s.file.ReadAt(header[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if string(header[:len(Magic)]) != Magic {
		return ErrNotSQLite
	}
	const walVersion = 2
	switch {
	case header[19] == walVersion:
		return s.openLogged(ctx, pool)
	case pool != nil:
		return s.openCopy(ctx, pool)
	}
	return s.openInPlace(ctx, "")
}

// openLogged opens a file that has, or will have, a write-ahead log.
func (s *Snapshot) openLogged(ctx context.Context, pool *spool.Pool) error {
	// Every user of such a file holds this lock. It keeps the last writer from
	// removing the log, which SQLite would make anew under our name.
	if err := await(ctx, patience, s.lock); err != nil {
		return err
	}
	log, err := os.Stat(s.path + "-wal")
	if errors.Is(err, os.ErrNotExist) || err == nil && log.Size() == 0 && pool == nil {
		return s.openInPlace(ctx, "")
	} else if err != nil {
		return err
	}
	index, err := shared.open(s.path + "-shm")
	if errors.Is(err, os.ErrNotExist) {
		// No program has it open, and SQLite can index the log in memory.
		return s.openInPlace(ctx, s.path+"-wal")
	} else if err != nil {
		return err
	}
	s.closers = append(s.closers, index.close)
	// An index that we may not write can be unusable for the moment in which a writer builds it.
	for end := time.Now().Add(lockless); ; time.Sleep(tick) {
		if err := s.connect(ctx, s.path, url.Values{"readonly_shm": {"1"}}); err == nil || ctx.Err() != nil || time.Now().After(end) {
			return err
		}
	}
}

func (s *Snapshot) openInPlace(ctx context.Context, log string) error {
	var before state
	if err := await(ctx, patience, func() (err error) { before, err = s.resting(); return err }); err != nil {
		return err
	}
	// A write within the tick of the last would not show.
	time.Sleep(min(time.Until(time.Unix(0, before.changed).Add(tick)), tick))
	s.unlocked = &before
	files := view{mainFile: io.NewSectionReader(s.file, 0, before.size)}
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
	take := func() error {
		before, err := s.resting()
		if err != nil {
			return err
		}
		if copied, err = pool.New(); err != nil {
			return err
		}
		// Step by step, so that a spoiled copy is given up before much of it is on disk.
		for at := int64(0); at < before.size && err == nil; at += copyStep {
			if _, err = io.Copy(copied, io.NewSectionReader(s.file, at, copyStep)); err == nil && !s.isStill(before) {
				err = ErrLocked
			}
		}
		if err != nil {
			copied.Close()
		}
		return err
	}
	err := await(ctx, lockless, take)
	if errors.Is(err, ErrLocked) {
		if err = await(ctx, patience, s.lock); err == nil {
			err = take()
			s.unlock()
		}
	}
	if err != nil {
		return err
	}
	s.closers = append(s.closers, copied.Close)
	return s.connectTo(ctx, view{mainFile: io.NewSectionReader(copied, 0, copied.Size())}, url.Values{"immutable": {"1"}})
}

// await calls try until it gives something other than ErrLocked, or the time is up.
func await(ctx context.Context, limit time.Duration, try func() error) error {
	for end := time.Now().Add(limit); ctx.Err() == nil; time.Sleep(200 * time.Microsecond) {
		if err := try(); !errors.Is(err, ErrLocked) || time.Now().After(end) {
			return err
		}
	}
	return context.Cause(ctx)
}

func (s *Snapshot) connectTo(ctx context.Context, files view, options url.Values) error {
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
	s.conn, s.closers = conn, append(s.closers, func() { conn.Close(); db.Close() })
	return nil
}

// explain returns ErrChanged if a write may have spoiled what was read, and else err.
func (s *Snapshot) explain(err error) error {
	if s.unlocked != nil && !s.isStill(*s.unlocked) {
		return ErrChanged
	}
	return err
}

// Close ends the transaction, and lets go of every lock.
func (s *Snapshot) Close() {
	for i := len(s.closers) - 1; i >= 0; i-- {
		s.closers[i]()
	}
	s.file.Close()
}
