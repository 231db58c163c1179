package operator

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
)

// fixed is a binary fixed-point number that is as wide as it needs to be, so sums in it are exact.
// It is Kulisch's accumulator, but holds only the words that have been reached: three or four for most
// data, and some seventy for the squares of all doubles.
//
// The words are in two's complement, least first. The last takes nothing but carries, and so cannot overflow.
type fixed struct {
	// The first word counts units of 2^(64*low).
	low, size int32
	small     [4]uint64
	large     []uint64
}

// maxWords is more than any sum of squares of doubles takes.
const maxWords = 100

func (x *fixed) words() []uint64 {
	if int(x.size) <= len(x.small) {
		return x.small[:x.size]
	}
	return x.large
}

// word returns the one that counts units of 2^(64*place), though it may not be held.
func (x *fixed) word(place int) uint64 {
	words, i := x.words(), place-int(x.low)
	switch {
	case i < 0 || len(words) == 0:
		return 0
	case i >= len(words):
		return uint64(int64(words[len(words)-1]) >> 63)
	}
	return words[i]
}

// widen makes it hold the words from one place up to another.
func (x *fixed) widen(from, to int) {
	if x.size > 0 {
		from, to = min(from, int(x.low)), max(to, int(x.low+x.size))
	}
	words := make([]uint64, 0, 8)
	for place := from; place < to; place++ {
		words = append(words, x.word(place))
	}
	x.low, x.size = int32(from), int32(to-from)
	if copy(x.small[:], words) < len(words) {
		x.large = append(x.large[:0], words...)
	}
}

// add adds or subtracts a number of 128 bits, times 2^exp.
func (x *fixed) add(hi, lo uint64, exp int, negative bool) {
	if hi|lo == 0 {
		return
	}
	place, shift := exp>>6, uint(exp&63)
	first, second, third := lo<<shift, hi<<shift|lo>>(64-shift), hi>>(64-shift)
	end := place + 3
	if third != 0 {
		end++
	}
	if place < int(x.low) || end > int(x.low+x.size) || x.size == 0 {
		x.widen(place, end)
	}
	var flip, carry uint64
	if negative {
		flip, carry = math.MaxUint64, 1
	}
	words := x.words()[place-int(x.low):]
	words[0], carry = bits.Add64(words[0], first^flip, carry)
	words[1], carry = bits.Add64(words[1], second^flip, carry)
	words[2], carry = bits.Add64(words[2], third^flip, carry)
	for i := 3; i < len(words); i++ {
		words[i], carry = bits.Add64(words[i], flip, carry)
	}
}

// addTimes is add, so many times over.
func (x *fixed) addTimes(hi, lo uint64, exp int, negative bool, times int64) {
	negative = negative != (times < 0)
	upper, lower := bits.Mul64(lo, abs(times))
	x.add(upper, lower, exp, negative)
	if hi != 0 {
		upper, lower = bits.Mul64(hi, abs(times))
		x.add(upper, lower, exp+64, negative)
	}
}

// addFloat adds copies of a finite number.
func (x *fixed) addFloat(f float64, times int64) {
	whole, exp := split(f)
	x.addTimes(0, whole, exp, f < 0, times)
}

func abs(n int64) uint64 { return uint64((n ^ n>>63) - n>>63) }

// split returns a finite number's magnitude as a whole number times 2^exp.
func split(f float64) (whole uint64, exp int) {
	b := math.Float64bits(f)
	whole, exp = b&(1<<52-1), int(b>>52&0x7ff)
	if exp == 0 {
		return whole, -1074
	}
	return whole | 1<<52, exp - 1075
}

// magnitude returns the words of its absolute value, without leading zeros. They may be its own, or in buf.
func (x *fixed) magnitude(buf []uint64) (words []uint64, negative bool) {
	words = x.words()
	negative = len(words) > 0 && int64(words[len(words)-1]) < 0
	if negative {
		var borrow uint64
		for _, w := range words {
			w, borrow = bits.Sub64(0, w, borrow)
			buf = append(buf, w)
		}
		words = buf
	}
	return trimmed(words), negative
}

func trimmed(words []uint64) []uint64 {
	for len(words) > 0 && words[len(words)-1] == 0 {
		words = words[:len(words)-1]
	}
	return words
}

// float returns the nearest double.
func (x *fixed) float() float64 {
	words, negative := x.magnitude(make([]uint64, 0, 8))
	return round(words, int(x.low), negative)
}

// over returns the double nearest to its quotient by a positive number.
func (x *fixed) over(n int64) float64 {
	words, negative := x.magnitude(make([]uint64, 0, 8))
	// Two more words make the quotient long enough that all else counts only by not being zero.
	quotient := append(make([]uint64, 2, 12), words...)
	var rest uint64
	for i := len(quotient) - 1; i >= 0; i-- {
		quotient[i], rest = bits.Div64(rest, quotient[i], uint64(n))
	}
	quotient[0] |= min(rest, 1)
	return round(trimmed(quotient), int(x.low)-2, negative)
}

// round returns the double nearest to a magnitude, whose first word counts units of 2^(64*low).
func round(words []uint64, low int, negative bool) float64 {
	if len(words) == 0 {
		return 0
	}
	last := len(words) - 1
	zeros := uint(bits.LeadingZeros64(words[last]))
	top, below := words[last]<<zeros, uint64(0)
	if last > 0 {
		top |= words[last-1] >> (64 - zeros)
		below = words[last-1] << zeros
		for _, w := range words[:last-1] {
			below |= w
		}
	}
	// The conversion rounds to even, and the last bit tells it whether a half is more than that.
	f := float64(int64(top>>1 | min(below|top&1, 1)))
	if negative {
		f = -f
	}
	exp := 64*(low+last) - int(zeros) + 1
	if exp < -1022 || exp > 1023 {
		return math.Ldexp(f, exp)
	}
	return f * math.Float64frombits(uint64(exp+1023)<<52)
}

// integer returns a whole number, and whether it fits.
func (x *fixed) integer() (n vector.Int128, fits bool) {
	n = vector.Int128{Hi: int64(x.word(1)), Lo: x.word(0)}
	for place := 2; place < int(x.low+x.size); place++ {
		if x.word(place) != uint64(n.Hi>>63) {
			return n, false
		}
	}
	return n, true
}

func (x *fixed) encode(buf []byte) []byte {
	buf = binary.AppendUvarint(binary.AppendVarint(buf, int64(x.low)), uint64(x.size))
	for _, w := range x.words() {
		buf = binary.LittleEndian.AppendUint64(buf, w)
	}
	return buf
}

func (x *fixed) decode(r *reader) {
	low, size := r.int(), r.count(maxWords)
	r.require(low > -maxWords && low < maxWords)
	words := make([]uint64, 0, 8)
	for range size {
		words = append(words, r.word())
	}
	x.low, x.size = int32(low), int32(size)
	if copy(x.small[:], words) < size {
		x.large = slices.Clone(words)
	}
}
