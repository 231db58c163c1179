package pgvalue

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// epoch is PostgreSQL's, the start of 2000, in Unix seconds.
	epoch       = 946_684_800
	daySeconds  = 86_400
	microsPerS  = 1_000_000
	duckBC      = " (BC)"
	lastOddYear = 1972 // no zone has since been off a whole minute
)

// scanner reads the numbers of a date or a time.
type scanner struct {
	rest string
	bad  bool
}

func (s *scanner) take(prefix string) (ok bool) {
	s.rest, ok = strings.CutPrefix(s.rest, prefix)
	return ok
}

func (s *scanner) number() (n int64, digits int) {
	for ; digits < min(len(s.rest), 12) && '0' <= s.rest[digits] && s.rest[digits] <= '9'; digits++ {
		n = 10*n + int64(s.rest[digits]-'0')
	}
	s.rest, s.bad = s.rest[digits:], s.bad || digits == 0
	return n, digits
}

// clock reads hours, and the minutes, seconds and fraction that follow, as microseconds.
func (s *scanner) clock() int64 {
	hours, _ := s.number()
	micros := hours * 3600 * microsPerS
	for unit := int64(60); unit > 0 && s.take(":"); unit /= 60 {
		n, _ := s.number()
		micros += n * unit * microsPerS
	}
	if s.take(".") {
		n, digits := s.number()
		micros += n * int64(math.Pow10(6-digits))
	}
	return micros
}

// offset reads the seconds east of Greenwich, if they are there.
func (s *scanner) offset() (seconds int64, found bool) {
	if s.take("+") {
		return s.clock() / microsPerS, true
	}
	if s.take("-") {
		return -s.clock() / microsPerS, true
	}
	return 0, false
}

func (s *scanner) err() error {
	if s.bad || s.rest != "" {
		return errMalformed
	}
	return nil
}

// timestamp may also be a date.
type timestamp struct {
	// day is its midnight in Unix seconds, as if it were in UTC.
	day, micros, offset int64
	// lost is the seconds of the offset, which DuckDB does not print.
	lost int64
}

func parseTimestamp(value string, zone *time.Location) (m timestamp, err error) {
	s := scanner{rest: value}
	var date [3]int64
	for i := range date {
		s.bad = s.bad || i > 0 && !s.take("-")
		date[i], _ = s.number()
	}
	if s.take(duckBC) {
		date[0] = 1 - date[0]
	}
	m.day = time.Date(int(date[0]), time.Month(date[1]), int(date[2]), 0, 0, 0, 0, time.UTC).Unix()
	if s.take(" ") {
		m.micros = s.clock()
	}
	var zoned bool
	m.offset, zoned = s.offset()
	if zoned && date[0] <= lastOddYear {
		// The instant is known to a minute, in which the offset may have changed.
		for _, near := range []int64{-60, 60} {
			_, exact := time.Unix(m.day+m.micros/microsPerS-m.offset+near, 0).In(zone).Zone()
			if _, then := time.Unix(m.day+m.micros/microsPerS-int64(exact), 0).In(zone).Zone(); then == exact && int64(exact)/60*60 == m.offset {
				m.lost = int64(exact) % 60
			}
		}
	}
	return m, s.err()
}

func infinite(value string) bool { return strings.HasSuffix(value, "infinity") }

func timestampText(to []byte, value string, zone *time.Location) ([]byte, error) {
	if infinite(value) {
		return append(to, value...), nil
	}
	m, err := parseTimestamp(value, zone)
	date, rest, bc := strings.Cut(value, duckBC)
	text := date + rest
	if exact := m.offset + m.lost; m.lost != 0 {
		text = text[:strings.LastIndexAny(text, "+-")] + offsetText(exact)
	}
	to = append(to, text...)
	if bc {
		to = append(to, " BC"...)
	}
	return to, err
}

func offsetText(seconds int64) string {
	if seconds < 0 {
		return "-" + offsetText(-seconds)[1:]
	}
	return fmt.Sprintf("+%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

func dateBinary(to []byte, value string, zone *time.Location) ([]byte, error) {
	switch value {
	case "infinity":
		return be.AppendUint32(to, math.MaxInt32), nil
	case "-infinity":
		return be.AppendUint32(to, 1<<31), nil
	}
	m, err := parseTimestamp(value, zone)
	days := (m.day - epoch) / daySeconds
	if days <= math.MinInt32 {
		err = errMalformed
	}
	return be.AppendUint32(to, uint32(days)), err
}

func timestampBinary(to []byte, value string, zone *time.Location) ([]byte, error) {
	switch value {
	case "infinity":
		return be.AppendUint64(to, math.MaxInt64), nil
	case "-infinity":
		return be.AppendUint64(to, 1<<63), nil
	}
	m, err := parseTimestamp(value, zone)
	seconds := m.day - m.offset - m.lost - epoch
	if seconds <= math.MinInt64/microsPerS {
		err = errMalformed
	}
	return be.AppendUint64(to, uint64(seconds*microsPerS+m.micros)), err
}

func duckDate(t time.Time) string {
	if t.Year() < 1 {
		return fmt.Sprintf("%04d-%02d-%02d%s", 1-t.Year(), t.Month(), t.Day(), duckBC)
	}
	return fmt.Sprintf("%04d-%02d-%02d", t.Year(), t.Month(), t.Day())
}

func dateFromBinary(raw []byte) (string, error) {
	switch days := int32(be.Uint32(raw)); days {
	case math.MaxInt32:
		return "infinity", nil
	case math.MinInt32:
		return "-infinity", nil
	default:
		return duckDate(time.Unix(epoch+int64(days)*daySeconds, 0).UTC()), nil
	}
}

func timestampFromBinary(offset string) func([]byte) (string, error) {
	return func(raw []byte) (string, error) {
		switch micros := int64(be.Uint64(raw)); micros {
		case math.MaxInt64:
			return "infinity", nil
		case math.MinInt64:
			return "-infinity", nil
		default:
			t := time.Unix(epoch+micros/microsPerS, micros%microsPerS*1000).UTC()
			return duckDate(t) + t.Format(" 15:04:05.999999") + offset, nil
		}
	}
}

// timestampForm matches a date, a time, an offset and an era, the last two in either order.
var timestampForm = regexp.MustCompile(`^\s*(\d+-\d+-\d+)([ T]\d+:[\d:.]+)?( BC)?\s*(Z|[+-][\d:]+)?( BC)?\s*$`)

// timestampFromText drops an offset that the type has no place for, as PostgreSQL does and as JDBC counts on.
func timestampFromText(zoned bool) func(string) (string, error) {
	return func(text string) (string, error) {
		m := timestampForm.FindStringSubmatch(text)
		if m == nil {
			return text, nil
		}
		date, clock, offset := m[1], m[2], m[4]
		if m[3]+m[5] != "" {
			date += duckBC
		}
		if !zoned || offset == "" {
			return date + clock, nil
		}
		if clock == "" {
			clock = " 00:00:00"
		}
		return date + clock + offset, nil
	}
}

func timeBinary(zoned bool) encode {
	return func(to []byte, value string, _ *time.Location) ([]byte, error) {
		s := scanner{rest: value}
		to = be.AppendUint64(to, uint64(s.clock()))
		if zoned {
			east, _ := s.offset()
			to = be.AppendUint32(to, uint32(-east))
		}
		return to, s.err()
	}
}

func timeFromBinary(zoned bool) func([]byte) (string, error) {
	return func(raw []byte) (string, error) {
		micros := be.Uint64(raw)
		if micros > daySeconds*microsPerS {
			return "", errMalformed
		}
		text := offsetText(int64(micros / microsPerS))[1:] + fmt.Sprintf(".%06d", micros%microsPerS)
		if zoned {
			text += offsetText(-int64(int32(be.Uint32(raw[8:]))))
		}
		return text, nil
	}
}

// intervalText abbreviates months, and marks a positive part after a negative one, as PostgreSQL does.
func intervalText(to []byte, value string, _ *time.Location) ([]byte, error) {
	minus := false
	for i, word := range strings.Fields(value) {
		if i > 0 {
			to = append(to, ' ')
		}
		if i%2 == 0 && minus && word[0] != '-' {
			to = append(to, '+')
		}
		to = append(to, strings.Replace(word, "month", "mon", 1)...)
		if i%2 == 0 {
			minus = word[0] == '-'
		}
	}
	return to, nil
}

func intervalBinary(to []byte, value string, _ *time.Location) ([]byte, error) {
	var months, days, micros int64
	words := strings.Fields(value)
	for ; len(words) >= 2; words = words[2:] {
		n, err := strconv.ParseInt(words[0], 10, 32)
		switch unit := strings.TrimSuffix(words[1], "s"); {
		case err == nil && unit == "year":
			months += 12 * n
		case err == nil && unit == "month":
			months += n
		case err == nil && unit == "day":
			days = n
		default:
			return to, errMalformed
		}
	}
	s := scanner{}
	if len(words) == 1 {
		s.rest = words[0]
		if s.take("-") {
			micros = -s.clock()
		} else {
			micros = s.clock()
		}
	}
	return be.AppendUint32(be.AppendUint32(be.AppendUint64(to, uint64(micros)), uint32(days)), uint32(months)), s.err()
}

func intervalFromText(text string) (string, error) { return strings.ReplaceAll(text, "+", ""), nil }

func intervalFromBinary(raw []byte) (string, error) {
	return fmt.Sprintf("%d months %d days %d microseconds", int32(be.Uint32(raw[12:])), int32(be.Uint32(raw[8:])), int64(be.Uint64(raw))), nil
}
