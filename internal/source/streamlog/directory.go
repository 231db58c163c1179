package streamlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

const (
	journalSuffix = ".journal"
	sealedSuffix  = ".parquet"
	suffixV1      = ".csv.zst"
	headName      = "head"
)

// suffixes lists those of a segment's files. One that is later stands for those before.
var suffixes = []string{suffixV1, journalSuffix, sealedSuffix}

var (
	errGap         = errors.New("a gap")
	errLastMissing = errors.New("the last segment is missing")
)

// directory names a log's files, and words their errors.
type directory struct{ path string }

func (d directory) segment(number int64, suffix string) string {
	return filepath.Join(d.path, fmt.Sprintf("%012d%s", number, suffix))
}

func (d directory) head() string { return filepath.Join(d.path, headName) }

// segmentFile names one.
type segmentFile struct {
	number int64
	suffix string
}

// list returns the segments in order. It removes what a crash left: a file that is half made, and a journal that is sealed.
func (d directory) list() (files []segmentFile, err error) {
	entries, err := os.ReadDir(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, d.cannotRead(d.path, err)
	}
	for _, entry := range entries {
		if temporary, _ := filepath.Match(disk.TempPattern, entry.Name()); temporary {
			_ = os.Remove(filepath.Join(d.path, entry.Name())) // one that stays does no harm
		}
		name, extension, _ := strings.Cut(entry.Name(), ".")
		number, err := strconv.ParseInt(name, 10, 64)
		if err != nil || number <= 0 || !slices.Contains(suffixes, "."+extension) {
			continue
		}
		if last := len(files) - 1; last >= 0 && files[last].number == number && "."+extension == sealedSuffix {
			// The sealed file's name must be durable first.
			if d.sync() == nil {
				_ = os.Remove(d.segment(number, files[last].suffix)) // retention tries again
			}
			files = files[:last]
		}
		files = append(files, segmentFile{number, "." + extension})
	}
	return files, nil
}

// remove deletes a segment, if it is there. That is durable only after a sync.
func (d directory) remove(number int64) error {
	for _, suffix := range suffixes {
		if err := removeFile(d.segment(number, suffix)); err != nil {
			return err
		}
	}
	return nil
}

func removeFile(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// markVersion leaves an empty segment 0, by which a build that knows only the files
// of version 1 refuses the folder. It would otherwise begin a log beside this one.
func (d directory) markVersion() error {
	path := d.segment(0, suffixV1)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return disk.Replace(path, metaFrame(segmentMagic, order.AppendUint32(nil, formatVersion)))
}

func (d directory) sync() error { return disk.SyncDir(d.path) }

func (d directory) cannotWrite(err error) error { return disk.CannotWrite("to "+d.path, err) }

// ReadError is a failure to read a log. It names a file, so it is only for the log's owner.
type ReadError struct{ worded, cause error }

func (e *ReadError) Error() string   { return e.worded.Error() }
func (e *ReadError) Unwrap() []error { return []error{e.worded, e.cause} }

func (d directory) cannotRead(path string, err error) error {
	return &ReadError{d.word(path, err), err}
}

func (d directory) word(path string, err error) error {
	switch {
	case errors.Is(err, errNewer):
		return fault.New(fault.Failed, "%s is from a newer edged, and this one reads format %d", path, formatVersion).Fix("Upgrade edged on this machine.")
	case errors.Is(err, errGap):
		return fault.New(fault.Failed, "events are missing before %s", path).Fix("Check the disk, then remove the files before that one, and reload the daemon.")
	case errors.Is(err, errLastMissing):
		return fault.New(fault.Failed, "%s is missing, and had the latest events", path).Fix("Check the disk, then put it back or remove the files before it, and restart the daemon.")
	case errors.Is(err, errDamaged):
		return fault.New(fault.Failed, "%s is damaged", path).
			Fix("Check the disk, and keep a copy of that file and those before it, of which DuckDB reads any that are Parquet. Then remove them, and restart the daemon.")
	}
	return disk.CannotRead("the log in "+d.path, err)
}
