//go:build cgo

package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
)

// samples has values of each type that a vector holds, with its extremes.
var samples = map[string]string{
	"BOOLEAN":                  "true|false",
	"TINYINT":                  "-128|127|0|-1",
	"SMALLINT":                 "-32768|32767|0",
	"INTEGER":                  "-2147483648|2147483647|0",
	"BIGINT":                   "-9223372036854775808|9223372036854775807|0",
	"UTINYINT":                 "0|255|128|127",
	"USMALLINT":                "0|65535|1",
	"UINTEGER":                 "0|4294967295|1",
	"UBIGINT":                  "0|18446744073709551615|1",
	"HUGEINT":                  "-170141183460469231731687303715884105728|170141183460469231731687303715884105727|-1|0|18446744073709551616",
	"UHUGEINT":                 "0|340282366920938463463374607431768211455|170141183460469231731687303715884105728|1",
	"FLOAT":                    "0.1|-0.0|0|nan|-nan|inf|-inf|3.4e38|1e-45",
	"DOUBLE":                   "0.1|-0.0|0|nan|-nan|inf|-inf|1.7e308|5e-324",
	"DECIMAL(4,1)":             "-999.9|999.9|0",
	"DECIMAL(5,0)":             "-99999|99999",
	"DECIMAL(9,9)":             "-0.999999999|0.999999999",
	"DECIMAL(10,2)":            "-99999999.99|99999999.99",
	"DECIMAL(18,3)":            "-999999999999999.999|999999999999999.999",
	"DECIMAL(19,0)":            "-9999999999999999999|9999999999999999999|-1",
	"DECIMAL(38,10)":           "-9999999999999999999999999999.9999999999|0.0000000001",
	"DATE":                     "1969-12-31|2026-03-29|infinity|-infinity|0044-03-15 (BC)",
	"TIME":                     "00:00:00|24:00:00|12:34:56.789012",
	"TIMESTAMP":                "1969-12-31 23:59:59.999999|2026-03-29 02:30:00|infinity|-infinity",
	"TIMESTAMP_S":              "1969-12-31 23:59:59|2026-03-29 02:30:00",
	"TIMESTAMP_MS":             "1969-12-31 23:59:59.999|2026-03-29 02:30:00",
	"TIMESTAMP_NS":             "1969-12-31 23:59:59.999999999|2026-03-29 02:30:00|infinity",
	"TIMESTAMP WITH TIME ZONE": "1969-12-31 23:59:59+00|2026-10-25 00:30:00+00|2026-10-25 01:30:00+00|-infinity",
	"UUID":                     "00000000-0000-0000-0000-000000000000|ffffffff-ffff-ffff-ffff-ffffffffffff|80000000-0000-4000-8000-00000000002a|7fffffff-0000-4000-0000-00000000002a",
	"INTERVAL":                 "1 month|30 days|-3 months 2 days -00:00:00.000001|5 months -7 days",
	"VARCHAR":                  "|a|A|é|twelve bytes|thirteen byte|thirteen bytf|a text that is a good deal longer 🌍",
	"JSON":                     `{"a": [1, 2, 3], "b": null}|null|1`,
	"BLOB":                     `|\x00|\xFF|\x7F|\xFF\xFE more than twelve bytes`,
}

func batchesOf(batches ...vector.Batch) iter.Seq2[vector.Batch, error] {
	return func(yield func(vector.Batch, error) bool) {
		for _, b := range batches {
			if !yield(b, nil) {
				return
			}
		}
	}
}

func rowsOf(t *testing.T, e *Engine, sql string, inputs ...Input) (rows vector.Batch) {
	t.Helper()
	piece, err := e.Make(t.Context(), Fragment{SQL: sql, Inputs: inputs, Clock: Clock{Zone: "Europe/Berlin"}})
	must(t, err)
	defer piece.Data.Close()
	must(t, e.ReadPiece(t.Context(), piece, func(b vector.Batch) error {
		rows.Extend(b)
		return nil
	}))
	return rows
}

func TestGoPrintsSortsAndGroupsEveryTypeAsDuckDBDoes(t *testing.T) {
	t.Parallel()
	e := open(t)
	for name, list := range samples {
		typ, _ := vector.TypeOf(name)
		values := []string{"(0, NULL)"}
		for _, value := range strings.Split(list+"|"+list, "|") {
			values = append(values, fmt.Sprintf("(%d, %s)", len(values), sqltree.Literal(value)))
		}
		want := rowsOf(t, e, fmt.Sprintf(`SELECT v, CAST(v AS VARCHAR), dense_rank() OVER (ORDER BY v), s
			FROM (SELECT i, s, CAST(s AS %s) AS v FROM (VALUES %s) t(i, s)) ORDER BY i`, name, strings.Join(values, ", ")))
		column, ranks := want.Pick([]int{0}), &want.Columns[2]

		in, release := e.Batches("t", []catalog.Column{{Name: "v", Type: name}}, batchesOf(column))
		got := map[string]vector.Batch{"a fragment": rowsOf(t, e, "SELECT v, CAST(v AS VARCHAR) FROM t", in)}
		release()
		for how, p := range map[string]vector.Program{
			"a program": {SQL: []string{"c0", "CAST(c0 AS VARCHAR)"}},
			"a cast":    {SQL: []string{"CAST(c1 AS " + name + ")", "CASE WHEN random() < 2 THEN CAST(c0 AS VARCHAR) END"}},
		} {
			p.Inputs, p.Outputs, p.Zone = []vector.Type{typ, vector.Varchar}, []vector.Type{typ, vector.Varchar}, "Europe/Berlin"
			must(t, e.CheckProgram(t.Context(), p))
			out, failed, err := e.Evaluator().Prepare(p).Eval(want.Pick([]int{0, 3}))
			if err != nil || failed != nil {
				t.Fatalf("%s, by %s: %v, %v", name, how, failed, err)
			}
			got[how] = out
		}
		for i := range want.Rows {
			for how, rows := range got {
				if !slices.Equal(rows.AppendRow(nil, i), want.Pick([]int{0, 1}).AppendRow(nil, i)) {
					t.Errorf("%s, by %s: %v becomes %v", name, how, want.Columns[1].Value(i), rows.Columns[1].Value(i))
				}
			}
			for j := 0; j < want.Rows && typ.Ordered(); j++ {
				order, sameKey := ranks.Compare(i, ranks, j), slices.Equal(column.AppendKey(nil, i), column.AppendKey(nil, j))
				if column.Columns[0].Compare(i, &column.Columns[0], j) != order || sameKey != (order == 0) {
					t.Errorf("%s: %v and %v are not in DuckDB's order", name, want.Columns[1].Value(i), want.Columns[1].Value(j))
				}
			}
		}
	}
}

var numberColumn = []catalog.Column{{Name: "n", Type: "BIGINT"}}

func TestBatchesMayBeScannedOftenAndInPart(t *testing.T) {
	t.Parallel()
	e := open(t)
	var running atomic.Int64
	in, release := e.Batches("t", numberColumn, func(yield func(vector.Batch, error) bool) {
		running.Add(1)
		defer running.Add(-1)
		batchesOf(counting(0, 5000), vector.Batch{}, counting(5000, 1), counting(5001, 4999))(yield)
	})
	for sql, want := range map[string]string{
		"SELECT count(*) FROM t":                                 "10000",
		"SELECT sum(a.n) FROM t a JOIN t b ON a.n = b.n + 1":     "49995000",
		"SELECT count(*) FROM (FROM t UNION ALL FROM t LIMIT 3)": "3",
	} {
		if got := text(t, e, sql, in); got != want || running.Load() != 0 {
			t.Errorf("%s gives %s, and leaves %d scans", sql, got, running.Load())
		}
	}
	if got := rowsOf(t, e, "FROM t", in); !slices.Equal(got.Columns[0].Ints, counting(0, 10000).Columns[0].Ints) {
		t.Error("the rows lose their order")
	}
	release()
	if _, err := e.Make(t.Context(), Fragment{SQL: "FROM t", Inputs: []Input{in}, Clock: e.Now()}); err == nil {
		t.Error("the rows are read after their release")
	}
}

func TestBatchesThatFailFailTheirFragment(t *testing.T) {
	t.Parallel()
	e := open(t)
	for want, each := range map[string]iter.Seq2[vector.Batch, error]{
		"the disk is gone": func(yield func(vector.Batch, error) bool) {
			_ = yield(counting(0, 3), nil) && yield(vector.Batch{}, errors.New("the disk is gone"))
		},
		"1 values of VARCHAR": batchesOf(varchars("x")),
	} {
		in, release := e.Batches("t", numberColumn, each)
		_, err := e.Make(t.Context(), Fragment{SQL: "SELECT sum(n) FROM t", Inputs: []Input{in}, Clock: e.Now()})
		release()
		if _, byRows := RowProblem(err); !strings.Contains(fmt.Sprint(err), want) || byRows {
			t.Errorf("got %v", err)
		}
	}
}

func TestReadingAPieceStopsAtAnError(t *testing.T) {
	t.Parallel()
	e := open(t)
	piece := run(t, e, Fragment{SQL: "FROM range(10000)", Clock: e.Now()})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := e.ReadPiece(ctx, piece, func(vector.Batch) error { return errUntyped }); !errors.Is(err, errUntyped) {
		t.Errorf("got %v", err)
	}
	if err := e.ReadPiece(ctx, piece, func(vector.Batch) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if err := e.ReadPiece(t.Context(), run(t, e, Fragment{SQL: "SELECT [1]", Clock: e.Now()}), nil); !strings.Contains(fmt.Sprint(err), "no vector holds") {
		t.Errorf("got %v", err)
	}
}
