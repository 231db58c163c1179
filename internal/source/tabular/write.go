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

// lineBits is the part of a row's last field that has its line. The rest numbers its file.
const lineBits = 40

// writer writes the rows of one file.
type writer struct {
	*Part
	rules *valueRules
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

func newWriter(p *Part, s *schema, rules *valueRules, to io.Writer) *writer {
	w := &writer{Part: p, rules: rules, to: to, located: len(s.declared) > 0}
	for _, c := range s.columns {
		if c.slot >= 0 {
			w.slots = append(w.slots, slot{column: c, cell: math.MaxInt})
		}
	}
	for i, f := range p.fields {
		if c := s.columns[f.column]; c.slot >= 0 {
			wants := c.wants()
			plain := wants != 0 && c.declared == "" && f.traits&respelled == 0 && f.mark == point && !c.byFormat()
			typ := cmp.Or(c.declared, c.typ)
			w.slots[c.slot] = slot{
				column: c, field: f, cell: i, wants: wants,
				plain: plain, whole: wholeType.MatchString(c.declared), floats: typ == "DOUBLE" || typ == "FLOAT",
			}
		}
	}
	return w
}

func (w *writer) flush() error {
	_, err := w.to.Write(w.out)
	w.out = w.out[:0]
	return err
}

func (w *writer) write(r row) error {
	for i := range w.slots {
		switch s := &w.slots[i]; {
		case s.cell >= len(r.cells) || w.rules.isNull(r.cells[s.cell]):
		case s.plain:
			w.out = append(w.out, r.cells[s.cell].Text...)
		case s.typ == "BLOB":
			w.out = append(hex.AppendEncode(append(w.out, '"'), r.cells[s.cell].Text), '"')
		case s.wants == 0:
			w.text(r.cells[s.cell].Text)
		default:
			if err := w.value(s, r.cells[s.cell], r.line); err != nil {
				return err
			}
		}
		w.out = append(w.out, ',')
	}
	var last int64
	if w.located {
		last = int64(w.number)<<lineBits | int64(r.line)
	}
	w.out = append(strconv.AppendInt(w.out, last, 10), '\n')
	if len(w.out) > bufferSize/2 {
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
		m := w.dateTime(s, value)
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

func (w *writer) dateTime(s *slot, value []byte) (m dateTime) {
	if format := w.rules.format; format.text != "" && (!s.unformatted || s.declared != "") {
		m = format.read(value)
	}
	if m.kind == 0 {
		// The survey has not looked at a database's dates for their order.
		m = readDateTime(value)
		if !m.fixed && (w.unit == "row" || m.orders&s.orders == 0) {
			return dateTime{}
		}
	}
	return m
}
