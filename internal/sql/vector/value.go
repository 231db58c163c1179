package vector

import (
	"cmp"
	"math"
	"math/bits"
	"strings"
)

// Int128 is a signed integer.
type Int128 struct {
	Hi int64
	Lo uint64
}

// Widen returns n as an Int128.
func Widen(n int64) Int128 { return Int128{n >> 63, uint64(n)} }

// Add returns the sum, and whether it fits.
func (a Int128) Add(b Int128) (sum Int128, fits bool) {
	lo, carry := bits.Add64(a.Lo, b.Lo, 0)
	sum = Int128{a.Hi + b.Hi + int64(carry), lo}
	return sum, (a.Hi < 0) != (b.Hi < 0) || (sum.Hi < 0) == (a.Hi < 0)
}

// Compare orders two numbers.
func (a Int128) Compare(b Int128) int {
	if a.Hi != b.Hi {
		return cmp.Compare(a.Hi, b.Hi)
	}
	return cmp.Compare(a.Lo, b.Lo)
}

// Value is one cell. Only the field of its form is set, so two values that are not NULL can be compared without it.
type Value struct {
	Null  bool    `msgpack:",omitempty"`
	Int   int64   `msgpack:",omitempty"`
	Float float64 `msgpack:",omitempty"`
	Wide  Int128  `msgpack:",omitempty"`
	Text  string  `msgpack:",omitempty"`
}

// Compare orders two values of one type, with NULL last.
func (a Value) Compare(b Value) int {
	switch {
	case a.Null || b.Null:
		return compareNulls(a.Null, b.Null)
	case a.Int != b.Int:
		return cmp.Compare(a.Int, b.Int)
	case a.Wide != b.Wide:
		return a.Wide.Compare(b.Wide)
	case a.Text != b.Text:
		return strings.Compare(a.Text, b.Text)
	}
	return CompareFloats(a.Float, b.Float)
}

func compareNulls(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// CompareFloats orders as DuckDB does, for which NaN equals itself and is above every number.
func CompareFloats(a, b float64) int {
	switch {
	case a < b:
		return -1
	case a > b:
		return 1
	}
	return compareNulls(math.IsNaN(a), math.IsNaN(b))
}
