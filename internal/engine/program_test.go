//go:build cgo

package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
)

func TestOnlyScalarExpressionsOfTheInputsPass(t *testing.T) {
	t.Parallel()
	e := open(t)
	for sql, want := range map[string]string{
		"c0 + 1":                      "",
		"(c0) + (C0) -- a comment":    "",
		"NULL":                        "",
		"c0.abs()":                    "",
		"nullif(c0, 3)":               "",
		"CAST(random() AS BIGINT)":    "",
		"[c0, 1][1] + {'a': c0}.a":    "",
		"[x + 1 FOR x IN [c0]][1]":    "",
		"len(c0::VARCHAR::JSON->'a')": "",
		"list_transform([c0], lambda x: x + c0)[1]":            "",
		"day(age(make_timestamp(c0), make_timestamp(c0 + 1)))": "",

		"day(age(make_timestamp(c0)))":    "the clock",
		"epoch_us(now())":                 "the clock",
		"year(current_date)":              "the clock",
		"year(localtimestamp)":            "the clock",
		"year(ago(INTERVAL 1 DAY))":       "the clock",
		"(SELECT c0)":                     "a subquery",
		"sum(c0)":                         "an aggregate",
		"geomean(c0)":                     "a subquery",
		"row_number() OVER ()":            "a window",
		"unnest([c0])":                    "an unnest",
		"COLUMNS('c0')":                   "COLUMNS",
		"greatest(*COLUMNS(*))":           "COLUMNS",
		"#1":                              "position",
		"c1":                              "no input",
		"unnamed_subquery.c0":             "no input",
		"?":                               "parameter",
		"len(current_setting('threads'))": "closed to queries",
		"edged_take(c0)":                  "does not exist",
		"c0 / 2":                          "of type DOUBLE",
		"c0, c0":                          "not one expression",
		"c0,":                             "not one expression",
		"c0) + (c0":                       "syntax error",
		"c0), (c0":                        "syntax error",
		"c0 AS x":                         "syntax error",
		"c0 FROM t":                       "syntax error",
		"c0;":                             "syntax error",
		"c0; SELECT 1":                    "2 statements",
		"c0 /*":                           "rejected",
		"":                                "rejected",
	} {
		p := programOf(vector.Bigint, vector.Bigint, "c0", sql)
		err := e.CheckProgram(t.Context(), p)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", sql, err)
		}
		if err != nil {
			continue
		}
		if _, failed, err := e.Evaluator().Prepare(p).Eval(counting(1, 2)); err != nil || failed != nil {
			t.Errorf("%s passes, and then gives %v and %v", sql, failed, err)
		}
	}
}

func TestAProgramNeedsKnownTypesAndAZone(t *testing.T) {
	t.Parallel()
	e := open(t)
	for name, p := range map[string]vector.Program{
		"a nested input":     programOf(vector.Type{Name: "BIGINT[]"}, vector.Bigint),
		"the wrong form":     programOf(vector.Type{Name: "BIGINT", Form: vector.Text}, vector.Bigint),
		"too many digits":    programOf(vector.Type{Name: "DECIMAL(99,0)", Form: vector.Wide}, vector.Bigint),
		"a missing type":     {SQL: []string{"1"}},
		"a zone that is not": {Zone: "Mars/Olympus"},
	} {
		if e.CheckProgram(t.Context(), p) == nil {
			t.Errorf("a program with %s passes", name)
		}
	}
}
