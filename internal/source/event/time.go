package event

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

var (
	errNotTime   = errors.New(`is not a time like "2026-01-31T12:00:00Z"`)
	errNoUnit    = errors.New("is a number, and the stream has no time_unit")
	errTimeRange = errors.New("is not in the years 1 to 9999")
)

// appendTime appends a DATE as the day that was written, and any other time in UTC.
func (p *Parser) appendTime(out []byte, k kind, text string) (_ []byte, at int64, err error) {
	if text == "infinity" || text == "-infinity" {
		return append(out, text...), NoTime, nil
	}
	t, ok := parseISO(text, p.format.Zone)
	if !ok {
		t, err = p.parseEpoch(text)
		if err != nil {
			return out, NoTime, err
		}
	}
	layout := time.RFC3339Nano
	if k == date {
		year, month, day := t.Date()
		at = time.Date(year, month, day, 0, 0, 0, 0, p.format.Zone).UnixMicro()
		layout = time.DateOnly
	} else {
		t, at = t.UTC(), t.UnixMicro()
	}
	if year := t.Year(); year < 1 || year > 9999 {
		return out, NoTime, errTimeRange
	}
	return t.AppendFormat(out, layout), at, nil
}

func (p *Parser) parseEpoch(text string) (time.Time, error) {
	n, ok := parseNumber(text)
	switch {
	case !ok:
		return time.Time{}, errNotTime
	case p.format.TimeUnit == 0:
		return time.Time{}, errNoUnit
	}
	n.point += int(math.Round(math.Log10(float64(p.format.TimeUnit)))) - 3
	if n.digits != "" && n.point > 18 {
		return time.Time{}, errTimeRange
	}
	micros, _ := strconv.ParseInt(n.magnitude(), 10, 64) // no digits are zero
	if n.negative {
		// Down, as for any other time, so that none crosses into the next window.
		micros = -micros
		if n.point < len(n.digits) {
			micros--
		}
	}
	return time.UnixMicro(micros).In(p.format.Zone), nil
}

// cursor reads a time's text. The time package would need a layout for each of its many forms.
type cursor struct {
	rest string
	bad  bool
}

// skip passes over one of the characters, if it comes next.
func (c *cursor) skip(set string) bool {
	if c.rest == "" || strings.IndexByte(set, c.rest[0]) < 0 {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) atDigit() bool { return c.rest != "" && allDigits(c.rest[:1]) }

// digits reads a number of so many digits, up to most.
func (c *cursor) digits(count, most int) (n int) {
	if len(c.rest) < count || !allDigits(c.rest[:count]) {
		c.bad = true
		return 0
	}
	for _, digit := range []byte(c.rest[:count]) {
		n = n*10 + int(digit-'0')
	}
	c.rest, c.bad = c.rest[count:], c.bad || n > most
	return n
}

// clock reads hours, and any minutes and seconds.
func (c *cursor) clock() (parts [3]int, count int) {
	parts[0] = c.digits(2, 23)
	for count = 1; count < len(parts); count++ {
		if colon := c.skip(":"); !colon && !c.atDigit() {
			break
		}
		parts[count] = c.digits(2, 59)
	}
	return parts, count
}

// parseISO reads ISO 8601, also with slashes, and the form that DuckDB prints, to the microsecond.
func parseISO(text string, zone *time.Location) (time.Time, bool) {
	c := cursor{rest: text}
	year, dashed := c.digits(4, 9999), c.skip("-/")
	month := c.digits(2, 12)
	dashedAgain := c.skip("-/")
	c.bad = c.bad || dashedAgain != dashed
	day := c.digits(2, 31)
	// Eight digits alone are a number.
	if c.bad || !dashed && c.rest == "" || month == 0 || time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() != day {
		return time.Time{}, false
	}
	var clock [3]int
	var count, nanos int
	if c.skip("Tt ") {
		clock, count = c.clock()
		if count == len(clock) {
			nanos = c.fraction()
		}
		zone = c.zone(zone)
	}
	return time.Date(year, time.Month(month), day, clock[0], clock[1], clock[2], nanos, zone), !c.bad && c.rest == ""
}

// fraction reads any fraction of a second, to the microsecond, and returns its nanoseconds.
func (c *cursor) fraction() (nanos int) {
	if point := c.skip(".,"); !point {
		return 0
	}
	c.bad = c.bad || !c.atDigit()
	for weight := 100_000; c.atDigit(); weight /= 10 {
		nanos += c.digits(1, 9) * weight * 1000
	}
	return nanos
}

// zone reads any offset.
func (c *cursor) zone(otherwise *time.Location) *time.Location {
	c.skip(" ")
	if c.rest == "Z" || c.rest == "z" || c.rest == "UTC" {
		c.rest = ""
		return time.UTC
	}
	sign := 1
	if c.skip("-") {
		sign = -1
	} else if !c.skip("+") {
		return otherwise
	}
	offset, _ := c.clock()
	return time.FixedZone("", sign*(offset[0]*3600+offset[1]*60+offset[2]))
}
