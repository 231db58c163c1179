// Package render prints rows as a table, CSV, JSON or JSON Lines. It streams:
// the memory it holds does not grow with the number of rows.
package render

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// Format is a way to print rows. It is also a command-line flag's value.
type Format string

// The formats.
const (
	Table     Format = "table"
	CSV       Format = "csv"
	JSON      Format = "json"
	JSONLines Format = "jsonl"
	// Spreadsheet is CSV in which no text can be taken for a formula.
	Spreadsheet Format = "spreadsheet"
)

// Set changes f to the named format.
func (f *Format) Set(name string) error {
	switch format := Format(name); format {
	case Table, CSV, JSON, JSONLines, Spreadsheet:
		*f = format
		return nil
	}
	return errors.New("the formats are table, csv, json and jsonl, and spreadsheet for CSV in which formulas stay text")
}

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in help text.
func (*Format) Type() string { return "FORMAT" }

// Kind says how a column's text appears in JSON. A value that is not valid JSON
// of its kind, such as NaN, appears as a string.
type Kind int

// The kinds of column.
const (
	Text Kind = iota
	Number
	Bool
	RawJSON
)

var numberType = regexp.MustCompile(`^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL\([\d,]+\))$`)

// KindOf returns the kind of a column that has one of DuckDB's types.
func KindOf(typ string) Kind {
	switch {
	case numberType.MatchString(typ):
		return Number
	case typ == "BOOLEAN":
		return Bool
	}
	return Text
}

// Column describes one field of every row.
type Column struct {
	Name string
	Kind Kind
}

// Row holds a value for each column. Nil is NULL.
type Row []*string

// An encoder appends its text to out, and may hold rows back until flush.
type encoder interface {
	row(out []byte, row Row) []byte
	flush(out []byte) []byte
	end(out []byte) []byte
}

// Writer prints one result.
type Writer struct {
	out     *bufio.Writer
	encoder encoder
	columns int
}

// NewWriter returns a Writer that prints nothing before its first row or Close.
func NewWriter(w io.Writer, format Format, columns []Column) *Writer {
	var e encoder
	switch format {
	case CSV:
		e = &csvEncoder{header: names(columns)}
	case Spreadsheet:
		e = newSpreadsheetEncoder(columns)
	case JSON, JSONLines:
		e = &jsonEncoder{objects: NewObjects(columns), array: format == JSON}
	default:
		e = &tableEncoder{columns: columns}
	}
	return &Writer{out: bufio.NewWriterSize(w, 64<<10), encoder: e, columns: len(columns)}
}

// Write prints a row. The caller may reuse the row and its values afterwards.
func (w *Writer) Write(row Row) error {
	if len(row) != w.columns {
		return fmt.Errorf("a row has %d values for %d columns", len(row), w.columns)
	}
	_, err := w.out.Write(w.encoder.row(w.out.AvailableBuffer(), row))
	return err
}

// WriteWith is Write for a row that has more fields, or only those if it is nil. Formats other than JSON leave them out.
func (w *Writer) WriteWith(row Row, more []Field) error {
	e, isJSON := w.encoder.(*jsonEncoder)
	switch {
	case isJSON && (row == nil || len(row) == w.columns):
		_, err := w.out.Write(e.object(w.out.AvailableBuffer(), row, more))
		return err
	case row == nil:
		return nil
	}
	return w.Write(row)
}

// Flush prints the rows so far, and leaves the result open.
func (w *Writer) Flush() error { return w.flush(w.encoder.flush(nil)) }

// Close ends a complete result. After a failure call Flush instead, so that a
// JSON array stays unclosed and cannot be taken for the whole answer.
func (w *Writer) Close() error { return w.flush(w.encoder.end(nil)) }

func (w *Writer) flush(last []byte) error {
	if _, err := w.out.Write(last); err != nil {
		return err
	}
	return w.out.Flush()
}

// All prints a result that is already in memory.
func All(w io.Writer, format Format, columns []Column, rows []Row) error {
	out := NewWriter(w, format, columns)
	for _, row := range rows {
		if err := out.Write(row); err != nil {
			return err
		}
	}
	return out.Close()
}

func names(columns []Column) Row {
	row := make(Row, len(columns))
	for i, c := range columns {
		row[i] = &c.Name
	}
	return row
}
