package state

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/base/checksum"
	"github.com/edged/edged/internal/base/disk"
)

const (
	releaseKind = "release"
	releasesDir = "releases"
	// baselinesDir is also the kind of its files.
	baselinesDir = "columns"
)

// fileName returns a safe file name for a table, whose own name is folded but may be any text.
func fileName(table string) string {
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, table)
	return fmt.Sprintf("%.40s-%.8x", plain, sha256.Sum256([]byte(table)))
}

// Releases holds a stored release for each table and series. One can be large, so it
// is sealed and checked as it is copied.
type Releases struct{ dir string }

// Releases returns the folder's.
func (f Folder) Releases() Releases { return Releases{f.Path(releasesDir)} }

// Path returns the place of a release.
func (r Releases) Path(table, series string) string {
	return filepath.Join(r.dir, fileName(table)+"-"+series)
}

// Save replaces a release, durably.
func (r Releases) Save(table, series string, content io.Reader) error {
	path := r.Path(table, series)
	if err := disk.Room(filepath.Dir(r.dir)); err != nil {
		return disk.CannotWrite(path, err)
	}
	return disk.ReplaceWith(path, func(w io.Writer) error {
		return checksum.IEEE.SealTo(w, io.MultiReader(strings.NewReader(header(releaseKind)), content))
	})
}

// Read reports whether there is a release. If it is whole, read is given its content.
func (r Releases) Read(table, series string, read func(content *io.SectionReader) error) (found bool, err error) {
	path := r.Path(table, series)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return true, unreadable(path, err)
	}
	defer file.Close()
	content, err := unsealRelease(path, file)
	if err != nil {
		return true, err
	}
	return true, read(content)
}

func unsealRelease(path string, file *os.File) (*io.SectionReader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, unreadable(path, err)
	}
	line, _ := bufio.NewReader(file).ReadSlice('\n') // a file with no first line is found damaged
	if _, err := readHeader(path, releaseKind, line); err != nil {
		return nil, err
	}
	start := int64(len(line))
	sealed, err := checksum.IEEE.OpenAt(file, info.Size())
	if err != nil && !errors.Is(err, checksum.ErrMismatch) {
		return nil, unreadable(path, err)
	}
	if err != nil || sealed.Size() < start {
		return nil, damaged(path)
	}
	return io.NewSectionReader(file, start, sealed.Size()-start), nil
}

// Baselines holds the names of the columns that each table had when one was first labelled.
type Baselines struct{ dir string }

// Baselines returns the folder's.
func (f Folder) Baselines() Baselines { return Baselines{f.Path(baselinesDir)} }

func (b Baselines) file(table string) File[[]string] {
	return File[[]string]{filepath.Join(b.dir, fileName(table)), baselinesDir}
}

// Columns returns a table's baseline, or nil if it has none.
func (b Baselines) Columns(table string) ([]string, error) { return b.file(table).Load() }

// SaveColumns replaces a table's baseline.
func (b Baselines) SaveColumns(table string, names []string) error { return b.file(table).Save(names) }

// RemoveColumns forgets a table's baseline, if it has one.
func (b Baselines) RemoveColumns(table string) error {
	path := b.file(table).path
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return disk.CannotWrite(path, os.Remove(path))
}
