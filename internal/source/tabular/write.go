package tabular

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"strconv"
)

// RowSize returns a bound on the bytes of one row that [Table.Write] writes.
func (t *Table) RowSize() int { return 2*t.longest + 32*(len(t.columns)+2) }

// Write writes the rows of a CSV or JSON file, which it must be given as the survey was.
//
// They are CSV with commas, double quotes and no header, in which NULL is an empty
// field with no quotes. Each row ends in one more field, which is its line.
func (t *Table) Write(p *Part, from io.Reader, to io.Writer) error {
	w, write := t.writer(p, to), t.writeCSV
	if p.json {
		write = t.writeJSON
	}
	if err := write(p, from, w); err != nil {
		return err
	}
	return w.flush()
}

// WriteRows is Write for a table of a database.
func (t *Table) WriteRows(p *Part, rows Rows, to io.Writer) error {
	w, n := t.writer(p, to), 0
	if err := rows(func(cells []Cell) error { n++; return w.write(row{n, cells}) }); err != nil {
		return err
	}
	return w.flush()
}

// Locate returns the file and line that the last field of a row stands for.
func (t *Table) Locate(last int64) string {
	return t.parts[last>>lineBits].at(int(last&(1<<lineBits-1)), "")
}

// lineBits is the part of a row's last field that has its line. The rest numbers its file.
const lineBits = 40

type writer struct {
	*Part
	table *Table
	slots []slot
	// located says whether rows have their lines, which only a declared type can need.
	located bool
	to      io.Writer
	// digits holds a number while it is checked.
	out, digits []byte
}

// slot is how one of the table's columns is written for one file.
type slot struct {
	*column
	field
	// cell is its place in the file's rows.
	cell  int
	wants kinds
	// plain says that the text can go as it is, whole that a fraction would be lost, and floats that NaN would not.
	plain, whole, floats bool
}

func (t *Table) writer(p *Part, to io.Writer) *writer {
	w := &writer{Part: p, table: t, to: to, located: len(t.set.Types) > 0}
	for _, c := range t.columns {
		if c.slot >= 0 {
			w.slots = append(w.slots, slot{column: c, cell: math.MaxInt})
		}
	}
	for i, f := range p.fields {
		if c := t.columns[f.column]; c.slot >= 0 {
			wants := c.wants()
			plain := wants != 0 && c.declared == "" && f.reading&respelled == 0 && f.mark == point && (c.unformatted || c.formatted == 0)
			typ := cmp.Or(c.declared, c.typ)
			w.slots[c.slot] = slot{c, f, i, wants, plain, wholeType.MatchString(c.declared), typ == "DOUBLE" || typ == "FLOAT"}
		}
	}
	return w
}

func (w *writer) flush() error {
	_, err := w.to.Write(w.out)
	w.out = w.out[:0]
	return err
}

func (w *writer) write(r row) (err error) {
	for i := range w.slots {
		switch s := &w.slots[i]; {
		case s.cell >= len(r.cells) || w.table.isNull(r.cells[s.cell]):
		case s.plain:
			w.out = append(w.out, r.cells[s.cell].Text...)
		case s.typ == "BLOB":
			w.out = append(hex.AppendEncode(append(w.out, '"'), r.cells[s.cell].Text), '"')
		case s.wants == 0:
			w.text(r.cells[s.cell].Text)
		default:
			if err = w.value(s, r.cells[s.cell], r.line); err != nil {
				return err
			}
		}
		w.out = append(w.out, ',')
	}
	var last int64
	if w.located {
		last = int64(w.number)<<lineBits | int64(r.line)
	}
	if w.out = append(strconv.AppendInt(w.out, last, 10), '\n'); len(w.out) > windowSize/2 {
		return w.flush()
	}
	return nil
}

func (w *writer) text(text []byte) {
	w.out = append(w.out, '"')
	for i := bytes.IndexByte(text, '"'); i >= 0; i = bytes.IndexByte(text, '"') {
		w.out, text = append(append(w.out, text[:i+1]...), '"'), text[i+1:]
	}
	w.out = append(append(w.out, text...), '"')
}

// value respells a number or a date. What is neither is left to the cast of its declared type.
func (w *writer) value(s *slot, c Cell, line int) error {
	value := trim(c.Text)
	if isMissing(value) && c.Form <= Exact && (!s.floats || !isNaN(Cell{value, c.Form})) {
		return nil
	}
	unfit := func(why string) error {
		return w.problem(fmt.Sprintf("a value in its column %q does not suit the declared type", s.name), line,
			"%s %s; mend it, or change the column's type from %s", quoted(value), why, s.declared)
	}
	switch s.wants {
	case numeric:
		// A string of JSON or SQLite has no decimal mark but the point.
		if readNumber(value, s.mark).kind != 0 && c.Form == Field {
			w.digits = appendNumber(w.digits[:0], value, s.mark)
		} else {
			w.digits = append(w.digits[:0], value...)
		}
		if s.whole && bytes.ContainsAny(w.digits, ".eE") {
			if f, err := strconv.ParseFloat(string(w.digits), 64); err == nil && f != math.Trunc(f) {
				return unfit("would be rounded")
			}
		}
		value = w.digits
	case temporal:
		m := w.moment(s, value)
		if m.kind != 0 {
			w.out = m.appendISO(w.out, s.orders)
			return nil
		}
		// DuckDB would take its first number for the year.
		if _, size := digits(value); size > 0 && size < 4 && !clockType.MatchString(s.declared) {
			return unfit("is no date in a known order")
		}
	}
	w.text(value)
	return nil
}

func (w *writer) moment(s *slot, value []byte) (m moment) {
	if format := w.table.format; format.text != "" && (!s.unformatted || s.declared != "") {
		m = format.read(value)
	}
	if m.kind == 0 {
		// The survey has not looked at a database's dates for their order.
		if m = readMoment(value); !m.fixed && (w.unit == "row" || m.orders&s.orders == 0) {
			return moment{}
		}
	}
	return m
}
