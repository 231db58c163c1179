package tabular

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// windowSize is what is read of a file at a time, unless a row is longer.
const windowSize = 128 << 10

// Table unites files by the names of their columns.
type Table struct {
	set    Settings
	sniff  Sniffer
	format dateFormat
	// order is what date_format leaves possible.
	order order
	buf   []byte

	columns []*column
	byName  map[string]int
	parts   []*Part
	// habits are shared by files that have one header, and so very likely one writer.
	habits  map[string]*habit
	longest int
	notes   []Note
}

// column is one of the table's, across its files.
type column struct {
	name, declared string
	named          bool
	kinds          kinds
	// formatted is the kind of the values by date_format, unless some do not suit it.
	formatted           kinds
	unformatted         bool
	filled, gaps, words int
	// reading has all that any file's has.
	reading reading
	// odd says where the first value is that keeps the column from having a type.
	odd, word string
	// power and zoneName say where the first of the [examples] of those names is.
	power, zoneName string
	shape           shape
	// typ and slot are the type that it is written in and its place, or -1. Infer sets them.
	typ  string
	slot int
}

// Part is what the survey found of one file. It is small, since a table may have 100,000.
type Part struct {
	place
	// number is its place among the table's files.
	number int
	json   bool
	layout layout
	// end is the first line that is left out.
	end    int
	fields []field
	habit  *habit
	// own is what the file's columns together show.
	own habit
	// twice has each column whose name the header repeats.
	twice []int
}

// field is one of a file's columns.
type field struct {
	column  int32
	reading reading
	// mark and orders are how it is read. Infer sets them.
	mark   mark
	orders order
	// examples is nil unless the reading may be in doubt.
	examples *examples
}

// New returns a table of no files.
func New(set Settings, sniff Sniffer) *Table {
	return &Table{set: set, sniff: sniff, format: newDateFormat(set.DateFormat), order: orderOf(set.DateFormat), byName: map[string]int{}, habits: map[string]*habit{}}
}

func (t *Table) window(name string, from io.Reader) *window {
	if t.buf == nil {
		t.buf = make([]byte, windowSize)
	}
	return &window{place: place{name, "line"}, from: from, buf: t.buf[:0], line: 1}
}

// Holds reports whether a file has a column, and whether it has it twice. A file with nothing in it has all.
func (t *Table) Holds(p *Part, name string) (has, twice bool) {
	i, ok := t.byName[strings.ToLower(name)]
	has = ok && slices.ContainsFunc(p.fields, func(f field) bool { return int(f.column) == i })
	return has || len(p.fields) == 0, has && slices.Contains(p.twice, i)
}

// survey is a file while its rows are taken in.
type survey struct {
	*Part
	table    *Table
	names    []string
	profiles []profile
	rows     int
}

func (t *Table) survey(at place) *survey {
	return &survey{Part: &Part{place: at, number: len(t.parts), end: noEnd}, table: t}
}

func (s *survey) note(doubt Warning, line int, format string, args ...any) {
	s.table.Note(doubt, s.at(line, format, args...))
}

func cleanName(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

// name adds columns to the file's. As in DuckDB, one with no name is called
// after its place, and a second of one name gets a number.
func (s *survey) name(names []string) error {
	t, taken := s.table, map[int]bool{}
	for _, f := range s.fields {
		taken[int(f.column)] = true
	}
	for _, given := range names {
		if !utf8.ValidString(given) || strings.ContainsRune(given, 0) {
			return s.problem(notUTF8, max(s.layout.header, 1), encodeHint)
		}
		base := cmp.Or(cleanName(given), fmt.Sprintf("column%0*d", len(fmt.Sprint(len(names)-1)), len(s.names)))
		name := base
		i, known := t.byName[strings.ToLower(name)]
		for n := 1; known && taken[i]; n++ {
			if n == 1 {
				s.twice = append(s.twice, i)
			}
			name = fmt.Sprintf("%s_%d", base, n)
			i, known = t.byName[strings.ToLower(name)]
		}
		if !known {
			if i = len(t.columns); i == MaxColumns {
				return s.problem(fmt.Sprintf("it has more than %d columns", MaxColumns), max(s.layout.header, 1), "keep to fewer")
			}
			t.byName[strings.ToLower(name)] = i
			t.columns = append(t.columns, &column{name: name, declared: t.set.Types[strings.ToLower(name)]})
		}
		taken[i], t.columns[i].named = true, t.columns[i].named || cleanName(given) != ""
		s.names, s.fields, s.profiles = append(s.names, given), append(s.fields, field{column: int32(i)}), append(s.profiles, profile{})
	}
	return nil
}

// add takes a row that has no more cells than the file has columns.
func (s *survey) add(r row) {
	t, size := s.table, 0
	for i, c := range r.cells {
		if size += len(c.Text); t.isNull(c) {
			continue
		}
		if s.profiles[i].add(t, c, r.line); c.Form == Nested {
			t.columns[s.fields[i].column].shape.add(c.Text)
		}
	}
	s.rows++
	t.longest = max(t.longest, size)
}

// cite says where an example is, unless an earlier file had one.
func (s *survey) cite(where *string, e example) {
	if *where == "" && e.line > 0 {
		*where = s.at(e.line, "%s", e.text)
	}
}

// close adds the file to the table. Files of one style share their habits.
func (s *survey) close(style string) *Part {
	t := s.table
	if t.habits[style] == nil {
		t.habits[style] = new(habit)
	}
	s.habit = t.habits[style]
	for i := range s.profiles {
		p, f := &s.profiles[i], &s.fields[i]
		c := t.columns[f.column]
		if f.reading = p.reading; p.reading&(eitherMark|eitherOrder) != 0 || p.clash.line > 0 || p.century != [3]example{} {
			f.examples = new(p.examples)
		}
		s.own.learn(p)
		s.habit.learn(p)
		if c.odd == "" && p.odd.line > 0 {
			c.odd = s.at(p.odd.line, "%s", p.odd.text)
		} else if c.odd == "" && c.kinds != 0 && p.kinds != 0 && typeOf(c.kinds|p.kinds) == "" {
			c.odd = s.file + ": what it has there"
		}
		s.cite(&c.word, p.word)
		s.cite(&c.power, p.power)
		s.cite(&c.zoneName, p.zoneName)
		c.kinds, c.formatted, c.unformatted = c.kinds|p.kinds, c.formatted|p.formatted, c.unformatted || p.reading&unformatted != 0
		c.filled, c.gaps, c.words, c.reading = c.filled+p.filled, c.gaps+p.gaps, c.words+p.words, c.reading|p.reading
	}
	t.parts = append(t.parts, s.Part)
	return s.Part
}

// Rows is a table in a database. It calls each for every row, in the same order each time.
type Rows func(each func([]Cell) error) error

// SurveyRows takes in a table of a database.
func (t *Table) SurveyRows(name string, columns []string, rows Rows) (*Part, error) {
	s := t.survey(place{name, "row"})
	if err := s.name(columns); err != nil {
		return nil, err
	}
	err := rows(func(cells []Cell) error {
		r, size := row{s.rows + 1, cells}, 0
		for i, c := range cells {
			if size += len(c.Text); c.Form != Bytes && !utf8.Valid(c.Text) {
				return s.problem("one of its values is text that is not UTF-8", r.line, "mend column %q, or cast it to BLOB in a view", columns[i])
			}
		}
		if size > MaxRow {
			return s.problem("one of its rows is larger than 16 MiB", r.line, "leave out its largest column in a view")
		}
		s.add(r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.close(""), nil
}
