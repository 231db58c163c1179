package operator

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

var doubles = []vector.Type{vector.Double}

// total returns a graph of one call over a whole source, which has given its row for no input.
func total(t *testing.T, w *world, types []vector.Type, c plan.Call) *Graph {
	g := NewGraph(stageOf(plan.Continuous, plan.Sliding, types, 1, aggregateOf(0, types, nil, c)), w.env())
	run(t, g, plan.Dawn, vector.Changes{})
	return g
}

func TestSumsAndSpreadsAreRoundedOnce(t *testing.T) {
	for name, draw := range map[string]func(d dice) float64{
		"any bits":     func(d dice) float64 { return math.Float64frombits(d.Uint64() &^ (1 << 52)) },
		"huge":         func(d dice) float64 { return oneOf(d, math.MaxFloat64, -math.MaxFloat64, 1) },
		"tiny":         func(d dice) float64 { return float64(d.IntN(9)-4) * math.SmallestNonzeroFloat64 },
		"halves":       func(d dice) float64 { return oneOf(d, 1, -1, 0x1p-53, -0x1p-53, 0x1p-200, 0x1p-64, 0x1p64) },
		"near a large": func(d dice) float64 { return 1e9 + d.Float64() },
		"constant":     func(dice) float64 { return 0.1 },
	} {
		d, w := newDice(0, 0), newWorld()
		calls := []plan.Call{callOf(plan.Sum, vector.Double, 0), {Func: plan.Spread, Args: []int{0}, Types: spreadTypes}}
		g := NewGraph(stageOf(plan.Continuous, plan.Sliding, doubles, 1, aggregateOf(0, doubles, nil, calls...)), w.env())
		var rows []row
		var got row
		for at := range int64(200) {
			rows = append(rows, row{double(draw(d))})
			in := changesOf(doubles, at, rows[len(rows)-1])
			if len(rows) > 5 {
				addChange(&in, rows[0], at, -1)
				rows = rows[1:]
			}
			if out := run(t, g, at, in); out.Rows > 0 {
				got = rowAt(out.Batch, out.Rows-1)
			}
			want := append(twinCall(calls[0], rows), twinSpread(rows)...)
			if !slices.Equal(got, want) {
				t.Fatalf("%s: got %s, and not %s, for %v", name, show(got), show(want), rows)
			}
			w.disk.spill(t)
		}
	}
}

func TestADiffMayBeAnyInteger(t *testing.T) {
	in := vector.NewChanges(doubles)
	addChange(&in, row{double(0.1)}, 0, math.MaxInt64)
	out := run(t, total(t, newWorld(), doubles, callOf(plan.Sum, vector.Double, 0)), 0, in)
	want := nearest(new(big.Rat).Mul(ratOf(double(0.1)), big.NewRat(math.MaxInt64, 1)))
	expect(t, out, "0: -1 NULL", "0: +1 "+show(row{want}))
}

func TestSpreadMergesStates(t *testing.T) {
	g := total(t, newWorld(), spreadTypes, plan.Call{Func: plan.Spread, Args: []int{0, 1, 2}, Types: spreadTypes})
	low, high := row{integer(2), double(1e9 - 1), double(2)}, row{integer(2), double(1e9 + 1), double(8)}
	none := row{integer(0), null, null}
	expect(t, run(t, g, 0, changesOf(spreadTypes, 0, low, none, high)), "0: -1 0 NULL NULL", "0: +1 4 1e+09 14")
	expect(t, run(t, g, 1, negated(changesOf(spreadTypes, 1, low))), "1: -1 4 1e+09 14", "1: +1 2 1.000000001e+09 8")
}

func TestASumOutOfRangeIsAFailure(t *testing.T) {
	decimal, _ := vector.TypeOf("DECIMAL(38,2)")
	small, _ := vector.TypeOf("DECIMAL(3,1)")
	for _, tc := range []struct {
		t           vector.Type
		limit, past vector.Value
	}{
		{vector.Bigint, integer(math.MaxInt64), integer(1)},
		{vector.Bigint, integer(math.MinInt64), integer(-1)},
		{small, integer(999), integer(1)},
		{small, integer(-999), integer(-1)},
		{hugeint, vector.Value{Wide: vector.Int128{Hi: math.MaxInt64, Lo: math.MaxUint64}}, vector.Value{Wide: vector.Widen(1)}},
		{hugeint, vector.Value{Wide: vector.Int128{Hi: math.MinInt64}}, vector.Value{Wide: vector.Widen(-1)}},
		{decimal, vector.Value{Wide: vector.Int128{Hi: 0x4b3b4ca85a86c47a, Lo: 0x098a223fffffffff}}, vector.Value{Wide: vector.Widen(1)}},
	} {
		w, types, limit := newWorld(), []vector.Type{tc.t}, show(row{tc.limit})
		g := total(t, w, types, callOf(plan.Sum, tc.t, 0))
		expect(t, run(t, g, 0, changesOf(types, 0, row{tc.limit})), "0: -1 NULL", "0: +1 "+limit)
		expect(t, run(t, g, 1, changesOf(types, 1, row{tc.past})), "1: -1 "+limit)
		expect(t, run(t, g, 2, negated(changesOf(types, 2, row{tc.past}))), "2: +1 "+limit)

		alone := NewGraph(stageOf(plan.Closing, plan.Hopping, types, 1, aggregateOf(0, types, nil, callOf(plan.Sum, tc.t, 0))), w.env())
		out, err := alone.Step(Step{Instants: []int64{5, 6}}, []vector.Changes{changesOf(types, 0, row{tc.limit}, row{tc.past})})
		must(t, err)
		expect(t, out, "1: +1 NULL")
		if w.failed != 2 || w.describe() != "sum: the total is out of range for "+tc.t.Name {
			t.Errorf("counted %d: %s", w.failed, w.describe())
		}
	}
}
