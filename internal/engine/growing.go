package engine

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A file that ends within a row may be finished, or may be waiting for the rest.
// It is taken as finished when no program has it open for writing, and it has
// rested for one of these times.
const (
	// restFresh is for a file that has not been seen to grow.
	restFresh = 500 * time.Millisecond
	// restGrown is for one that has.
	restGrown = 20 * time.Second
	// restBuffered is for one that looks like a buffered log, if the kernel will not tell of its writers.
	restBuffered = 24 * time.Hour
	// bufferSize is the least that a C program holds back before it writes.
	bufferSize = 4096

	// A file that is being written anew is waited for until it rests for restRewrite, for at most awaitRewrite.
	restRewrite  = 200 * time.Millisecond
	awaitRewrite = 2 * time.Second
)

// trail is what a load remembers of a file for the next.
type trail struct {
	file
	// seen is when it was first found as it is, by a clock that is never set.
	seen time.Time
	// sum is the checksum of its bytes.
	sum uint32
	// appends counts the times that it has grown as a log does.
	appends int
	// whole says that it has once been whole, and unended that it now ends within a row.
	whole, unended bool
	// buffered says that its writer is known to hold bytes back, and withheld that its end was left out.
	buffered, withheld bool
}

// trails has one for each file of a table, by its path.
type trails map[string]trail

// of returns a file's new trail, and its last if it is the same file.
func (all trails) of(f file) (now, last trail) {
	if last = all[f.path]; last.file == f {
		last.withheld = false
		return last, last
	}
	if last.inode != f.inode {
		last = trail{whole: last.whole}
	}
	return trail{file: f, seen: time.Now(), whole: last.whole}, last
}

// due reports whether an end that was left out has come to count.
func (all trails) due(growing *bool) bool {
	for _, t := range all {
		if t.withheld && growing == nil && t.remaining() <= 0 {
			return true
		}
	}
	return false
}

func (t trail) rested() time.Duration {
	return max(time.Since(t.seen), time.Since(time.Unix(0, t.changed)))
}

// remaining returns how much longer the file must rest to be finished.
func (t trail) remaining() time.Duration {
	switch open, known := isOpenForWriting(t.path); {
	case open:
		return restBuffered
	case !known && (t.buffered || t.appends > 1 || t.size%bufferSize == 0):
		return restBuffered - t.rested()
	case t.appends > 0:
		return restGrown - t.rested()
	}
	return restFresh - t.rested()
}

// isFinished waits, if a moment will settle it.
func (t trail) isFinished(growing *bool) bool {
	if growing != nil {
		return !*growing
	}
	wait := t.remaining()
	if wait > restFresh {
		return false
	}
	time.Sleep(wait)
	return t.remaining() <= 0 && !t.hasChanged()
}

// awaitWriter waits for a file that is being written anew, and reports whether it has changed.
func (t trail) awaitWriter(ctx context.Context) bool {
	for end, now := time.Now().Add(awaitRewrite), t; now.rested() < restRewrite && time.Now().Before(end) && ctx.Err() == nil; {
		if open, known := isOpenForWriting(t.path); known && !open {
			break
		}
		time.Sleep(restRewrite / 10)
		if info, err := os.Stat(t.path); err == nil && fileOf(t.path, info) != now.file {
			now = trail{file: fileOf(t.path, info), seen: time.Now()}
		}
	}
	return t.hasChanged()
}

// isOpenForWriting asks for a lease, which is refused while there is a writer. The
// kernel answers only a file's owner, and knows nothing of another machine's writers.
func isOpenForWriting(path string) (open, known bool) {
	f, err := os.Open(path)
	if err != nil {
		return false, false
	}
	// To close it ends the lease, before any program can have to wait for it long.
	defer f.Close()
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &disk) != nil {
		return false, false
	}
	switch uint32(disk.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC:
		return false, false
	}
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	open = errors.Is(err, unix.EAGAIN)
	return open, open || err == nil
}
