package tabular

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strings"
)

// layout is where a CSV file's table starts, and how it is written.
type layout struct {
	Dialect
	padded bool
	// header is the line of the names, or 0. The rows start on first or later.
	header, first int
	// unproven says that the header was taken for one only because nothing showed it to be data.
	unproven bool
}

var year = regexp.MustCompile(`^(19|20)\d\d$`)

// family returns the broad kind of a field, or 0 if it says nothing.
func (t *Table) family(c Cell) kinds {
	field := trim(c.Text)
	if isMissing(field) || t.isNull(c) {
		return 0
	}
	var p profile
	p.add(t, c, 0)
	for _, family := range []kinds{numeric | code, temporal, clock, boolean} {
		if p.kinds&family != 0 {
			return family
		}
	}
	return text
}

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

func (t *Table) fit(r row, below []sampled) (f fit) {
	below = below[:min(len(below), 32)]
	for i, c := range r.cells {
		own := t.family(c)
		if own == 0 && len(trim(c.Text)) == 0 {
			continue
		}
		var column kinds
		lead, recurs, ofYears := 0, false, len(below) > 0
		for _, b := range below {
			if i >= len(b.cells) || len(b.cells) < len(below[0].cells) {
				continue
			}
			// A vote, since a footer or a stray word may be among them.
			switch family := t.family(b.cells[i]); {
			case family == 0:
			case lead == 0 && (family != text || column == 0 || column == text):
				column, lead = family, 1
			case family == column:
				lead++
			default:
				lead--
			}
			ofYears = ofYears && year.Match(trim(b.cells[i].Text))
			recurs = recurs || bytes.Equal(b.cells[i].Text, c.Text)
		}
		if own == 0 {
			if column != text && column != 0 {
				f.gaps++
			}
			continue
		}
		if own == text {
			f.texts, f.recurs = f.texts+1, f.recurs || recurs
		} else {
			f.typed++
		}
		switch field := trim(c.Text); {
		case own != text && (own == column || column == 0):
			f.same++
			if year.Match(field) && !ofYears {
				f.years++
			}
			if len(bytes.TrimLeft(field, "0123456789")) == 0 {
				f.whole++
			}
		case column != text && column != 0:
			f.unlike++
		}
	}
	return f
}

// naming is whether a row is a header.
type naming uint8

const (
	isHeader naming = iota
	isData
	isEither
)

// naming leans to asking: a header that is taken for data spoils a sum, and data
// that is taken for a header is shown to every member.
func (f fit) naming() naming {
	switch {
	case f.same == 0 && f.unlike == 0 && f.gaps > 0:
		return isEither
	case f.same == 0, f.unlike > 0 && f.years == f.same:
		return isHeader
	case f.years == f.same && f.texts > 0 && !f.recurs && f.same > 1:
		return isHeader
	case f.unlike > 0, f.years == f.same && f.same > 1:
		return isEither
	case f.texts == 0 || f.whole < f.same || f.recurs:
		return isData
	}
	return isEither
}

// top returns the first row that is as wide as the table: those above it are titles.
func (t *Table) top(s sample) int {
	used := make([]bool, s.width)
	for _, r := range s.rows {
		for i := 0; i < s.width && len(r.cells) == s.width; i++ {
			used[i] = used[i] || len(trim(r.cells[i].Text)) > 0
		}
	}
	first := slices.IndexFunc(s.rows, func(r sampled) bool {
		// The first may lack a name, as the index of a data frame does.
		for i := min(1, s.width-1); i < s.width; i++ {
			if used[i] && (i >= len(r.cells) || len(trim(r.cells[i].Text)) == 0) {
				return false
			}
		}
		return true
	})
	// A header may lack other names too, and then the first full row is data.
	if first < 0 || t.fit(s.rows[first].row, s.rows[first+1:]).naming() != isHeader {
		rows := s.rows
		if first >= 0 {
			rows = rows[:first+1]
		}
		if i := slices.IndexFunc(rows, func(r sampled) bool { return len(r.cells) == s.width && r.filled() > 1 }); i >= 0 {
			return i
		}
	}
	return max(first, 0)
}

// layout finds a file's header in its sample, and returns the names that are there.
func (t *Table) layout(at place, s sample) (l layout, names []string, err error) {
	l.Dialect = s.Dialect
	h := 0
	if t.set.Skip == nil && (t.set.Header == nil || *t.set.Header) {
		if h, err = t.titles(at, s); err != nil {
			return l, nil, err
		}
	}
	head, below := s.rows[h], s.rows[h+1:]
	if t.set.Units != nil {
		below = below[min(*t.set.Units, len(below)):]
	}
	named := t.set.Header != nil && *t.set.Header
	if t.set.Header == nil {
		f := t.fit(head.row, below)
		switch n := f.naming(); {
		case n != isHeader && h > 0:
			return l, nil, at.problem(raggedRows+", or it has no header; set skip and header, or delimiter", head.line,
				"%s looks like data, and does not fit line %d; set skip and header to say where the table starts, or delimiter = \";\" if there is one column", head.shown(), s.rows[0].line)
		case n == isEither:
			return l, nil, at.problem("its first row may be names or data; set header", head.line, "%s could be either; set header to true or false", head.shown())
		default:
			named, l.unproven = n == isHeader, n == isHeader && f.unlike == 0
			if !named && f.texts == 1 && !f.recurs && t.isScale(head.row) {
				t.Note(likelyHeader, at.at(head.line, "%s is read as data, but may be names; set header to true or false", head.shown()))
			}
		}
	}
	l.first, l.padded = head.line, isPadded(head.row)
	if !named {
		return l, make([]string, len(head.cells)), nil
	}
	l.header, l.first = head.line, head.line+1
	for _, c := range head.cells {
		names = append(names, string(c.Text))
	}
	if t.set.Units == nil && len(below) > 1 {
		f := t.fit(below[0].row, below[1:])
		// One word among numbers is a stray, unless its row has nothing else, or the header may be a title.
		odd := below[0].apart || f.gaps > 0 || f.texts == 1 && below[0].filled() < s.width ||
			s.width <= 2 && (len(below) > 2 && !f.recurs || strings.Contains(strings.TrimSpace(strings.Join(names, "")), " "))
		if f.typed == 0 && (f.unlike > 1 || f.unlike == 1 && odd) {
			return l, nil, at.problem("a second row of names or units is below its header; set units or skip", below[0].line,
				"%s is text above numbers or dates; set units = 1 to leave it out, units = 0 if it is data, or skip = %d if it is the header", below[0].shown(), below[0].line-1)
		}
		if f.typed == 0 && f.unlike == 1 {
			t.Note(likelyUnits, at.at(below[0].line, "%s is read as data, but may be units; set units to 1 or 0", below[0].shown()))
		}
	}
	return l, names, nil
}

// isScale reports whether a row is a word and then rising numbers, as a header of doses or wavelengths is.
func (t *Table) isScale(r row) bool {
	last := math.Inf(-1)
	for _, c := range r.cells[1:] {
		field := trim(c.Text)
		if len(field) == 0 {
			return false
		}
		n := readNumber(field, point)
		if n.kind == 0 {
			n = readNumber(field, comma)
		}
		if n.kind == 0 || n.value <= last {
			return false
		}
		last = n.value
	}
	return len(r.cells) > 2 && t.family(r.cells[0]) == text
}

const unclearHeader = "it is unclear which line is its header; set skip"

// titles returns how many of the sample's rows are above the header.
func (t *Table) titles(at place, s sample) (int, error) {
	h := t.top(s)
	// A table of one or two columns is no wider than the title, or the details, above it.
	for i := h + 1; i < min(len(s.rows)-1, h+16) && s.width <= 2; i++ {
		r := s.rows[i]
		if !r.apart || s.rows[i+1].apart || bytes.Equal(r.raw, s.rows[h].raw) {
			continue
		}
		if f := t.fit(r.row, s.rows[i+1:]); f.typed > 0 || f.unlike == 0 || r.filled() < s.width {
			continue
		} else if i == h+1 {
			return i, nil
		}
		return 0, at.problem(unclearHeader, r.line, "%s may be the header, or line %d may; set skip = %d, or skip = %d", r.shown(), s.rows[h].line, r.line-1, s.rows[h].line-1)
	}
	if h == 0 {
		return 0, nil
	}
	head, above := s.rows[h], s.rows[h-1]
	f := t.fit(head.row, s.rows[h+1:])
	if r, ok := t.rival(s, h, f); ok {
		return 0, at.problem(unclearHeader, r.line, "%s may be the header, or line %d may; set skip = %d, or skip = %d", r.shown(), head.line, r.line-1, head.line-1)
	}
	// With nothing but text below it, only its setting apart shows a header.
	plain := above.filled() == 1 && (len(above.cells) > 1 || s.Delimiter != "|" && !isPadded(head.row))
	if f.naming() != isHeader || f.unlike > 0 || head.apart {
		return h, nil
	}
	if !plain {
		return 0, at.problem(unclearHeader, above.line,
			"%s may be a title or the header; set skip = %d if it is a title, skip = %d if it is the header, or delimiter if there is one column", above.shown(), head.line-1, above.line-1)
	}
	t.Note(likelyTitle, at.at(above.line, "%s is passed over as a title; set skip = %d if that is right, or skip = %d if it is the header", above.shown(), head.line-1, above.line-1))
	return h, nil
}

// rival returns a row above h that may be the header instead. Under a header that leaves
// a column of remarks unnamed, the first full row is the first that has a remark.
func (t *Table) rival(s sample, h int, f fit) (sampled, bool) {
	i := slices.IndexFunc(s.rows[:h], func(r sampled) bool { return len(r.cells) == s.width && r.filled()*2 > s.width })
	if i < 0 || f.naming() != isHeader || t.fit(s.rows[i].row, s.rows[i+1:]).typed > 0 {
		return sampled{}, false
	}
	// If the columns have types, the rows between must suit them.
	next := t.fit(s.rows[i+1].row, s.rows[h+1:])
	return s.rows[i], f.unlike == 0 || next.same > 0 && next.unlike == 0
}

// isPadded reports whether a row has spaces beside every delimiter, as if to be read by eye.
func isPadded(r row) bool {
	for i := 1; i < len(r.cells); i++ {
		if !strings.HasPrefix(string(r.cells[i].Text), " ") && r.cells[i].Form != Null {
			return false
		}
	}
	return len(r.cells) > 1 && r.filled() > 1
}
