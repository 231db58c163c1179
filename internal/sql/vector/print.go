package vector

import (
	"math"
	"strconv"
)

// Printable reports whether [Vector.Print] takes the type. DuckDB prints all others. It could print
// these too, but takes several times as long, which is most of the cost of a row that only has numbers.
func (t Type) Printable() bool {
	switch t.Name {
	case "VARCHAR", "DOUBLE", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER":
		return true
	}
	return false
}

// Print returns the text that DuckDB's cast to VARCHAR gives of each value that is not NULL.
func (v *Vector) Print() []string {
	if v.Type.Form == Text {
		return v.Texts
	}
	// Each slab is one allocation, and is built where the processor has it at hand.
	const slab, longest = 128, len("-2.2250738585072014e-308")
	var buf [slab * longest]byte
	var ends [slab]int
	texts := make([]string, v.Len())
	for from := 0; from < len(texts); from += slab {
		part, text := texts[from:min(from+slab, len(texts))], buf[:0]
		for i := range part {
			if v.Type.Form == Int {
				text = strconv.AppendInt(text, v.Ints[from+i], 10)
			} else {
				text = appendDouble(text, v.Floats[from+i])
			}
			ends[i] = len(text)
		}
		all, start := string(text), 0
		for i := range part {
			part[i], start = all[start:ends[i]], ends[i]
		}
	}
	return texts
}

func appendDouble(buf []byte, f float64) []byte {
	size := math.Abs(f)
	switch {
	case size == 0 || size >= 1e-4 && size < 1e16:
		buf = strconv.AppendFloat(buf, f, 'f', -1, 64)
		if f == math.Trunc(f) {
			buf = append(buf, ".0"...)
		}
		return buf
	case size <= math.MaxFloat64:
		return strconv.AppendFloat(buf, f, 'e', -1, 64)
	case math.Signbit(f):
		buf = append(buf, '-')
	}
	if math.IsNaN(f) {
		return append(buf, "nan"...)
	}
	return append(buf, "inf"...)
}
