//go:build cgo

package engine

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) *Engine {
	e, err := Open(Options{Scratch: filepath.Join(t.TempDir(), "scratch"), Memory: 128e6, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func run(t testing.TB, e *Engine, f Fragment) *Piece {
	t.Helper()
	f.Clock = e.Now()
	c, err := e.Check(t.Context(), f)
	must(t, err)
	data, err := e.Spool.New()
	must(t, err)
	t.Cleanup(data.Close)
	_, err = e.Run(t.Context(), c, data)
	must(t, err)
	return &Piece{Columns: c.Columns(), Encoding: f.Encoding, Data: data}
}

func text(t testing.TB, e *Engine, sql string, inputs ...Input) string {
	t.Helper()
	piece := run(t, e, Fragment{SQL: sql, Inputs: inputs, Encoding: TextZstd})
	var rows []string
	must(t, piece.ReadText(func(row []*string) error {
		var cells []string
		for _, cell := range row {
			if cell == nil {
				cell = new("NULL")
			}
			cells = append(cells, *cell)
		}
		rows = append(rows, strings.Join(cells, ","))
		return nil
	}))
	return strings.Join(rows, "|")
}

func TestEveryTypeSurvivesAPiece(t *testing.T) {
	e := open(t)
	var columns []catalog.Column
	must(t, e.WithStubs(t.Context(), nil, func(s Stubs) (err error) {
		columns, err = s.Describe("FROM test_all_types()")
		return err
	}))
	values := map[string]string{
		"nan and zero": "SELECT unnest(['nan', '-0.0', '0.0', '-inf', '4.9e-324']::DOUBLE[])",
		"extremes":     "SELECT if(i % 2 = 0, 9223372036854775807 - i, i - 9223372036854775807), if(i % 2 = 0, 2147483647 - i, i - 2147483647)::INTEGER, hash(i) FROM range(3000) r(i)",
		"nested text":  `SELECT {'h': 1::HUGEINT, 's': unnest(['NULL', NULL, '', ' a, ''b'' \ }']), 'f': 0.1::FLOAT, 'b': '\x00\x5C'::BLOB}`,
	}
	for _, c := range columns {
		if sqltype.Of(c.Type).Has(sqltype.Union) || len(c.Type) > 1000 {
			continue
		}
		rows, err := e.worker.Query(fmt.Sprintf("SELECT %s::VARCHAR FROM test_all_types() WHERE %[1]s IS NOT NULL", sqltree.Ident(c.Name)))
		must(t, err)
		list := []string{"NULL"}
		for rows.Next() {
			var value string
			must(t, rows.Scan(&value))
			list = append(list, sqltree.Literal(strings.ReplaceAll(value, "\x00", "")))
		}
		values[c.Name] = fmt.Sprintf("SELECT TRY_CAST(unnest([%s]::VARCHAR[]) AS %s)", strings.Join(list, ", "), c.Type)
	}
	if len(values) < 45 {
		t.Errorf("only %d types are tried", len(values))
	}
	for name, sql := range values {
		piece := run(t, e, Fragment{SQL: sql, Encoding: Parquet})
		must(t, e.ValidateTypes(t.Context(), piece.Columns))
		const shown = "SELECT *, typeof(#1) FROM "
		if got, want := text(t, e, shown+"p", piece.Input("p")), text(t, e, shown+"("+sql+")"); got != want {
			t.Errorf("%s arrives as\n%s, want\n%s", name, got, want)
		}
	}
}

func TestLargeSortSpills(t *testing.T) {
	e := open(t)
	const sql = "SELECT count(*), max(n) FROM (SELECT row_number() OVER (ORDER BY md5(i::VARCHAR) || repeat('x', 80)) AS n FROM range(1200000) r(i))"
	if got := text(t, e, sql); got != "1200000,1200000" {
		t.Errorf("got %s", got)
	}
}

func TestFunctionKinds(t *testing.T) {
	e := open(t)
	for name, want := range map[string]sqltree.Kind{
		"upper": 0, "nullif": 0, "list_sum": 0, "sum": sqltree.Aggregate, "random": sqltree.Volatile, "unnest": sqltree.Unnest,
		"generate_subscripts": sqltree.Unnest, "wavg": sqltree.Opaque, "now": sqltree.Clock, "ago": sqltree.Clock,
	} {
		if got := e.Kind(name); got != want {
			t.Errorf("%s is of kind %b, want %b", name, got, want)
		}
	}
}
