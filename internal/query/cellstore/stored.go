package cellstore

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
)

// cellsPerFrame keeps a frame within its limit, whatever the keys.
const cellsPerFrame = 2048

// A stored release's content is a frame with its preamble, frames of cells, and then its tables as Parquet.
type preamble struct {
	release.Head
	Cells int
	Sizes [3]int64
}

// layouts are those of the tables, in the order of [release.Statements.Next].
var layouts = [3]struct {
	name    string
	columns []catalog.Column
}{
	{release.Values, append(integers("cell"), catalog.Column{Name: "key", Type: "VARCHAR[]"}, catalog.Column{Name: "measures", Type: "VARCHAR[]"})},
	{release.Tally, integers("cell", "track", "value", "unit", "n")},
	{release.Cohorts, integers("cell", "aspect", "item", "copy", "unit", "cohort", "absent")},
}

func integers(names ...string) (columns []catalog.Column) {
	for _, name := range names {
		columns = append(columns, catalog.Column{Name: name, Type: "BIGINT"})
	}
	return columns
}

// stored is a release that DuckDB can read. The zero value is none.
type stored struct {
	head   release.Head
	cells  []release.Cell
	tables []*spool.File
}

func (s *stored) close() {
	for _, f := range s.tables {
		f.Close()
	}
}

func (s *stored) exists() bool { return s.tables != nil }

func (s *stored) inputs() (inputs []engine.Input) {
	for i, data := range s.tables {
		inputs = append(inputs, (&engine.Piece{Columns: layouts[i].columns, Data: data}).Input(layouts[i].name))
	}
	return inputs
}

// content returns the release as it is stored.
func (s *stored) content() (io.Reader, error) {
	first, frames := preamble{Head: s.head, Cells: len(s.cells)}, new(bytes.Buffer)
	parts := []io.Reader{frames}
	for i, f := range s.tables {
		first.Sizes[i] = f.Size()
		parts = append(parts, f.Reader())
	}
	err := wire.Write(frames, first)
	for cells := range slices.Chunk(s.cells, cellsPerFrame) {
		err = errors.Join(err, wire.Write(frames, cells))
	}
	return io.MultiReader(parts...), err
}

// read fills s from content. It must be closed even after an error.
func (s *stored) read(content io.Reader, pool *spool.Pool) error {
	var first preamble
	if err := wire.Read(content, &first); err != nil {
		return err
	}
	s.head = first.Head
	for len(s.cells) < min(first.Cells, maxCells) {
		var cells []release.Cell
		if err := wire.Read(content, &cells); err != nil {
			return err
		}
		s.cells = append(s.cells, cells...)
	}
	for _, size := range first.Sizes {
		f, err := pool.New()
		if err != nil {
			return err
		}
		s.tables = append(s.tables, f)
		if _, err := io.CopyN(f, content, size); err != nil {
			return err
		}
	}
	return nil
}
