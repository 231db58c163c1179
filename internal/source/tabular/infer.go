package tabular

import (
	"cmp"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strings"
)

// Column is a column of what [Table.Write] writes.
type Column struct {
	Name string
	// Type is DuckDB's name of the type that the text is in. A BLOB is written in hexadecimal.
	Type string
	// Declared, if set, is the type to cast it to.
	Declared string
	// Found is then the type that would hold its values, or "" if only text does.
	Found string
	// Structure, if set, says that the text is JSON, and is what json_transform takes to type it.
	Structure string
	// Blank says that its text is all words for no value, which only other rows could show to be NULL.
	Blank bool
}

var (
	wholeType    = regexp.MustCompile(`^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM)$`)
	fractionType = regexp.MustCompile(`^(FLOAT|DOUBLE|DECIMAL\([\d,]+\))$`)
	clockType    = regexp.MustCompile(`^TIME($|[_ ])`)
	dateType     = regexp.MustCompile(`^(DATE|TIME[A-Z_ ]*)$`)
)

// wants returns which of a column's values must be read as more than text.
func (c *column) wants() kinds {
	switch typ := cmp.Or(c.declared, c.typ); {
	case wholeType.MatchString(typ) || fractionType.MatchString(typ):
		return numeric
	case dateType.MatchString(typ):
		return temporal
	case typ == "BOOLEAN":
		return boolean
	}
	return 0
}

// infer chooses each column's type, and each file's decimal marks and orders of dates.
func (s *schema) infer() (columns []Column, err error) {
	if err := s.checkHeaders(); err != nil {
		return nil, err
	}
	wants := make([]kinds, len(s.columns))
	for i, c := range s.columns {
		if c.kinds == 0 {
			continue
		}
		if c.byFormat() {
			c.kinds = c.formatted
		}
		if c.traits&notANumber != 0 && c.kinds&numeric != 0 {
			c.kinds |= infinite
		}
		// Groups of digits may yet turn out to be beside a fraction.
		c.typ = typeOf(c.kinds)
		if c.kinds&^numeric == 0 && c.kinds&marked != 0 {
			c.typ = "DOUBLE"
		}
		wants[i] = c.wants()
	}
	for _, p := range s.parts {
		for i := range p.fields {
			switch f := &p.fields[i]; wants[f.column] {
			case numeric:
				err = s.inferDecimalMark(p, f)
			case temporal:
				err = s.inferOrder(p, f)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	for _, c := range s.columns {
		// A delimiter at the end of each row makes a column of nothing.
		c.slot = -1
		if !c.named && c.kinds == 0 && c.gaps == 0 && c.declared == "" {
			continue
		}
		c.slot = len(columns)
		columns = append(columns, s.typed(c))
	}
	s.noteMissing()
	return columns, nil
}

// noteMissing notes each column with no declared type that a file with rows lacks. The keys of JSON are optional.
func (s *schema) noteMissing() {
	noted, has := make([]bool, len(s.columns)), make([]bool, len(s.columns))
	for _, p := range s.parts {
		if p.json || !p.HasRows() {
			continue
		}
		clear(has)
		for _, f := range p.fields {
			has[f.column] = true
		}
		for i, c := range s.columns {
			if !has[i] && !noted[i] && c.slot >= 0 && c.declared == "" {
				noted[i] = true
				n := MissingColumn(c.name, p.file)
				s.notes.add(n.Warning, n.Detail)
			}
		}
	}
}

// checkHeaders refuses a CSV file that lacks the header which the others have, or may.
func (s *schema) checkHeaders() error {
	var headed, bare *Part
	files := make([]int, len(s.columns))
	for _, p := range s.parts {
		for _, f := range p.fields {
			files[f.column]++
		}
		if p.layout.header > 0 {
			headed = p
		} else if p.layout.first > 0 {
			bare = p
		}
	}
	for _, p := range s.parts {
		if p.layout.unproven && len(s.columns) > len(p.fields) && !slices.ContainsFunc(p.fields, func(f field) bool { return files[f.column] > 1 }) {
			return p.problem("one of its files may lack its header; set header", p.layout.header,
				"it shares no name with the other files; give it their header, or set header = true if it has one")
		}
	}
	if headed != nil && bare != nil {
		return bare.problem("some of its files have a header, and others none", bare.layout.first, "it is data; put the header of %s above it", headed.file)
	}
	return nil
}

// typed sets the type in which a column is written, and describes it.
func (s *schema) typed(c *column) Column {
	out := Column{Name: c.name, Type: "VARCHAR", Declared: c.declared}
	if c.gaps > 0 && c.kinds == nested {
		c.kinds |= text
	}
	c.typ = typeOf(c.kinds)
	switch {
	case c.kinds == 0:
		c.typ, out.Blank = "", c.gaps > 0 && c.declared == ""
	case c.kinds == nested && c.declared == "":
		out.Structure = c.shape.structure()
		if c.shape.mixesNumbers() {
			w := ColumnWarning(c.name, "has a field with both numbers and text, which is read as JSON", "mend it, or set %s", false)
			s.notes.add(w, w.Cause+"; "+w.Remedy)
		}
	case c.kinds == nested && c.declared != "VARCHAR":
		out.Structure = `"JSON"`
	case c.declared != "" && c.typ != "BLOB":
		out.Found = c.typ
	case c.typ == "BLOB" && c.kinds != binary:
		w := ColumnWarning(c.name, "has bytes beside other values, which are read as the bytes of their text", "store them alike", false)
		s.notes.add(w, w.Cause+"; "+w.Remedy)
		fallthrough
	case c.typ != "":
		out.Type = c.typ
	default:
		s.notes.addText(c)
	}
	if c.zoneName != "" && c.wants() == temporal {
		w := ColumnWarning(c.name, "names a zone by letters that do not tell its offset", `save it with offsets and put %z in date_format, or set %s = "VARCHAR"`, true)
		s.notes.add(w, fmt.Sprintf("%s: %s; %s", c.zoneName, w.Cause, w.Remedy))
	}
	return out
}

// keepText is the remedy for a column that only looks like numbers or dates.
func keepText(c *column) string {
	return fmt.Sprintf(`or columns.%q.type = "VARCHAR" to keep it as text`, c.name)
}

// inferDecimalMark goes by the column, then by the file's other columns, and then by the files like it.
func (s *schema) inferDecimalMark(p *Part, f *field) error {
	c, r := s.columns[f.column], f.traits
	// Where commas part the fields, or nothing does, a point is the rule.
	pointed := p.layout.Delimiter != ";" && p.layout.Delimiter != "\t"
	known := p.own
	if !known.points && !known.commas {
		known = *p.convention
	}
	switch {
	case r&notPoint != 0 && r&notComma != 0 && c.declared != "":
		return p.problem(fmt.Sprintf("its column %q has both decimal points and decimal commas", c.name), f.examples.conflict.line,
			"%s is unlike the numbers above it; mend it, or set decimal", f.examples.conflict.text)
	case r&notPoint != 0 && r&notComma != 0:
		c.kinds, c.odd = c.kinds|text, p.at(f.examples.conflict.line, "%s", f.examples.conflict.text)
	// Beside decimal points, "1,2" in quotes is a list.
	case r&notPoint != 0 && pointed && known.points && c.declared == "" && !s.decimalGiven:
		c.kinds, c.odd = c.kinds|text, p.file+": a comma, beside other columns' decimal points,"
	case r&notPoint != 0:
		f.mark = comma
	case r&notComma != 0, r&eitherMark == 0, known.points && !known.commas:
	case known.commas && !known.points && (!pointed || r&hasComma != 0):
		f.mark = comma
	case pointed && r&hasComma == 0 && (known.points || !known.commas):
	default:
		return p.problem(fmt.Sprintf("the numbers in its column %q are ambiguous; set decimal", c.name), f.examples.ambiguous.line,
			`%s may have a fraction or thousands; set decimal to the file's decimal mark, "." or ",", %s`, f.examples.ambiguous.text, keepText(c))
	}
	c.kinds &^= marked
	if r&(pointFraction<<f.mark) != 0 {
		c.kinds |= fraction
	} else if r&eitherMark != 0 {
		c.kinds |= integer
	}
	return nil
}

// inferOrder chooses among day, month and year first for one file's column of dates.
func (s *schema) inferOrder(p *Part, f *field) error {
	c := s.columns[f.column]
	f.orders = f.traits.orders()
	if f.examples == nil || c.byFormat() {
		return nil
	}
	if f.orders == 0 {
		return p.problem(fmt.Sprintf("the dates in its column %q are not all in one order; mend them, or set date_format", c.name), f.examples.conflict.line,
			"%s does not suit date_format or the dates above it; mend it, or set date_format, %s", f.examples.conflict.text, keepText(c))
	}
	// The file's other columns come first, and then the files like it. No country puts the month first between dots.
	dotted := monthFirst
	if f.traits&undotted != 0 {
		dotted = 0
	}
	for _, barred := range []order{p.own.barred, p.convention.barred, dotted} {
		f.orders = cmp.Or(f.orders&^barred, f.orders)
	}
	if f.traits&eitherOrder != 0 && bits.OnesCount8(uint8(f.orders)) > 1 {
		return p.problem(fmt.Sprintf("the order of the dates in its column %q is ambiguous; set date_format", c.name), f.examples.ambiguous.line,
			"%s reads as more than one date; set date_format to %s, %s", f.examples.ambiguous.text, formats(f.examples.ambiguous.text, f.orders), keepText(c))
	}
	if e := f.examples.century[bits.TrailingZeros8(uint8(f.orders))]; e.line > 0 {
		return p.problem(fmt.Sprintf("the century of the dates in its column %q is ambiguous; set date_format", c.name), e.line,
			"%s may be in either; save the file with years of four digits, or set date_format with %%y, which reads 00 to 68 as 2000 to 2068", e.text)
	}
	return nil
}

var dateShape = regexp.MustCompile(`^"\d+(.)\d+.(\d+)`)

// formats returns the strptime format of a quoted date in each of the orders.
func formats(date string, orders order) string {
	shape, year := dateShape.FindStringSubmatch(date), "%Y"
	if len(shape[2]) == 2 {
		year = "%y"
	}
	var list []string
	for i, parts := range [][]string{{"%d", "%m", year}, {"%m", "%d", year}, {year, "%m", "%d"}} {
		if orders&(1<<i) != 0 {
			list = append(list, `"`+strings.Join(parts, shape[1])+`"`)
		}
	}
	return strings.Join(list, " or ")
}
