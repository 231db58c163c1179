package migrate

import (
	"math"
	"math/big"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
)

// run is so many events with one value.
type run struct {
	value vector.Value
	count int64
}

// summary is what a row of the state holds of an expression's values. A measure that it does not hold is nil.
type summary struct {
	form   vector.Form
	events int64
	count  *int64
	// sum has the form Wide unless it is of floats.
	sum, min, max *vector.Value
	// bits has the values' bit_and and bit_or. With those there is no sum and no extreme.
	bits []vector.Value
}

// runs returns values for the events that have the summary, the NULLs last. It reports false if there are none.
func (s summary) runs() ([]run, bool) {
	var runs []run
	if !s.isEmpty() {
		for _, v := range s.pinned() {
			runs = append(runs, run{v, 1})
		}
		runs = append(runs, s.others(runs)...)
	}
	nulls := s.events
	for _, r := range runs {
		nulls -= r.count
	}
	runs = append(runs, run{vector.Value{Null: true}, nulls})
	possible := !slices.ContainsFunc(runs, func(r run) bool { return r.count < 0 })
	return slices.DeleteFunc(runs, func(r run) bool { return r.count == 0 }), possible
}

func (s summary) isEmpty() bool {
	return s.count != nil && *s.count == 0 || s.sum != nil && s.sum.Null || slices.ContainsFunc(s.pinned(), func(v vector.Value) bool { return v.Null })
}

// pinned returns the values that must be among them.
func (s summary) pinned() []vector.Value {
	values := slices.Clone(s.bits)
	for _, extreme := range []*vector.Value{s.min, s.max} {
		if extreme != nil {
			values = append(values, *extreme)
		}
	}
	return slices.CompactFunc(values, func(a, b vector.Value) bool { return a.Compare(b) == 0 })
}

// others returns the values that are not NULL, besides the pinned ones.
func (s summary) others(pinned []run) []run {
	count := s.events - int64(len(pinned))
	if s.count != nil {
		count = *s.count - int64(len(pinned))
	}
	switch {
	case s.sum == nil && len(pinned) > 0:
		return []run{{pinned[0].value, count}}
	case s.sum == nil || count <= 0:
		return []run{{vector.Value{}, count}}
	case s.form == vector.Float && !s.isFinite():
		// Any number of infinities add up as one does.
		return []run{{s.clamped(*s.sum), count}}
	}
	rest := number(*s.sum, vector.Wide)
	if s.form == vector.Float {
		rest = number(*s.sum, vector.Float)
	}
	for _, r := range pinned {
		rest.Sub(rest, number(r.value, s.form))
	}
	if s.count == nil {
		count = s.most(rest, count)
	}
	return s.share(rest, count)
}

func (s summary) isFinite() bool {
	return !slices.ContainsFunc(append(s.pinned(), *s.sum), func(v vector.Value) bool { return math.IsInf(v.Float, 0) || math.IsNaN(v.Float) })
}

// most returns how many values, up to a limit, can lie between the extremes and have a sum.
func (s summary) most(sum *big.Rat, limit int64) int64 {
	near, far := s.min, s.max
	if s.max != nil && number(*s.max, s.form).Sign() < 0 {
		near, far = s.max, s.min
	} else if s.min == nil || number(*s.min, s.form).Sign() <= 0 {
		return limit
	}
	count := floor(new(big.Rat).Quo(sum, number(*near, s.form)))
	if !count.IsInt64() || count.Int64() >= limit {
		return limit
	}
	most := max(count.Int64(), 0)
	// A sum of floats that was rounded toward 0 can be a hair short of one value more.
	if s.form == vector.Float && far != nil {
		total, _ := sum.Float64()
		if math.Abs(total-float64(most+1)*near.Float) < math.Abs(total)-math.Abs(float64(most)*far.Float) {
			most++
		}
	}
	return most
}

// share returns so many values that have a sum, and are as near each other as their type allows.
func (s summary) share(sum *big.Rat, count int64) []run {
	if count == 0 {
		return nil
	}
	unit := big.NewRat(1, 1)
	if s.form == vector.Float {
		mean, _ := new(big.Rat).Quo(sum, big.NewRat(count, 1)).Float64()
		_, exponent := math.Frexp(mean)
		unit.SetFloat64(max(math.Ldexp(1, exponent-53), math.SmallestNonzeroFloat64))
	}
	units, more := new(big.Int).DivMod(floor(new(big.Rat).Quo(sum, unit)), big.NewInt(count), new(big.Int))
	lower := new(big.Rat).Mul(new(big.Rat).SetInt(units), unit)
	upper := new(big.Rat).Add(lower, unit)
	return []run{{s.clamped(valueOf(lower, s.form)), count - more.Int64()}, {s.clamped(valueOf(upper, s.form)), more.Int64()}}
}

// clamped keeps a value between the extremes, which only the rounding of floats can take it past.
func (s summary) clamped(v vector.Value) vector.Value {
	switch {
	case s.min != nil && v.Compare(*s.min) < 0:
		return *s.min
	case s.max != nil && v.Compare(*s.max) > 0:
		return *s.max
	}
	return v
}

func floor(r *big.Rat) *big.Int { return new(big.Int).Div(r.Num(), r.Denom()) }

// number returns a finite value. For a decimal that is its digits.
func number(v vector.Value, form vector.Form) *big.Rat {
	switch form {
	case vector.Float:
		return new(big.Rat).SetFloat64(v.Float)
	case vector.Wide:
		n := new(big.Int).Lsh(big.NewInt(v.Wide.Hi), 64)
		return new(big.Rat).SetInt(n.Add(n, new(big.Int).SetUint64(v.Wide.Lo)))
	}
	return big.NewRat(v.Int, 1)
}

// valueOf is the inverse of number.
func valueOf(r *big.Rat, form vector.Form) vector.Value {
	switch form {
	case vector.Float:
		f, _ := r.Float64()
		return vector.Value{Float: f}
	case vector.Wide:
		hi, lo := new(big.Int).DivMod(r.Num(), new(big.Int).Lsh(big.NewInt(1), 64), new(big.Int))
		return vector.Value{Wide: vector.Int128{Hi: hi.Int64(), Lo: lo.Uint64()}}
	}
	return vector.Value{Int: r.Num().Int64()}
}
