package event

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
)

var errNotNumber = errors.New("is not a number")

// number is a decimal one, kept as text so that no digit is lost: 0.digits × 10^point.
type number struct {
	negative bool
	// digits has no zero at either end, so it is empty for zero.
	digits string
	point  int
}

func allDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return true
}

func parseNumber(text string) (n number, ok bool) {
	text, n.negative = strings.CutPrefix(text, "-")
	if !n.negative {
		text = strings.TrimPrefix(text, "+")
	}
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		// An exponent that is out of range comes back as the nearest that is not, which is as much too large.
		exponent, err := strconv.ParseInt(text[i+1:], 10, 24)
		if errors.Is(err, strconv.ErrSyntax) {
			return n, false
		}
		text, n.point = text[:i], int(exponent)
	}
	before, after, _ := strings.Cut(text, ".")
	all := before + after
	n.digits = strings.TrimLeft(all, "0")
	n.point += len(n.digits) - len(after)
	n.digits = strings.TrimRight(n.digits, "0")
	if n.digits == "" {
		n = number{}
	}
	return n, all != "" && allDigits(all)
}

// magnitude returns the digits before the point, with none for zero. The caller bounds point.
func (n number) magnitude() string {
	if n.point <= len(n.digits) {
		return n.digits[:max(n.point, 0)]
	}
	return n.digits + strings.Repeat("0", n.point-len(n.digits))
}

// rounded is magnitude, with a half rounded away from zero as DuckDB does.
func (n number) rounded() string {
	if n.point < 0 || n.point >= len(n.digits) || n.digits[n.point] < '5' {
		return n.magnitude()
	}
	kept := strings.TrimRight(n.digits[:n.point], "9")
	zeros := strings.Repeat("0", n.point-len(kept))
	if kept == "" {
		return "1" + zeros
	}
	return kept[:len(kept)-1] + string(rune(kept[len(kept)-1]+1)) + zeros
}

func outOfRange(t *Type) error { return fmt.Errorf("is out of the range of %s", t.name) }

// parseSmall reads an integer of up to 18 digits, which is how most numbers come.
func parseSmall(text string) (n int64, ok bool) {
	digits, negative := strings.CutPrefix(text, "-")
	if digits == "" || len(digits) > 18 {
		return 0, false
	}
	for i := range len(digits) {
		digit := digits[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	if negative {
		return -n, true
	}
	return n, true
}

// wideOf returns the number that has the digits, modulo 2^128.
func wideOf(digits string, negative bool) vector.Int128 {
	var hi, lo uint64
	for i := range len(digits) {
		over, low := bits.Mul64(lo, 10)
		sum, carry := bits.Add64(low, uint64(digits[i]-'0'), 0)
		hi, lo = hi*10+over+carry, sum
	}
	if negative {
		low, borrow := bits.Sub64(0, lo, 0)
		hi, lo = -hi-borrow, low
	}
	return vector.Int128{Hi: int64(hi), Lo: lo}
}

// setWhole stores an integer, or the digits of a decimal, in the form of its type.
func setWhole(v *vector.Value, t *Type, n vector.Int128) {
	if t.form == vector.Int {
		v.Int = int64(n.Lo)
		return
	}
	v.Wide = vector.Int128{Hi: n.Hi ^ t.bias(), Lo: n.Lo}
}

func parseInteger(v *vector.Value, t *Type, text string) error {
	if n, ok := parseSmall(text); ok && n >= t.least && n <= t.most {
		setWhole(v, t, vector.Widen(n))
		return nil
	}
	n, ok := parseNumber(text)
	limit := t.above
	if n.negative {
		limit = t.below
	}
	switch {
	case !ok:
		return errNotNumber
	case n.point < len(n.digits):
		return errors.New("is not a whole number")
	case n.point > len(limit) || n.point == len(limit) && n.digits > limit:
		return outOfRange(t)
	}
	setWhole(v, t, wideOf(n.magnitude(), n.negative))
	return nil
}

func parseDecimal(v *vector.Value, t *Type, text string) error {
	n, ok := parseNumber(text)
	if !ok {
		return errNotNumber
	}
	if n.digits != "" {
		n.point += t.scale
	}
	if n.point > t.width {
		return outOfRange(t)
	}
	digits := n.rounded()
	if len(digits) > t.width {
		return outOfRange(t)
	}
	setWhole(v, t, wideOf(digits, n.negative))
	return nil
}

func parseFloat(t *Type, text string) (float64, error) {
	f, err := strconv.ParseFloat(text, t.width)
	switch {
	case err == nil && !isGoLiteral(text):
		return f, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, outOfRange(t)
	case strings.EqualFold(text, "-nan"):
		return parseFloat(t, "nan")
	}
	return 0, errNotNumber
}

// isGoLiteral reports whether a number is in hexadecimal or has underscores, which only Go's parser takes.
func isGoLiteral(text string) bool {
	for i := range len(text) {
		if c := text[i]; c == 'x' || c == 'X' || c == '_' {
			return true
		}
	}
	return false
}
