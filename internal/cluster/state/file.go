package state

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/edged/edged/internal/base/checksum"
	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
)

const (
	formatVersion = 1
	maxFile       = wire.MaxFrame + 64
)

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
	return seal(kind, body), nil
}

func header(kind string) string { return fmt.Sprintf("edged %s %d\n", kind, formatVersion) }

// checkHeader returns an error unless a file's data starts with the line for its kind.
func checkHeader(path, kind string, data []byte) error {
	if bytes.HasPrefix(data, []byte(header(kind))) {
		return nil
	}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	number, ok := bytes.CutPrefix(line, []byte("edged "+kind+" "))
	if version, err := strconv.Atoi(string(number)); ok && err == nil && version > formatVersion {
		return Newer(path, version, formatVersion)
	}
	return damaged(path)
}

func seal(kind string, content ...[]byte) []byte {
	return checksum.IEEE.Seal(slices.Concat(append([][]byte{[]byte(header(kind))}, content...)...))
}

// unseal returns what lies between a file's first line and its checksum.
func unseal(path, kind string, data []byte) ([]byte, error) {
	if err := checkHeader(path, kind, data); err != nil {
		return nil, err
	}
	sealed, whole := checksum.IEEE.Open(data)
	if !whole || len(sealed) < len(header(kind)) {
		return nil, damaged(path)
	}
	return sealed[len(header(kind)):], nil
}

func decode(path, kind string, data []byte, v any) error {
	content, err := unseal(path, kind, data)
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
	if err := checkHeader(f.path, f.kind, old); errors.Is(err, ErrNewer) {
		return err
	}
	return disk.Replace(f.path, data)
}
