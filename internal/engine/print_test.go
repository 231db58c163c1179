//go:build cgo

package engine

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
)

func TestAVectorPrintsNumbersAsDuckDBDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	doubles := vector.Vector{Type: vector.Double, Floats: []float64{0, math.Inf(1), math.NaN(), math.MaxFloat64, 1e23, 9007199254740993}}
	near := func(f float64) {
		doubles.Floats = append(doubles.Floats, math.Nextafter(f, 0), f, math.Nextafter(f, math.Inf(1)))
	}
	for power := -323; power < 309; power++ {
		near(math.Pow10(power))
	}
	for power := -1074; power < 1024; power++ {
		near(math.Ldexp(1, power))
	}
	integers := vector.Vector{Type: vector.Bigint, Ints: []int64{0, math.MinInt64, math.MaxInt64}}
	for range 30_000 {
		n := int64(random.Uint64()) >> random.IntN(64)
		integers.Ints = append(integers.Ints, n)
		doubles.Floats = append(doubles.Floats, math.Float64frombits(random.Uint64()), float64(n), float64(n)/100, float64(n)/float64(1+random.IntN(5000)), float64(float32(random.NormFloat64())))
	}
	for _, f := range doubles.Floats {
		doubles.Floats = append(doubles.Floats, -f)
	}
	e := openEvaluator(t)
	for _, v := range []vector.Vector{doubles, integers} {
		want, _, err := e.Prepare(programOf(v.Type, vector.Varchar, "CAST(c0 AS VARCHAR)")).Eval(vector.Batch{Columns: []vector.Vector{v}, Rows: v.Len()})
		must(t, err)
		for i, got := range v.Print() {
			// DuckDB 2.0 prints three powers of two as other numbers.
			if size := math.Abs(v.Value(i).Float); size == 0x1p81 || size == 0x1p91 || size == 0x1p807 {
				want.Columns[0].Texts[i] = strconv.FormatFloat(v.Floats[i], 'g', -1, 64)
			}
			if got != want.Columns[0].Texts[i] {
				t.Errorf("%s is printed as %s", want.Columns[0].Texts[i], got)
			}
		}
	}
}
