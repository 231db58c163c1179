package tabular

import (
	"bytes"
	"math"
	"strconv"
)

// decimalMark is the point or the comma. The other one may then part thousands.
type decimalMark uint8

const (
	point decimalMark = iota
	comma
)

func (m decimalMark) byte() byte { return ".,"[m] }

// number is a field as it reads with one decimal mark.
type number struct {
	kind kinds
	// value is near enough to tell a total by.
	value float64
	// plain says that DuckDB reads it as it stands.
	plain bool
}

// separator returns the length of the thousands separator at the start of b, or 0.
func separator(b []byte, m decimalMark) int {
	if b[0] == (1 - m).byte() {
		return 1
	}
	for _, s := range []string{" ", "'", "\u00a0", "\u202f", "’"} {
		if bytes.HasPrefix(b, []byte(s)) {
			return len(s)
		}
	}
	return 0
}

const minusSign = "−"

// readNumber reads all of b, which is not empty. The kind is 0 if it is no number.
func readNumber(b []byte, m decimalMark) (n number) {
	i, sign, signed := 0, 1.0, false
	n.plain = true
	switch {
	case b[0] == '-':
		i, sign = 1, -1
	case b[0] == '+':
		i, signed, n.plain = 1, true, false
	case b[0] == minusSign[0] && bytes.HasPrefix(b, []byte(minusSign)):
		i, sign, n.plain = len(minusSign), -1, false
	}
	first, digits, run, groups := i, 0, 0, 0
	var between []byte
	for i < len(b) {
		if isDigit(b[i]) {
			n.value = n.value*10 + float64(b[i]-'0')
			i, digits, run = i+1, digits+1, run+1
			continue
		}
		if b[i] == m.byte() || b[i]|0x20 == 'e' {
			break
		}
		size := separator(b[i:], m)
		if size == 0 || run == 0 || run > 3 || b[first] == '0' || groups > 0 && (run != 3 || !bytes.Equal(between, b[i:i+size])) {
			return number{}
		}
		between, i, run, groups, n.plain = b[i:i+size], i+size, 0, groups+1, false
	}
	if groups > 0 && run != 3 {
		return number{}
	}
	whole, places := i, 0
	if i < len(b) && b[i] == m.byte() {
		for i++; i < len(b) && isDigit(b[i]); i, places = i+1, places+1 {
			n.value = n.value*10 + float64(b[i]-'0')
		}
		n.value /= math.Pow10(places)
		// "1." is as likely a rank or a heading.
		n.plain = n.plain && m == point
		if places == 0 && (m == comma || i == len(b)) {
			return number{}
		}
	}
	if digits+places == 0 {
		return number{}
	}
	if i < len(b) {
		scaled, ok := scale(n.value, b[i:])
		if !ok {
			return number{}
		}
		n.value = scaled
	}
	n.value *= sign
	switch {
	// Postcodes and telephone numbers would lose their first character. An instrument's +021.5 is neither.
	case digits > 1 && b[first] == '0' && (first == 0 || places == 0), signed && digits > 6 && whole == len(b), digits > 38 && whole == len(b):
		n.kind = code
	case whole < len(b):
		n.kind = fraction
	case groups == 3 && between[0] == '.' && isAddress(b):
		return number{}
	case groups > 0 && between[0] == ' ':
		n.kind = spaced
	case digits > 15:
		n.kind = longInteger(appendNumber(nil, b, m))
	default:
		n.kind = integer
	}
	return n
}

// scale applies an exponent, and reports whether it is one that a DOUBLE can take.
func scale(value float64, exponent []byte) (scaled float64, ok bool) {
	if exponent[0]|0x20 != 'e' {
		return 0, false
	}
	power, err := strconv.Atoi(string(exponent[1:]))
	scaled = value * math.Pow10(power)
	return scaled, err == nil && power > -330 && !math.IsInf(scaled, 0) && !math.IsNaN(scaled)
}

// isAddress reports whether four groups of digits could be an IP address.
func isAddress(b []byte) bool {
	for group := range bytes.SplitSeq(b, []byte(".")) {
		if len(group) == 3 && string(group) > "255" {
			return false
		}
	}
	return true
}

func longInteger(digits []byte) kinds {
	n, err := strconv.ParseInt(string(digits), 10, 64)
	switch f := float64(n); {
	case err != nil:
		return huge | inexact
	case f >= math.MaxInt64 || int64(f) != n:
		return integer | inexact
	}
	return integer
}

// appendNumber appends, as DuckDB reads it, what readNumber took for a number.
func appendNumber(out, b []byte, m decimalMark) []byte {
	if bytes.HasPrefix(b, []byte(minusSign)) {
		out = append(out, '-')
	}
	for _, c := range b {
		if c == m.byte() {
			out = append(out, '.')
		} else if isDigit(c) || c == '-' || c == 'e' || c == 'E' {
			out = append(out, c)
		}
	}
	return out
}

// readWord returns the kind of a field that is a boolean or a number by name, or 0.
func readWord(b []byte) kinds {
	if len(b) > len("-infinity") {
		return 0
	}
	var room [len("-infinity")]byte
	switch string(lowerASCII(room[:], b)) {
	case "true", "false":
		return boolean
	case "nan", "-nan", "inf", "-inf", "+inf", "infinity", "-infinity":
		return infinite
	}
	return 0
}
