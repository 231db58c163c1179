package tabular

import (
	"bytes"
	"regexp"
	"strings"
)

// traits is what one file's column shows of how its numbers and dates are written.
type traits uint32

const (
	// The first three bar the orders of the same bits.
	notDayFirst traits = 1 << iota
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

func (m decimalMark) barred() traits { return notPoint << m }

// orders returns those that no date has ruled out.
func (t traits) orders() order { return anyOrder &^ order(t) }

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
	// ambiguous is the first that has two readings, and conflict the first that leaves its column none.
	ambiguous, conflict example
	// century has a year that may be in either, by the order of the same index.
	century [3]example
	// power is like 12E3, and zoneName has a zone whose offset is unknown.
	power, zoneName example
}

// profile is what one file's values in a column could be.
type profile struct {
	kinds  kinds
	traits traits
	// formatted is the kind of the values by date_format.
	formatted kinds
	// Of the values that filled counts, gaps are words for no value, and words are other text.
	filled, gaps, words int
	sum                 [2]float64
	examples
}

// add takes a value that is not NULL.
func (p *profile) add(rules *valueRules, c Cell, line int) {
	value := c.Text
	if c.Form == Field {
		value = trim(value)
		if len(value) != len(c.Text) {
			p.traits |= respelled
		}
		// Spaces are NULL among numbers, and stay as they are among text.
		if len(value) == 0 {
			return
		}
	}
	p.filled++
	if c.Form <= Exact && isMissing(trim(value)) {
		p.gaps++
		p.traits |= respelled
		if isNaN(Cell{value, c.Form}) {
			p.traits |= notANumber
		}
		return
	}
	if rules.format.text != "" && p.traits&unformatted == 0 {
		m := rules.format.read(value)
		p.formatted |= m.kind
		if m.kind == 0 {
			p.traits |= unformatted
		}
		if m.unknownZone {
			p.zoneName.keep(line, value)
		}
	}
	kind := p.kindOf(rules, value, c.Form, line)
	if kind == text {
		p.word.keep(line, value)
		// The first few tell whether a column's text is words at all.
		p.words++
		if p.words <= 64 && p.traits&prose == 0 {
			p.traits |= traitsOfText(value, c.Form)
		}
	}
	if p.kinds|kind != p.kinds {
		p.kinds |= kind
		if p.kinds != kind && typeOf(p.kinds) == "" {
			p.odd.keep(line, value)
		}
	}
}

func traitsOfText(value []byte, form Form) traits {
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

func (p *profile) kindOf(rules *valueRules, value []byte, form Form, line int) kinds {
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
		}
		if n.kind == 0 {
			return fraction
		}
		return n.kind
	case form == Field:
		if kind := p.number(rules, value, line); kind != 0 {
			return kind
		}
	}
	m := readDateTime(value)
	if m.kind == 0 || form == Exact && (!m.plain && !toTheMinute.Match(value) || len(bytes.TrimRight(m.fraction, "0")) > 6) {
		return text
	}
	p.dateTime(rules, &m, value, line)
	return m.kind
}

func (p *profile) number(rules *valueRules, value []byte, line int) kinds {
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
	switch rules.decimal {
	case ".":
		n[comma] = number{}
	case ",":
		n[point] = number{}
	}
	if n[point].kind|n[comma].kind == 0 {
		return readWord(value)
	}
	if !n[point].plain {
		p.traits |= respelled
	}
	for m, n := range n {
		p.sum[m] += n.value
		switch n.kind {
		case 0:
			p.traits |= decimalMark(m).barred()
		case fraction:
			p.traits |= pointFraction << m
		}
	}
	if p.traits&notPoint != 0 && p.traits&notComma != 0 {
		p.conflict.keep(line, value)
	}
	if n[point].kind == 0 || n[comma].kind == 0 || n[point].kind == n[comma].kind {
		return n[point].kind | n[comma].kind
	}
	p.traits |= eitherMark
	if n[comma].kind == fraction {
		p.traits |= hasComma
	}
	p.ambiguous.keep(line, value)
	return marked
}

func (p *profile) dateTime(rules *valueRules, m *dateTime, value []byte, line int) {
	if !m.plain {
		p.traits |= respelled
	}
	if !m.fixed {
		p.traits |= traits(anyOrder &^ (m.orders & rules.order))
		if p.traits.orders() == 0 {
			p.conflict.keep(line, value)
		}
		if m.short || bytes.IndexByte(value[:3], '.') < 0 {
			p.traits |= undotted
		}
		if m.orders&(m.orders-1) != 0 && (m.parts[0] != m.parts[1] || m.short && m.parts[1] != m.parts[2]) {
			p.traits |= eitherOrder
			p.ambiguous.keep(line, value)
		}
	}
	for i := 0; i < len(p.century) && m.short && rules.format.text == ""; i++ {
		o := order(1 << i)
		if m.fixed {
			o = yearFirst
		}
		if year, _, _ := m.date(o); year >= 2000+unclearYear {
			p.century[i].keep(line, value)
		}
	}
}
