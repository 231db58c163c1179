package tables

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// maxWatched is how many folders with other users' files are watched.
const maxWatched = 1024

// isOpenForWriting asks for a lease, which is refused while there is a writer. The kernel gives
// leases only to a file's owner, so other files are watched. It knows nothing of another machine's writers.
func isOpenForWriting(path string) (open, known bool) {
	opened, err := os.Open(path)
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
	return watched.isOpen(path)
}

// watches tells by inotify whether a file was closed after it was last written to.
// It watches folders, so that a new file's writer is seen too.
type watches struct {
	mu sync.Mutex
	fd int
	// folders is by watch descriptor, and nil until fd is open. Each has whether a name's file is open.
	folders map[int]map[string]bool
}

// watched is shared by the process's engines, since a user may have few inotify descriptors.
var watched watches

// isOpen starts to watch a file's folder, in which nothing is known of a file until it is next written to.
func (w *watches) isOpen(path string) (open, known bool) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.folders == nil {
		if w.fd, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC); err != nil {
			return false, false
		}
		w.folders = map[int]map[string]bool{}
	}
	id, err := unix.InotifyAddWatch(w.fd, filepath.Dir(path), unix.IN_MODIFY|unix.IN_CLOSE_WRITE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_EXCL_UNLINK)
	if err != nil {
		return false, false
	}
	if w.folders[id] == nil && len(w.folders) >= maxWatched {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // fails only if the folder is gone, and its watch with it
		return false, false
	}
	if w.folders[id] == nil {
		w.folders[id] = map[string]bool{}
	}
	w.drain()
	open, known = w.folders[id][filepath.Base(path)]
	return open, known
}

// catchUp keeps a busy folder from overflowing the kernel's queue.
func (w *watches) catchUp() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.folders != nil {
		w.drain()
	}
}

func (w *watches) drain() {
	var buffer [4096]byte
	for {
		n, err := unix.Read(w.fd, buffer[:])
		if err != nil || n == 0 {
			return
		}
		for events := buffer[:n]; len(events) > 0; {
			field := func(i int) uint32 { return binary.NativeEndian.Uint32(events[4*i:]) }
			end := unix.SizeofInotifyEvent + field(3)
			w.take(int(int32(field(0))), field(1), unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end]))
			events = events[end:]
		}
	}
}

func (w *watches) take(id int, mask uint32, name string) {
	switch names := w.folders[id]; {
	case mask&unix.IN_Q_OVERFLOW != 0:
		for _, names := range w.folders {
			clear(names)
		}
	case mask&unix.IN_IGNORED != 0:
		delete(w.folders, id)
	case mask&(unix.IN_MODIFY|unix.IN_CLOSE_WRITE) == 0:
		delete(names, name)
	case names != nil:
		names[name] = mask&unix.IN_MODIFY != 0
	}
}
