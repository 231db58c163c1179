package index

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// toy evaluates "mod N" of its one input, which fails for N - 1. "broken" fails a whole call, and "slow" takes a second.
type toy struct {
	calls int
	now   time.Duration
}

type toyFunc struct {
	*toy
	vector.Program
}

func (t *toy) Prepare(p vector.Program) vector.Func { return toyFunc{t, p} }
func (t *toy) clock() time.Duration                 { return t.now }
func (toyFunc) Why(vector.Batch, int, int) string   { return "" }

func (f toyFunc) Eval(in vector.Batch) (vector.Batch, [][]int32, error) {
	f.calls++
	out, failed := vector.NewBatch(f.Outputs), make([][]int32, len(f.SQL))
	out.Rows = in.Rows
	for expr, sql := range f.SQL {
		n := int64(1000)
		switch sql {
		case "broken":
			return out, nil, errors.New(sql)
		case "slow":
			f.now += time.Second
		default:
			_, _ = fmt.Sscanf(sql, "mod %d", &n)
		}
		for row := range in.Rows {
			v := in.Columns[0].Value(row)
			if !v.Null && v.Int == n-1 {
				failed[expr], v = append(failed[expr], int32(row)), vector.Value{Null: true}
			}
			v.Int %= n
			out.Columns[expr].Append(v)
		}
	}
	return out, failed, nil
}

var (
	types   = []vector.Type{vector.Bigint, vector.Bigint, vector.Double, vector.Varchar, {Name: "HUGEINT", Form: vector.Wide}}
	columns = []int{0, 1, 2, 3, 4}
)

func calc(sql string, column int) *plan.Calc {
	one := []vector.Type{vector.Bigint}
	return &plan.Calc{Program: vector.Program{Inputs: one, SQL: []string{sql}, Outputs: one}, Reads: []int{column}, Text: []string{sql}}
}

func randomValue(r *rand.Rand, t vector.Type) vector.Value {
	switch t.Form {
	case vector.Float:
		return vector.Value{Float: []float64{math.NaN(), math.Inf(-1), -1, math.Copysign(0, -1), 0, 2.5, math.Inf(1)}[r.IntN(7)]}
	case vector.Text:
		return vector.Value{Text: []string{"", "a", "ab", "b"}[r.IntN(4)]}
	case vector.Wide:
		return vector.Value{Wide: vector.Int128{Hi: r.Int64N(3) - 1, Lo: r.Uint64N(2)}}
	}
	return vector.Value{Int: r.Int64N(10)}
}

func randomFilter(r *rand.Rand) (f plan.Filter) {
	for range r.IntN(4) {
		t := plan.Term{Column: r.IntN(len(types)), Op: plan.Op(r.IntN(6))}
		if r.IntN(3) == 0 {
			t.Column = r.IntN(2)
			t.Calc = calc(fmt.Sprint("mod ", 2+r.IntN(3)*r.IntN(100)), t.Column)
		}
		count := 1
		if t.Op == plan.Equal {
			count = r.IntN(3) * r.IntN(4)
		}
		for range count {
			t.Values = append(t.Values, randomValue(r, types[t.Column]))
		}
		f.Terms = append(f.Terms, t)
	}
	return f
}

func randomBatch(r *rand.Rand) vector.Batch {
	b := vector.NewBatch(types)
	b.Rows = 1 + r.IntN(40)
	for i, t := range types {
		for range b.Rows {
			v := randomValue(r, t)
			if r.IntN(8) == 0 {
				v = vector.Value{Null: true}
			}
			b.Columns[i].Append(v)
		}
	}
	return b
}

// choose returns the rows that a selector keeps, and how many it counts as failed.
func choose(t *testing.T, f plan.Filter, b vector.Batch, rows []int32) (kept []int32, failed int64) {
	kept, err := operator.NewSelector(f, operator.Env{Eval: &toy{}, Fail: func(n int64, _ func() string) { failed += n }}).Select(b, rows)
	if err != nil {
		t.Fatal(err)
	}
	return kept, failed
}

func TestItAgreesWithBruteForce(t *testing.T) {
	for seed := range uint64(8) {
		r, eval := rand.New(rand.NewPCG(seed, 0)), &toy{}
		x, entries := New[*plan.Filter](eval, eval.clock), []*Entry[*plan.Filter]{}
		for round := range 40 {
			for range r.IntN(60) {
				if f := randomFilter(r); len(entries) == 0 || r.IntN(40) >= round {
					entries = append(entries, x.Add(f, columns, &f))
					continue
				}
				i := r.IntN(len(entries))
				x.Remove(entries[i])
				entries = slices.Delete(entries, i, i+1)
			}
			b, matches := randomBatch(r), map[*plan.Filter]Match[*plan.Filter]{}
			for _, m := range x.Match(b) {
				matches[m.Owner] = m
			}
			for _, e := range entries {
				m := matches[e.owner]
				delete(matches, e.owner)
				want, wantFailed := choose(t, *e.owner, b, nil)
				more, failed := choose(t, *e.owner, b, append([]int32{}, m.Failed...))
				if !slices.Equal(m.Kept, want) || failed != wantFailed || len(more) > 0 || !slices.IsSorted(m.Failed) {
					t.Fatalf("seed %d: %+v keeps %v and fails %d, not %v and %d", seed, *e.owner, m.Kept, failed, want, wantFailed)
				}
			}
			if len(matches) > 0 {
				t.Fatalf("seed %d: filters that were removed still match", seed)
			}
		}
		for _, e := range entries {
			x.Remove(e)
		}
		if len(x.root.probes)+len(x.root.entries)+len(x.programs.known)+len(x.programs.open) > 0 {
			t.Fatalf("seed %d: an empty index still holds something", seed)
		}
	}
}

func equals(c *plan.Calc, n int64) plan.Term {
	return plan.Term{Calc: c, Values: []vector.Value{{Int: n}}}
}

func ints(values ...int64) vector.Batch {
	v := vector.Vector{Type: vector.Bigint, Ints: values}
	return vector.Batch{Columns: []vector.Vector{v, v}, Rows: len(values)}
}

func TestProgramsAreSharedAndPacked(t *testing.T) {
	eval := &toy{}
	x := New[int](eval, eval.clock)
	for i := range 1000 {
		x.Add(plan.Filter{Terms: []plan.Term{equals(calc(fmt.Sprint("mod ", 100+i%100), 0), int64(i/100))}}, columns, i)
		x.Add(plan.Filter{Terms: []plan.Term{equals(calc("mod 7", 1), 1), equals(nil, -1)}}, columns, i)
	}
	if matches := x.Match(ints(3)); len(matches) != 100 || eval.calls != 2 {
		t.Errorf("%d matches took %d calls", len(matches), eval.calls)
	}
}

func TestABrokenOrSlowProgramIsSetApart(t *testing.T) {
	eval := &toy{}
	x := New[string](eval, eval.clock)
	for _, sql := range []string{"mod 5", "broken", "mod 6", "mod 7", "slow", "mod 8"} {
		x.Add(plan.Filter{Terms: []plan.Term{equals(calc(sql, 0), 1)}}, columns, sql)
	}
	var slow []string
	for range 4 * maxStrikes {
		matches := x.Match(ints(1))
		for _, m := range matches {
			if (m.Err != nil) != (m.Owner == "broken") || (m.Err == nil) != (len(m.Kept) == 1) || len(matches) != 6 {
				t.Fatalf("%+v", matches)
			}
			if m.Slow {
				slow = append(slow, m.Owner)
			}
		}
	}
	if !slices.Equal(slices.Compact(slow), []string{"slow"}) {
		t.Errorf("%v are slow", slow)
	}
}

func BenchmarkMatch(b *testing.B) {
	shapes := map[string]func(i int64) []plan.Term{
		"equal": func(i int64) []plan.Term { return []plan.Term{equals(nil, 2*i)} },
		"between": func(i int64) []plan.Term {
			return []plan.Term{{Op: plan.GreaterOrEqual, Values: []vector.Value{{Int: 2 * i}}}, {Op: plan.Less, Values: []vector.Value{{Int: 2*i + 1}}}}
		},
	}
	for name, terms := range shapes {
		b.Run(name, func(b *testing.B) {
			eval, values := &toy{}, make([]int64, 1000)
			x := New[int64](eval, eval.clock)
			for i := range int64(10_000) {
				x.Add(plan.Filter{Terms: terms(i)}, columns, i)
			}
			for i := range values {
				values[i] = int64(20*i + 1)
			}
			for b.Loop() {
				x.Match(ints(values...))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(values)), "ns/event")
		})
	}
}
