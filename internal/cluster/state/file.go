package state

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"github.com/edged/edged/internal/base/checksum"
	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
)

const maxFile = wire.MaxFrame + 64

// One of these is in the chain of the error for a file that cannot be used.
var (
	ErrDamaged = errors.New("damaged file")
	ErrNewer   = errors.New("file from a newer edged")
)

func damaged(path string) error {
	return fault.New(fault.Failed, "%s is damaged", path).Fix("Check the disk, and restore the file from a backup.").Wrap(ErrDamaged)
}

// Newer is the error for a file whose format has a version past the one that this build reads.
func Newer(path string, has, reads int) error {
	return fault.New(fault.Failed, "%s has format %d, from a newer edged, and this one reads format %d", path, has, reads).
		Fix("Upgrade edged on this machine.").Wrap(ErrNewer)
}

// unreadable takes a bad sector for damage, so that a node can do without the same files.
func unreadable(path string, err error) error {
	if errors.Is(err, syscall.EIO) {
		err = errors.Join(err, ErrDamaged)
	}
	return disk.CannotRead(path, err)
}

func encode(kind string, v any) ([]byte, error) {
	body, err := wire.Marshal(v)
	if err != nil {
		return nil, err
	}
	return checksum.IEEE.Seal(append([]byte(header(kind)), body...)), nil
}

// version returns the format in which files of a kind are written. Each earlier one can be read.
func version(kind string) int {
	if kind == watchKind {
		return 2
	}
	return 1
}

func header(kind string) string { return headerAt(kind, version(kind)) }

func headerAt(kind string, version int) string { return fmt.Sprintf("edged %s %d\n", kind, version) }

// readHeader returns the version in the line with which a file's data starts, if that is one for its kind.
func readHeader(path, kind string, data []byte) (int, error) {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	found, err := strconv.Atoi(string(bytes.TrimPrefix(line, []byte("edged "+kind+" "))))
	switch {
	case err != nil || found < 1 || !bytes.HasPrefix(data, []byte(headerAt(kind, found))):
		return 0, damaged(path)
	case found > version(kind):
		return 0, Newer(path, found, version(kind))
	}
	return found, nil
}

// unseal returns a file's version, and what lies between its first line and its checksum.
func unseal(path, kind string, data []byte) (found int, content []byte, err error) {
	found, err = readHeader(path, kind, data)
	if err != nil {
		return 0, nil, err
	}
	sealed, whole := checksum.IEEE.Open(data)
	content, hasHeader := bytes.CutPrefix(sealed, []byte(headerAt(kind, found)))
	if !whole || !hasHeader {
		return 0, nil, damaged(path)
	}
	return found, content, nil
}

func decode(path, kind string, data []byte, v any) error {
	_, content, err := unseal(path, kind, data)
	if err == nil && wire.Unmarshal(content, v) != nil {
		return damaged(path)
	}
	return err
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFile))
}

// File is a sealed file that holds one value.
type File[T any] struct{ path, kind string }

func fileOf[T any](f Folder, name string) File[T] { return File[T]{f.Path(name), name} }

// find returns the value, and whether the file exists.
func (f File[T]) find() (value T, found bool, err error) {
	data, err := readFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, false, nil
	}
	if err != nil {
		return value, false, unreadable(f.path, err)
	}
	if err := decode(f.path, f.kind, data, &value); err != nil {
		var zero T
		return zero, true, err
	}
	return value, true, nil
}

// Load returns the value, which is zero if there is no file.
func (f File[T]) Load() (T, error) {
	value, _, err := f.find()
	return value, err
}

// Save replaces the file durably, or leaves it as it was. It spares the SD card
// a write that would change nothing, and never replaces a newer format.
func (f File[T]) Save(value T) error {
	data, err := encode(f.kind, &value)
	if err != nil {
		return err
	}
	old, _ := readFile(f.path) // one that cannot be read is as good as none
	if bytes.Equal(old, data) && !disk.Unsynced(f.path) {
		return nil
	}
	if _, err := readHeader(f.path, f.kind, old); errors.Is(err, ErrNewer) {
		return err
	}
	return disk.Replace(f.path, data)
}
