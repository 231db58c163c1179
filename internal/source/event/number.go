package event

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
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

func appendInteger(out []byte, t *Type, text string) ([]byte, error) {
	n, ok := parseNumber(text)
	limit := t.above
	if n.negative {
		limit, out = t.below, append(out, '-')
	}
	switch {
	case !ok:
		return out, errNotNumber
	case n.digits == "":
		return append(out, '0'), nil
	case n.point < len(n.digits):
		return out, errors.New("is not a whole number")
	case n.point > len(limit) || n.point == len(limit) && n.digits > limit:
		return out, outOfRange(t)
	}
	return append(out, n.magnitude()...), nil
}

func appendDecimal(out []byte, t *Type, text string) ([]byte, error) {
	n, ok := parseNumber(text)
	if !ok {
		return out, errNotNumber
	}
	if n.digits != "" {
		n.point += t.scale
	}
	if n.point > t.width {
		return out, outOfRange(t)
	}
	digits := n.rounded()
	if len(digits) > t.width {
		return out, outOfRange(t)
	}
	if n.negative && digits != "" {
		out = append(out, '-')
	}
	digits = strings.Repeat("0", max(t.scale+1-len(digits), 0)) + digits
	point := len(digits) - t.scale
	out = append(out, digits[:point]...)
	if t.scale > 0 {
		out = append(append(out, '.'), digits[point:]...)
	}
	return out, nil
}

func appendFloat(out []byte, t *Type, text string) ([]byte, error) {
	if strings.EqualFold(text, "-nan") {
		text = "nan"
	}
	f, err := strconv.ParseFloat(text, t.width)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return out, outOfRange(t)
	case err != nil || strings.ContainsAny(text, "xX_"):
		return out, errNotNumber
	case math.IsInf(f, 1):
		return append(out, "Inf"...), nil
	}
	return strconv.AppendFloat(out, f, 'g', -1, t.width), nil
}
