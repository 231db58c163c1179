package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
)

// A file is the line "edged KIND VERSION", one msgpack value, and a CRC-32 of both.
const (
	formatVersion = 1
	maxFile       = wire.MaxFrame + 64
	tempPattern   = ".tmp-*"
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
	data := slices.Concat(append([][]byte{[]byte(header(kind))}, content...)...)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// unseal returns what lies between a file's first line and its checksum.
func unseal(path, kind string, data []byte) ([]byte, error) {
	if err := checkHeader(path, kind, data); err != nil {
		return nil, err
	}
	start, end := len(header(kind)), len(data)-crc32.Size
	if end < start || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, damaged(path)
	}
	return data[start:end], nil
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

// load reports whether the file exists, and decodes it into v if so.
func load(path, kind string, v any) (bool, error) {
	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, unreadable(path, err)
	}
	return true, decode(path, kind, data, v)
}

// store replaces the file durably, or leaves it as it was. It spares the SD card
// a write that would change nothing, and never replaces a newer format.
func store(path, kind string, v any) error {
	data, err := encode(kind, v)
	if err != nil {
		return err
	}
	old, _ := readFile(path) // one that cannot be read is as good as none
	if _, doubt := unsynced.Load(path); !doubt && bytes.Equal(old, data) {
		return nil
	}
	if _, err := unseal(path, kind, old); errors.Is(err, ErrNewer) {
		return err
	}
	return Replace(path, data)
}

// unsynced holds the paths that have their new content, but whose folder failed to sync.
var unsynced sync.Map

// Replace writes a file that only its owner can read, durably. After an error the
// file is whole, and is as it was unless only the sync of its folder failed.
func Replace(path string, data []byte) error {
	return disk.CannotWrite(path, replace(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}))
}

func replace(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, tempPattern) // mode 0600
	if err != nil {
		return err
	}
	if err = errors.Join(write(temp), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // Lock sweeps up what this misses.
		return err
	}
	if err := disk.SyncDir(dir); err != nil {
		unsynced.Store(path, true)
		return err
	}
	unsynced.Delete(path)
	return nil
}
