package state

import (
	"errors"
	"hash/fnv"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

const (
	claimsFile = "claims"
	turnClaim  = "turn"
	// turnTimeout keeps a suspended process from stopping the others for good.
	turnTimeout = 10 * time.Second
	turnPoll    = 2 * time.Millisecond
)

// ErrClaimed is the error for a claim that another holds.
var ErrClaimed = errors.New("it is claimed")

// Claims orders the processes that share a user's folder, which has no daemon. Each claim
// is a lock on one byte of an empty file, which the kernel frees however its holder ends.
type Claims struct{ folder, path string }

// Claims returns the folder's.
func (f Folder) Claims() Claims { return Claims{string(f), f.Path(claimsFile)} }

func byteOf(name string, kind int16) *unix.Flock_t {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return &unix.Flock_t{Type: kind, Start: int64(hash.Sum64() >> 2), Len: 1}
}

// Take claims a name for the caller alone, in this process and all others, until
// release is called or the process ends.
func (c Claims) Take(name string) (release func(), err error) {
	file, err := os.OpenFile(c.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, disk.CannotWrite(c.path, err)
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, byteOf(name, unix.F_WRLCK)); err != nil {
		file.Close()
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			return nil, ErrClaimed
		}
		return nil, disk.CannotWrite(c.path, err)
	}
	return func() {
		// A child between fork and exec shares the descriptor, so closing is not enough.
		_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, byteOf(name, unix.F_UNLCK))
		file.Close()
	}, nil
}

// Held reports whether anyone holds a claim. To ask keeps nobody from taking it.
func (c Claims) Held(name string) bool {
	file, err := os.Open(c.path)
	if err != nil {
		return false
	}
	defer file.Close()
	lock := byteOf(name, unix.F_WRLCK)
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, lock) == nil && lock.Type != unix.F_UNLCK
}

// InTurn runs change while no other caller does. A user's processes write all files
// but a job's own in this way, in place of holding [Folder.Lock].
func (c Claims) InTurn(change func() error) error {
	for deadline := time.Now().Add(turnTimeout); time.Now().Before(deadline); time.Sleep(turnPoll) {
		release, err := c.Take(turnClaim)
		if err == nil {
			defer release()
			return change()
		}
		if !errors.Is(err, ErrClaimed) {
			return err
		}
	}
	return fault.New(fault.Failed, "another edged has been writing to %s for %v", c.folder, turnTimeout).Fix("See whether it is suspended.")
}
