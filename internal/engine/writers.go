package engine

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// maxWatched is how many of other users' files are watched: those that changed last.
const maxWatched = 1024

// isOpenForWriting asks for a lease, which is refused while there is a writer. The kernel gives
// leases only to a file's owner, so other files are watched. It knows nothing of another machine's writers.
func isOpenForWriting(f file) (open, known bool) {
	opened, err := os.Open(f.path)
	if err != nil {
		return false, false
	}
	// To close it ends the lease, before any program can have to wait for it long.
	defer opened.Close()
	var disk unix.Statfs_t
	if unix.Fstatfs(int(opened.Fd()), &disk) != nil {
		return false, false
	}
	switch uint32(disk.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC:
		return false, false
	}
	_, err = unix.FcntlInt(opened.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if open = errors.Is(err, unix.EAGAIN); open || err == nil {
		return open, true
	}
	return watched.isOpen(f)
}

// watches tells by inotify whether a file was closed after it was last written to.
type watches struct {
	mu sync.Mutex
	fd int
	// files is by watch descriptor, and nil until fd is open.
	files map[int]*watch
	// floor is when the last file to be given up had changed.
	floor int64
}

type watch struct {
	changed     int64
	open, known bool
}

// watched is shared by the process's engines, since a user may have few inotify descriptors.
var watched watches

// isOpen starts to watch a file, of which nothing is known until it is next written to.
func (w *watches) isOpen(f file) (open, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.files == nil {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return false, false
		}
		w.fd, w.files = fd, map[int]*watch{}
	}
	if len(w.files) >= maxWatched && f.changed <= w.floor {
		return false, false
	}
	id, err := unix.InotifyAddWatch(w.fd, f.path, unix.IN_MODIFY|unix.IN_CLOSE_WRITE)
	if err != nil {
		return false, false
	}
	if w.files[id] == nil {
		w.files[id] = new(watch)
	}
	state := w.files[id]
	state.changed = f.changed
	w.drain()
	if len(w.files) > maxWatched {
		w.dropOldest(id)
	}
	return state.open, state.known
}

// drain takes the events that are waiting. Those of a watched file carry no name, and so have one size.
func (w *watches) drain() {
	var buffer [256 * unix.SizeofInotifyEvent]byte
	for {
		n, err := unix.Read(w.fd, buffer[:])
		if err != nil || n == 0 {
			return
		}
		for event := buffer[:n]; len(event) > 0; event = event[unix.SizeofInotifyEvent:] {
			id, mask := int(int32(binary.NativeEndian.Uint32(event))), binary.NativeEndian.Uint32(event[4:])
			switch state := w.files[id]; {
			case mask&unix.IN_Q_OVERFLOW != 0:
				for _, state := range w.files {
					state.open, state.known = false, false
				}
			case mask&unix.IN_IGNORED != 0:
				delete(w.files, id)
			case state != nil:
				state.open, state.known = mask&unix.IN_MODIFY != 0, true
			}
		}
	}
}

// dropOldest gives up the file that changed first, starting its search from a watched one.
func (w *watches) dropOldest(oldest int) {
	for id, state := range w.files {
		if w.files[oldest] == nil || state.changed < w.files[oldest].changed {
			oldest = id
		}
	}
	w.floor = w.files[oldest].changed
	delete(w.files, oldest)
	_, _ = unix.InotifyRmWatch(w.fd, uint32(oldest)) // fails only if the file is gone, and its watch with it
}
