package state

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/disk"
)

// A stored release can be large, so it is sealed and checked as it is copied.
const (
	releaseKind = "release"
	releasesDir = "releases"
	columnsKind = "columns"
)

// fileName returns one for a table, whose own name may be any text. It must be folded.
func fileName(table string) string {
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, table)
	return fmt.Sprintf("%.40s-%.8x", plain, sha256.Sum256([]byte(table)))
}

// ReleasePath returns the place of a table's stored release of a series.
func (f Folder) ReleasePath(table, series string) string {
	return f.Path(releasesDir, fileName(table)+"-"+series)
}

// SaveRelease replaces a stored release, durably.
func (f Folder) SaveRelease(table, series string, content io.Reader) error {
	path := f.ReleasePath(table, series)
	if err := disk.Room(f.Path()); err != nil {
		return disk.CannotWrite(path, err)
	}
	return disk.CannotWrite(path, replace(path, func(w io.Writer) error {
		sum := crc32.NewIEEE()
		if _, err := io.Copy(io.MultiWriter(w, sum), io.MultiReader(strings.NewReader(header(releaseKind)), content)); err != nil {
			return err
		}
		return binary.Write(w, binary.BigEndian, sum.Sum32())
	}))
}

// Release reports whether there is a stored release. If it is whole, read is given its content.
func (f Folder) Release(table, series string, read func(content *io.SectionReader) error) (found bool, err error) {
	path := f.ReleasePath(table, series)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return true, unreadable(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return true, unreadable(path, err)
	}
	line, _ := bufio.NewReader(file).ReadSlice('\n') // a file with no first line is found damaged
	if err := checkHeader(path, releaseKind, line); err != nil {
		return true, err
	}
	start, end := int64(len(line)), info.Size()-crc32.Size
	sum, stored := crc32.NewIEEE(), make([]byte, crc32.Size)
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, max(end, 0))); err != nil {
		return true, unreadable(path, err)
	}
	if _, err := file.ReadAt(stored, end); err != nil || end < start || !slices.Equal(stored, sum.Sum(nil)) {
		return true, damaged(path)
	}
	return true, read(io.NewSectionReader(file, start, end-start))
}

// Columns loads the names that a table had when a column of it was first labelled.
func (f Folder) Columns(table string) (names []string, err error) {
	if _, err = load(f.Path(columnsKind, fileName(table)), columnsKind, &names); err != nil {
		return nil, err
	}
	return names, nil
}

// SaveColumns stores those names.
func (f Folder) SaveColumns(table string, names []string) error {
	return store(f.Path(columnsKind, fileName(table)), columnsKind, names)
}

// RemoveColumns forgets them, if there are any.
func (f Folder) RemoveColumns(table string) error {
	path := f.Path(columnsKind, fileName(table))
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return disk.CannotWrite(path, os.Remove(path))
}
