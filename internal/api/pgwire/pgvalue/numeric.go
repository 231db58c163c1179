package pgvalue

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A binary numeric has four fields of 16 bits: a count of groups, the power of 10,000 of
// the first, a sign and a scale. The groups of four digits follow, with no zeros at either
// end. pgtype's codec leaves such zeros in, and drops the scale of zero itself.
const negative = 0x4000

// notFinite has the signs that stand for a whole value.
var notFinite = map[uint16]string{0xc000: "NaN", 0xd000: "Infinity", 0xf000: "-Infinity"}

// numericText adds the zero that DuckDB leaves out where a DECIMAL has no room for one.
func numericText(to []byte, value string, _ *time.Location) ([]byte, error) {
	if sign, fraction, ok := strings.Cut(value, "."); ok && (sign == "" || sign == "-") {
		value = sign + "0." + fraction
	}
	return append(to, value...), nil
}

func numericBinary(to []byte, value string, _ *time.Location) ([]byte, error) {
	var sign uint16
	if rest, ok := strings.CutPrefix(value, "-"); ok {
		value, sign = rest, negative
	}
	whole, fraction, _ := strings.Cut(value, ".")
	// Zeros at each end fill the groups of four on both sides of the point.
	digits := "000"[:-len(whole)&3] + whole + fraction + "000"[:-len(fraction)&3]
	power := (len(whole)+3)/4 - 1
	for strings.HasSuffix(digits, "0000") {
		digits = digits[:len(digits)-4]
	}
	for strings.HasPrefix(digits, "0000") {
		digits, power = digits[4:], power-1
	}
	if digits == "" {
		power = 0
	}
	for _, field := range [...]uint16{uint16(len(digits) / 4), uint16(power), sign, uint16(len(fraction))} {
		to = be.AppendUint16(to, field)
	}
	for ; digits != ""; digits = digits[4:] {
		group, err := strconv.ParseUint(digits[:4], 10, 16)
		to = be.AppendUint16(to, uint16(group))
		if err != nil {
			return to, err
		}
	}
	return to, nil
}

func numericFromBinary(raw []byte) (string, error) {
	if len(raw) < 8 || len(raw) != 8+2*int(be.Uint16(raw)) {
		return "", errMalformed
	}
	power, sign, scale := int(int16(be.Uint16(raw[2:]))), be.Uint16(raw[4:]), int(be.Uint16(raw[6:]))
	if name, ok := notFinite[sign]; ok {
		return name, nil
	}
	// The power and the scale count zeros that the value need not hold. This is far more than DuckDB takes.
	const most = 100
	if power > most/4 || scale > most || sign&^negative != 0 {
		return "", errMalformed
	}
	var digits []byte
	for at := max(power, 0); at >= -(scale+3)/4; at-- {
		var group uint16
		if i := 8 + 2*(power-at); i >= 8 && i < len(raw) {
			group = be.Uint16(raw[i:])
		}
		digits = fmt.Appendf(digits, "%04d", group)
		if group > 9999 {
			return "", errMalformed
		}
	}
	point := 4 * (max(power, 0) + 1)
	text := strings.TrimLeft(string(digits[:point-1]), "0") + string(digits[point-1])
	if scale > 0 {
		text += "." + string(digits[point:point+scale])
	}
	if sign == negative {
		return "-" + text, nil
	}
	return text, nil
}
