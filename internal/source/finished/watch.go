package finished

import (
	"encoding/binary"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// maxWatched is how many folders with other users' files are watched.
const maxWatched = 1024

// watcher tells by inotify whether a file was closed after it was last written to.
// It watches folders, so that a new file's writer is seen too.
type watcher struct {
	mu sync.Mutex
	fd int
	// folders is by watch descriptor, and nil until fd is open. Each has its files' writers by name.
	folders map[int]map[string]Writer
}

// watched is the process's one watcher, since a user may have few inotify descriptors.
var watched watcher

// writer starts to watch a file's folder, in which nothing is known of a file until it is next written to.
func (w *watcher) writer(path string) Writer {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return Unknown
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	id, ok := w.add(filepath.Dir(path))
	if !ok {
		return Unknown
	}
	w.drain()
	return w.folders[id][filepath.Base(path)]
}

// add returns a folder's watch descriptor, if it can be watched.
func (w *watcher) add(dir string) (id int, ok bool) {
	if w.folders == nil {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return 0, false
		}
		w.fd, w.folders = fd, map[int]map[string]Writer{}
	}
	id, err := unix.InotifyAddWatch(w.fd, dir, unix.IN_MODIFY|unix.IN_CLOSE_WRITE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_EXCL_UNLINK)
	if err != nil {
		return 0, false
	}
	if w.folders[id] != nil {
		return id, true
	}
	if len(w.folders) >= maxWatched {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // fails only if the folder is gone, and its watch with it
		return 0, false
	}
	w.folders[id] = map[string]Writer{}
	return id, true
}

func (w *watcher) catchUp() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.folders != nil {
		w.drain()
	}
}

// drain applies every event that the kernel has queued.
func (w *watcher) drain() {
	var buffer [4096]byte
	for {
		n, err := unix.Read(w.fd, buffer[:])
		if err != nil || n == 0 {
			return
		}
		for events := buffer[:n]; len(events) > 0; {
			// An event is a watch descriptor, a mask, a cookie, and the length of the name that follows.
			field := func(i int) uint32 { return binary.NativeEndian.Uint32(events[4*i:]) }
			end := unix.SizeofInotifyEvent + field(3)
			w.apply(int(int32(field(0))), field(1), unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end]))
			events = events[end:]
		}
	}
}

func (w *watcher) apply(id int, mask uint32, name string) {
	switch writers := w.folders[id]; {
	case mask&unix.IN_Q_OVERFLOW != 0:
		for _, writers := range w.folders {
			clear(writers)
		}
	case mask&unix.IN_IGNORED != 0:
		delete(w.folders, id)
	case writers == nil:
	case mask&unix.IN_MODIFY != 0:
		writers[name] = Open
	case mask&unix.IN_CLOSE_WRITE != 0:
		writers[name] = Closed
	default:
		delete(writers, name)
	}
}
