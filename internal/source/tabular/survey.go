package tabular

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/edged/edged/internal/base/charset"
)

// noEnd is the end of a part that has no row to leave out.
const noEnd = math.MaxInt

// Part is what the survey found of one file. It is small, since a table may have 100,000.
type Part struct {
	place
	// number is its place among the table's files.
	number int
	json   bool
	layout layout
	// end is the first line that is left out.
	end        int
	fields     []field
	convention *convention
	// own is what the file's columns together show.
	own convention
	// twice has each column whose name the header repeats.
	twice []int
	rows  int
}

// HasRows reports whether any of the file is data.
func (p *Part) HasRows() bool { return p.rows > 0 }

// field is one of a file's columns.
type field struct {
	column int32
	traits traits
	// mark and orders are how it is read. Infer sets them.
	mark   decimalMark
	orders order
	// examples is nil unless a message may need them.
	examples *examples
}

// survey is a file while its rows are taken in.
type survey struct {
	*Part
	schema *schema
	rules  *valueRules
	notes  *noteList

	names    []string
	profiles []profile
}

func (s *survey) note(w Warning, line int, format string, args ...any) {
	s.notes.add(w, s.at(line, format, args...))
}

func cleanName(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

// name adds columns to the file's. As in DuckDB, one with no name is called
// after its place, and a second of one name gets a number.
func (s *survey) name(names []string) error {
	taken := map[int]bool{}
	for _, f := range s.fields {
		taken[int(f.column)] = true
	}
	line := max(s.layout.header, 1)
	for _, given := range names {
		if !charset.LooksLikeUTF8([]byte(given)) {
			return s.problem(notUTF8, line, encodeHint)
		}
		base := cmp.Or(cleanName(given), fmt.Sprintf("column%0*d", len(fmt.Sprint(len(names)-1)), len(s.names)))
		name := base
		i, known := s.schema.find(name)
		if known && taken[i] {
			s.twice = append(s.twice, i)
		}
		for n := 1; known && taken[i]; n++ {
			name = fmt.Sprintf("%s_%d", base, n)
			i, known = s.schema.find(name)
		}
		if !known {
			if len(s.schema.columns) == MaxColumns {
				return s.problem(fmt.Sprintf("it has more than %d columns", MaxColumns), line, "keep to fewer")
			}
			i = s.schema.addColumn(name)
		}
		taken[i] = true
		if cleanName(given) != "" {
			s.schema.columns[i].named = true
		}
		s.names = append(s.names, given)
		s.fields = append(s.fields, field{column: int32(i)})
		s.profiles = append(s.profiles, profile{})
	}
	return nil
}

// add takes a row that has no more cells than the file has columns.
func (s *survey) add(r row) {
	size := 0
	for i, c := range r.cells {
		size += len(c.Text)
		if s.rules.isNull(c) {
			continue
		}
		s.profiles[i].add(s.rules, c, r.line)
		if c.Form == Nested {
			s.schema.columns[s.fields[i].column].shape.add(c.Text)
		}
	}
	s.rows++
	s.schema.longest = max(s.schema.longest, size)
}

// addStored is add for a row of a database, which no reader has checked.
func (s *survey) addStored(cells []Cell) error {
	r, size := row{s.rows + 1, cells}, 0
	for i, c := range cells {
		size += len(c.Text)
		if c.Form != Bytes && !utf8.Valid(c.Text) {
			return s.problem("one of its values is text that is not UTF-8", r.line, "mend column %q, or cast it to BLOB in a view", s.names[i])
		}
	}
	if size > MaxRow {
		return s.problem(rowTooLarge, r.line, "leave out its largest column in a view")
	}
	s.add(r)
	return nil
}

// close adds the file to the schema. Files with the same header share a convention.
func (s *survey) close(header string) *Part {
	s.convention = s.schema.conventionOf(header)
	for i := range s.profiles {
		p, f := &s.profiles[i], &s.fields[i]
		f.traits = p.traits
		if p.traits&(eitherMark|eitherOrder) != 0 || p.conflict.line > 0 || p.century != [3]example{} {
			f.examples = new(p.examples)
		}
		s.own.learn(p)
		s.convention.learn(p)
		s.schema.columns[f.column].merge(p, s.place)
	}
	s.schema.parts = append(s.schema.parts, s.Part)
	return s.Part
}
