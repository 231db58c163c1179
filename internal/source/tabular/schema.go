package tabular

import "strings"

// schema unites the columns of a table's files by name, and infers their types.
type schema struct {
	// declared is [Settings.Types].
	declared map[string]string
	// decimalGiven says that the settings name the decimal mark.
	decimalGiven bool
	notes        *noteList

	columns []*column
	byName  map[string]int
	parts   []*Part
	// conventions are shared by files that have one header, and so very likely one writer.
	conventions map[string]*convention
	// longest is the most bytes in the cells of one row.
	longest int
}

func newSchema(set Settings, notes *noteList) *schema {
	return &schema{declared: set.Types, decimalGiven: set.Decimal != "", notes: notes, byName: map[string]int{}, conventions: map[string]*convention{}}
}

// find returns the place of a column, whatever the letter case of its name.
func (s *schema) find(name string) (i int, found bool) {
	i, found = s.byName[strings.ToLower(name)]
	return i, found
}

// addColumn returns the place of a new column.
func (s *schema) addColumn(name string) int {
	key, i := strings.ToLower(name), len(s.columns)
	s.byName[key] = i
	s.columns = append(s.columns, &column{name: name, declared: s.declared[key]})
	return i
}

func (s *schema) conventionOf(header string) *convention {
	if s.conventions[header] == nil {
		s.conventions[header] = new(convention)
	}
	return s.conventions[header]
}

// convention is what columns have shown of their writer, which decides for those that show nothing.
type convention struct {
	points, commas bool
	barred         order
}

func (c *convention) learn(p *profile) {
	if p.kinds&^numeric == 0 {
		c.points = c.points || p.traits&(notPoint|notComma) == notComma
		c.commas = c.commas || p.traits&(notPoint|notComma) == notPoint
	}
	if p.kinds&^temporal == 0 {
		c.barred |= anyOrder &^ p.traits.orders()
	}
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
	// traits has all that any file's has.
	traits traits
	// odd says where the first value is that keeps the column from having a type.
	odd, word string
	// power and zoneName say where the first of the [examples] of those names is.
	power, zoneName string
	shape           shape
	// typ and slot are the type that it is written in and its place, or -1. Infer sets them.
	typ  string
	slot int
}

// merge adds what one file has in the column.
func (c *column) merge(p *profile, in place) {
	cite := func(where *string, e example) {
		if *where == "" && e.line > 0 {
			*where = in.at(e.line, "%s", e.text)
		}
	}
	cite(&c.odd, p.odd)
	if c.odd == "" && c.kinds != 0 && p.kinds != 0 && typeOf(c.kinds|p.kinds) == "" {
		c.odd = in.file + ": what it has there"
	}
	cite(&c.word, p.word)
	cite(&c.power, p.power)
	cite(&c.zoneName, p.zoneName)

	c.kinds |= p.kinds
	c.traits |= p.traits
	c.formatted |= p.formatted
	c.unformatted = c.unformatted || p.traits&unformatted != 0
	c.filled += p.filled
	c.gaps += p.gaps
	c.words += p.words
}

// byFormat reports whether date_format reads all the column's values.
func (c *column) byFormat() bool { return !c.unformatted && c.formatted != 0 }
