package engine

import (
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

// maxFiles is the most files in one shard.
const maxFiles = 100_000

// file is a file as it was at one moment. The kernel sets changed, so no tool
// that restores a modification time can hide a write.
type file struct {
	path    string
	size    int64
	inode   uint64
	changed int64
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
			stat := info.Sys().(*syscall.Stat_t)
			files = append(files, file{path, info.Size(), stat.Ino, stat.Ctim.Nano()})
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

func formatOf(path string) format {
	switch filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".zst")) {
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
	args := []string{literals(paths), "union_by_name = true"}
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
		return "read_json(" + strings.Join(append(args, "maximum_sample_files = -1"), ", ") + ")", kind, nil
	}
	option("delim", spec.Delimiter)
	option("decimal_separator", spec.Decimal)
	option("encoding", spec.Encoding)
	args = append(args, "nullstr = "+literals(append([]string{""}, spec.Nulls...)))
	if spec.Skip != nil {
		args = append(args, fmt.Sprintf("skip = %d", *spec.Skip))
	}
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
