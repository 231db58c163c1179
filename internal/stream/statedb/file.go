package statedb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	folder "github.com/edged/edged/internal/cluster/state"
)

const (
	// mappedBytes is about the most of a file's mapping that counts as the process's memory. The kernel caches the rest as it can.
	mappedBytes = 24 << 20
	// fill is how full a page is left when it splits. Most saves add runs of keys, for which bbolt's half would waste the disk.
	fill = 0.8
	// lockTimeout is how long another process may have the file.
	lockTimeout = time.Second
)

// file is an open one.
type file struct {
	path        string
	bolt        *bolt.DB
	commitBytes int64
	// touched is about how much of the mapping has been read since it was last released.
	touched atomic.Int64
	// broken is set once nothing more may be read or written.
	broken atomic.Pointer[error]

	// turn is held by whoever commits.
	turn    chan struct{}
	mu      sync.Mutex
	waiting []*request
}

func damaged(path string, cause error) error {
	return fault.New(fault.Failed, "%s is damaged: %v", path, cause).
		Fix("Check the disk, and restore the file from a backup. Or else drop the standing queries that fail, or remove the file with them all, and create them again.").
		Wrap(folder.ErrDamaged)
}

func mapFile(path, name string, scratch bool) (*file, error) {
	db, err := bolt.Open(name, 0o600, &bolt.Options{
		Timeout: lockTimeout, FreelistType: bolt.FreelistMapType, NoStatistics: true, NoSync: scratch, NoGrowSync: scratch,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fault.New(fault.Failed, "another process has %s open", path).Fix("Stop that one first.")
	}
	if err != nil {
		return nil, disk.CannotWrite(path, err)
	}
	return &file{path: path, bolt: db, commitBytes: commitBytes, turn: make(chan struct{}, 1)}, nil
}

// createFile makes a file under another name, so that one which is empty or cut short is always damaged.
// A scratch file keeps no name, so not even a crash leaves it behind.
func createFile(path string, scratch bool) (*file, error) {
	dir, temp := filepath.Dir(path), path+".new"
	if err := errors.Join(disk.MakeDir(dir, 0o700), disk.Room(dir)); err != nil {
		return nil, disk.CannotWrite(path, err)
	}
	if err := os.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, disk.CannotWrite(path, err)
	}
	defer os.Remove(temp)
	f, err := mapFile(path, temp, scratch)
	if err != nil {
		return nil, err
	}
	err = f.bolt.Update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucket(bucketName)
		if err != nil {
			return err
		}
		return b.Put(headerKey, seal(headerKey, header{}.encode()))
	})
	if err == nil && !scratch {
		err = errors.Join(os.Rename(temp, path), disk.SyncDir(dir))
	}
	if err != nil {
		return nil, disk.CannotWrite(path, errors.Join(err, f.close()))
	}
	return f, nil
}

// openFile checks a file's pages, its version and its catalog. It writes nothing.
func openFile(path string) (*file, error) {
	if err := checkPages(path); err != nil {
		return nil, err
	}
	f, err := mapFile(path, path, false)
	if err != nil {
		return nil, err
	}
	var h header
	err = f.view(func(t *tree) (err error) {
		var version uint64
		h, version, err = t.header()
		if err == nil && version != formatVersion {
			return folder.Newer(path, int(min(version, 1<<30)), formatVersion)
		}
		return err
	})
	if err == nil {
		err = f.verify(catalogPrefix, h.digest)
	}
	if err != nil {
		_ = f.close() // nothing was written
		return nil, err
	}
	return f, nil
}

func (f *file) close() error { return disk.CannotWrite(f.path, f.bolt.Close()) }

func (f *file) view(read func(*tree) error) error { return f.transact(false, read) }

func (f *file) update(edit func(*tree) error) error { return f.transact(true, edit) }

// transact runs work in a transaction. Any error of work's that is no fault is taken for damage.
func (f *file) transact(writes bool, work func(*tree) error) (err error) {
	if broken := f.broken.Load(); broken != nil {
		return *broken
	}
	// bbolt panics at a bad page, and a bad sector under its mapping is a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(f.path, fmt.Errorf("%v", cause))
			f.broken.Store(new(err))
		}
	}()
	tx, err := f.bolt.Begin(writes)
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return errClosed
	}
	if err != nil {
		return disk.CannotRead(f.path, err)
	}
	defer func() { _ = tx.Rollback() }() // it fails only after a commit
	t := &tree{bucket: tx.Bucket(bucketName), touch: func(bytes int) { f.touch(tx, bytes) }}
	if t.bucket == nil {
		return damaged(f.path, errDigest)
	}
	t.bucket.FillPercent = fill
	err = work(t)
	if _, worded := errors.AsType[*fault.Error](err); err != nil && !worded {
		return damaged(f.path, err)
	}
	if err != nil || !writes {
		return err
	}
	return f.finish(tx)
}

// finish commits. After an error the file is as it was, or else of no more use.
func (f *file) finish(tx *bolt.Tx) error {
	id := tx.ID()
	failure := tx.Commit()
	if failure == nil {
		return nil
	}
	// If only the last sync failed, the commit can be read and yet may not last.
	undone := false
	err := f.bolt.View(func(tx *bolt.Tx) error {
		undone = tx.ID() < id
		return nil
	})
	failure = disk.CannotWrite(f.path, failure)
	if err != nil || !undone {
		e := fault.From(failure)
		failure = e.Fix("%s Then start the node again.", e.Remedy).Wrap(failure)
		f.broken.Store(&failure)
	}
	return failure
}

// touch releases the mapping's pages whenever many may have been read. The transaction keeps the mapping in place.
func (f *file) touch(tx *bolt.Tx, bytes int) {
	if f.touched.Add(int64(bytes)) < mappedBytes {
		return
	}
	f.touched.Store(0)
	if size := tx.Size(); size > mappedBytes {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, f.bolt.Info().Data, uintptr(size), unix.MADV_DONTNEED) // it is only advice
	}
}
