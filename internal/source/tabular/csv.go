package tabular

import (
	"bytes"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
)

const (
	raggedRows = "its rows do not all have the same number of fields"
	// tornLines is the most lines of a quoted field that may be taken to be still unwritten.
	tornLines = 32
)

// csvRows gives the records of a file's table: none that is blank or repeats the header.
type csvRows struct {
	*splitter
	layout layout
	names  []Cell
	units  int
}

func (t *Table) csvRows(w *window, l layout) *csvRows {
	r := &csvRows{splitter: newSplitter(w, l.Dialect), layout: l}
	if r.padded = l.padded; t.set.Units != nil {
		r.units = *t.set.Units
	}
	return r
}

// read goes to the next row, whose text is yet to be checked.
func (r *csvRows) read() error {
	for {
		if err := r.next(); err != nil {
			return err
		}
		switch {
		case r.row.line == r.layout.header:
			if err := r.check(); err != nil {
				return err
			}
			r.names = r.clone().cells
		case r.row.line < r.layout.first || r.end <= unended && r.blank() || r.repeats():
		case r.units > 0:
			r.units--
		default:
			return nil
		}
	}
}

// repeats reports whether the record is the header again, as where files were joined or a logger restarted.
func (r *csvRows) repeats() bool {
	return len(r.names) > 1 && slices.EqualFunc(r.cells, r.names, func(c, name Cell) bool {
		return bytes.EqualFold(trim(c.Text), trim(name.Text))
	})
}

// skip passes over the lines that the settings leave out, whatever quotes they hold.
func (t *Table) skip(w *window) error {
	for lines := newSplitter(w, Dialect{}); t.set.Skip != nil && w.line <= *t.set.Skip; {
		if err := lines.next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// head returns the whole lines at the top of a file, enough for a sample.
func (t *Table) head(w *window, finished func() bool) (window, error) {
	if err := t.skip(w); err != nil {
		return window{}, err
	}
	for enough := false; !enough; enough = w.ended || len(w.rest()) > MaxRow/16 && bytes.ContainsAny(w.rest(), "\r\n") ||
		bytes.Count(w.rest(), []byte("\n"))+bytes.Count(w.rest(), []byte("\r")) > 32 {
		if err := w.more(); err != nil {
			return window{}, err
		}
	}
	head := *w
	if whole := w.start + bytes.LastIndexAny(w.rest(), "\r\n") + 1; whole < len(w.buf) && (!w.ended || !finished()) {
		head.buf = w.buf[:whole]
	}
	head.ended = true
	if first, _, _ := bytes.Cut(w.rest(), []byte("\n")); bytes.IndexByte(bytes.TrimRight(first, "\x00"), 0) >= 0 {
		return head, w.problem(notUTF8, w.line, `it has NUL bytes; if it is UTF-16 with no byte-order mark, set encoding = "utf-16le"`)
	}
	if t.set.Delimiter == "" && jsonStart.Match(w.rest()) {
		return head, w.problem("one of its files is JSON", w.line, "give it a name that ends in .jsonl, or set delimiter if it is CSV")
	}
	return head, nil
}

var jsonStart = regexp.MustCompile(`^(\[\s*)?\{\s*"[^"\n]*"\s*:`)

// SurveyCSV takes in a file of UTF-8. It calls finished only if the file ends
// within a row, to learn whether that is all of the row.
func (t *Table) SurveyCSV(name string, from io.Reader, finished func() bool) (*Part, error) {
	s, w := t.survey(place{name, "line"}), t.window(name, from)
	head, err := t.head(w, finished)
	if err != nil {
		return nil, err
	}
	top, err := t.dialect(head)
	if err != nil {
		return nil, err
	}
	if len(top.rows) == 0 && !w.ended {
		return nil, s.problem(unclearHeader, w.line, "thousands of empty rows start here; set skip to pass over them")
	} else if len(top.rows) == 0 {
		s.end = 0
		return s.close(""), nil
	}
	var names []string
	if s.layout, names, err = t.layout(s.place, top); err != nil {
		return nil, err
	}
	if err := s.name(names); err != nil {
		return nil, err
	}
	c := csvSurvey{survey: s, named: len(names)}
	for c.named > 0 && s.layout.header > 0 && strings.TrimSpace(names[c.named-1]) == "" {
		c.named--
	}
	if err := c.all(t.csvRows(w, s.layout), finished); err != nil {
		return nil, err
	}
	return s.close(top.Delimiter + strings.Join(names, top.Delimiter)), nil
}

// csvSurvey is the survey of a file whose rows may be ragged, and may end in a footer.
type csvSurvey struct {
	*survey
	// named is the header's width, less the empty fields at its end.
	named int
	// width is that of the first row, which is on line model.
	width, model int
	// held are the last rows, if they may be a footer.
	held []row
	// doubted says that a row has been noted as a likely total, and summaries that the data has words such as "Average".
	doubted, summaries bool
}

func (c *csvSurvey) all(rows *csvRows, finished func() bool) error {
	for {
		if err := rows.read(); errors.Is(err, io.EOF) {
			return c.footer()
		} else if err != nil {
			return err
		}
		if (rows.end == unended || rows.end == unclosed) && c.torn(rows, finished) {
			if c.end = rows.row.line; c.table.set.Footer != nil && len(c.held) > 0 && len(c.held) == *c.table.set.Footer {
				// The row that is left out is one of the footer's.
				if err := c.take(c.held[0]); err != nil {
					return err
				}
				c.held = c.held[1:]
			}
			return c.footer()
		}
		if err := rows.check(); err != nil {
			return err
		}
		keep := maxFooter
		if c.table.set.Footer != nil {
			keep = *c.table.set.Footer
		} else if !c.isOdd(rows.row) {
			keep = 0
		}
		for len(c.held) >= max(keep, 1) {
			if err := c.take(c.held[0]); err != nil {
				return err
			}
			c.held = c.held[1:]
		}
		if keep > 0 {
			c.held = append(c.held, rows.clone())
		} else if err := c.take(rows.row); err != nil {
			return err
		}
	}
}

// torn reports whether a last record that has no end is less than a row.
func (c *csvSurvey) torn(rows *csvRows, finished func() bool) bool {
	switch footer := c.table.set.Footer; {
	case rows.breaks > tornLines:
		return false
	case !finished():
		c.note(unendedRow, rows.row.line, "the row is left out until its line ends; if the file is finished, set growing = false")
		return true
	case footer != nil && *footer > 0, rows.breaks > 0:
		return false
	// A power cut can leave zeros in place of the last write.
	case rows.end == unclosed, len(rows.cells) < max(c.width, c.named) && !c.isRemark(rows.row), bytes.HasSuffix(rows.raw, []byte{0}):
		c.note(shortRow, rows.row.line, "the row is cut short, and is left out")
		return true
	}
	return false
}

// take adds a row that is data.
func (c *csvSurvey) take(r row) error {
	first := c.width == 0
	if first {
		c.width, c.model = len(r.cells), r.line
	}
	// A delimiter may end each row and not the header, or the reverse.
	spare := row{cells: r.cells[min(len(r.cells), len(c.names)):]}
	if len(r.cells) != c.width || len(r.cells) < c.named || len(spare.cells) > 0 && spare.filled() > 0 {
		line, width := c.model, c.width
		if first || len(r.cells) == c.width {
			line, width = max(c.layout.header, 1), len(c.names)
		}
		// The details above a bank's short statement can outnumber its rows.
		if len(r.cells) > width && c.rows < sampleRows && !slices.ContainsFunc(r.cells, func(cell Cell) bool { return c.table.family(cell)&^text != 0 }) {
			return c.problem(raggedRows, r.line, "it has %d, and line %d has %d; set skip = %d if it is the header, or else mend it", len(r.cells), line, width, r.line-1)
		}
		return c.problem(raggedRows, r.line, "it has %d, and line %d has %d; mend it, or set skip to pass over a title, footer for lines at the end, or delimiter", len(r.cells), line, width)
	}
	r.cells = r.cells[:len(r.cells)-len(spare.cells)]
	c.doubt(r)
	c.add(r)
	return nil
}

func (t *Table) writeCSV(p *Part, from io.Reader, w *writer) error {
	text := t.window(p.file, from)
	if err := t.skip(text); err != nil {
		return err
	}
	for rows := t.csvRows(text, p.layout); p.end > 0; {
		if err := rows.read(); errors.Is(err, io.EOF) || err == nil && rows.row.line >= p.end {
			break
		} else if err != nil {
			return err
		}
		if err := w.write(rows.row); err != nil {
			return err
		}
	}
	return nil
}

// noEnd is the end of a part that has no row to leave out.
const noEnd = math.MaxInt
