package migrate

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
)

// measure returns all the measures of some values, with the sum of floats rounded once.
func measure(form vector.Form, runs []run) summary {
	s, sum := summary{form: form, count: new(int64), sum: &vector.Value{Null: true}, min: &vector.Value{Null: true}, max: &vector.Value{Null: true}}, new(big.Rat)
	for _, r := range runs {
		s.events += r.count
		if r.value.Null {
			continue
		}
		*s.count += r.count
		sum.Add(sum, new(big.Rat).Mul(number(r.value, form), big.NewRat(r.count, 1)))
		if s.min.Null || r.value.Compare(*s.min) < 0 {
			*s.min = r.value
		}
		if s.max.Null || r.value.Compare(*s.max) > 0 {
			*s.max = r.value
		}
	}
	if *s.count > 0 {
		*s.sum = valueOf(sum, map[bool]vector.Form{true: vector.Float, false: vector.Wide}[form == vector.Float])
	}
	return s
}

func randomRuns(r *rand.Rand, form vector.Form) (runs []run) {
	base, spread := r.Int64N(200)-100, 1+r.Int64N(1+r.Int64N(100))
	for range 1 + r.IntN(4) {
		n := base + r.Int64N(spread)
		value := map[vector.Form]vector.Value{vector.Int: {Int: n}, vector.Wide: {Wide: vector.Int128{Hi: n, Lo: r.Uint64()}}, vector.Float: {Float: float64(n) / 10}}[form]
		if r.IntN(5) == 0 {
			value = vector.Value{Null: true}
		}
		runs = append(runs, run{value, 1 + r.Int64N([]int64{1, 3, 1e9}[r.IntN(3)])})
	}
	return runs
}

func TestMadeUpValuesHaveTheMeasuresThatWereStored(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		form := []vector.Form{vector.Int, vector.Wide, vector.Float}[r.IntN(3)]
		truth := randomRuns(r, form)
		all := measure(form, truth)
		stored := all
		if r.IntN(2) == 0 {
			stored.count = nil
		}
		for _, m := range []**vector.Value{&stored.sum, &stored.min, &stored.max} {
			if r.IntN(3) == 0 {
				*m = nil
			}
		}
		runs, possible := stored.runs()
		got := measure(form, runs)
		same := func(want, got *vector.Value) bool { return want == nil || want.Compare(*got) == 0 }
		sumIsRight := same(stored.sum, got.sum) || form == vector.Float && math.Abs(got.sum.Float-stored.sum.Float) <= 1e-14*max(math.Abs(stored.sum.Float), 100)
		if !possible || got.events != all.events || stored.count != nil && *got.count != *all.count || !same(stored.min, got.min) || !same(stored.max, got.max) || !sumIsRight {
			t.Fatalf("%v gives %v, when it has %v %v %v %v", truth, runs, stored.count, stored.sum, stored.min, stored.max)
		}
		// No value is larger than a true one, so each fits its type.
		if form == vector.Int && !all.sum.Null && !got.sum.Null && max(got.max.Int, -got.min.Int) > max(all.max.Int, -all.min.Int) {
			t.Fatalf("%v gives %v", truth, runs)
		}
	}
}

func TestASumThatIsNotFiniteStaysSo(t *testing.T) {
	inf, one := vector.Value{Float: math.Inf(1)}, vector.Value{Float: 1}
	runs, _ := summary{form: vector.Float, events: 3, sum: &inf, min: &one}.runs()
	if len(runs) != 2 || runs[0] != (run{one, 1}) || runs[1] != (run{inf, 2}) {
		t.Errorf("got %v", runs)
	}
}
