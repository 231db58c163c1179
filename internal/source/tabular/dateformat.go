package tabular

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
)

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
func (f dateFormat) read(b []byte) (m dateTime) {
	t, err := strftime.Parse(f.text, string(b))
	if err != nil {
		return m
	}
	zone, seconds := t.Zone()
	m.kind = f.kind
	if f.named {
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
	t, err := strftime.Parse(format, text)
	if err != nil {
		return err
	}
	if t.Year() != 2001 {
		return fmt.Errorf("%q has no year", format)
	}
	return nil
}
