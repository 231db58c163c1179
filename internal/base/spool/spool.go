// Package spool holds intermediate results. A small one stays in memory, which
// spares an SD card. A large one goes to a file that has no name, so that
// nothing is left behind however the process ends.
package spool

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

const (
	// MaxSize is the most bytes in one file.
	MaxSize = 16 << 30
	// One file may take fileMemory, and all of a pool's together poolMemory.
	fileMemory = 8 << 20
	poolMemory = 32 << 20
	// A file on disk asks every roomCheck bytes whether the disk is down to its reserve.
	roomCheck = 1 << 20
)

// Pool makes files. It is safe for concurrent use.
type Pool struct {
	dir      string
	inMemory atomic.Int64
}

// NewPool returns a pool whose large files are on the file system of dir,
// or of the temporary folder if that is empty.
func NewPool(dir string) *Pool { return &Pool{dir: cmp.Or(dir, os.TempDir())} }

// File is written by one goroutine, and read by any number, meanwhile too.
type File struct {
	pool *Pool

	mu     sync.RWMutex
	file   *os.File
	size   int64
	onDisk bool
}

// New returns an empty file.
func (p *Pool) New() (*File, error) {
	fd, err := unix.MemfdCreate("edged", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make a file in memory: %w", err)
	}
	return &File{pool: p, file: os.NewFile(uintptr(fd), "a result in memory")}, nil
}

func (f *File) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	size := f.size + int64(len(p))
	if size > MaxSize {
		return 0, fault.New(fault.Failed, "an intermediate result is larger than %d GiB", MaxSize>>30).Fix("Select fewer rows or columns.")
	}
	if !f.onDisk && (size > fileMemory || f.pool.inMemory.Load()+int64(len(p)) > poolMemory) {
		if err := f.spill(); err != nil {
			return 0, f.pool.cannotWrite(err)
		}
	}
	if f.onDisk && size/roomCheck != f.size/roomCheck {
		if err := disk.Room(f.pool.dir); err != nil {
			return 0, f.pool.cannotWrite(err)
		}
	}
	n, err := f.file.Write(p)
	f.size += int64(n)
	if !f.onDisk {
		f.pool.inMemory.Add(int64(n))
	}
	if err != nil {
		err = f.pool.cannotWrite(err)
	}
	return n, err
}

// cannotWrite returns a fault that is also an [fs.PathError], by which a copy tells it from the network's.
func (p *Pool) cannotWrite(err error) error {
	return disk.CannotWrite("an intermediate result", &fs.PathError{Op: "write", Path: p.dir, Err: err})
}

func (f *File) spill() error {
	// A node that started on a full disk may have been unable to make it.
	if err := errors.Join(os.MkdirAll(f.pool.dir, 0o700), disk.Room(f.pool.dir)); err != nil {
		return err
	}
	file, err := os.CreateTemp(f.pool.dir, "result")
	if err != nil {
		return err
	}
	err = os.Remove(file.Name())
	if err == nil {
		_, err = io.Copy(file, io.NewSectionReader(f.file, 0, f.size))
	}
	if err != nil {
		file.Close()
		return err
	}
	f.Close()
	f.file, f.onDisk = file, true
	return nil
}

// Truncate keeps the first size bytes, after which the next write goes.
func (f *File) Truncate(size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.file.Seek(size, io.SeekStart); err != nil {
		return f.pool.cannotWrite(err)
	}
	if err := f.file.Truncate(size); err != nil {
		return f.pool.cannotWrite(err)
	}
	if !f.onDisk {
		f.pool.inMemory.Add(size - f.size)
	}
	f.size = size
	return nil
}

// Size returns the bytes written.
func (f *File) Size() int64 {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.size
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.file.ReadAt(p, offset)
}

// Reader returns a reader from the start.
func (f *File) Reader() io.Reader { return io.NewSectionReader(f, 0, f.Size()) }

// Path returns a name by which this process can open the file, from its last write until Close.
func (f *File) Path() string { return PathOf(f.file) }

// PathOf returns a name by which this process can open f again.
func PathOf(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }

// Close frees the file.
func (f *File) Close() {
	// A second Close fails, and so gives nothing back twice.
	if err := f.file.Close(); err == nil && !f.onDisk {
		f.pool.inMemory.Add(-f.size)
	}
}
