package operator

import (
	"math"
	"math/bits"

	"github.com/edged/edged/internal/sql/vector"
)

// exactSum is one that is never rounded. While its digits span about 106 bits or fewer, as those of most data do, it is
// the sum of two doubles (Dekker, 1971). The first addition that those would round moves it to a [fixed].
type exactSum struct {
	hi, lo float64
	wide   *fixed
}

// twoSum returns a rounded sum and what the rounding has lost, which is NaN on overflow (Knuth, 1969).
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	part := sum - a
	return sum, (a - (sum - part)) + (b - part)
}

// tryAdd adds a number, and reports false if two doubles do not hold the sum.
func (t *exactSum) tryAdd(f float64) bool {
	hi, carry := twoSum(t.hi, f)
	lo, lost := twoSum(t.lo, carry)
	hi, lo = twoSum(hi, lo)
	if lost != 0 || t.wide != nil || !isFinite(lo) {
		return false
	}
	t.hi, t.lo = hi, lo
	return true
}

// addFloat adds copies of a finite number.
func (t *exactSum) addFloat(f float64, times int64) {
	if abs(times) != 1 || !t.tryAdd(f*float64(times)) {
		t.widen().addFloat(f, times)
	}
}

// addInt adds copies of an integer.
func (t *exactSum) addInt(n vector.Int128, times int64) {
	const exact = 1 << 53 // every integer up to this is a double
	low := int64(n.Lo)
	over, size := bits.Mul64(abs(low), abs(times))
	if n.Hi == low>>63 && over == 0 && size <= exact && t.tryAdd(float64(low*times)) {
		return
	}
	wide := t.widen()
	wide.addTimes(0, n.Lo, 0, false, times)
	wide.addTimes(0, abs(n.Hi), 64, n.Hi < 0, times)
}

// widen moves it to a fixed, and returns that.
func (t *exactSum) widen() *fixed {
	if t.wide == nil {
		*t = exactSum{wide: new(t.exact())}
	}
	return t.wide
}

// exact returns its value, which is only to be read.
func (t *exactSum) exact() (x fixed) {
	if t.wide != nil {
		return *t.wide
	}
	x.addFloat(t.hi, 1)
	x.addFloat(t.lo, 1)
	return x
}

// exactSumOf returns the sum that has a value, which it takes over.
func exactSumOf(x fixed) (t exactSum) {
	for _, part := range []*float64{&t.hi, &t.lo} {
		if f := x.float(); isFinite(f) {
			*part = f
			x.addFloat(f, -1)
		}
	}
	if len(trimmed(x.words())) == 0 {
		return t
	}
	x.addFloat(t.hi, 1)
	x.addFloat(t.lo, 1)
	return exactSum{wide: new(x)}
}

// float returns the nearest double.
func (t *exactSum) float() float64 {
	if t.wide != nil {
		return t.wide.float()
	}
	return t.hi + t.lo
}

// integer returns a whole number, and whether it fits.
func (t *exactSum) integer() (n vector.Int128, fits bool) {
	if t.wide == nil && t.lo == 0 && math.Abs(t.hi) < 1<<63 {
		return vector.Widen(int64(t.hi)), true
	}
	x := t.exact()
	return x.integer()
}
