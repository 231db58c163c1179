package tables

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// parquetMagic starts a Parquet file, and ends one that is whole.
const parquetMagic = "PAR1"

// globEscaper keeps DuckDB from taking a file's name for a pattern.
var globEscaper = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

// parquetPaths returns the files as a list in SQL.
func parquetPaths(files []file) string {
	var paths []string
	for _, f := range files {
		paths = append(paths, sqltree.Literal(globEscaper.Replace(f.path)))
	}
	return "[" + strings.Join(paths, ", ") + "]"
}

func readParquet(files []file) string {
	// A folder named site=north would otherwise overwrite a column site.
	return fmt.Sprintf("read_parquet(%s, union_by_name = true, hive_partitioning = false)", parquetPaths(files))
}

// inPlace makes the version read Parquet files where they lie. It is stored later if there is room.
func (l *loader) inPlace(ctx context.Context, v *version) (err error) {
	settle(v.files)
	if v.files, err = l.wholeFiles(v); err != nil {
		return err
	}
	v.from = readParquet(v.files)
	for _, f := range v.files {
		if i, found := slices.BinarySearchFunc(l.vetted, f.path, byPath); len(l.spec.Labels) == 0 || found && l.vetted[i] == f {
			continue
		}
		columns, err := l.db.Describe(ctx, readParquet([]file{f}))
		if err != nil {
			return err
		}
		if err := vet(l.spec, f, func(name string) (bool, bool) { return catalog.Find(columns, name) >= 0, false }); err != nil {
			return err
		}
	}
	return l.typeParquet(ctx, v)
}

// wholeFiles leaves out each new file that is still being written: like an empty one, it has no rows yet.
func (l *loader) wholeFiles(v *version) (whole []file, err error) {
	for _, f := range v.files {
		now, _ := l.trails.of(f)
		opened, err := f.open()
		if err != nil {
			return nil, err
		}
		raw := summer{from: opened}
		begun := raw.has(0, parquetMagic[:min(f.size, int64(len(parquetMagic)))])
		ended := f.size > 2*int64(len(parquetMagic)) && raw.has(f.size-int64(len(parquetMagic)), parquetMagic)
		opened.Close()
		// Its writer holds back a whole group of rows, as that of a buffered log does.
		switch now.buffered = true; {
		case ended || !begun:
			now.whole, whole = true, append(whole, f)
		case len(v.files) > 1 && !now.whole && !now.isFinished(l.spec.Growing):
			now.withheld = true
			v.notes = append(v.notes, tabular.Note{Warning: unfinishedFile, Detail: f.path + " is left out until it is whole"})
		default:
			return nil, halfWritten(f)
		}
		l.trails[f.path] = now
	}
	if len(whole) == 0 {
		return nil, halfWritten(v.files[0])
	}
	return whole, nil
}

func halfWritten(f file) error {
	return &unavailable{public: "one of its Parquet files is cut short, or is still being written", detail: fmt.Errorf("%s: wait for it, or copy it again", f.path)}
}
