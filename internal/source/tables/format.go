package tables

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/source/tabular"
)

// format is a kind of file, as messages name it.
type format string

const (
	csv     format = "CSV"
	jsonl   format = "JSON Lines"
	parquet format = "Parquet"
	sqlite  format = "SQLite"
)

// formatOf goes by the ending of a name, before any that tells its compression.
func formatOf(path string) format {
	switch strings.ToLower(filepath.Ext(path[:len(path)-len(packing(path))])) {
	case ".parquet", ".parq":
		return parquet
	case ".jsonl", ".ndjson", ".json":
		return jsonl
	}
	return csv
}

// formatOfTable returns the one format of a table's files, which its settings must suit.
func formatOfTable(spec tablespec.Table, files []file) (format, *unavailable) {
	kind := sqlite
	if spec.Table == "" {
		kind = formatOf(files[0].path)
		if i := slices.IndexFunc(files, func(f file) bool { return formatOf(f.path) != kind }); i >= 0 {
			return "", &unavailable{public: fmt.Sprintf("its path matches both %s and %s files", kind, formatOf(files[i].path)),
				detail: fmt.Errorf("%s and %s; make path match one kind", files[0].path, files[i].path)}
		}
	}
	for _, setting := range []struct {
		key string
		set bool
		// suits are the formats, beside CSV, that can have it.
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
		first[name] = f.path
		kept = append(kept, f)
	}
	return kept
}
