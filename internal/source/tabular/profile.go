package tabular

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// kinds is a set of the kinds of value in a column.
type kinds uint32

const (
	integer kinds = 1 << iota
	// huge is an integer beyond 64 bits, and inexact marks one that a DOUBLE would round.
	huge
	inexact
	fraction
	// marked is a number whose kind depends on the decimal mark.
	marked
	// spaced is digits in groups, and infinite the word NaN or Inf. Each is a number only beside others.
	spaced
	infinite
	// powered is like 12E3, which is as likely an ID. It too is a number only beside others.
	powered
	// code is digits that a number would not keep.
	code
	date
	timestamp
	zoned
	clock
	boolean
	text
	nested
	binary

	numeric  = integer | huge | inexact | fraction | marked | spaced | infinite | powered
	temporal = date | timestamp | zoned
)

// typeOf returns the type that holds values of all the kinds, or "" if only text does.
func typeOf(k kinds) string {
	switch {
	case k&binary != 0:
		return "BLOB"
	case k == boolean:
		return "BOOLEAN"
	case k == clock:
		return "TIME"
	case k == date:
		return "DATE"
	case k&^temporal == 0 && k&zoned != 0:
		return "TIMESTAMP WITH TIME ZONE"
	case k&^temporal == 0:
		return "TIMESTAMP"
	case k&^numeric != 0, k == infinite, k&(spaced|powered) != 0 && k&fraction == 0:
		return ""
	case k&(fraction|infinite) != 0 && k&inexact != 0:
		return ""
	case k&(fraction|infinite) != 0:
		return "DOUBLE"
	case k&huge != 0:
		return "HUGEINT"
	}
	return "BIGINT"
}

// reading is what one file's column shows of how its numbers and dates are written.
type reading uint32

const (
	// The first three bar the orders of the same bits.
	notDayFirst reading = 1 << iota
	notMonthFirst
	notYearFirst
	notPoint
	notComma
	// pointFraction and commaFraction say that a marked number has a fraction, if that is the mark.
	pointFraction
	commaFraction
	// eitherMark says that a number such as 1.234 has two values, and eitherOrder that a date has.
	eitherMark
	eitherOrder
	// hasComma says that such a number is written 1,234.
	hasComma
	// undotted says that a date of open order has slashes or dashes, or a short year.
	undotted
	// respelled says that some value is not as DuckDB reads it.
	respelled
	// unformatted says that some value does not suit date_format.
	unformatted
	// amounts says that some text is an [amount], quotedFraction that some is a fraction
	// in a string of JSON or SQLite, and prose that some is no kind of number.
	amounts
	quotedFraction
	prose
	// unreadZones says that some text is a [zonedText].
	unreadZones
	// notANumber says that a field is NaN, which is a number beside others, and else no value.
	notANumber
)

// zonedText matches a time whose zone is not read: one of day with an offset, or any with letters such as CET.
var zonedText = regexp.MustCompile(`^([\d/.-]{8,10}[ T])?\d\d?:\d\d(:\d\d(\.\d+)?)? ?([+-]\d\d(:?\d\d)?|Z|[A-Z]{3,4})$`)

// amount matches a number that is not read as one.
var amount = regexp.MustCompile(`^(` + strings.Join([]string{
	// With its currency or unit
	`[-(]?\p{Sc} *[-(]?\d[\d.,]*\)?`, `\p{Sc} *-`, `-?\d[\d.,]*[ \x{a0}]?(\p{Sc}|%|°[CF]?|[kmc]?[gml]|kWh|EUR|USD)`,
	// As accountants write a sign
	`\(\d[\d.,]*\)`, `\d[\d.,]*( ?[-+]| ?[CD][Rr])`,
	// In lakhs
	`-?\d\d?(,\d\d)+,\d{3}(\.\d+)?`,
	// In the wide digits of East Asian text
	`[-－]?[０-９][０-９．，.,]*`,
	// Past what an instrument can measure
	`[<>≤≥]=? ?-?\d[\d.,]*`,
}, "|") + `)$`)

// toTheMinute matches the ISO form with no seconds, which SQLite and web forms write.
var toTheMinute = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ T]\d\d:\d\d$`)

// barePower matches an exponent with neither the sign nor the point that programs write.
var barePower = regexp.MustCompile(`^\d+E\d+$`)

func (m mark) barred() reading { return notPoint << m }

// orders returns those that no date has ruled out.
func (r reading) orders() order { return anyOrder &^ order(r) }

// example is a value, and where it is.
type example struct {
	line int
	text string
}

// keep takes the first value that it is given.
func (e *example) keep(line int, text []byte) {
	if e.line == 0 {
		*e = example{line, quoted(text)}
	}
}

// examples are the first of a column's values that a message may need.
type examples struct {
	// odd is the first that does not share a type with those above it, and word the first that is text.
	odd, word example
	// doubt is the first that has two readings, and clash the first that leaves its column none.
	doubt, clash example
	// century has a year that may be in either, by the order of the same index.
	century [3]example
	// power is like 12E3, and zoneName has a zone whose offset is unknown.
	power, zoneName example
}

// profile is what one file's values in a column could be.
type profile struct {
	kinds   kinds
	reading reading
	// formatted is the kind of the values by date_format.
	formatted kinds
	// Of the values that filled counts, gaps are words for no value, and words are other text.
	filled, gaps, words int
	sum                 [2]float64
	examples
}

func (t *Table) isNull(c Cell) bool {
	switch {
	case c.Form == Null:
		return true
	case c.Form == Field && len(c.Text) == 0:
		return true
	case len(t.set.Nulls) == 0 || c.Form > Literal:
		return false
	}
	return slices.ContainsFunc(t.set.Nulls, func(null string) bool { return null == string(c.Text) || null == string(trim(c.Text)) })
}

// add takes a value that is not NULL.
func (p *profile) add(t *Table, c Cell, line int) {
	value := c.Text
	if c.Form == Field {
		if value = trim(value); len(value) != len(c.Text) {
			p.reading |= respelled
		}
		// Spaces are NULL among numbers, and stay as they are among text.
		if len(value) == 0 {
			return
		}
	}
	p.filled++
	if c.Form <= Exact && isMissing(trim(value)) {
		p.gaps, p.reading = p.gaps+1, p.reading|respelled
		if isNaN(Cell{value, c.Form}) {
			p.reading |= notANumber
		}
		return
	}
	if t.set.DateFormat != "" && p.reading&unformatted == 0 {
		m := t.format.read(value)
		if p.formatted |= m.kind; m.kind == 0 {
			p.reading |= unformatted
		}
		if m.unknownZone {
			p.zoneName.keep(line, value)
		}
	}
	kind := p.kindOf(t, value, c.Form, line)
	if kind == text {
		p.word.keep(line, value)
		// The first few tell whether a column's text is words at all.
		if p.words++; p.words <= 64 && p.reading&prose == 0 {
			p.reading |= readingOfText(value, c.Form)
		}
	}
	if p.kinds|kind != p.kinds {
		if p.kinds |= kind; p.kinds != kind && typeOf(p.kinds) == "" {
			p.odd.keep(line, value)
		}
	}
}

func readingOfText(value []byte, form Form) reading {
	switch kind := readNumber(value, point).kind; {
	case form != Field && kind == fraction:
		return quotedFraction
	case form != Field && kind == integer:
		return 0
	case zonedText.Match(value):
		return unreadZones
	case amount.Match(value):
		return amounts
	}
	return prose
}

func (p *profile) kindOf(t *Table, value []byte, form Form, line int) kinds {
	switch {
	case form == Nested:
		return nested
	case form == Bytes:
		return binary
	case len(value) == 0:
		return text
	case form == Literal:
		n := readNumber(value, point)
		if n.kind == 0 && readWord(value) == boolean {
			return boolean
		} else if n.kind == 0 {
			return fraction
		}
		return n.kind
	case form == Field:
		if kind := p.number(t, value, line); kind != 0 {
			return kind
		}
	}
	m := readMoment(value)
	if m.kind == 0 || form == Exact && (!m.plain && !toTheMinute.Match(value) || len(bytes.TrimRight(m.fraction, "0")) > 6) {
		return text
	}
	p.moment(t, &m, value, line)
	return m.kind
}

func (p *profile) number(t *Table, value []byte, line int) kinds {
	if c := value[0]; c > '9' && c != minusSign[0] {
		return readWord(value)
	}
	n := [2]number{readNumber(value, point)}
	if n[point].plain && n[point].kind&fraction == 0 && bytes.IndexByte(value, '.') < 0 {
		p.sum[point], p.sum[comma] = p.sum[point]+n[point].value, p.sum[comma]+n[point].value
		return n[point].kind
	}
	if n[point].kind == fraction && bytes.IndexByte(value, 'E') > 0 && barePower.Match(value) {
		p.sum[point], p.sum[comma] = p.sum[point]+n[point].value, p.sum[comma]+n[point].value
		p.power.keep(line, value)
		return powered
	}
	n[comma] = readNumber(value, comma)
	switch t.set.Decimal {
	case ".":
		n[comma] = number{}
	case ",":
		n[point] = number{}
	}
	if n[point].kind|n[comma].kind == 0 {
		return readWord(value)
	}
	if !n[point].plain {
		p.reading |= respelled
	}
	for m, n := range n {
		if p.sum[m] += n.value; n.kind == 0 {
			p.reading |= mark(m).barred()
		} else if n.kind == fraction {
			p.reading |= pointFraction << m
		}
	}
	if p.reading&notPoint != 0 && p.reading&notComma != 0 {
		p.clash.keep(line, value)
	}
	if n[point].kind == 0 || n[comma].kind == 0 || n[point].kind == n[comma].kind {
		return n[point].kind | n[comma].kind
	}
	if p.reading |= eitherMark; n[comma].kind == fraction {
		p.reading |= hasComma
	}
	p.doubt.keep(line, value)
	return marked
}

func (p *profile) moment(t *Table, m *moment, value []byte, line int) {
	if !m.plain {
		p.reading |= respelled
	}
	if !m.fixed {
		if p.reading |= reading(anyOrder &^ (m.orders & t.order)); p.reading.orders() == 0 {
			p.clash.keep(line, value)
		}
		if m.short || bytes.IndexByte(value[:3], '.') < 0 {
			p.reading |= undotted
		}
		if m.orders&(m.orders-1) != 0 && (m.parts[0] != m.parts[1] || m.short && m.parts[1] != m.parts[2]) {
			p.reading |= eitherOrder
			p.doubt.keep(line, value)
		}
	}
	for i := 0; i < len(p.century) && m.short && t.set.DateFormat == ""; i++ {
		o := order(1 << i)
		if m.fixed {
			o = yearFirst
		}
		if year, _, _ := m.date(o); year >= 2000+doubtful {
			p.century[i].keep(line, value)
		}
	}
}
