package tabular

import (
	"bytes"
	"math"
	"slices"
)

// maxFooter is the most rows of a footer that are found with no setting.
const maxFooter = 16

// isOdd reports whether a row may be part of a footer.
func (c *csvSurvey) isOdd(r row) bool {
	first := trim(r.cells[0].Text)
	switch {
	case c.rows == 0:
		return false
	case len(r.cells) != c.width, len(first) == 0, captionOf(r.cells[0]) != noCaption, c.misfits(r):
		return true
	}
	return c.width > 1 && len(trim(r.cells[1].Text)) == 0 && r.filled() == 1
}

// misfits reports whether a row starts with text, in a column that has had only numbers or dates.
func (c *csvSurvey) misfits(r row) bool {
	first, above := trim(r.cells[0].Text), c.profiles[0].kinds
	return above != 0 && above&text == 0 && len(first) > 0 && !isDigit(first[0]) && first[0] != '-' && c.rules.family(r.cells[0]) == text
}

// isRemark reports whether a row is a line of prose below a table.
func (c *csvSurvey) isRemark(r row) bool {
	first := trim(r.cells[0].Text)
	if c.rows == 0 || c.width < 2 || c.rules.family(r.cells[0]) != text {
		return false
	}
	if len(r.cells) == c.width {
		return r.filled() == 1 && c.misfits(r) && bytes.ContainsRune(first, ' ')
	}
	return c.misfits(r) && (len(r.cells) == 1 || bytes.ContainsRune(first, ' ')) ||
		len(r.cells) == 1 && (bytes.Count(first, []byte(" ")) > 1 || bytes.ContainsAny(first[:1], "#(*`"))
}

// addsUp reports whether any of a row's numbers is the sum of those above it, and whether all are.
func (c *csvSurvey) addsUp(r row) (some, all bool) {
	all = true
	for i, cell := range r.cells[:min(len(r.cells), len(c.profiles))] {
		var own profile
		own.add(c.rules, cell, 0)
		if own.kinds&numeric == 0 {
			continue
		}
		sum := c.profiles[i].sum
		is := c.rows > 1 && slices.ContainsFunc([]decimalMark{point, comma}, func(m decimalMark) bool {
			return own.traits&m.barred() == 0 && own.sum[m] != 0 && math.Abs(own.sum[m]-sum[m]) <= 0.006+1e-9*math.Abs(sum[m])
		})
		some, all = some || is, all && is
	}
	return some, some && all
}

// footer decides on the rows that are held at the file's end.
func (c *csvSurvey) footer() error {
	if c.footerRows != nil {
		if len(c.held) > 0 {
			c.end = c.held[0].line
		}
		return nil
	}
	for i, r := range c.held {
		caption, left, last := r.caption(), len(c.held)-i, c.areRemarks(c.held[i+1:])
		captioned := caption == total || len(r.cells) > 1 && captionOf(r.cells[1]) == total
		// A first column that has a caption nowhere else, or is empty nowhere else, sets the row apart.
		apart := caption == summary && !c.summaries || len(trim(r.cells[0].Text)) == 0 && c.profiles[0].filled == c.rows
		switch some, sums := c.addsUp(r); {
		case last && (c.isRemark(r) || sums && (captioned || caption == someTotal || c.misfits(r))):
			c.end = r.line
			if !captioned && (sums || !c.misfits(r)) {
				c.note(droppedFooter, r.line, "%s is left out as a footer; set footer = %d if that is right, or else mend it", r.shown(), left)
			}
			return nil
		case len(r.cells) < c.width:
		case last && captioned:
			return c.problem("its last rows may be data or totals; set footer", r.line,
				"%s could be either; set footer = %d to leave out the rows from there on, or footer = 0 if they are data", r.shown(), left)
		case sums && c.rows > 2 && c.profiles[0].filled == c.rows,
			last && (apart && some || (apart && caption == summary || caption == someTotal) && c.rows > 1 && c.hasNumber(r)),
			left == 1 && c.width > 1 && r.filled() == 1 && bytes.Count(r.cells[0].Text, []byte(" ")) > 1:
			c.warned = true
			c.note(keptFooter, r.line, "%s is read as data, but looks like a footer; set footer = %d to leave out the rows from there on, or footer = 0", r.shown(), left)
		}
		if err := c.take(r); err != nil {
			return err
		}
	}
	return nil
}

// areRemarks reports whether rows, which follow the start of a footer, can all be part of it.
func (c *csvSurvey) areRemarks(rows []row) bool {
	return !slices.ContainsFunc(rows, func(r row) bool {
		return len(r.cells) == c.width && r.filled() > 1 && !c.misfits(r) && r.caption() == noCaption
	})
}

func (c *csvSurvey) hasNumber(r row) bool {
	return slices.ContainsFunc(r.cells, func(cell Cell) bool { return c.rules.family(cell)&numeric != 0 })
}

// findTotal records the first row of totals that is taken as data, since a sum would count its parts twice.
func (c *csvSurvey) findTotal(r row) {
	if footer := c.footerRows; c.warned || footer != nil && *footer == 0 {
		return
	}
	caption := r.caption()
	c.summaries = c.summaries || caption == summary
	if caption == someTotal {
		// A name can have the word in it, so this needs the figures too.
		c.warned, _ = c.addsUp(r)
	} else {
		c.warned = caption == total && c.hasNumber(r)
	}
	if c.warned {
		c.total = c.at(r.line, "%s is read as data, but looks like a total; remove such rows or leave them out with WHERE", r.shown())
	}
}

// noteTotal notes what findTotal found. It offers footer = 0 only if that would bring no footer back.
func (c *csvSurvey) noteTotal() {
	switch {
	case c.total == "":
	case c.footerRows != nil || c.end != noEnd:
		c.notes.add(keptSubtotal, c.total)
	default:
		c.notes.add(keptTotal, c.total+", or set footer = 0 if they are data")
	}
}
