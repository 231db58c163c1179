//go:build cgo

package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
)

func openEvaluator(t testing.TB) *Evaluator {
	e := NewEvaluator(8 << 20)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func varchars(values ...string) vector.Batch {
	return vector.Batch{Columns: []vector.Vector{{Type: vector.Varchar, Texts: values}}, Rows: len(values)}
}

func counting(from, count int) vector.Batch {
	v := vector.Vector{Type: vector.Bigint}
	for i := range count {
		v.Ints = append(v.Ints, int64(from+i))
	}
	return vector.Batch{Columns: []vector.Vector{v}, Rows: count}
}

// programOf returns one with a single input, whose expressions all have one type.
func programOf(input, output vector.Type, sql ...string) vector.Program {
	return vector.Program{Inputs: []vector.Type{input}, SQL: sql, Outputs: slices.Repeat([]vector.Type{output}, len(sql))}
}

// shown prints a vector of BIGINT or VARCHAR, with ! for a failure.
func shown(v vector.Vector, failed [][]int32, expr int) string {
	cells := make([]string, v.Len())
	for i := range cells {
		switch {
		case v.IsNull(i):
			cells[i] = "NULL"
		case v.Type.Form == vector.Text:
			cells[i] = v.Texts[i]
		default:
			cells[i] = fmt.Sprint(v.Ints[i])
		}
	}
	if failed != nil {
		for _, row := range failed[expr] {
			cells[row] = strings.Replace(cells[row], "NULL", "!", 1)
		}
	}
	return strings.Join(cells, " ")
}

func TestAnExpressionFailsOnlyOnItsOwnRows(t *testing.T) {
	cases := []struct{ sql, want, why string }{
		{"length(c0)", "1 1 NULL 3 1", ""},
		{"CAST(c0 AS BIGINT)", "1 ! NULL ! 5", "Could not convert string 'x' to INT64"},
		{"CASE WHEN c0 = 'x' THEN error('no ' || c0) ELSE 2 END", "2 ! 2 2 2", "no x"},
		{"CAST(floor(random()) AS BIGINT) + CAST(c0 AS BIGINT)", "1 ! NULL ! 5", "Could not convert string 'x' to INT64"},
		{"length(CAST(uuid() AS VARCHAR))", "36 36 36 36 36", ""},
		{"year(timezone(c0, TIMESTAMP '2001-02-03'))", "! ! NULL 2001 !", "Unknown TimeZone 'x'"},
		{"CAST(CAST(c0 AS INT) IN (1, 2, 3, 4, 6, 7, 8, 9) AS BIGINT)", "1 ! NULL ! 0", "Could not convert string 'x' to INT32"},
		{"CAST(coalesce(c0, 'y') AS BIGINT)", "1 ! ! ! 5", "Could not convert string 'x' to INT64"},
		{"CAST('z' AS BIGINT)", "! ! ! ! !", "Could not convert string 'z' to INT64"},
		{"NULL", "NULL NULL NULL NULL NULL", ""},
		{"7 -- a comment", "7 7 7 7 7", ""},
	}
	var sql []string
	for _, tc := range cases {
		sql = append(sql, tc.sql)
	}
	in := varchars("1", "x", "", "UTC", "5")
	in.Columns[0].Nulls = []bool{false, false, true, false, false}
	f := openEvaluator(t).Prepare(programOf(vector.Varchar, vector.Bigint, sql...))
	for range 3 {
		out, failed, err := f.Eval(in)
		if err != nil {
			t.Fatal(err)
		}
		for i, tc := range cases {
			if got := shown(out.Columns[i], failed, i); got != tc.want {
				t.Errorf("%s gives %s", tc.sql, got)
			}
			if tc.why == "" {
				continue
			}
			if why := f.Why(in, 1, i); !strings.HasPrefix(why, tc.why) || strings.Contains(why, "c0") {
				t.Errorf("%s fails because %q", tc.sql, why)
			}
		}
	}
}

func TestBatchesOfAnySizeFromManyGoroutines(t *testing.T) {
	f := openEvaluator(t).Prepare(programOf(vector.Bigint, vector.Varchar,
		"repeat('ab', c0 % 11) || c0",
		"CAST(CAST(CASE WHEN c0 % 1000 = 999 THEN 'x' ELSE '1' END AS INT) AS VARCHAR)",
		"CASE WHEN c0 % 2500 = 2499 THEN error('no') WHEN c0 % 3 = 0 THEN 'third' END"))
	var wg sync.WaitGroup
	for from := range 4 {
		wg.Go(func() {
			for _, size := range []int{1, 0, 2047, 2048, 3, 2049, 4096, 1, 7000, 2} {
				out, failed, err := f.Eval(counting(from, size))
				if err != nil || out.Rows != size {
					t.Errorf("%d rows give %d and %v", size, out.Rows, err)
					return
				}
				var want [3][]string
				for n := from; n < from+size; n++ {
					want[0] = append(want[0], strings.Repeat("ab", n%11)+fmt.Sprint(n))
					want[1] = append(want[1], pick(n%1000 == 999, "!", "1"))
					want[2] = append(want[2], pick(n%2500 == 2499, "!", pick(n%3 == 0, "third", "NULL")))
				}
				for i := range want {
					if shown(out.Columns[i], failed, i) != strings.Join(want[i], " ") {
						t.Errorf("expression %d is wrong on %d rows", i, size)
					}
				}
			}
		})
	}
	wg.Wait()
}

func pick(test bool, yes, no string) string {
	if test {
		return yes
	}
	return no
}

func evalShown(t *testing.T, f vector.Func, in vector.Batch) string {
	t.Helper()
	out, failed, err := f.Eval(in)
	must(t, err)
	var columns []string
	for i, v := range out.Columns {
		columns = append(columns, shown(v, failed, i))
	}
	return strings.Join(columns, ", ")
}

func TestEachProgramKeepsItsZone(t *testing.T) {
	e := openEvaluator(t)
	for range 2 {
		for zone, want := range map[string]string{"": "0", "Asia/Shanghai": "8", "America/New_York": "19"} {
			p := programOf(vector.Bigint, vector.Bigint, "hour(to_timestamp(c0))")
			p.Zone = zone
			if got := evalShown(t, e.Prepare(p), counting(0, 1)); got != want {
				t.Errorf("in %q the hour is %s", zone, got)
			}
		}
	}
}

func TestAProgramMayHaveNoInputOrNoExpression(t *testing.T) {
	e := openEvaluator(t)
	out, _, err := e.Prepare(vector.Program{SQL: []string{"uuid()"}, Outputs: []vector.Type{{Name: "UUID", Form: vector.Wide}}}).Eval(vector.Batch{Rows: 2})
	if err != nil || out.Columns[0].Wides[0] == out.Columns[0].Wides[1] {
		t.Errorf("got %v and %v", out, err)
	}
	if out, _, err := e.Prepare(programOf(vector.Bigint, vector.Bigint)).Eval(counting(0, 2)); err != nil || out.Rows != 2 {
		t.Errorf("got %v and %v", out, err)
	}
}

func TestWhatIsNoRowsFaultIsAnError(t *testing.T) {
	e := openEvaluator(t)
	f, short := e.Prepare(programOf(vector.Bigint, vector.Bigint, "c0")), counting(0, 2)
	short.Rows++
	for _, in := range []vector.Batch{varchars("1"), short, {Rows: 1}} {
		if _, _, err := f.Eval(in); err == nil {
			t.Errorf("%v is taken", in)
		}
	}
	if _, _, err := e.Prepare(programOf(vector.Bigint, vector.Bigint, "no_such(c0)")).Eval(counting(0, 1)); err == nil {
		t.Error("a program that does not bind runs")
	}
	must(t, e.Close())
	if _, _, err := f.Eval(counting(0, 1)); !errors.Is(err, errEvaluatorClosed) {
		t.Errorf("after Close, got %v", err)
	}
}

func TestAnExpressionFailsWhereItsTextsGrowTooLong(t *testing.T) {
	f := openEvaluator(t).Prepare(programOf(vector.Bigint, vector.Varchar, "CAST(c0 AS VARCHAR)", "repeat(repeat('x', 1 + 999 * (c0 % 2)), 1 + 39999 * (c0 % 2))"))
	in := counting(0, 3)
	if got := evalShown(t, f, in); got != "0 1 2, x ! x" {
		t.Errorf("got %.80s", got)
	}
	if why := f.Why(in, 1, 1); !strings.Contains(why, "too long") {
		t.Errorf("the reason is %q", why)
	}
}

func TestStatementsAreSharedBoundedAndClosedWhenUnused(t *testing.T) {
	e := openEvaluator(t)
	adding := func(n int) {
		if got := evalShown(t, e.Prepare(programOf(vector.Bigint, vector.Bigint, fmt.Sprint("c0 + ", n))), counting(1, 1)); got != fmt.Sprint(n+1) {
			t.Fatalf("1 + %d is %s", n, got)
		}
	}
	s := e.statements
	wantOpen := func(least, most int) {
		t.Helper()
		if open := s.db.Stats().InUse; open < least || open > most || open != s.pool.count || s.pool.size > s.pool.memory {
			t.Fatalf("%d statements are open, of which %d are idle and take %d bytes", open, s.pool.count, s.pool.size)
		}
	}
	adding(0)
	adding(0)
	wantOpen(1, 1)
	for n := range 200 {
		adding(n)
	}
	wantOpen(20, 199)
	s.expire()
	adding(0)
	s.expire()
	wantOpen(1, 1)
	s.expire()
	wantOpen(0, 0)
}

func BenchmarkOpen(b *testing.B) {
	e, n := openEvaluator(b), 0
	for b.Loop() {
		n++
		_, _, err := e.Prepare(programOf(vector.Bigint, vector.Boolean, fmt.Sprintf("c0 * 3 + %d > 100", n))).Eval(counting(0, 1))
		must(b, err)
	}
}

func BenchmarkEval(b *testing.B) {
	for _, exprs := range []int{1, 300} {
		var sql []string
		for i := range exprs {
			sql = append(sql, fmt.Sprintf("c0 * 3 + %d > 100", i))
		}
		f := openEvaluator(b).Prepare(programOf(vector.Bigint, vector.Boolean, sql...))
		for _, rows := range []int{1, 8192} {
			benchmarkEval(b, fmt.Sprintf("%d conditions on %d rows", exprs, rows), f, counting(0, rows))
		}
	}
	f := openEvaluator(b).Prepare(programOf(vector.Varchar, vector.Varchar, "c0"))
	benchmarkEval(b, "8192 texts", f, varchars(slices.Repeat([]string{"short", "a text that is longer"}, 4096)...))
}

func benchmarkEval(b *testing.B, name string, f vector.Func, in vector.Batch) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		if _, _, err := f.Eval(in); err != nil {
			b.Fatal(err)
		}
		for b.Loop() {
			_, _, _ = f.Eval(in)
		}
	})
}
