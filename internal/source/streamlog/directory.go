package streamlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

const (
	suffix   = ".csv.zst"
	headName = "head"
)

var (
	errGap         = errors.New("a gap")
	errLastMissing = errors.New("the last segment is missing")
)

// directory names a log's files, and words their errors.
type directory struct{ path string }

func (d directory) segment(number int64) string {
	return filepath.Join(d.path, fmt.Sprintf("%012d%s", number, suffix))
}

func (d directory) head() string { return filepath.Join(d.path, headName) }

// list returns the numbers of the segments in order, and removes any that a crash left half made.
func (d directory) list() (numbers []int64, err error) {
	entries, err := os.ReadDir(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, d.cannotRead(d.path, err)
	}
	for _, entry := range entries {
		name, isSegment := strings.CutSuffix(entry.Name(), suffix)
		if number, err := strconv.ParseInt(name, 10, 64); isSegment && err == nil {
			numbers = append(numbers, number)
		} else if temporary, _ := filepath.Match(disk.TempPattern, entry.Name()); temporary {
			_ = os.Remove(filepath.Join(d.path, entry.Name())) // one that stays does no harm
		}
	}
	return numbers, nil
}

// remove deletes a segment, if it is there. That is durable only after a sync.
func (d directory) remove(number int64) error {
	if err := os.Remove(d.segment(number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d directory) sync() error { return disk.SyncDir(d.path) }

func (d directory) cannotWrite(err error) error { return disk.CannotWrite("to "+d.path, err) }

func (d directory) cannotRead(path string, err error) error {
	switch {
	case errors.Is(err, errNewer):
		return fault.New(fault.Failed, "%s is from a newer edged, and this one reads format %d", path, formatVersion).Fix("Upgrade edged on this machine.")
	case errors.Is(err, errGap):
		return fault.New(fault.Failed, "events are missing before %s", path).Fix("Check the disk, then remove the files before that one, and reload the daemon.")
	case errors.Is(err, errLastMissing):
		return fault.New(fault.Failed, "%s is missing, and had the latest events", path).Fix("Check the disk, then put it back or remove the files before it, and restart the daemon.")
	case errors.Is(err, errDamaged):
		return fault.New(fault.Failed, "%s is damaged", path).
			Fix("Check the disk, and save what `zstd -dc` can read of that file and those before it. Then remove them, and restart the daemon.")
	}
	return disk.CannotRead("the log in "+d.path, err)
}
