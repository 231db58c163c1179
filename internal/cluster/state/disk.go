package state

import (
	"os"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

// Trouble returns why the folder's disk takes no more data, or nil. It writes nothing.
func (f Folder) Trouble() error {
	// An ext4 that has turned read-only by itself does not tell statfs.
	if file, err := os.OpenFile(f.Path(identityFile), os.O_WRONLY, 0); err == nil {
		file.Close()
	} else if disk.Failed(err) {
		return disk.CannotWrite(f.Path(), err)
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
