//go:build cgo

package engine

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/sqlgen"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/sql/sqltype"
)

var (
	valueSeeds = flag.Int("values", 120, "how many random types to send through a piece")
	firstSeed  = flag.Int("seed", 0, "that of the first")
)

// TestValuesOfEveryTypeSurviveAPiece compares, beside each value's text, what that hides: a union's tag and a variant's type.
func TestValuesOfEveryTypeSurviveAPiece(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	e := open(t)
	for seed := *firstSeed; seed < *firstSeed+*valueSeeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			sample := sqlgen.Values(seed)
			t.Log(sample.Type)
			stored := storeSample(t, e, sample)
			probes := []string{"SELECT typeof(v), v, " + cmp.Or(sample.Hidden, "NULL") + " FROM sample"}
			// DuckDB reads a file in another way for only one field.
			if typ := sqltype.Of(stored.columns[0].Type); typ.Is(sqltype.Struct, sqltype.Tuple) && len(typ.Members) > 0 {
				probes = append(probes, fmt.Sprintf("SELECT %s FROM sample WHERE %[1]s IS NOT NULL", fieldOf("v", len(typ.Members)-1)))
			}
			piece := run(t, e, Fragment{SQL: "FROM sample", Inputs: []Input{stored}, Encoding: Encoding(seed % 3), Long: seed%2 == 0})
			must(t, e.ValidateTypes(t.Context(), piece.Columns))
			for _, probe := range probes {
				if got, want := text(t, e, probe, piece.Input("sample")), text(t, e, probe, stored); got != want {
					t.Errorf("got %q\nwant %q", got, want)
				}
			}
			checkExport(t, e, stored)
		})
	}
}

// checkExport holds a Parquet answer to the file that DuckDB writes, or to the values where that would change them.
func checkExport(t *testing.T, e *Engine, stored Input) {
	typ := sqltype.Of(stored.columns[0].Type)
	file, err := e.Make(t.Context(), Fragment{SQL: "FROM sample", Inputs: []Input{stored}, Encoding: Export, Clock: e.Now()})
	if err != nil && typ.Has("HUGEINT", "UHUGEINT") && strings.Contains(err.Error(), "column v has an integer of 39 digits") {
		return
	}
	read := func(query string, args ...any) (values string) {
		must(t, e.worker.QueryRow("SELECT list(CAST(v AS VARCHAR))::VARCHAR FROM "+fmt.Sprintf(query, args...)).Scan(&values))
		return values
	}
	switch {
	case !typ.Contains(travelsAsText) && (!typ.Nested() || !typ.Has(sqltype.Variant)):
		own := filepath.Join(t.TempDir(), "own.parquet")
		_, refused := e.worker.Exec("COPY drawn TO '" + own + "'")
		if refused != nil && err != nil {
			return
		}
		must(t, errors.Join(err, refused))
		if got, want := read("read_parquet('%s')", file.Data.Path()), read("'%s'", own); got != want {
			t.Errorf("the file has %q\nDuckDB's has %q", got, want)
		}
	case err != nil:
		t.Fatal(err)
	case !needsRebuilding(typ):
		if got, want := read("(SELECT CAST(v AS %s) AS v FROM read_parquet('%s'))", typ, file.Data.Path()), read("drawn"); got != want {
			t.Errorf("the file has %q\nwant %q", got, want)
		}
	}
	file.Data.Close()
}

func TestAVariantThatWouldChangeIsRefused(t *testing.T) {
	e := open(t)
	for _, value := range []string{"0.1::DECIMAL(4,1)", "[INTERVAL 1 DAY]"} {
		_, err := e.Make(t.Context(), Fragment{SQL: "SELECT (" + value + ")::VARIANT", Clock: e.Now()})
		if err == nil || !strings.Contains(err.Error(), "cast it to JSON or VARCHAR") {
			t.Errorf("a variant of %s gives %v", value, err)
		}
	}
}

// Checkpoints hold pieces in which a nested value is whole as text, or even declared as text.
func TestPiecesOfWholeTextAreReadBesideOthers(t *testing.T) {
	e := open(t)
	const state = `{'count': 2::UBIGINT, 'value': 9007199254740993::HUGEINT}`
	fresh := run(t, e, Fragment{SQL: "SELECT " + state + " AS state, {'INTERVAL': [1, NULL]} AS named, row(1, 'a') AS pair"})
	stored := run(t, e, Fragment{SQL: "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM fresh", Inputs: []Input{fresh.Input("fresh")}})
	copy(stored.Columns[:2], fresh.Columns)
	got := text(t, e, "SELECT DISTINCT state.value, named.INTERVAL[1], pair, count(*) OVER () FROM state", United("state", []*Piece{stored, fresh}))
	if want := "9007199254740993,1,(1, a),2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// storeSample returns the values as the column v of an input named sample.
func storeSample(t *testing.T, e *Engine, sample sqlgen.Sample) Input {
	_, err := e.worker.Exec("CREATE OR REPLACE TABLE drawn (v " + sample.Type + ")")
	must(t, err)
	for _, value := range sample.Values {
		_, err := e.worker.Exec("INSERT INTO drawn SELECT " + value)
		must(t, err)
	}
	columns, err := describe(t.Context(), e.worker, "drawn")
	must(t, err)
	return Input{"sample", columns, "FROM drawn"}
}
