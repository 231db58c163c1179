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

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/wire"
)

// A file is the line "edged KIND VERSION", one msgpack value, and a CRC-32 of both.
const (
	formatVersion = 1
	maxFile       = wire.MaxFrame + 64
	tempPattern   = ".tmp-*"
)

// ErrDamaged is in the chain of the error for a file that fails its checks.
var ErrDamaged = errors.New("damaged file")

type damagedError struct{ fault *fault.Error }

func (e damagedError) Error() string   { return e.fault.Error() }
func (e damagedError) Unwrap() []error { return []error{e.fault, ErrDamaged} }

func damaged(path string) error {
	return damagedError{fault.New(fault.Failed, "%s is damaged", path).Fix("Check the disk, and restore the file from a backup.")}
}

func encode(kind string, v any) ([]byte, error) {
	body, err := wire.Marshal(v)
	if err != nil {
		return nil, err
	}
	return seal(kind, body), nil
}

func seal(kind string, content ...[]byte) []byte {
	data := slices.Concat(append([][]byte{fmt.Appendf(nil, "edged %s %d\n", kind, formatVersion)}, content...)...)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// unseal returns what lies between a file's first line and its checksum.
func unseal(path, kind string, data []byte) ([]byte, error) {
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	number, ok := bytes.CutPrefix(line, []byte("edged "+kind+" "))
	version, err := strconv.Atoi(string(number))
	if ok && err == nil && version > formatVersion {
		return nil, fault.New(fault.Failed, "%s has format %d, from a newer edged, and this one reads format %d", path, version, formatVersion).
			Fix("Upgrade edged on this machine.")
	}
	end := len(data) - crc32.Size
	if !ok || version != formatVersion || len(rest) < crc32.Size || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, damaged(path)
	}
	return rest[:len(rest)-crc32.Size], nil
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
		return false, cannotRead(path, err)
	}
	return true, decode(path, kind, data, v)
}

// store replaces the file durably, or leaves it as it was. It spares the SD card
// a write that would change nothing.
func store(path, kind string, v any) error {
	data, err := encode(kind, v)
	if err != nil {
		return err
	}
	if old, err := readFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return Replace(path, data)
}

// Replace writes a file that only its owner can read, durably, or leaves it as it was.
func Replace(path string, data []byte) error {
	if err := replace(path, data); err != nil {
		return cannotWrite(path, err)
	}
	return nil
}

func replace(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := makeDir(dir); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, tempPattern) // mode 0600
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // Lock sweeps up what this misses.
		return err
	}
	return syncDir(dir)
}

// makeDir is os.MkdirAll, made to survive a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}

func cannotRead(path string, err error) error {
	return fault.New(fault.Failed, "cannot read %s: %v", path, reason(err)).Fix("Run edged as the user that owns the folder.")
}

func cannotWrite(path string, err error) error {
	return fault.New(fault.Failed, "cannot write %s: %v", path, reason(err)).
		Fix("Check that the disk has room and is writable, and that this user owns the folder.")
}

// reason drops the operation and the path, which the caller words itself.
func reason(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
