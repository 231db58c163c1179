package tabular

import (
	"bytes"
	"math"
	"regexp"
	"slices"
)

// maxFooter is the most rows of a footer that are found with no setting.
const maxFooter = 16

var totalLabel = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum|summe|gesamt(summe)?|totale|totaal|somme|suma|summa|razem|итого|всего|合计|总计|合計|합계) ?:?$`)

// startsTotal has the first byte of each label, which spares most rows the pattern.
var startsTotal = func() (is [256]bool) {
	for _, c := range []byte("gGsStTrR\xd0\xe5\xe6\xed") {
		is[c] = true
	}
	return is
}()

func isTotal(c Cell) bool {
	label := trim(c.Text)
	if len(label) < 3 || len(label) > 14 || !startsTotal[label[0]] {
		return false
	}
	return !isDigit(label[len(label)-1]) && totalLabel.Match(label)
}

// isOdd reports whether a row may be part of a footer.
func (c *csvSurvey) isOdd(r row) bool {
	first := trim(r.cells[0].Text)
	switch {
	case c.rows == 0:
		return false
	case len(r.cells) != c.width, len(first) == 0, isTotal(r.cells[0]), c.misfits(r):
		return true
	}
	return c.width > 1 && len(trim(r.cells[1].Text)) == 0 && r.filled() == 1
}

// misfits reports whether a row starts with text, in a column that has had only numbers or dates.
func (c *csvSurvey) misfits(r row) bool {
	first, above := trim(r.cells[0].Text), c.profiles[0].kinds
	return above != 0 && above&text == 0 && len(first) > 0 && !isDigit(first[0]) && first[0] != '-' && c.table.family(r.cells[0]) == text
}

// isRemark reports whether a row is a line of prose below a table.
func (c *csvSurvey) isRemark(r row) bool {
	first := trim(r.cells[0].Text)
	if c.rows == 0 || c.width < 2 || c.table.family(r.cells[0]) != text {
		return false
	}
	if len(r.cells) == c.width {
		return r.filled() == 1 && c.misfits(r) && bytes.ContainsRune(first, ' ')
	}
	return c.misfits(r) && (len(r.cells) == 1 || bytes.ContainsRune(first, ' ')) ||
		len(r.cells) == 1 && (bytes.Count(first, []byte(" ")) > 1 || bytes.ContainsAny(first[:1], "#(*`"))
}

// addsUp reports whether a row has a number, and each is the sum of those above it.
func (c *csvSurvey) addsUp(r row) bool {
	sums := 0
	for i, cell := range r.cells[:min(len(r.cells), len(c.profiles))] {
		var own profile
		if own.add(c.table, cell, 0); own.kinds&numeric == 0 {
			continue
		}
		sum := c.profiles[i].sum
		if !slices.ContainsFunc([]mark{point, comma}, func(m mark) bool {
			return own.reading&m.barred() == 0 && own.sum[m] != 0 && math.Abs(own.sum[m]-sum[m]) <= 0.006+1e-9*math.Abs(sum[m])
		}) {
			return false
		}
		sums++
	}
	return sums > 0 && c.rows > 1
}

// footer decides on the rows that are held at the file's end.
func (c *csvSurvey) footer() error {
	if c.table.set.Footer != nil {
		if len(c.held) > 0 {
			c.end = c.held[0].line
		}
		return nil
	}
	for i, r := range c.held {
		labelled := slices.ContainsFunc(r.cells[:min(2, len(r.cells))], isTotal)
		left := len(c.held) - i
		switch sums := c.addsUp(r); {
		case (c.isRemark(r) || sums && (labelled || c.misfits(r))) && c.areRemarks(c.held[i+1:]):
			if c.end = r.line; !labelled && (sums || !c.misfits(r)) {
				c.note(r.line, "%s is left out as a footer; set footer = %d if that is right, or else mend it", r.shown(), left)
			}
			return nil
		case len(r.cells) < c.width:
		case labelled && (left == 1 || c.areRemarks(c.held[i+1:])):
			return c.problem("its last rows may be data or totals; set footer", r.line,
				"%s could be either; set footer = %d to leave out the rows from there on, or footer = 0 if they are data", r.shown(), left)
		case sums && c.rows > 2 && c.profiles[0].filled == c.rows, left == 1 && c.width > 1 && r.filled() == 1 && bytes.Count(r.cells[0].Text, []byte(" ")) > 1:
			c.note(r.line, "%s is read as data, but looks like a footer; set footer = %d to leave out the rows from there on, or footer = 0", r.shown(), left)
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
		return len(r.cells) == c.width && r.filled() > 1 && !c.misfits(r) && !isTotal(r.cells[0])
	})
}
