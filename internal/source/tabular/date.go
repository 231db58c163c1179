package tabular

import (
	"bytes"
	"strings"
	"time"
)

// order is a set of the ways in which a date's three numbers may be meant.
type order uint8

const (
	dayFirst order = 1 << iota
	monthFirst
	yearFirst
	anyOrder = dayFirst | monthFirst | yearFirst
)

// dateTime is a date, a time of day, or both.
type dateTime struct {
	// kind is 0 if the field is none of them.
	kind  kinds
	parts [3]int
	// orders are those in which the parts are a date. It is fixed if the field's form leaves no choice.
	orders order
	fixed  bool
	// short says that the year has two digits.
	short                bool
	hour, minute, second int
	fraction             []byte
	// offset is in minutes east.
	offset int
	// unknownZone says that it names a zone such as CST, which has several meanings.
	unknownZone bool
	// plain says that it is in the ISO form, which DuckDB reads as it stands.
	plain bool
}

// digits reads a number of at most four digits.
func digits(b []byte) (n, size int) {
	for ; size < len(b) && size < 4 && isDigit(b[size]); size++ {
		n = n*10 + int(b[size]-'0')
	}
	return n, size
}

// readDateTime reads all of b, which is not empty.
func readDateTime(b []byte) (m dateTime) {
	_, size := digits(b)
	if size > 0 && size < len(b) && b[size] == ':' {
		if !m.readClock(b) || m.kind == zoned {
			return dateTime{}
		}
		m.kind, m.fixed, m.plain = clock, true, size == 2 && len(b) == len("00:00:00") && isDigit(b[7])
		return m
	}
	rest, ok := m.readNumbers(b)
	if !ok {
		rest, ok = m.readNamed(b)
	}
	if !ok {
		return dateTime{}
	}
	for _, o := range [...]order{dayFirst, monthFirst, yearFirst} {
		if m.orders&o != 0 && !isDate(m.date(o)) {
			m.orders &^= o
		}
	}
	if m.orders == 0 {
		return dateTime{}
	}
	m.kind = date
	if len(rest) == 0 {
		return m
	}
	m.plain = m.plain && len(rest) > 1 && isDigit(rest[1])
	if rest[0] == ',' && len(rest) > 1 {
		rest = rest[1:]
	}
	if rest[0] != ' ' && rest[0] != 'T' || !m.readClock(trim(rest[1:])) {
		return dateTime{}
	}
	return m
}

// readNumbers reads a date of three numbers, and returns what follows.
func (m *dateTime) readNumbers(b []byte) (rest []byte, ok bool) {
	var sizes [3]int
	var between byte
	for i := range m.parts {
		if i > 0 {
			if len(b) == 0 || b[0] != '-' && b[0] != '/' && b[0] != '.' || i == 2 && b[0] != between {
				return nil, false
			}
			between, b = b[0], b[1:]
		}
		m.parts[i], sizes[i] = digits(b)
		if sizes[i] == 0 {
			return nil, false
		}
		b = b[sizes[i]:]
	}
	// Version numbers look much like dates that have no zeros in front.
	padded := sizes[1] == 2 && sizes[0] > 1 && sizes[2] > 1
	switch {
	case sizes[1] > 2:
	case sizes[0] == 4 && sizes[2] <= 2 && (padded || between != '.'):
		m.orders, m.fixed, m.plain = yearFirst, true, padded && between == '-'
	case sizes[0] <= 2 && sizes[2] == 4 && m.parts[2] >= 1000:
		m.orders = dayFirst | monthFirst
	case sizes[0] <= 2 && sizes[2] == 2 && (padded || between == '/'):
		m.orders, m.short = anyOrder, true
		if sizes[0] == 1 {
			m.orders &^= yearFirst
		}
	}
	return b, m.orders != 0
}

var namedLayouts = []string{"2 Jan 2006", "2-Jan-2006", "2/Jan/2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "2-Jan-06"}

// readNamed reads a date with the English name of a month, and returns what follows.
func (m *dateTime) readNamed(b []byte) (rest []byte, ok bool) {
	_, size := digits(b)
	if size > 0 {
		size++
	}
	if size > 3 || len(b) < len("1-Jan-01") || bytes.Index([]byte("JanFebMarAprMayJunJulAugSepOctNovDec"), []byte{b[size] &^ 0x20, b[size+1] | 0x20, b[size+2] | 0x20})%3 != 0 {
		return nil, false
	}
	if colon := bytes.IndexByte(b, ':'); colon > 0 {
		cut := max(0, bytes.LastIndexByte(b[:colon], ' '))
		b, rest = bytes.TrimSuffix(b[:cut], []byte(",")), b[cut:]
	}
	for _, layout := range namedLayouts {
		if t, err := time.Parse(layout, string(b)); err == nil {
			m.parts, m.orders, m.fixed = [3]int{t.Year(), int(t.Month()), t.Day()}, yearFirst, true
			m.short = strings.HasSuffix(layout, "-06")
			if m.short {
				m.parts[0] %= 100
			}
			return rest, true
		}
	}
	return nil, false
}

// readClock reads all of b as a time of day, with its offset if it has one.
func (m *dateTime) readClock(b []byte) bool {
	two := func(n *int) bool {
		ok := len(b) >= 3 && b[0] == ':' && isDigit(b[1]) && isDigit(b[2])
		if ok {
			*n, b = int(b[1]-'0')*10+int(b[2]-'0'), b[3:]
		}
		return ok
	}
	var size int
	m.hour, size = digits(b)
	b = b[size:]
	if size == 0 || size > 2 || !two(&m.minute) {
		return false
	}
	seconds := two(&m.second)
	m.kind, m.plain = timestamp, m.plain && seconds && size == 2
	if seconds && len(b) > 1 && (b[0] == '.' || b[0] == ',') && isDigit(b[1]) {
		for size = 1; size < len(b) && isDigit(b[size]); {
			size++
		}
		m.plain, m.fraction, b = m.plain && b[0] == '.', b[1:size], b[size:]
	}
	if len(b) > 0 {
		m.plain = m.plain && (b[0] == 'Z' || len(b) == len("+00:00") && (b[0] == '+' || b[0] == '-'))
		if !m.readSuffix(trim(bytes.TrimPrefix(b, []byte("\u202f")))) {
			return false
		}
	}
	return m.hour < 24 && m.minute < 60 && m.second < 60
}

func (m *dateTime) readSuffix(b []byte) bool {
	switch string(b) {
	case "AM", "am", "PM", "pm":
		if m.hour > 12 {
			return false
		}
		m.hour %= 12
		if b[0]|0x20 == 'p' {
			m.hour += 12
		}
		return true
	case "Z", "UTC", "GMT":
		m.kind = zoned
		return true
	}
	if len(b) < 3 || b[0] != '+' && b[0] != '-' {
		return false
	}
	hours, size := digits(b[1:3])
	rest := bytes.TrimPrefix(b[3:], []byte(":"))
	minutes, more := digits(rest)
	m.kind, m.offset = zoned, hours*60+minutes
	if b[0] == '-' {
		m.offset = -m.offset
	}
	return size == 2 && hours < 16 && minutes < 60 && (len(b) == 3 || more == 2 && len(rest) == 2)
}

// pivot is the first year of two digits that strptime puts in the 1900s. Those from
// unclearYear up to it are as likely births as deadlines.
const (
	pivot       = 69
	unclearYear = 40
)

// date returns the parts as they read in one order.
func (m *dateTime) date(o order) (year, month, day int) {
	year, month, day = m.parts[0], m.parts[1], m.parts[2]
	switch o {
	case dayFirst:
		year, day = day, year
	case monthFirst:
		year, month, day = day, year, month
	}
	if m.short && year < pivot {
		year += 2000
	} else if m.short {
		year += 1900
	}
	return year, month, day
}

func isDate(year, month, day int) bool {
	return year > 0 && month >= 1 && month <= 12 && day >= 1 &&
		(day <= 28 || day <= time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day())
}

// appendISO appends the value as it reads in the first of the orders that fits it.
func (m *dateTime) appendISO(out []byte, orders order) []byte {
	two := func(before byte, n int) { out = append(out, before, byte('0'+n/10), byte('0'+n%10)) }
	if m.kind != clock {
		if m.fixed {
			orders = anyOrder
		}
		orders &= m.orders
		year, month, day := m.date(orders & -orders)
		out = append(out, byte('0'+year/1000))
		two(byte('0'+year/100%10), year%100)
		two('-', month)
		two('-', day)
	}
	if m.kind == date {
		return out
	}
	two(' ', m.hour)
	two(':', m.minute)
	two(':', m.second)
	if len(m.fraction) > 0 {
		out = append(append(out, '.'), m.fraction...)
	}
	if m.kind == zoned {
		sign, minutes := byte('+'), m.offset
		if minutes < 0 {
			sign, minutes = '-', -minutes
		}
		two(sign, minutes/60)
		two(':', minutes%60)
	}
	return out
}
