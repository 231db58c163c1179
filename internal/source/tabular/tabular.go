// Package tabular reads rows as people and programs save them, and writes them
// again in one plain form, which leaves DuckDB nothing to guess.
//
// It takes two passes, and holds few rows at a time. The first surveys each file:
// where its table starts and ends, and what each column's values could be. Once
// every file has had its say, [Table.Infer] chooses the types, the decimal marks
// and the order of dates. The second pass writes the rows.
//
// A value is changed only where one reading fits. Where two do, that is a
// [Problem]. Where none does, the column stays text, with a [Note].
package tabular

import (
	"fmt"
	"strings"
)

const (
	// MaxRow is the most bytes in one row.
	MaxRow = 16 << 20
	// MaxColumns is the most columns in one table.
	MaxColumns = 4096
)

// Settings are what the owner has said of a table's files. Each is worked out if it is unset.
type Settings struct {
	Nulls      []string
	Delimiter  string
	Quote      *string
	Escape     string
	Decimal    string
	DateFormat string
	// Skip counts lines above the header. Units and Footer count rows below it and at the end.
	Skip   *int
	Units  *int
	Footer *int
	Header *bool
	// Types holds DuckDB's name of each declared type, by the column's name in lower case.
	Types map[string]string
}

// Problem is why files cannot be read.
type Problem struct {
	// Public quotes no value, path or line, since every member may see it.
	Public string
	// Detail is for the owner alone.
	Detail string
}

func (p *Problem) Error() string { return p.Public + ": " + p.Detail }

// place is where a file's rows come from, for messages.
type place struct {
	file string
	// unit is what is counted in it: lines or rows.
	unit string
}

func (p place) at(line int, format string, args ...any) string {
	return fmt.Sprintf("%s, %s %d: %s", p.file, p.unit, line, fmt.Sprintf(format, args...))
}

func (p place) problem(public string, line int, format string, args ...any) *Problem {
	return &Problem{public, p.at(line, format, args...)}
}

// Form is what a file's syntax says of a value.
type Form uint8

// The forms.
const (
	Null Form = iota
	// Field is from CSV, and may be anything.
	Field
	// String is no number, but may be a date.
	String
	// Exact is no number, and a date only in the ISO form.
	Exact
	// Literal is a number or a boolean as a program writes it.
	Literal
	// Nested is a JSON object or array.
	Nested
	// Bytes is not text.
	Bytes
)

// Cell is one value. Its text lasts until the next row is read.
type Cell struct {
	Text []byte
	Form Form
}

// row is a file's cells, in the order of its own columns.
type row struct {
	line  int
	cells []Cell
}

func (r row) clone() row {
	cells := make([]Cell, len(r.cells))
	for i, c := range r.cells {
		cells[i] = Cell{append([]byte(nil), c.Text...), c.Form}
	}
	return row{r.line, cells}
}

// shown returns the start of a row, for a message.
func (r row) shown() string {
	var texts []string
	for _, c := range r.cells {
		if len(c.Text) > 0 {
			texts = append(texts, string(c.Text))
		}
	}
	return quoted(strings.Join(texts, " "))
}

func quoted[T string | []byte](text T) string { return fmt.Sprintf("%.60q", text) }

// trim is [bytes.Trim] of spaces and tabs, at a fraction of its cost.
func trim(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t') {
		b = b[1:]
	}
	for len(b) > 0 && (b[len(b)-1] == ' ' || b[len(b)-1] == '\t') {
		b = b[:len(b)-1]
	}
	return b
}

func isDigit(c byte) bool { return c-'0' <= 9 }
