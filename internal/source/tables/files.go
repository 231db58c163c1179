package tables

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/edged/edged/internal/source/finished"
	"github.com/edged/edged/internal/source/sqlitefile"
	"github.com/edged/edged/internal/source/tablespec"
)

const (
	// maxFiles is the most files in one shard.
	maxFiles = 100_000
	// restEmpty is how long a file that was just emptied is given to be filled again.
	restEmpty = 100 * time.Millisecond

	noData = "no file with data matches its path"
)

// file is a file as it was at one moment.
type file struct {
	path  string
	size  int64
	inode uint64
	// changed is its ctime in nanoseconds, which a tool that restores modification times cannot set.
	changed int64
	// walStamp stands for the commits in an SQLite file's write-ahead log.
	walStamp uint64
}

// ctime is a variable so that a test can stand in for a disk with coarse times.
var ctime = func(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

func fileOf(path string, info fs.FileInfo) file {
	stat := info.Sys().(*syscall.Stat_t)
	return file{path: path, size: info.Size(), inode: stat.Ino, changed: ctime(stat)}
}

func (f file) changeTime() time.Time { return time.Unix(0, f.changed) }

func (f file) hasChanged() bool {
	info, err := os.Stat(f.path)
	return err != nil || fileOf(f.path, info) != f
}

// canChangeUnseen reports whether a write could yet leave the file's time as it is. On a
// disk that keeps whole seconds, as FAT does, that lasts too long for [awaitTick] to wait.
func (f file) canChangeUnseen() bool {
	const coarsest = 2*time.Second + 100*time.Millisecond
	return f.changed%int64(time.Second) == 0 && time.Since(f.changeTime()).Abs() < coarsest
}

// isInPlace reports whether the file is still at its path, whatever is now in it.
func (f file) isInPlace() bool {
	info, err := os.Stat(f.path)
	return err == nil && info.Mode().IsRegular() && fileOf(f.path, info).inode == f.inode
}

// open returns the file that was listed, or errChanged.
func (f file) open() (*os.File, error) {
	opened, err := os.Open(f.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errChanged
	}
	if err != nil {
		return nil, err
	}
	if info, err := opened.Stat(); err != nil || fileOf(f.path, info).inode != f.inode || info.Size() < f.size {
		opened.Close()
		return nil, errChanged
	}
	return opened, nil
}

// findFile looks a path up among files that are in order.
func findFile(files []file, path string) (file, bool) {
	i, found := slices.BinarySearchFunc(files, path, func(f file, path string) int { return cmp.Compare(f.path, path) })
	if !found {
		return file{}, false
	}
	return files[i], true
}

func sizeOf(files []file) (bytes int64) {
	for _, f := range files {
		bytes += f.size
	}
	return bytes
}

// onlyGrew reports whether each file is still there, the same or longer. Both lists are in order.
func onlyGrew(before, now []file) bool {
	for _, old := range before {
		f, found := findFile(now, old.path)
		if grew := f.inode == old.inode && f.size > old.size; !found || f != old && !grew {
			return false
		}
	}
	return true
}

// leftover matches the names of lock files, of editors' temporaries and backups, and of SQLite's side files.
var leftover = regexp.MustCompile(`(?i)^~|^#.*#$|~$|\.(temp|swp|lock|bak)$|:Zone\.Identifier$|-(wal|shm|journal)$|^(thumbs\.db|desktop\.ini)$`)

// isIgnored reports whether a pattern passes a file over, unless the pattern is itself spelled so.
func isIgnored(path string) bool {
	name := filepath.Base(path)
	return leftover.MatchString(name) || finished.IsPartialName(name)
}

// Files returns the paths that a table would be read from now, and their bytes.
// The error is the system's, if that is why there are none.
func Files(spec tablespec.Table) (paths []string, bytes int64, err error) {
	files, problem := list(spec)
	if problem != nil {
		return nil, 0, problem.detail
	}
	for _, f := range files {
		paths = append(paths, f.path)
	}
	return paths, sizeOf(files), nil
}

// list returns a table's files, in order of their paths.
func list(spec tablespec.Table) (files []file, problem *unavailable) {
	for range loadTries {
		files, problem = listOnce(spec)
		// A file that goes meanwhile may have a new name, which the glob has missed.
		if problem == nil || !errors.Is(problem.detail, fs.ErrNotExist) {
			break
		}
	}
	return files, problem
}

func listOnce(spec tablespec.Table) ([]file, *unavailable) {
	paths, err := doublestar.FilepathGlob(spec.Path, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
	if err != nil {
		return nil, &unavailable{public: "a folder in its path cannot be read", detail: err}
	}
	if !isIgnored(spec.Path) {
		paths = slices.DeleteFunc(paths, isIgnored)
	}
	if len(paths) > maxFiles {
		return nil, &unavailable{public: fmt.Sprintf("its path matches more than %d files", maxFiles)}
	}
	slices.Sort(paths)
	var files []file
	for _, path := range slices.Compact(paths) {
		info, err := statFilled(path)
		if err != nil {
			return nil, &unavailable{public: "one of its files cannot be read", detail: err}
		}
		// A logger makes its next file before it has a row for it.
		if info.Mode().IsRegular() && info.Size() > 0 {
			f := fileOf(path, info)
			if spec.Table != "" {
				f.walStamp = sqlitefile.Stamp(path)
			}
			files = append(files, f)
		}
	}
	if len(files) == 0 {
		return nil, &unavailable{public: noData, detail: whyNone(spec.Path, paths)}
	}
	return files, nil
}

// whyNone explains a pattern whose matches are no files with data.
func whyNone(pattern string, matches []string) error {
	if len(matches) == 0 {
		return fmt.Errorf("nothing is at %s; check its spelling and letter case", pattern)
	}
	if info, err := os.Stat(matches[0]); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; add a pattern for its files to path, such as /*.csv", matches[0])
	}
	return fmt.Errorf("%s is empty, or is no plain file", matches[0])
}

// statFilled looks past the moment in which a file that is saved anew is empty.
func statFilled(path string) (fs.FileInfo, error) {
	start := time.Now()
	for {
		info, err := os.Stat(path)
		if err != nil || info.Size() > 0 {
			return info, err
		}
		if time.Since(start) > restEmpty || time.Since(fileOf(path, info).changeTime()).Abs() > restEmpty {
			return info, nil
		}
		time.Sleep(restEmpty / 20)
	}
}

// awaitTick waits until a write to any of the files would show as a later change.
func awaitTick(files []file) {
	var newest int64
	for _, f := range files {
		newest = max(newest, f.changed)
	}
	finished.AwaitTick(time.Unix(0, newest))
}
