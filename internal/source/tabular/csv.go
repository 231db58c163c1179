package tabular

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/csvscan"
)

const (
	raggedRows = "its rows do not all have the same number of fields"
	// tornLines is the most lines of a quoted field that may be taken to be still unwritten.
	tornLines = 32
)

// csvRows gives the records of a file's table: none that is blank or repeats the header.
type csvRows struct {
	*recordReader
	layout layout
	names  []Cell
	// units counts the rows below the header that are yet to be left out.
	units int
}

func newCSVRows(b *buffer, l layout, units *int) *csvRows {
	r := &csvRows{recordReader: newRecordReader(b, l.Dialect), layout: l}
	r.padded = l.padded
	if units != nil {
		r.units = *units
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
		case r.row.line < r.layout.first || r.ending <= csvscan.Unended && r.blank() || r.repeats():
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

// skipLines passes over the lines that the settings leave out, whatever quotes they hold.
func skipLines(b *buffer, count *int) error {
	lines := newRecordReader(b, Dialect{})
	for count != nil && b.line <= *count {
		err := lines.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// csvSurvey is the survey of a file whose rows may be ragged, and may end in a footer.
type csvSurvey struct {
	*survey
	// footerRows is the setting footer, or nil.
	footerRows *int
	// named is the header's width, less the empty fields at its end.
	named int
	// width is that of the first row, which is on line model.
	width, model int
	// held are the last rows, if they may be a footer.
	held []row
	// warned says that a row has been noted as a likely total, and summaries that the data has words such as "Average".
	warned, summaries bool
	// total describes a likely total among the data, for the owner.
	total string
}

// run takes in all the rows.
func (c *csvSurvey) run(rows *csvRows, finished func() bool) error {
	for {
		err := rows.read()
		if errors.Is(err, io.EOF) {
			return c.footer()
		}
		if err != nil {
			return err
		}
		atFileEnd := rows.ending == csvscan.Unended || rows.ending == csvscan.Unclosed
		if atFileEnd && c.torn(rows, finished) {
			return c.endBefore(rows.row.line)
		}
		if err := rows.check(); err != nil {
			return err
		}
		if err := c.takeOrHold(rows.row); err != nil {
			return err
		}
	}
}

// takeOrHold holds a row back if it may be in the footer, and takes those that it shows to be data.
func (c *csvSurvey) takeOrHold(r row) error {
	hold := 0
	if c.footerRows != nil {
		hold = *c.footerRows
	} else if c.isOdd(r) {
		hold = maxFooter
	}
	for len(c.held) >= max(hold, 1) {
		if err := c.takeHeld(); err != nil {
			return err
		}
	}
	if hold == 0 {
		return c.take(r)
	}
	c.held = append(c.held, r.clone())
	return nil
}

// takeHeld takes the first of the held rows as data.
func (c *csvSurvey) takeHeld() error {
	first := c.held[0]
	c.held = c.held[1:]
	return c.take(first)
}

// endBefore ends the file before a torn row, which counts as one of a footer that is set.
func (c *csvSurvey) endBefore(line int) error {
	c.end = line
	if c.footerRows != nil && len(c.held) > 0 && len(c.held) == *c.footerRows {
		if err := c.takeHeld(); err != nil {
			return err
		}
	}
	return c.footer()
}

// torn reports whether a last record that has no end is less than a row.
func (c *csvSurvey) torn(rows *csvRows, finished func() bool) bool {
	switch footer := c.footerRows; {
	case rows.breaks > tornLines:
		return false
	case !finished():
		c.note(unendedRow, rows.row.line, "the row is left out until its line ends; if the file is finished, set growing = false")
		return true
	case footer != nil && *footer > 0, rows.breaks > 0:
		return false
	// A power cut can leave zeros in place of the last write.
	case rows.ending == csvscan.Unclosed, len(rows.cells) < max(c.width, c.named) && !c.isRemark(rows.row), bytes.HasSuffix(rows.raw, []byte{0}):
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
		if len(r.cells) > width && c.rows < sampleRows && !slices.ContainsFunc(r.cells, func(cell Cell) bool { return c.rules.family(cell)&^text != 0 }) {
			return c.problem(raggedRows, r.line, "it has %d, and line %d has %d; set skip = %d if it is the header, or else mend it", len(r.cells), line, width, r.line-1)
		}
		return c.problem(raggedRows, r.line, "it has %d, and line %d has %d; mend it, or set skip to pass over a title, footer for lines at the end, or delimiter", len(r.cells), line, width)
	}
	r.cells = r.cells[:len(r.cells)-len(spare.cells)]
	c.findTotal(r)
	c.add(r)
	return nil
}

// namedWidth returns a header's width, less the empty fields at its end.
func namedWidth(l layout, names []string) int {
	width := len(names)
	for l.header > 0 && width > 0 && strings.TrimSpace(names[width-1]) == "" {
		width--
	}
	return width
}

// writeCSV writes the rows that the survey took.
func (w *writer) writeCSV(rows *csvRows) error {
	for w.end > 0 {
		err := rows.read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if rows.row.line >= w.end {
			break
		}
		if err := w.write(rows.row); err != nil {
			return err
		}
	}
	return nil
}
