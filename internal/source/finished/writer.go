package finished

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Writer is what is known of the programs that write a file.
type Writer uint8

// Open says that some program has the file open for writing, and Closed that none has.
const (
	Unknown Writer = iota
	Open
	Closed
)

// Probe asks the kernel about a file's writers, which it tells only to the file's owner.
func Probe(path string) Writer {
	f, err := os.Open(path)
	if err != nil {
		return Unknown
	}
	defer f.Close()
	return byLease(f)
}

// Watch is Probe that also learns of another user's file, from its first write after
// the first call for its folder. Of a file on a network disk or under FUSE it knows
// nothing, since the writer may be on another machine.
func Watch(path string) Writer {
	f, err := os.Open(path)
	if err != nil {
		return Unknown
	}
	defer f.Close()
	if !isLocal(f) {
		return Unknown
	}
	if w := byLease(f); w != Unknown {
		return w
	}
	return watched.writer(path)
}

// CatchUp takes in what has happened in the watched folders. A caller of Watch
// calls it every few seconds, so that a busy folder cannot overflow the kernel's queue.
func CatchUp() { watched.catchUp() }

// byLease asks for a read lease, which is refused while there is a writer. The caller must
// close the file soon: that ends the lease, for which any new writer has to wait.
func byLease(f *os.File) Writer {
	switch _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); {
	case err == nil:
		return Closed
	case errors.Is(err, unix.EAGAIN):
		return Open
	}
	return Unknown
}

func isLocal(f *os.File) bool {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &disk) != nil {
		return false
	}
	switch uint32(disk.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC:
		return false
	}
	return true
}
