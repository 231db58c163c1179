package engine

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// Encoding is the form of a piece's bytes.
type Encoding uint8

// The encodings. The Parquet ones trade processor time for size: Snappy for a link
// that outruns the processor, zstd for most, and zstd at level 9 for the slowest.
const (
	ParquetFast Encoding = iota
	Parquet
	ParquetSmall
	// Text is a line of JSON for each row, with each value as DuckDB prints it.
	Text
	TextZstd
	// Export is Parquet for other programs, with the columns' own names.
	Export
)

var copyOptions = [...]string{
	ParquetFast:  parquetOptions + "snappy",
	Parquet:      parquetOptions + "zstd, COMPRESSION_LEVEL 1",
	ParquetSmall: parquetOptions + "zstd, COMPRESSION_LEVEL 9",
	Text:         "json",
	TextZstd:     "json",
	Export:       "parquet, COMPRESSION zstd",
}

// Version 2 has the delta encodings, which shrink sorted keys by a quarter or more.
const parquetOptions = "parquet, PARQUET_VERSION V2, WRITE_BLOOM_FILTER false, COMPRESSION "

// IsText reports whether a piece in the encoding is an answer, and not an input.
func (e Encoding) IsText() bool { return e == Text || e == TextZstd }

// Piece is a fragment's output.
type Piece struct {
	Columns  []catalog.Column
	Encoding Encoding
	Rows     int64
	Data     *spool.File
}

// encoded returns the query that gives the rows of another in a form that the encoding keeps whole.
func (e Encoding) encoded(query string, columns []catalog.Column) string {
	var names, values []string
	for i, col := range columns {
		name := fmt.Sprintf("c%d", i)
		names = append(names, name)
		switch {
		case e.IsText():
			values = append(values, cast(name, varchar))
		case e == Export:
			values = append(values, exported(name, col)+" AS "+sqltree.Ident(col.Name))
		default:
			values = append(values, carry(name, sqltype.Of(col.Type))+" AS "+name)
		}
	}
	list := strings.Join(values, ", ")
	if e.IsText() {
		list = "[" + list + "] AS row"
	}
	return fmt.Sprintf("SELECT %s FROM (%s) AS fragment(%s)", list, query, strings.Join(names, ", "))
}

// Input returns a Parquet piece as an input. Its types must have passed [Binder.ValidateTypes].
func (p *Piece) Input(name string) Input { return Input{name, p.Columns, p.rowsAs(p.Columns)} }

// rowsAs returns the query of a Parquet piece's rows, under columns that stand for its own.
func (p *Piece) rowsAs(columns []catalog.Column) string {
	var list []string
	for i, c := range columns[:min(len(columns), len(p.Columns))] {
		value := restore(fmt.Sprint("c", i), sqltype.Of(p.Columns[i].Type))
		if c.Type != p.Columns[i].Type {
			value = cast(value, sqltype.Of(c.Type))
		}
		list = append(list, value+" AS "+sqltree.Ident(c.Name))
	}
	return fmt.Sprintf("SELECT %s FROM read_parquet('%s')", strings.Join(list, ", "), p.Data.Path())
}

// maxWindow bounds the memory that another node's zstd can ask of us.
const maxWindow = 16 << 20

// zstdWriters compress TextZstd, since DuckDB compresses nothing that it writes to a pipe.
var zstdWriters = sync.Pool{New: func() any {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true)) // only a wrong option is an error
	return w
}}

// through calls write with the writer that takes DuckDB's output for the encoding.
func (e Encoding) through(into io.Writer, write func(io.Writer) error) error {
	if e != TextZstd {
		return write(into)
	}
	compressor := zstdWriters.Get().(*zstd.Encoder)
	defer zstdWriters.Put(compressor)
	compressor.Reset(into)
	if err := write(compressor); err != nil {
		return err
	}
	return compressor.Close()
}

// ReadText calls each for every row of a text piece. A nil value is NULL.
func (p *Piece) ReadText(each func(row []*string) error) error {
	var r io.Reader = bufio.NewReader(p.Data.Reader())
	if p.Encoding == TextZstd {
		decompressor, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return err
		}
		defer decompressor.Close()
		r = decompressor
	}
	dec := json.NewDecoder(r)
	for {
		var line struct {
			Row []*string `json:"row"`
		}
		switch err := dec.Decode(&line); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(line.Row) != len(p.Columns):
			return fmt.Errorf("a row of the answer has %d values for %d columns", len(line.Row), len(p.Columns))
		}
		if err := each(line.Row); err != nil {
			return err
		}
	}
}
