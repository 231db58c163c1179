package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/sqltree"
)

const (
	// maxFiles is the most files in one shard.
	maxFiles = 100_000
	// maxObject is DuckDB's limit on one line of JSON.
	maxObject = 16 << 20
)

// file is a file as it was at one moment. The kernel sets changed, so no tool
// that restores a modification time can hide a write.
type file struct {
	path    string
	size    int64
	inode   uint64
	changed int64
}

func fileOf(path string, info fs.FileInfo) file {
	stat := info.Sys().(*syscall.Stat_t)
	return file{path, info.Size(), stat.Ino, stat.Ctim.Nano()}
}

func (f file) hasChanged() bool {
	info, err := os.Stat(f.path)
	return err != nil || fileOf(f.path, info) != f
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
}

func (u *unavailable) Error() string {
	if u.detail == nil {
		return u.public
	}
	return u.public + ": " + u.detail.Error()
}

// list returns the files that match a pattern, in order of their paths.
func list(pattern string) ([]file, *unavailable) {
	paths, err := doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, &unavailable{"a folder in its path cannot be read", err}
	}
	if len(paths) > maxFiles {
		return nil, &unavailable{public: fmt.Sprintf("its path matches more than %d files", maxFiles)}
	}
	slices.Sort(paths)
	var files []file
	for _, path := range slices.Compact(paths) {
		info, err := os.Stat(path)
		if err != nil {
			return nil, &unavailable{"one of its files cannot be read", err}
		}
		// A logger makes its next file before it has a row for it.
		if info.Mode().IsRegular() && info.Size() > 0 {
			files = append(files, fileOf(path, info))
		}
	}
	if len(files) == 0 {
		return nil, &unavailable{"no file with data matches its path", &fs.PathError{Op: "match", Path: pattern, Err: errors.New("nothing found")}}
	}
	return files, nil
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
)

func isPacked(path string) bool { return filepath.Ext(path) == ".gz" || filepath.Ext(path) == ".zst" }

func formatOf(path string) format {
	if isPacked(path) {
		path = strings.TrimSuffix(path, filepath.Ext(path))
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".parquet", ".parq":
		return parquet
	case ".jsonl", ".ndjson", ".json":
		return jsonl
	}
	return csv
}

// globEscaper keeps DuckDB from taking a file's name for a pattern.
var globEscaper = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

func literals(items []string) string {
	var quoted []string
	for _, item := range items {
		quoted = append(quoted, sqltree.Literal(item))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// reader returns the table function that reads the files, and their format.
func reader(spec config.Table, files []file) (string, format, *unavailable) {
	kind := formatOf(files[0].path)
	var paths []string
	for _, f := range files {
		if other := formatOf(f.path); other != kind {
			return "", "", &unavailable{public: fmt.Sprintf("its path matches both %s and %s files", kind, other)}
		}
		paths = append(paths, globEscaper.Replace(f.path))
	}
	// A folder named site=north would otherwise overwrite a column site.
	args := []string{literals(paths), "union_by_name = true", "hive_partitioning = false"}
	option := func(name, value string) {
		if value != "" {
			args = append(args, name+" = "+sqltree.Literal(value))
		}
	}
	forCSV := spec.Nulls != nil || spec.Delimiter+spec.Decimal+spec.Encoding != "" || spec.Skip != nil || spec.Header != nil
	if kind != csv && forCSV || kind == parquet && spec.DateFormat != "" {
		return "", "", &unavailable{public: fmt.Sprintf("its files are %s, but it has settings for CSV", kind)}
	}
	if kind == parquet {
		return "read_parquet(" + strings.Join(args, ", ") + ")", kind, nil
	}
	// Types that are guessed from the first rows would round a later 1.6 to 2.
	args = append(args, "sample_size = -1")
	option("dateformat", spec.DateFormat)
	if kind == jsonl {
		// The reader takes twice this at once, which a small memory_limit may not have.
		if size := sizeOf(files); size < maxObject && !slices.ContainsFunc(paths, isPacked) {
			args = append(args, fmt.Sprintf("maximum_object_size = %d", max(size, 64<<10)))
		}
		return "read_json(" + strings.Join(append(args, "maximum_sample_files = -1"), ", ") + ")", kind, nil
	}
	option("delim", spec.Delimiter)
	option("decimal_separator", spec.Decimal)
	option("encoding", spec.Encoding)
	args = append(args, "nullstr = "+literals(append([]string{""}, spec.Nulls...)))
	// Left to guess, the reader drops rows that start with #, and all those above a ragged one.
	args = append(args, "comment = ''", fmt.Sprintf("skip = %d", *cmp.Or(spec.Skip, new(0))))
	if spec.Header != nil {
		args = append(args, fmt.Sprintf("header = %t", *spec.Header))
	}
	// A cast afterwards would be too late for 007, which the reader makes 7.
	var types []string
	for _, t := range spec.Types {
		types = append(types, sqltree.Literal(t.Column)+": "+sqltree.Literal(t.Type))
	}
	if len(types) > 0 {
		args = append(args, "types = {"+strings.Join(types, ", ")+"}")
	}
	return "read_csv(" + strings.Join(args, ", ") + ")", kind, nil
}
