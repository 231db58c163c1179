package vector

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var (
	hugeint   = Type{"HUGEINT", Wide}
	blob      = Type{"BLOB", Text}
	someTypes = []Type{Bigint, Double, hugeint, Varchar, blob}
)

// randomValue draws from one of several kinds of column, which the encoding treats differently.
func randomValue(r *rand.Rand, t Type, style, row int) Value {
	n := [...]int64{7, r.Int64N(5) - 2, 1.7e15 + int64(row)*1000, int64(r.Uint64()), math.MinInt64 + int64(row%2)*-1}[style]
	switch {
	case t.Form == Int:
		return Value{Int: n}
	case t.Form == Wide:
		return Value{Wide: [...]Int128{Widen(n), {n, r.Uint64()}}[style%2]}
	case t == blob:
		return Value{Text: string([]byte{0xff, byte(n), 0})[:row%4]}
	case t.Form == Text:
		return Value{Text: strings.Repeat("é", style) + fmt.Sprint(n)}
	case style == 4:
		odd := []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 0, 1 << 63, -1 << 63, 5e-324}
		return Value{Float: odd[r.IntN(len(odd))]}
	}
	return Value{Float: float64(n) / 100}
}

func randomChanges(r *rand.Rand, rows int) Changes {
	c := NewChanges(someTypes)
	for i, t := range someTypes {
		style, nulls := r.IntN(5), []float64{0, 0, 0.3, 1}[r.IntN(4)]
		for row := range rows {
			value := Value{Null: true}
			if r.Float64() >= nulls {
				value = randomValue(r, t, style, row)
			}
			c.Columns[i].Append(value)
		}
	}
	at, diff := r.IntN(5), r.IntN(2)
	for row := range rows {
		c.At, c.Diff = append(c.At, randomValue(r, Bigint, at, row).Int), append(c.Diff, randomValue(r, Bigint, diff, row).Int)
	}
	c.Rows = rows
	return c
}

// linesOf prints every bit of each change, and checks that the vectors are well formed.
func linesOf(t *testing.T, c Changes) (lines []string) {
	t.Helper()
	for _, v := range c.Columns {
		if v.Len() != c.Rows || v.Nulls != nil && len(v.Nulls) != c.Rows || len(c.At) != c.Rows || len(c.Diff) != c.Rows {
			t.Fatalf("%d rows have %d values of %s and %d marks of NULL", c.Rows, v.Len(), v.Type.Name, len(v.Nulls))
		}
		nulls := v.Nulls
		v.Nulls = nil
		for row, null := range nulls {
			if null && v.Value(row) != (Value{}) {
				t.Fatalf("a NULL holds %v", v.Value(row))
			}
		}
	}
	for row := range c.Rows {
		lines = append(lines, fmt.Sprintf("%d %d %x", c.At[row], c.Diff[row], c.AppendRow(nil, row)))
	}
	return lines
}

func TestRowsSurviveBeingCutUpAndJoined(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		a, b := randomChanges(r, r.IntN(20)), randomChanges(r, r.IntN(20))
		first, want := linesOf(t, a), slices.Concat(linesOf(t, a), linesOf(t, b))
		cut := r.IntN(a.Rows + 1)

		var joined Changes
		joined.Extend(a)
		joined.Extend(b)
		head := a.Slice(0, cut)
		head.Extend(b)
		added := NewChanges(someTypes)
		for row := range joined.Rows {
			if !added.Add(string(joined.AppendRow(nil, row)), joined.At[row], joined.Diff[row]) {
				t.Fatal("a row does not read back")
			}
		}
		backward := All(joined.Rows)
		slices.Reverse(backward)
		for name, tc := range map[string]struct {
			got  Changes
			want []string
		}{
			"joined":                {joined, want},
			"a slice, extended":     {head, slices.Concat(first[:cut], want[a.Rows:])},
			"what it was cut from":  {a, first},
			"added one by one":      {added, want},
			"taken backward, twice": {joined.Take(backward).Take(backward), want},
			"filtered":              {joined.Where(func(row int) bool { return row >= cut }), want[cut:]},
		} {
			if !slices.Equal(linesOf(t, tc.got), tc.want) {
				t.Fatalf("%s: the rows differ", name)
			}
		}
	}
}

func TestSortingByInstantIsStable(t *testing.T) {
	c := Changes{Batch: Batch{Rows: 5}, At: []int64{math.MaxInt64, 2, math.MinInt64, 2, 1}, Diff: []int64{1, 2, 3, 4, 5}}
	if got := c.Sorted().Diff; !slices.Equal(got, []int64{3, 5, 2, 4, 1}) {
		t.Errorf("got %v", got)
	}
}

func TestValuesCompareAsTheirVectorsDo(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 100 {
		a, b := randomChanges(r, 6), randomChanges(r, 6)
		for c := range someTypes {
			for pair := range 36 {
				i, j := pair/6, pair%6
				x, y := a.Columns[c].Value(i), b.Columns[c].Value(j)
				sign := a.Columns[c].Compare(i, &b.Columns[c], j)
				sameKey := slices.Equal(a.Pick([]int{c}).AppendKey(nil, i), b.Pick([]int{c}).AppendKey(nil, j))
				if x.Compare(y) != sign || y.Compare(x) != -sign || sameKey != (sign == 0) {
					t.Fatalf("%v and %v give %d and %d, and have the same key: %v", x, y, sign, x.Compare(y), sameKey)
				}
			}
		}
	}
}

func TestASumSaysWhetherItFits(t *testing.T) {
	exact := func(n Int128) *big.Int {
		high := new(big.Int).Lsh(big.NewInt(n.Hi), 64)
		return high.Add(high, new(big.Int).SetUint64(n.Lo))
	}
	edges := []Int128{{}, Widen(1), Widen(-1), Widen(math.MinInt64), {0, math.MaxUint64}, {math.MaxInt64, math.MaxUint64}, {math.MinInt64, 0}, {math.MaxInt64, 0}}
	for _, a := range edges {
		for _, b := range edges {
			sum, fits := a.Add(b)
			if right := exact(sum).Cmp(new(big.Int).Add(exact(a), exact(b))) == 0; fits != right || a.Compare(b) != exact(a).Cmp(exact(b)) {
				t.Errorf("%v and %v give %v and %v", a, b, sum, fits)
			}
		}
	}
}

func TestOnlyFlatTypesHaveVectors(t *testing.T) {
	for name, form := range map[string]Form{"DECIMAL(18,3)": Int, "DECIMAL(19,0)": Wide, "UBIGINT": Wide, "JSON": Text, "FLOAT": Float} {
		if got, ok := TypeOf(name); !ok || got != (Type{name, form}) {
			t.Errorf("%s is %v", name, got)
		}
	}
	for _, name := range []string{"", "bigint", "INTEGER[]", "DECIMAL(4,1)[]", "STRUCT(a INTEGER)", "ENUM('a')", "TIME WITH TIME ZONE", "DECIMAL(4,1)) FROM t --"} {
		if _, ok := TypeOf(name); ok {
			t.Errorf("%q has a vector", name)
		}
	}
}

func FuzzAddRow(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 8 {
		row := string(randomChanges(r, 1).AppendRow(nil, 0))
		f.Add(row)
		f.Add(row[:len(row)-1])
	}
	f.Fuzz(func(t *testing.T, row string) {
		c := NewChanges(someTypes)
		if c.Add(row, 0, 1) {
			linesOf(t, c)
		}
	})
}
