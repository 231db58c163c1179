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
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/edged/edged/internal/source/sqlitefile"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/source/tabular"
)

const (
	// maxFiles is the most files in one shard.
	maxFiles = 100_000
	// restEmpty is how long a file that was just emptied is given to be filled again.
	restEmpty = 100 * time.Millisecond

	noData = "no file with data matches its path"
)

// file is a file as it was at one moment. The kernel sets changed, so no tool
// that restores a modification time can hide a write.
type file struct {
	path    string
	size    int64
	inode   uint64
	changed int64
	// logged stands for the commits in an SQLite file's write-ahead log.
	logged uint64
}

// changeTime is a variable so that a test can stand in for a disk with coarse times.
var changeTime = func(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

func fileOf(path string, info fs.FileInfo) file {
	stat := info.Sys().(*syscall.Stat_t)
	return file{path: path, size: info.Size(), inode: stat.Ino, changed: changeTime(stat)}
}

func (f file) hasChanged() bool {
	info, err := os.Stat(f.path)
	return err != nil || fileOf(f.path, info) != f
}

// canChangeUnseen reports whether a write could yet leave the file's time as it is. On a
// disk that keeps whole seconds, as FAT does, that lasts too long for [settle] to wait.
func (f file) canChangeUnseen() bool {
	const coarsest = 2*time.Second + 100*time.Millisecond
	return f.changed%int64(time.Second) == 0 && time.Since(time.Unix(0, f.changed)).Abs() < coarsest
}

func byPath(f file, path string) int { return cmp.Compare(f.path, path) }

// onlyGrew reports whether each file is still there, the same or longer. Both lists are in order.
func onlyGrew(before, now []file) bool {
	return !slices.ContainsFunc(before, func(f file) bool {
		i, found := slices.BinarySearchFunc(now, f.path, byPath)
		return !found || now[i] != f && (now[i].inode != f.inode || now[i].size <= f.size)
	})
}

// unavailable is why a shard cannot be read. public quotes no data and no path,
// so every member may see it. detail is for the owner's log.
type unavailable struct {
	public string
	detail error
	// passing says that it may end with no change to the files.
	passing bool
}

func (u *unavailable) Error() string {
	if u.detail == nil {
		return u.public
	}
	return u.public + ": " + u.detail.Error()
}

// leftover matches the names of lock files, of editors' and downloads' temporaries and backups, and of SQLite's side files.
var leftover = regexp.MustCompile(`(?i)^~|^#.*#$|~$|\.(tmp|temp|swp|part|partial|filepart|crdownload|lock|bak)$|:Zone\.Identifier$|-(wal|shm|journal)$|^(thumbs\.db|desktop\.ini)$`)

// list returns a table's files, in order of their paths.
func list(spec tablespec.Table) (files []file, problem *unavailable) {
	for range loadTries {
		// A file that goes meanwhile may have a new name, which the glob has missed.
		if files, problem = listOnce(spec); problem == nil || !errors.Is(problem.detail, fs.ErrNotExist) {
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
	if !leftover.MatchString(filepath.Base(spec.Path)) {
		paths = slices.DeleteFunc(paths, func(path string) bool { return leftover.MatchString(filepath.Base(path)) })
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
				f.logged = sqlitefile.Stamp(path)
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
	for start := time.Now(); ; time.Sleep(restEmpty / 20) {
		info, err := os.Stat(path)
		if err != nil || info.Size() > 0 || time.Since(start) > restEmpty || time.Since(time.Unix(0, fileOf(path, info).changed)).Abs() > restEmpty {
			return info, err
		}
	}
}

// settle waits until a write to any of the files would show as a later change.
// File times move in ticks, and one within the tick of the last would go unseen.
func settle(files []file) {
	const tick = 20 * time.Millisecond
	var newest int64
	for _, f := range files {
		newest = max(newest, f.changed)
	}
	time.Sleep(min(time.Until(time.Unix(0, newest).Add(tick)), tick))
}

type format string

const (
	csv     format = "CSV"
	jsonl   format = "JSON Lines"
	parquet format = "Parquet"
	sqlite  format = "SQLite"
)

func formatOf(path string) format {
	switch strings.ToLower(filepath.Ext(path[:len(path)-len(packing(path))])) {
	case ".parquet", ".parq":
		return parquet
	case ".jsonl", ".ndjson", ".json":
		return jsonl
	}
	return csv
}

// kindOf returns the one format of a table's files, which its settings must suit.
func kindOf(spec tablespec.Table, files []file) (format, *unavailable) {
	kind := sqlite
	if spec.Table == "" {
		kind = formatOf(files[0].path)
		if i := slices.IndexFunc(files, func(f file) bool { return formatOf(f.path) != kind }); i >= 0 {
			return "", &unavailable{public: fmt.Sprintf("its path matches both %s and %s files", kind, formatOf(files[i].path)),
				detail: fmt.Errorf("%s and %s; make path match one kind", files[0].path, files[i].path)}
		}
	}
	for _, setting := range []struct {
		key   string
		set   bool
		suits []format
	}{
		{"delimiter", spec.Delimiter != "", nil}, {"quote", spec.Quote != nil, nil}, {"escape", spec.Escape != "", nil},
		{"decimal", spec.Decimal != "", nil}, {"skip", spec.Skip != nil, nil}, {"header", spec.Header != nil, nil},
		{"units", spec.Units != nil, nil}, {"footer", spec.Footer != nil, nil},
		{"encoding", spec.Encoding != "", []format{jsonl}}, {"growing", spec.Growing != nil, []format{jsonl, parquet}},
		{"nulls", spec.Nulls != nil, []format{jsonl, sqlite}}, {"date_format", spec.DateFormat != "", []format{jsonl, sqlite}},
	} {
		if setting.set && kind != csv && !slices.Contains(setting.suits, kind) {
			return "", &unavailable{public: fmt.Sprintf("its files are %s, but it has settings for CSV; remove %s", kind, setting.key)}
		}
	}
	return kind, nil
}

// withoutTwins keeps one of the files whose names differ only in their packing, as a log's
// do while it is rotated. The plain one sorts first, and is whole while the other is written.
func withoutTwins(files []file, note func(tabular.Warning, string)) (kept []file) {
	first := map[string]string{}
	for _, f := range files {
		name := f.path[:len(f.path)-len(packing(f.path))]
		if twin, ok := first[name]; ok {
			note(twinFile, fmt.Sprintf("%s is left out as a copy of %s; rename it if it has other rows, or else remove one or make path match only one", f.path, twin))
			continue
		}
		first[name], kept = f.path, append(kept, f)
	}
	return kept
}
