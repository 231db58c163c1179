package tables

import (
	"context"
	"fmt"
	"strings"

	"github.com/edged/edged/internal/source/tabular"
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

// readInPlace makes the version read Parquet files where they lie. It is cached later if there is room.
func (l *loader) readInPlace(ctx context.Context, v *version) error {
	awaitTick(v.files)
	whole, err := l.wholeFiles(v)
	if err != nil {
		return err
	}
	v.files, v.from = whole, readParquet(whole)
	if err := l.checkParquetLabels(ctx, whole); err != nil {
		return err
	}
	return l.typeParquet(ctx, v)
}

// checkParquetLabels checks that each new or changed file has the labelled columns.
func (l *loader) checkParquetLabels(ctx context.Context, files []file) error {
	if len(l.spec.Labels) == 0 {
		return nil
	}
	for _, f := range files {
		if checked, _ := findFile(l.checked, f.path); checked == f {
			continue
		}
		columns, err := l.store.Describe(ctx, readParquet([]file{f}))
		if err != nil {
			return err
		}
		if err := checkLabelled(l.spec.Labels, f.path, among(columns)); err != nil {
			return err
		}
	}
	return nil
}

// wholeFiles leaves out each new file that is still being written: like an empty one, it has no rows yet.
func (l *loader) wholeFiles(v *version) (whole []file, err error) {
	for _, f := range v.files {
		now, _ := l.histories.next(f)
		// Its writer holds back a whole group of rows, as that of a buffered log does.
		now.buffered = true
		switch cutShort, err := isCutShort(f); {
		case err != nil:
			return nil, err
		case !cutShort:
			now.whole = true
			whole = append(whole, f)
		case len(v.files) > 1 && !now.whole && !now.awaitFinished(l.spec.Growing):
			now.withheld = true
			v.notes = append(v.notes, tabular.Note{Warning: unfinishedFile, Detail: f.path + " is left out until it is whole"})
		default:
			return nil, halfWritten(f)
		}
		l.histories[f.path] = now
	}
	if len(whole) == 0 {
		return nil, halfWritten(v.files[0])
	}
	return whole, nil
}

// isCutShort reports whether a file starts as Parquet does, and does not end so.
func isCutShort(f file) (bool, error) {
	opened, err := f.open()
	if err != nil {
		return false, err
	}
	defer opened.Close()
	const size = int64(len(parquetMagic))
	starts := hasAt(opened, 0, parquetMagic[:min(f.size, size)])
	ends := f.size > 2*size && hasAt(opened, f.size-size, parquetMagic)
	return starts && !ends, nil
}

func halfWritten(f file) error {
	return &unavailable{public: "one of its Parquet files is cut short, or is still being written", detail: fmt.Errorf("%s: wait for it, or copy it again", f.path)}
}
