package event

import (
	"errors"
	"math"
	"strconv"
	"time"
)

const (
	day = 24 * 3600 * second
	// The years 1 to 9999 are the times from firstTime up to endOfTime.
	firstTime = -62135596800 * second
	endOfTime = 253402300800 * second
	// DuckDB's infinity is the greatest value of its type, and -infinity the negative of that.
	infiniteDate = math.MaxInt32
	infiniteTime = math.MaxInt64
)

var (
	errNotTime   = errors.New(`is not a time like "2026-01-31T12:00:00Z"`)
	errNoUnit    = errors.New("is a number, and the stream has no time_unit")
	errTimeRange = errors.New("is not in the years 1 to 9999")
)

// parseTime returns a DATE as the day that was written, and any other time in UTC. It also returns the instant, if there is one.
func parseTime(k kind, text string, unit time.Duration, local *localTimes, now int64) (value, at int64, err error) {
	switch text {
	case "infinity":
		return infinity(k), NoTime, nil
	case "-infinity":
		return -infinity(k), NoTime, nil
	}
	written, isISO := parseISO(text)
	switch {
	case !isISO:
		at, err = parseEpoch(text, unit)
	case k == date:
	case written.zoned:
		at = written.clock - written.offset
	default:
		at = local.instant(written.clock, now)
	}
	if err != nil {
		return 0, NoTime, err
	}
	if k != date {
		return at, at, checkYear(at)
	}
	if !isISO {
		written.clock = at + local.offset(at)
	}
	days := floorDiv(written.clock, day)
	return days, local.midnight(days), checkYear(written.clock)
}

func infinity(k kind) int64 {
	if k == date {
		return infiniteDate
	}
	return infiniteTime
}

func checkYear(at int64) error {
	if at < firstTime || at >= endOfTime {
		return errTimeRange
	}
	return nil
}

// floorDiv rounds down, so that no time crosses into the next window.
func floorDiv(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}

func parseEpoch(text string, unit time.Duration) (int64, error) {
	if n, ok := parseSmall(text); ok && unit >= time.Microsecond {
		scale := unit.Microseconds()
		if max(n, -n) > endOfTime/scale {
			return 0, errTimeRange
		}
		return n * scale, nil
	}
	n, ok := parseNumber(text)
	switch {
	case !ok:
		return 0, errNotTime
	case unit == 0:
		return 0, errNoUnit
	}
	n.point += int(math.Round(math.Log10(float64(unit)))) - 3
	if n.digits != "" && n.point > 18 {
		return 0, errTimeRange
	}
	micros, _ := strconv.ParseInt(n.magnitude(), 10, 64) // no digits are zero
	if n.negative {
		// Down, as for any other time.
		micros = -micros
		if n.point < len(n.digits) {
			micros--
		}
	}
	return micros, nil
}

// cursor reads a time's text. The time package would need a layout for each of its many forms.
type cursor struct {
	rest string
	bad  bool
}

// skip passes over one of the characters, if it comes next.
func (c *cursor) skip(set string) bool {
	for i := 0; i < len(set) && c.rest != ""; i++ {
		if c.rest[0] == set[i] {
			c.rest = c.rest[1:]
			return true
		}
	}
	return false
}

func (c *cursor) atDigit() bool { return c.rest != "" && c.rest[0]-'0' <= 9 }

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

// isoTime is a time as it is written.
type isoTime struct {
	// clock is the date and the time of day, counted as if they were in UTC.
	clock int64
	// offset is how far that is ahead of UTC, if it is zoned.
	offset int64
	zoned  bool
}

// parseISO reads ISO 8601, also with slashes, and the form that DuckDB prints, to the microsecond.
func parseISO(text string) (t isoTime, ok bool) {
	c := cursor{rest: text}
	year, dashed := c.digits(4, 9999), c.skip("-/")
	month := c.digits(2, 12)
	dashedAgain := c.skip("-/")
	c.bad = c.bad || dashedAgain != dashed
	monthDay := c.digits(2, 31)
	// Eight digits alone are a number.
	if c.bad || !dashed && c.rest == "" || month == 0 || monthDay == 0 {
		return t, false
	}
	midnight := time.Date(year, time.Month(month), monthDay, 0, 0, 0, 0, time.UTC)
	if monthDay > 28 && midnight.Day() != monthDay {
		return t, false
	}
	t.clock = midnight.Unix() * second
	if c.skip("Tt ") {
		parts, count := c.clock()
		t.clock += microsOf(parts)
		if count == len(parts) {
			t.clock += c.fraction()
		}
		t.offset, t.zoned = c.zone()
	}
	return t, !c.bad && c.rest == ""
}

func microsOf(parts [3]int) int64 { return int64(parts[0]*3600+parts[1]*60+parts[2]) * second }

// fraction reads any fraction of a second, to the microsecond.
func (c *cursor) fraction() (micros int64) {
	if point := c.skip(".,"); !point {
		return 0
	}
	c.bad = c.bad || !c.atDigit()
	for weight := second / 10; c.atDigit(); weight /= 10 {
		micros += int64(c.rest[0]-'0') * weight
		c.rest = c.rest[1:]
	}
	return micros
}

// zone reads any offset.
func (c *cursor) zone() (offset int64, zoned bool) {
	c.skip(" ")
	if c.rest == "Z" || c.rest == "z" || c.rest == "UTC" {
		c.rest = ""
		return 0, true
	}
	sign := int64(1)
	if c.skip("-") {
		sign = -1
	} else if !c.skip("+") {
		return 0, false
	}
	parts, _ := c.clock()
	return sign * microsOf(parts), true
}
