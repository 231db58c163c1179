package tabular

import (
	"bytes"
	"regexp"
)

var year = regexp.MustCompile(`^(19|20)\d\d$`)

// fit is how a row compares with the columns below it.
type fit struct {
	// same counts the cells that are numbers or dates as their columns are, and
	// unlike those that are not. typed counts all that are no text.
	same, unlike, typed int
	// years and whole count those of the same that could be names: years above other numbers, and any integer.
	years, whole int
	// recurs says that one of its texts is also below.
	recurs bool
	texts  int
	// gaps counts the words for no value that are above numbers or dates.
	gaps int
}

// maxCompared is how many rows below it a row is compared with.
const maxCompared = 32

func (d *detector) fit(r row, below []sampled) (f fit) {
	below = below[:min(len(below), maxCompared)]
	for i, c := range r.cells {
		field := trim(c.Text)
		if len(field) == 0 {
			continue
		}
		own, column := d.rules.family(c), d.columnBelow(i, c, below)
		columnTyped := column.family != text && column.family != 0
		switch own {
		case 0:
			if columnTyped {
				f.gaps++
			}
			continue
		case text:
			f.texts++
			f.recurs = f.recurs || column.repeats
		default:
			f.typed++
		}
		switch {
		case own != text && (own == column.family || column.family == 0):
			f.same++
			if year.Match(field) && !column.allYears {
				f.years++
			}
			if len(bytes.TrimLeft(field, "0123456789")) == 0 {
				f.whole++
			}
		case columnTyped:
			f.unlike++
		}
	}
	return f
}

// columnBelow is what lies below a cell.
type columnBelow struct {
	family kinds
	// repeats says that the cell's text is there again.
	repeats, allYears bool
}

// columnBelow finds the family by a majority vote, since a footer or a stray word may be among the rows.
func (d *detector) columnBelow(i int, above Cell, below []sampled) columnBelow {
	column, lead := columnBelow{allYears: len(below) > 0}, 0
	for _, r := range below {
		if i >= len(r.cells) || len(r.cells) < len(below[0].cells) {
			continue
		}
		switch family := d.rules.family(r.cells[i]); {
		case family == 0:
		case lead == 0 && (family != text || column.family == 0 || column.family == text):
			column.family, lead = family, 1
		case family == column.family:
			lead++
		default:
			lead--
		}
		column.allYears = column.allYears && year.Match(trim(r.cells[i].Text))
		column.repeats = column.repeats || bytes.Equal(r.cells[i].Text, above.Text)
	}
	return column
}

// role is whether a row is a header.
type role uint8

const (
	namesColumns role = iota
	holdsData
	eitherRole
)

// role prefers to have the owner say: a header that is taken for data spoils a sum, and data
// that is taken for a header is shown to every member.
func (f fit) role() role {
	switch {
	case f.same == 0 && f.unlike == 0 && f.gaps > 0:
		return eitherRole
	case f.same == 0, f.unlike > 0 && f.years == f.same:
		return namesColumns
	case f.years == f.same && f.texts > 0 && !f.recurs && f.same > 1:
		return namesColumns
	case f.unlike > 0, f.years == f.same && f.same > 1:
		return eitherRole
	case f.texts == 0 || f.whole < f.same || f.recurs:
		return holdsData
	}
	return eitherRole
}
