package sqlitefile

import (
	"errors"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// SQLite locks these bytes of a file. A writer takes reserved when it begins, pending
// when it wants the readers gone, and all the readers' bytes while it writes.
const (
	pendingByte  = 1 << 30
	reservedByte = pendingByte + 1
	readersFirst = pendingByte + 2
	readersSize  = 510
)

// fcntl uses the locks of an open file, which unlike a process's outlast the closing of another descriptor.
func (s *Snapshot) fcntl(command int, kind int16, start, size int64) (unix.Flock_t, error) {
	lock := unix.Flock_t{Type: kind, Start: start, Len: size}
	err := unix.FcntlFlock(s.file.Fd(), command, &lock)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		err = ErrLocked
	}
	return lock, err
}

// isHeld reports whether a writer holds the bytes, without taking them.
func (s *Snapshot) isHeld(start, size int64) bool {
	lock, err := s.fcntl(unix.F_OFD_GETLK, unix.F_RDLCK, start, size)
	return err == nil && lock.Type != unix.F_UNLCK
}

// lock takes a reader's lock. Like SQLite, it gives way to a writer that is waiting.
func (s *Snapshot) lock() error {
	if s.isHeld(pendingByte, 1) {
		return ErrLocked
	}
	_, err := s.fcntl(unix.F_OFD_SETLK, unix.F_RDLCK, readersFirst, readersSize)
	return err
}

func (s *Snapshot) unlock() {
	_, _ = s.fcntl(unix.F_OFD_SETLK, unix.F_UNLCK, readersFirst, readersSize) // closing the file would too
}

// state is what a write to the file changes.
type state struct {
	size, changed int64
	commits       [4]byte
}

func (s *Snapshot) state() (st state, err error) {
	info, err := s.file.Stat()
	if err != nil {
		return st, err
	}
	st.size, st.changed = info.Size(), info.Sys().(*syscall.Stat_t).Ctim.Nano()
	_, err = s.file.ReadAt(st.commits[:], 24)
	return st, err
}

// resting returns the state of a file that no write has half changed.
func (s *Snapshot) resting() (state, error) {
	st, err := s.state()
	switch {
	case err != nil:
		return st, err
	case s.isHeld(readersFirst, readersSize):
		return st, ErrLocked
	// A writer may have come or gone between any two of these looks.
	case s.hasJournal() && !s.isHeld(reservedByte, 1) && s.hasJournal() && !s.isHeld(reservedByte, 1) && s.isStill(st):
		return st, ErrCrashed
	case !s.isStill(st):
		return st, ErrLocked
	}
	return st, nil
}

// hasJournal reports whether there is a journal that has something to undo. One that cannot be read may.
func (s *Snapshot) hasJournal() bool {
	f, err := os.Open(s.path + "-journal")
	if err != nil {
		return !errors.Is(err, os.ErrNotExist)
	}
	defer f.Close()
	var first [1]byte
	n, _ := f.Read(first[:])
	return n == 1 && first[0] != 0
}

// isStill reports whether nothing has written to the file since it had the state. A
// writer that did so either holds its lock yet, or has counted its commit.
func (s *Snapshot) isStill(before state) bool {
	held := s.isHeld(readersFirst, readersSize)
	now, err := s.state()
	return !held && err == nil && now == before
}

// Stamp changes with each commit that is only in a file's write-ahead log.
func Stamp(path string) uint64 {
	path, _ = filepath.EvalSymlinks(path) // a file that is gone has no log
	log, err := os.Stat(path + "-wal")
	if err != nil {
		return 0
	}
	stamp := strconv.AppendInt(nil, log.Size()^log.ModTime().UnixNano(), 10)
	// A commit is written to the log first, and counts only once the index's header has it.
	if index, err := shared.open(path + "-shm"); err == nil {
		defer index.close()
		var header [48]byte
		n, _ := index.ReadAt(header[:], 0)
		stamp = append(stamp, header[:n]...)
	}
	h := fnv.New64a()
	h.Write(stamp)
	return h.Sum64()
}

// indexes lends one descriptor for each log's index. To close any other would
// drop the locks that SQLite holds there for a snapshot of ours.
type indexes struct {
	mu   sync.Mutex
	lent []*index
}

var shared indexes

type index struct {
	*os.File
	info  os.FileInfo
	users int
}

func (all *indexes) open(path string) (*index, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	for _, x := range all.lent {
		if os.SameFile(x.info, info) {
			x.users++
			return x, nil
		}
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	all.lent = append(all.lent, &index{f, info, 1})
	return all.lent[len(all.lent)-1], nil
}

func (x *index) close() {
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if x.users--; x.users == 0 {
		x.Close()
		shared.lent = slices.DeleteFunc(shared.lent, func(other *index) bool { return other == x })
	}
}
