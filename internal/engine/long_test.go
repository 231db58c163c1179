//go:build cgo

package engine

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

func TestALongAnswerKeepsItsOrder(t *testing.T) {
	t.Parallel()
	const rows = 300_000 // three row groups
	e := open(t)
	stored := run(t, e, Fragment{SQL: fmt.Sprintf("SELECT range AS i FROM range(%d)", rows), Encoding: ParquetFast})
	for _, sql := range []string{"FROM t", fmt.Sprintf("SELECT %d - i AS j FROM t ORDER BY j", rows-1)} {
		next := 0
		answer := run(t, e, Fragment{SQL: sql, Inputs: []Input{stored.Input("t")}, Encoding: Text, Long: true})
		must(t, answer.ReadText(func(row []*string) error {
			next++
			if *row[0] != strconv.Itoa(next-1) {
				return fmt.Errorf("%s: row %d is %s", sql, next, *row[0])
			}
			return nil
		}))
		if next != rows {
			t.Errorf("%s: got %d rows", sql, next)
		}
	}
}

func TestALongExportHasTheSameNamesTypesAndValues(t *testing.T) {
	t.Parallel()
	e := open(t)
	const sql = `SELECT 1::HUGEINT AS a, 1.50 AS "A", 'x'::ENUM('x', 'y') AS "b c", NULL AS d, {'e': [1::TINYINT, NULL]} AS e, INTERVAL 1 DAY AS f,
		TIMESTAMP_NS '2026-01-02 03:04:05.123456789' AS g, '{}'::JSON AS h, MAP {'k': 1::UTINYINT} AS i FROM range(3)`
	var got []string
	for _, long := range []bool{false, true} {
		file := "read_parquet('" + run(t, e, Fragment{SQL: sql, Encoding: Export, Long: long}).Data.Path() + "')"
		var all string
		must(t, e.worker.QueryRow("SELECT string_agg(typeof(r) || r::VARCHAR) FROM "+file+" r").Scan(&all))
		got = append(got, all)
	}
	if len(slices.Compact(got)) != 1 {
		t.Errorf("got %q", got)
	}
}
