package sqlitefile

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/spool"
)

// SQLite locks these bytes of a file. A writer takes reserved when it begins, pending
// when it wants the readers gone, and all the readers' bytes while it writes.
const (
	pendingByte  = 1 << 30
	reservedByte = pendingByte + 1
	readersFirst = pendingByte + 2
	readersSize  = 510
)

// database is an open SQLite file, which is locked and watched as SQLite itself would.
type database struct {
	*os.File
	// path has no symbolic links.
	path string
}

// fcntl uses the locks of an open file, which unlike a process's outlast the closing of another descriptor.
func (d database) fcntl(command int, kind int16, start, size int64) (unix.Flock_t, error) {
	lock := unix.Flock_t{Type: kind, Start: start, Len: size}
	err := unix.FcntlFlock(d.Fd(), command, &lock)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		err = ErrLocked
	}
	return lock, err
}

// isHeld reports whether a writer holds the bytes, without taking them.
func (d database) isHeld(start, size int64) bool {
	lock, err := d.fcntl(unix.F_OFD_GETLK, unix.F_RDLCK, start, size)
	return err == nil && lock.Type != unix.F_UNLCK
}

// lock takes a reader's lock. Like SQLite, it gives way to a writer that is waiting.
func (d database) lock() error {
	if d.isHeld(pendingByte, 1) {
		return ErrLocked
	}
	_, err := d.fcntl(unix.F_OFD_SETLK, unix.F_RDLCK, readersFirst, readersSize)
	return err
}

func (d database) unlock() {
	_, _ = d.fcntl(unix.F_OFD_SETLK, unix.F_UNLCK, readersFirst, readersSize) // closing the file would too
}

// state is what a write to the file changes.
type state struct {
	size, changed int64
	commits       [4]byte
}

func (d database) state() (st state, err error) {
	info, err := d.Stat()
	if err != nil {
		return st, err
	}
	st.size, st.changed = info.Size(), info.Sys().(*syscall.Stat_t).Ctim.Nano()
	_, err = d.ReadAt(st.commits[:], commitsAt)
	return st, err
}

// committedState returns the state of a file that no write has half changed.
func (d database) committedState() (state, error) {
	st, err := d.state()
	switch {
	case err != nil:
		return st, err
	case d.isHeld(readersFirst, readersSize):
		return st, ErrLocked
	// A journal with no writer is hot. Each is looked at twice, since a writer may come or go between any two looks.
	case d.hasJournal() && !d.isHeld(reservedByte, 1) && d.hasJournal() && !d.isHeld(reservedByte, 1) && d.isUnchanged(st):
		return st, ErrCrashed
	case !d.isUnchanged(st):
		return st, ErrLocked
	}
	return st, nil
}

// hasJournal reports whether there is a journal that has something to undo. One that cannot be read may.
func (d database) hasJournal() bool {
	f, err := os.Open(d.path + "-journal")
	if err != nil {
		return !errors.Is(err, os.ErrNotExist)
	}
	defer f.Close()
	var first [1]byte
	n, _ := f.Read(first[:])
	return n == 1 && first[0] != 0
}

// isUnchanged reports whether nothing has written to the file since it had the state. A
// writer that did so either holds its lock yet, or has counted its commit.
func (d database) isUnchanged(before state) bool {
	held := d.isHeld(readersFirst, readersSize)
	now, err := d.state()
	return !held && err == nil && now == before
}

// copyTo copies the file, or returns ErrLocked if a write is in the way.
func (d database) copyTo(pool *spool.Pool) (*spool.File, error) {
	before, err := d.committedState()
	if err != nil {
		return nil, err
	}
	copied, err := pool.New()
	if err != nil {
		return nil, err
	}
	// Step by step, so that a spoiled copy is given up before much of it is on disk.
	for at := int64(0); at < before.size; at += copyStep {
		_, err := io.Copy(copied, io.NewSectionReader(d, at, copyStep))
		if err == nil && !d.isUnchanged(before) {
			err = ErrLocked
		}
		if err != nil {
			copied.Close()
			return nil, err
		}
	}
	return copied, nil
}
