package tabular

import (
	"fmt"
	"strings"
)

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

// filled counts the cells that are more than spaces.
func (r row) filled() (n int) {
	for _, c := range r.cells {
		if len(trim(c.Text)) > 0 {
			n++
		}
	}
	return n
}

// blank reports whether a record is an empty line or bare separators. A lone ""
// is not: it is how a file of one column holds a NULL.
func (r row) blank() bool {
	for _, c := range r.cells {
		if len(trim(c.Text)) > 0 {
			return false
		}
	}
	return len(r.cells) > 1 || r.cells[0].Form == Null || len(r.cells[0].Text) > 0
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

// lowerASCII returns b in lower case, in room that is large enough for it, and so makes no garbage.
func lowerASCII(room, b []byte) []byte {
	room = room[:len(b)]
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		room[i] = c
	}
	return room
}
