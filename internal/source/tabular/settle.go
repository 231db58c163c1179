package tabular

import (
	"cmp"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strings"
)

// habit is what columns have shown of their writer, which settles those that show nothing.
type habit struct {
	points, commas bool
	barred         order
}

func (h *habit) learn(p *profile) {
	if p.kinds&^numeric == 0 {
		h.points = h.points || p.reading&(notPoint|notComma) == notComma
		h.commas = h.commas || p.reading&(notPoint|notComma) == notPoint
	}
	if p.kinds&^temporal == 0 {
		h.barred |= anyOrder &^ p.reading.orders()
	}
}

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

// Infer chooses how each column is read, once all the files are surveyed.
func (t *Table) Infer() (columns []Column, err error) {
	if err := t.checkHeaders(); err != nil {
		return nil, err
	}
	wants := make([]kinds, len(t.columns))
	for i, c := range t.columns {
		if c.kinds == 0 {
			continue
		}
		if !c.unformatted && c.formatted != 0 {
			c.kinds = c.formatted
		}
		if c.reading&notANumber != 0 && c.kinds&numeric != 0 {
			c.kinds |= infinite
		}
		// Groups of digits may yet turn out to be beside a fraction.
		if c.typ = typeOf(c.kinds); c.kinds&^numeric == 0 && c.kinds&marked != 0 {
			c.typ = "DOUBLE"
		}
		wants[i] = c.wants()
	}
	for _, p := range t.parts {
		for i := range p.fields {
			switch f := &p.fields[i]; wants[f.column] {
			case numeric:
				err = t.settleMark(p, f)
			case temporal:
				err = t.settleOrder(p, f)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	for _, c := range t.columns {
		// A delimiter at the end of each row makes a column of nothing.
		if c.slot = -1; !c.named && c.kinds == 0 && c.gaps == 0 && c.declared == "" {
			continue
		}
		c.slot, columns = len(columns), append(columns, t.typed(c))
	}
	return columns, nil
}

// checkHeaders refuses a CSV file that lacks the header which the others have, or may.
func (t *Table) checkHeaders() error {
	var headed, bare *Part
	files := make([]int, len(t.columns))
	for _, p := range t.parts {
		for _, f := range p.fields {
			files[f.column]++
		}
		if p.layout.header > 0 {
			headed = p
		} else if p.layout.first > 0 {
			bare = p
		}
	}
	for _, p := range t.parts {
		if p.layout.unproven && len(t.columns) > len(p.fields) && !slices.ContainsFunc(p.fields, func(f field) bool { return files[f.column] > 1 }) {
			return p.problem("one of its files may lack its header; set header", p.layout.header,
				"it shares no name with the other files; give it their header, or set header = true if it has one")
		}
	}
	if headed != nil && bare != nil {
		return bare.problem("some of its files have a header, and others none", bare.layout.first, "it is data; put the header of %s above it", headed.file)
	}
	return nil
}

func (t *Table) typed(c *column) Column {
	out := Column{Name: c.name, Type: "VARCHAR", Declared: c.declared}
	if c.gaps > 0 && c.kinds == nested {
		c.kinds |= text
	}
	switch c.typ = typeOf(c.kinds); {
	case c.kinds == 0:
		c.typ, out.Blank = "", c.gaps > 0 && c.declared == ""
	case c.kinds == nested && c.declared == "":
		out.Structure = c.shape.structure()
		if c.shape.mixesNumbers() {
			d := ColumnWarning(c.name, "has a field with both numbers and text, which is read as JSON", "mend it, or set %s", false)
			t.Note(d, d.Cause+"; "+d.Remedy)
		}
	case c.kinds == nested && c.declared != "VARCHAR":
		out.Structure = `"JSON"`
	case c.declared != "" && c.typ != "BLOB":
		out.Found = c.typ
	case c.typ == "BLOB" && c.kinds != binary:
		d := ColumnWarning(c.name, "has bytes beside other values, which are read as the bytes of their text", "store them alike", false)
		t.Note(d, d.Cause+"; "+d.Remedy)
		fallthrough
	case c.typ != "":
		out.Type = c.typ
	default:
		t.noteText(c)
	}
	if c.zoneName != "" && c.wants() == temporal {
		d := ColumnWarning(c.name, "names a zone by letters that do not tell its offset", `save it with offsets and put %z in date_format, or set %s = "VARCHAR"`, true)
		t.Note(d, fmt.Sprintf("%s: %s; %s", c.zoneName, d.Cause, d.Remedy))
	}
	return out
}

// keepText is the remedy for a column that only looks like numbers or dates.
func keepText(c *column) string {
	return fmt.Sprintf(`or columns.%q.type = "VARCHAR" to keep it as text`, c.name)
}

func (t *Table) settleMark(p *Part, f *field) error {
	c, r := t.columns[f.column], f.reading
	// Where commas part the fields, or nothing does, a point is the rule.
	pointed := p.layout.Delimiter != ";" && p.layout.Delimiter != "\t"
	known := p.own
	if !known.points && !known.commas {
		known = *p.habit
	}
	switch {
	case r&notPoint != 0 && r&notComma != 0 && c.declared != "":
		return p.problem(fmt.Sprintf("its column %q has both decimal points and decimal commas", c.name), f.examples.clash.line,
			"%s is unlike the numbers above it; mend it, or set decimal", f.examples.clash.text)
	case r&notPoint != 0 && r&notComma != 0:
		c.kinds, c.odd = c.kinds|text, p.at(f.examples.clash.line, "%s", f.examples.clash.text)
	// Beside decimal points, "1,2" in quotes is a list.
	case r&notPoint != 0 && pointed && known.points && c.declared == "" && t.set.Decimal == "":
		c.kinds, c.odd = c.kinds|text, p.file+": a comma, beside other columns' decimal points,"
	case r&notPoint != 0:
		f.mark = comma
	case r&notComma != 0, r&eitherMark == 0, known.points && !known.commas:
	case known.commas && !known.points && (!pointed || r&hasComma != 0):
		f.mark = comma
	case pointed && r&hasComma == 0 && (known.points || !known.commas):
	default:
		return p.problem(fmt.Sprintf("the numbers in its column %q are ambiguous; set decimal", c.name), f.examples.doubt.line,
			`%s may have a fraction or thousands; set decimal to the file's decimal mark, "." or ",", %s`, f.examples.doubt.text, keepText(c))
	}
	if c.kinds &^= marked; r&(pointFraction<<f.mark) != 0 {
		c.kinds |= fraction
	} else if r&eitherMark != 0 {
		c.kinds |= integer
	}
	return nil
}

func (t *Table) settleOrder(p *Part, f *field) error {
	c := t.columns[f.column]
	if f.orders = f.reading.orders(); f.examples == nil || !c.unformatted && c.formatted != 0 {
		return nil
	}
	if f.orders == 0 {
		return p.problem(fmt.Sprintf("the dates in its column %q are not all in one order; mend them, or set date_format", c.name), f.examples.clash.line,
			"%s does not suit date_format or the dates above it; mend it, or set date_format, %s", f.examples.clash.text, keepText(c))
	}
	// The file's other columns come first, and then the files like it. No country puts the month first between dots.
	dotted := monthFirst
	if f.reading&undotted != 0 {
		dotted = 0
	}
	for _, barred := range []order{p.own.barred, p.habit.barred, dotted} {
		f.orders = cmp.Or(f.orders&^barred, f.orders)
	}
	if f.reading&eitherOrder != 0 && bits.OnesCount8(uint8(f.orders)) > 1 {
		return p.problem(fmt.Sprintf("the order of the dates in its column %q is ambiguous; set date_format", c.name), f.examples.doubt.line,
			"%s reads as more than one date; set date_format to %s, %s", f.examples.doubt.text, formats(f.examples.doubt.text, f.orders), keepText(c))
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
