// Package disk words the failures of a disk, keeps a reserve on it, and writes files and folders durably.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/fault"
)

// Bulk data leaves a 32nd of its disk free, up to maxReserve. That reserve is for
// revocations and the audit log.
const (
	reserveShare = 32
	maxReserve   = 16 << 20
)

// CannotWrite is the one wording of a failed write to what, which is a path or a
// few words. It returns nil, or an error that is already a fault, as it is.
func CannotWrite(what string, err error) error {
	if _, done := errors.AsType[*fault.Error](err); done || err == nil {
		return err
	}
	cause, remedy := diagnose(err)
	if cause == "" {
		cause, remedy = fault.Reason(err).Error(), "Check that the folder is there, and that the user who runs edged may write to it."
	}
	return fault.New(fault.Failed, "cannot write %s: %s", what, cause).Fix("%s", remedy).Wrap(err)
}

// CannotRead is [CannotWrite] for a read.
func CannotRead(what string, err error) error {
	if _, done := errors.AsType[*fault.Error](err); done || err == nil {
		return err
	}
	cause, remedy := diagnose(err)
	if cause == "" {
		cause, remedy = fault.Reason(err).Error(), "Run edged as the user that owns the folder."
	}
	return fault.New(fault.Failed, "cannot read %s: %s", what, cause).Fix("%s", remedy).Wrap(err)
}

// Failed reports whether err says that a disk is full, read-only or failing.
func Failed(err error) bool {
	cause, _ := diagnose(err)
	return cause != ""
}

func diagnose(err error) (cause, remedy string) {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return "the disk is full", "Free some space on it."
	case errors.Is(err, syscall.EDQUOT):
		return "the disk is full, by this user's quota", "Free some space on it, or raise the quota."
	case errors.Is(err, syscall.EROFS):
		return "the disk is read-only", "Mount it for writing; if it turned read-only by itself, as a worn SD card does, copy its files to a new one."
	case errors.Is(err, syscall.EIO):
		return "the disk is failing, with an input/output error", "See what `dmesg` says of it, and copy its files to a new one."
	}
	return "", ""
}

// Room returns ENOSPC once the disk that holds dir is down to its reserve, and EROFS
// if it is read-only. Whatever writes in bulk asks first, so that a revocation or an
// entry of the audit log still fits. In doubt it returns nil, and the write will tell.
func Room(dir string) error {
	var stat unix.Statfs_t
	switch {
	case unix.Statfs(dir, &stat) != nil:
	case stat.Flags&unix.ST_RDONLY != 0:
		return syscall.EROFS
	case stat.Bavail*uint64(stat.Frsize) < min(stat.Blocks*uint64(stat.Frsize)/reserveShare, maxReserve):
		return syscall.ENOSPC
	}
	return nil
}

// Empty leaves dir there, with nothing in it. It keeps a folder that exists, which a
// full disk might not let it make again, and one that it cannot make for want of
// space is no error: whoever writes there makes it.
func Empty(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.Mkdir(dir, 0o700)
	}
	for _, e := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name())))
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return nil
	}
	return CannotWrite(dir, err)
}
