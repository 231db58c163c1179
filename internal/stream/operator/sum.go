package operator

import (
	"math"
	"math/bits"

	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/sql/vector"
)

// addValue adds copies of a number to its sum.
func (c *cell) addValue(v *vector.Vector, row int, diff int64) {
	c.count += diff
	switch v.Type.Form {
	case vector.Float:
		c.addFloat(v.Floats[row], diff)
	case vector.Int:
		c.sum.addInt(vector.Widen(v.Ints[row]), diff)
	case vector.Wide:
		c.sum.addInt(v.Wides[row], diff)
	}
}

func isFinite(f float64) bool { return f-f == 0 }

func (c *cell) addFloat(f float64, diff int64) {
	switch {
	case isFinite(f):
		c.sum.addFloat(f, diff)
	case f > 0:
		c.more().infinities += diff
	case f < 0:
		c.more().negativeInfinities += diff
	default:
		c.more().nans += diff
	}
}

func (c *cell) floatSum() float64 {
	switch x := c.extra; {
	case x == nil:
	case x.nans > 0 || x.infinities > 0 && x.negativeInfinities > 0:
		return math.NaN()
	case x.infinities > 0:
		return math.Inf(1)
	case x.negativeInfinities > 0:
		return math.Inf(-1)
	}
	return c.sum.float()
}

// putInteger adds its sum to a vector, or NULL if that is out of a range.
func (c *cell) putInteger(v *vector.Vector, least, most vector.Int128) (fits bool) {
	n, fits := c.sum.integer()
	switch {
	case !fits || n.Compare(least) < 0 || n.Compare(most) > 0:
		v.Append(vector.Value{Null: true})
		return false
	case v.Type.Form == vector.Int:
		addInt(v, int64(n.Lo))
	default:
		v.Append(vector.Value{Wide: n})
	}
	return true
}

// integerRanges has the least and the greatest value of each integer that a sum may have.
var integerRanges = map[string][2]vector.Int128{
	"TINYINT":   {vector.Widen(math.MinInt8), vector.Widen(math.MaxInt8)},
	"SMALLINT":  {vector.Widen(math.MinInt16), vector.Widen(math.MaxInt16)},
	"INTEGER":   {vector.Widen(math.MinInt32), vector.Widen(math.MaxInt32)},
	"BIGINT":    {vector.Widen(math.MinInt64), vector.Widen(math.MaxInt64)},
	"HUGEINT":   {{Hi: math.MinInt64}, {Hi: math.MaxInt64, Lo: math.MaxUint64}},
	"UTINYINT":  {{}, {Lo: math.MaxUint8}},
	"USMALLINT": {{}, {Lo: math.MaxUint16}},
	"UINTEGER":  {{}, {Lo: math.MaxUint32}},
	"UBIGINT":   {{}, {Lo: math.MaxUint64}},
}

// integerRange returns the bounds of an integer, or of a decimal's digits. Any other type holds only 0.
func integerRange(t vector.Type) (least, most vector.Int128) {
	if bounds, ok := integerRanges[t.Name]; ok {
		return bounds[0], bounds[1]
	}
	power := vector.Int128{Lo: 1}
	for range sqltype.Of(t.Name).Size {
		carry, lo := bits.Mul64(power.Lo, 10)
		power = vector.Int128{Hi: power.Hi*10 + int64(carry), Lo: lo}
	}
	// The complement of n is -n-1.
	least, _ = vector.Int128{Hi: ^power.Hi, Lo: ^power.Lo}.Add(vector.Widen(2))
	most, _ = power.Add(vector.Widen(-1))
	return least, most
}

// addSpread takes in one value, or a count, a mean and a sum of squared differences from it.
//
// It keeps the sums of the values and of their squares. That is the formula which loses all digits
// in floating point, but these sums are exact, and unlike Welford's states they can be retracted.
func (c *cell) addSpread(args []vector.Vector, row int, diff int64) {
	var mean, squares float64
	count := diff
	if len(args) == 1 {
		mean = args[0].Floats[row]
	} else {
		count, mean, squares = diff*args[0].Ints[row], args[1].Floats[row], args[2].Floats[row]
	}
	if count == 0 {
		return
	}
	c.count += count
	x := c.more()
	if !isFinite(mean) || !isFinite(squares) {
		x.nans += diff
		return
	}
	c.addFloat(mean, count)
	whole, exp := split(mean)
	hi, lo := bits.Mul64(whole, whole)
	x.squares.addTimes(hi, lo, 2*exp, false, count)
	x.squares.addFloat(squares, diff)
}

// putSpread adds its count, its mean and the sum of squared differences from that. With no
// value the last two are NULL, and if one is not finite they are NaN.
func (c *cell) putSpread(out []vector.Vector, total *fixed) {
	addInt(&out[0], c.count)
	switch {
	case c.count <= 0:
		out[1].Append(vector.Value{Null: true})
		out[2].Append(vector.Value{Null: true})
	case c.more().nans > 0:
		addFloat(&out[1], math.NaN())
		addFloat(&out[2], math.NaN())
	default:
		sum := c.sum.exact()
		addFloat(&out[1], sum.over(c.count))
		addFloat(&out[2], c.squaredDifferences(&sum, total))
	}
}

// squaredDifferences works out (count*squares - sum*sum) / count in total, and rounds once.
func (c *cell) squaredDifferences(exact, total *fixed) float64 {
	sum, _ := exact.magnitude(make([]uint64, 0, 8))
	squares, negative := c.extra.squares.magnitude(make([]uint64, 0, 8))
	sumLow, squaresLow := int(exact.low), int(c.extra.squares.low)
	total.size = 0
	total.widen(min(2*sumLow, squaresLow), max(2*(sumLow+len(sum)), squaresLow+len(squares)+1)+1)
	for i, w := range squares {
		total.addTimes(0, w, 64*(squaresLow+i), negative, c.count)
	}
	for i, a := range sum {
		for j, b := range sum {
			hi, lo := bits.Mul64(a, b)
			total.add(hi, lo, 64*(2*sumLow+i+j), true)
		}
	}
	return total.over(c.count)
}
