package tabular

import (
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/csvscan"
)

// Dialect is how a CSV file marks its fields.
type Dialect = csvscan.Dialect

// recordReader reads the records of CSV as rows of cells.
type recordReader struct {
	*buffer
	scanner *csvscan.Scanner
	// padded drops the spaces around fields that have no quotes.
	padded bool

	// These describe the last record.
	row
	raw    []byte
	ending csvscan.Ending
	breaks int
}

func newRecordReader(b *buffer, d Dialect) *recordReader {
	scanner := csvscan.New(d)
	// A wider row is refused later, and the cells of a row of bare commas would be 32 times its size.
	scanner.MaxFields = MaxColumns + 1
	return &recordReader{buffer: b, scanner: scanner}
}

// next reads a record, or returns io.EOF.
func (r *recordReader) next() error {
	for {
		text := r.rest()
		if len(text) == 0 && r.ended {
			return io.EOF
		}
		skipped := debris(text)
		record := r.scanner.Split(text[skipped:])
		// A record that reaches the buffer's end may go on.
		if size := skipped + record.Size; size < len(text) || r.ended {
			r.take(record, text[:size])
			return nil
		}
		if err := r.more(); err != nil {
			return err
		}
	}
}

// take makes a record the last, and moves the buffer past it.
func (r *recordReader) take(record *csvscan.Record, raw []byte) {
	cells := r.cells[:0]
	for _, f := range record.Fields {
		text, form := f.Text, Null
		if r.padded && !f.Quoted {
			text = trim(text)
		}
		if f.Quoted || len(text) > 0 {
			form = Field
		}
		cells = append(cells, Cell{text, form})
	}
	r.cells = cells
	r.raw, r.ending, r.breaks = raw, record.Ending, record.Breaks
	r.row.line = r.buffer.line
	r.advance(len(raw), record.Breaks+1)
}

// check returns what is wrong with the last record as text.
func (r *recordReader) check() error {
	switch {
	case !utf8.Valid(r.raw):
		return r.problem(notUTF8, r.row.line, encodeHint)
	case r.ending == csvscan.Stray:
		return r.problem("one of its rows has a stray quote; mend it, or set quote or escape", r.row.line,
			`text follows a closing quote; write a quote within quotes as "", or set escape = '\' or quote = ""`)
	case r.ending == csvscan.Unclosed:
		return r.problem("one of its rows has a quote that is never closed; mend it, or set quote", r.row.line,
			`close it, or set quote = "" if the file quotes nothing`)
	}
	return nil
}

// debris returns the length of what is before a record and no part of it.
func debris(text []byte) int {
	rest := text
	// A power cut can leave zeros in place of the last rows, and the logger then appends to those.
	// A lone zero is more likely half a character of UTF-16.
	if bytes.HasPrefix(rest, []byte("\x00\x00")) {
		rest = bytes.TrimLeft(rest, "\x00")
	}
	// Where files were joined, each may bring its byte-order mark.
	rest = charset.TrimBOM(rest)
	if len(rest) == 0 {
		return 0
	}
	return len(text) - len(rest)
}
