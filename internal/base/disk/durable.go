package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// TempPattern matches the name of a file that [Replace] has not finished. A crash leaves
// such files behind, and whoever owns the folder removes them.
const TempPattern = ".tmp-*"

// unsynced holds the paths that have their new content, but whose folder failed to sync.
var unsynced sync.Map

// Replace writes a file that only its owner can read, atomically and durably. After an
// error the file is whole, and is as it was unless [Unsynced] says otherwise.
func Replace(path string, data []byte) error {
	return ReplaceWith(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// ReplaceWith is [Replace] with the content that write gives.
func ReplaceWith(path string, write func(io.Writer) error) error {
	if err := writeAndRename(path, write); err != nil {
		return CannotWrite(path, err)
	}
	if err := SyncDir(filepath.Dir(path)); err != nil {
		unsynced.Store(path, true)
		return CannotWrite(path, err)
	}
	unsynced.Delete(path)
	return nil
}

func writeAndRename(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := MakeDir(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, TempPattern) // mode 0600
	if err != nil {
		return err
	}
	err = errors.Join(write(temp), temp.Sync(), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // the folder's owner sweeps up what this misses
	}
	return err
}

// Unsynced reports whether a file has content from a failed [Replace], which a power cut could yet undo.
func Unsynced(path string) bool {
	_, found := unsynced.Load(path)
	return found
}

// MakeDir is os.MkdirAll, made to survive a power cut.
func MakeDir(dir string, mode fs.FileMode) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := MakeDir(filepath.Dir(dir), mode); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	err := SyncDir(filepath.Dir(dir))
	if err != nil {
		_ = os.Remove(dir) // or the next call would take it for durable
	}
	return err
}

// SyncDir makes the names in a folder durable. To sync a file does not.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}
