package tabular

import (
	"bytes"
	"math"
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

// top returns the first row that is as wide as the table: those above it are titles.
func (d *detector) top(s sample) int {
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
	if first < 0 || d.fit(s.rows[first].row, s.rows[first+1:]).role() != namesColumns {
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
func (d *detector) layout(at place, s sample) (l layout, names []string, err error) {
	titles := 0
	if d.set.Skip == nil && (d.set.Header == nil || *d.set.Header) {
		titles, err = d.titles(at, s)
		if err != nil {
			return l, nil, err
		}
	}
	head, below := s.rows[titles], s.rows[titles+1:]
	if d.set.Units != nil {
		below = below[min(*d.set.Units, len(below)):]
	}
	l = layout{Dialect: s.Dialect, padded: isPadded(head.row), first: head.line}
	var named bool
	if d.set.Header != nil {
		named = *d.set.Header
	} else {
		f := d.fit(head.row, below)
		if err := d.checkFirstRow(at, s, titles, f); err != nil {
			return l, nil, err
		}
		named = f.role() == namesColumns
		l.unproven = named && f.unlike == 0
	}
	if !named {
		return l, make([]string, len(head.cells)), nil
	}
	l.header, l.first = head.line, head.line+1
	for _, c := range head.cells {
		names = append(names, string(c.Text))
	}
	return l, names, d.checkUnits(at, s.width, names, below)
}

// checkFirstRow refuses the row below the titles if it is not clearly names or data, and notes a slighter risk.
func (d *detector) checkFirstRow(at place, s sample, titles int, f fit) error {
	head := s.rows[titles]
	switch role := f.role(); {
	case role == namesColumns:
	case titles > 0:
		return at.problem(raggedRows+", or it has no header; set skip and header, or delimiter", head.line,
			"%s looks like data, and does not fit line %d; set skip and header to say where the table starts, or delimiter = \";\" if there is one column", head.shown(), s.rows[0].line)
	case role == eitherRole:
		return at.problem("its first row may be names or data; set header", head.line, "%s could be either; set header to true or false", head.shown())
	case f.texts == 1 && !f.recurs && d.isScale(head.row):
		d.notes.add(likelyHeader, at.at(head.line, "%s is read as data, but may be names; set header to true or false", head.shown()))
	}
	return nil
}

// checkUnits refuses a first row of text above numbers or dates, or notes one that may be a stray word.
func (d *detector) checkUnits(at place, width int, names []string, below []sampled) error {
	if d.set.Units != nil || len(below) < 2 {
		return nil
	}
	first, f := below[0], d.fit(below[0].row, below[1:])
	if f.typed > 0 || f.unlike == 0 {
		return nil
	}
	// One word among numbers is a stray, unless its row has nothing else, or the header may be a title.
	alone := first.apart || f.gaps > 0 || f.texts == 1 && first.filled() < width
	titled := width <= 2 && (len(below) > 2 && !f.recurs || strings.Contains(strings.TrimSpace(strings.Join(names, "")), " "))
	if f.unlike > 1 || alone || titled {
		return at.problem("a second row of names or units is below its header; set units or skip", first.line,
			"%s is text above numbers or dates; set units = 1 to leave it out, units = 0 if it is data, or skip = %d if it is the header", first.shown(), first.line-1)
	}
	d.notes.add(likelyUnits, at.at(first.line, "%s is read as data, but may be units; set units to 1 or 0", first.shown()))
	return nil
}

// isScale reports whether a row is a word and then rising numbers, as a header of doses or wavelengths is.
func (d *detector) isScale(r row) bool {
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
	return len(r.cells) > 2 && d.rules.family(r.cells[0]) == text
}

const unclearHeader = "it is unclear which line is its header; set skip"

// titles returns how many of the sample's rows are above the header.
func (d *detector) titles(at place, s sample) (int, error) {
	h := d.top(s)
	// A table of one or two columns is no wider than the title, or the details, above it.
	for i := h + 1; i < min(len(s.rows)-1, h+16) && s.width <= 2; i++ {
		r := s.rows[i]
		if !r.apart || s.rows[i+1].apart || bytes.Equal(r.raw, s.rows[h].raw) {
			continue
		}
		if f := d.fit(r.row, s.rows[i+1:]); f.typed > 0 || f.unlike == 0 || r.filled() < s.width {
			continue
		}
		if i == h+1 {
			return i, nil
		}
		return 0, at.problem(unclearHeader, r.line, "%s may be the header, or line %d may; set skip = %d, or skip = %d", r.shown(), s.rows[h].line, r.line-1, s.rows[h].line-1)
	}
	if h == 0 {
		return 0, nil
	}
	head, above := s.rows[h], s.rows[h-1]
	f := d.fit(head.row, s.rows[h+1:])
	if r, ok := d.rival(s, h, f); ok {
		return 0, at.problem(unclearHeader, r.line, "%s may be the header, or line %d may; set skip = %d, or skip = %d", r.shown(), head.line, r.line-1, head.line-1)
	}
	// With nothing but text below it, only its setting apart shows a header.
	plain := above.filled() == 1 && (len(above.cells) > 1 || s.Delimiter != "|" && !isPadded(head.row))
	if f.role() != namesColumns || f.unlike > 0 || head.apart {
		return h, nil
	}
	if !plain {
		return 0, at.problem(unclearHeader, above.line,
			"%s may be a title or the header; set skip = %d if it is a title, skip = %d if it is the header, or delimiter if there is one column", above.shown(), head.line-1, above.line-1)
	}
	d.notes.add(likelyTitle, at.at(above.line, "%s is passed over as a title; set skip = %d if that is right, or skip = %d if it is the header", above.shown(), head.line-1, above.line-1))
	return h, nil
}

// rival returns a row above h that may be the header instead. Under a header that leaves
// a column of remarks unnamed, the first full row is the first that has a remark.
func (d *detector) rival(s sample, h int, f fit) (sampled, bool) {
	i := slices.IndexFunc(s.rows[:h], func(r sampled) bool { return len(r.cells) == s.width && r.filled()*2 > s.width })
	if i < 0 || f.role() != namesColumns || d.fit(s.rows[i].row, s.rows[i+1:]).typed > 0 {
		return sampled{}, false
	}
	// If the columns have types, the rows between must suit them.
	next := d.fit(s.rows[i+1].row, s.rows[h+1:])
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
