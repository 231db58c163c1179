package tabular

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
)

// order is a set of the ways in which a date's three numbers may be meant.
type order uint8

const (
	dayFirst order = 1 << iota
	monthFirst
	yearFirst
	anyOrder = dayFirst | monthFirst | yearFirst
)

// orderOf returns the order of a strptime format.
func orderOf(format string) order {
	format = strings.NewReplacer("%-", "%", "%e", "%d", "%Y", "%y", "%F", "%y%m%d", "%D", "%m%d%y").Replace(format)
	day, month, year := strings.Index(format, "%d"), strings.Index(format, "%m"), strings.Index(format, "%y")
	switch {
	case min(day, month, year) < 0:
		return anyOrder
	case year < month && month < day:
		return yearFirst
	case day < month:
		return dayFirst
	}
	return monthFirst
}

// CheckDateFormat returns why dates cannot be read by a strptime format.
func CheckDateFormat(format string) error {
	text := strftime.Format(format, time.Date(2001, time.February, 3, 0, 0, 0, 0, time.UTC))
	if t, err := strftime.Parse(format, text); err != nil {
		return err
	} else if t.Year() != 2001 {
		return fmt.Errorf("%q has no year", format)
	}
	return nil
}

// moment is a date, a time of day, or both.
type moment struct {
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

// readMoment reads all of b, which is not empty.
func readMoment(b []byte) (m moment) {
	_, size := digits(b)
	if size > 0 && size < len(b) && b[size] == ':' {
		if !m.readClock(b) || m.kind == zoned {
			return moment{}
		}
		m.kind, m.fixed, m.plain = clock, true, size == 2 && len(b) == len("00:00:00") && isDigit(b[7])
		return m
	}
	rest, ok := m.readNumbers(b)
	if !ok {
		if rest, ok = m.readNamed(b); !ok {
			return moment{}
		}
	}
	for _, o := range [...]order{dayFirst, monthFirst, yearFirst} {
		if m.orders&o != 0 && !isDate(m.date(o)) {
			m.orders &^= o
		}
	}
	if m.orders == 0 {
		return moment{}
	}
	if m.kind = date; len(rest) == 0 {
		return m
	}
	if m.plain = m.plain && len(rest) > 1 && isDigit(rest[1]); rest[0] == ',' && len(rest) > 1 {
		rest = rest[1:]
	}
	if rest[0] != ' ' && rest[0] != 'T' || !m.readClock(trim(rest[1:])) {
		return moment{}
	}
	return m
}

// readNumbers reads a date of three numbers, and returns what follows.
func (m *moment) readNumbers(b []byte) (rest []byte, ok bool) {
	var sizes [3]int
	var between byte
	for i := range m.parts {
		if i > 0 {
			if len(b) == 0 || b[0] != '-' && b[0] != '/' && b[0] != '.' || i == 2 && b[0] != between {
				return nil, false
			}
			between, b = b[0], b[1:]
		}
		if m.parts[i], sizes[i] = digits(b); sizes[i] == 0 {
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
		if m.orders, m.short = anyOrder, true; sizes[0] == 1 {
			m.orders &^= yearFirst
		}
	}
	return b, m.orders != 0
}

var namedLayouts = []string{"2 Jan 2006", "2-Jan-2006", "2/Jan/2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "2-Jan-06"}

// readNamed reads a date with the English name of a month, and returns what follows.
func (m *moment) readNamed(b []byte) (rest []byte, ok bool) {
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
			if m.short = strings.HasSuffix(layout, "-06"); m.short {
				m.parts[0] %= 100
			}
			return rest, true
		}
	}
	return nil, false
}

// readClock reads all of b as a time of day, with its offset if it has one.
func (m *moment) readClock(b []byte) bool {
	two := func(n *int) bool {
		ok := len(b) >= 3 && b[0] == ':' && isDigit(b[1]) && isDigit(b[2])
		if ok {
			*n, b = int(b[1]-'0')*10+int(b[2]-'0'), b[3:]
		}
		return ok
	}
	var size int
	m.hour, size = digits(b)
	if b = b[size:]; size == 0 || size > 2 || !two(&m.minute) {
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

func (m *moment) readSuffix(b []byte) bool {
	switch string(b) {
	case "AM", "am", "PM", "pm":
		if m.hour > 12 {
			return false
		}
		if m.hour %= 12; b[0]|0x20 == 'p' {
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
	if m.kind, m.offset = zoned, hours*60+minutes; b[0] == '-' {
		m.offset = -m.offset
	}
	return size == 2 && hours < 16 && minutes < 60 && (len(b) == 3 || more == 2 && len(rest) == 2)
}

// pivot is the first year of two digits that strptime puts in the 1900s. Those from
// doubtful up to it are as likely births as deadlines.
const (
	pivot    = 69
	doubtful = 40
)

// date returns the parts as they read in one order.
func (m *moment) date(o order) (year, month, day int) {
	switch year, month, day = m.parts[0], m.parts[1], m.parts[2]; o {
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

// dateFormat is a strptime format, and the kind of what it reads.
type dateFormat struct {
	text string
	kind kinds
	// named says that it has the name of a zone, and no offset.
	named bool
}

// inUTC matches a format that ends in a zone of its own.
var inUTC = regexp.MustCompile(`([^%]Z|UTC|GMT)$`)

// newDateFormat tries the format out, since many specifiers hold a time or a zone: %I, %R, %X, %c, %+ and more.
func newDateFormat(text string) dateFormat {
	at := func(clock int, zone string, offset int) string {
		return strftime.Format(text, time.Date(2001, time.February, 3, clock, clock, clock, 0, time.FixedZone(zone, offset)))
	}
	switch midnight := at(0, "A", 0); {
	case midnight != at(0, "A", 3600):
		return dateFormat{text: text, kind: zoned}
	case midnight == at(1, "A", 0):
		return dateFormat{text: text, kind: date}
	case inUTC.MatchString(text):
		return dateFormat{text: text, kind: zoned}
	}
	return dateFormat{text, timestamp, at(0, "A", 0) != at(0, "B", 0)}
}

// read reads all of b.
func (f dateFormat) read(b []byte) (m moment) {
	t, err := strftime.Parse(f.text, string(b))
	if err != nil {
		return m
	}
	zone, seconds := t.Zone()
	if m.kind = f.kind; f.named {
		// Go takes the clock beside GMT+2 for UTC's, and knows other names only if they are the machine's own.
		if zone == "UTC" || strings.HasPrefix(zone, "GMT") {
			m.kind, t = zoned, t.UTC()
		}
		m.unknownZone = m.kind != zoned
	}
	m.parts, m.orders, m.fixed = [3]int{t.Year(), int(t.Month()), t.Day()}, yearFirst, true
	m.hour, m.minute, m.second = t.Clock()
	if t.Nanosecond() > 0 {
		m.fraction = fmt.Appendf(nil, "%09d", t.Nanosecond())
	}
	if m.kind == zoned {
		m.offset = seconds / 60
	}
	return m
}

// appendISO appends the moment as it reads in the first of the orders that fits it.
func (m *moment) appendISO(out []byte, orders order) []byte {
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
