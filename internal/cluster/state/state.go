// Package state keeps what a member must remember, in the subfolder "state" of its folder.
// A [Folder] gives out a handle for each kind of file, which loads and saves it.
//
// Every file is readable by its owner only, and is replaced atomically and durably. It is
// sealed: the line "edged KIND VERSION", its content, which is mostly one msgpack value, and
// a CRC-32 of both. What people read with jq is in lines of JSON instead: see [EncodeLine].
//
// A file from a newer edged is never replaced, repaired or added to. A new field that old
// builds may ignore needs no new version. A new version needs a new fixture in
// cmd/edged/testdata/fixtures, and the old ones must still open.
package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

// The files of which a folder has one. Each name is also the file's kind.
const (
	identityFile   = "identity"
	clusterKeyFile = "cluster-key"
	ledgerFile     = "ledger"
	joinSeedFile   = "join-seed"
	rosterFile     = "roster"
	peersFile      = "peers"
	portFile       = "port"
	checkedFile    = "checked"
)

// Folder is a member's folder, as given by --dir. Its state lies in the subfolder
// "state", apart from the files that belong to the user.
type Folder string

// Path returns the place of a file in the state, which only its owner can read.
func (f Folder) Path(parts ...string) string {
	return filepath.Join(string(f), "state", filepath.Join(parts...))
}

// ErrLocked is in the chain of the error of [Folder.Lock] if another process holds the lock.
var ErrLocked = errors.New("the folder is locked")

// Lock makes the folder if need be, and locks it until unlock is called or the
// process ends. Whoever writes to a node's folder must hold it. It fails on a read-only
// disk, where no change of trust could ever be kept, but not on a full one.
func (f Folder) Lock() (unlock func(), err error) {
	if err := disk.MakeDir(f.Path(), 0o700); err != nil {
		return nil, disk.CannotWrite(f.Path(), err)
	}
	if err := f.Trouble(); errors.Is(err, syscall.EROFS) {
		return nil, err
	}
	dir, err := os.Open(f.Path())
	if err != nil {
		return nil, disk.CannotRead(f.Path(), err)
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		dir.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fault.New(fault.Failed, "another edged is using %s", f).Fix("Stop it, or give this one its own --dir.").Wrap(ErrLocked)
		}
		return nil, disk.CannotWrite(f.Path(), err)
	}
	f.tidy(disk.TempPattern, "*/"+disk.TempPattern, "*/*/"+disk.TempPattern)
	// A killed process may have renamed a file, which this one will take for durable.
	_ = dir.Sync() // a disk that fails here is reported by the first write
	return func() {
		// A child between fork and exec shares the descriptor, so closing is not enough.
		_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_UN)
		dir.Close()
	}, nil
}

// tidy closes the state to other users, and removes half-written files. It is best
// effort, since a user's commands work on a read-only disk.
func (f Folder) tidy(patterns ...string) {
	if info, err := os.Stat(f.Path()); err == nil && info.Mode().Perm() != 0o700 {
		_ = os.Chmod(f.Path(), 0o700)
	}
	for _, pattern := range patterns {
		leftovers, _ := fs.Glob(os.DirFS(f.Path()), pattern)
		for _, name := range leftovers {
			_ = os.Remove(f.Path(name))
		}
	}
}

// Tidy does for a user's folder what [Folder.Lock] does for a node's. It is best
// effort, and does nothing if the folder is busy.
func (f Folder) Tidy() {
	if release, err := f.Claims().Take(turnClaim); err == nil {
		defer release()
		f.tidy(disk.TempPattern)
	}
}

// Clear removes what an init or a join that was cut off has left of a cluster.
func (f Folder) Clear() error {
	for _, name := range []string{clusterKeyFile, ledgerFile, rosterFile, peersFile, advertsDir} {
		if err := os.RemoveAll(f.Path(name)); err != nil {
			return disk.CannotWrite(f.Path(name), err)
		}
	}
	return nil
}

// Trouble returns why the folder's disk takes no more data, or nil. It writes nothing.
func (f Folder) Trouble() error {
	// An ext4 that has turned read-only by itself does not tell statfs.
	file, err := os.OpenFile(f.Path(identityFile), os.O_WRONLY, 0)
	if disk.Failed(err) {
		return disk.CannotWrite(f.Path(), err)
	}
	if err == nil {
		file.Close()
	}
	return disk.CannotWrite(f.Path(), disk.Room(f.Path()))
}

// Warnings is [Folder.Trouble] as lines for `edged status`.
func (f Folder) Warnings() []string {
	if err := f.Trouble(); err != nil {
		return []string{fault.From(err).Cause + ". " + fault.From(err).Remedy}
	}
	return nil
}
