package cql

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/plan"
)

func TestWindowsAreTakenOut(t *testing.T) {
	const minute, hour = 60e6, 3600e6
	for text, want := range map[string]plan.Window{
		"[RANGE 10 MINUTES]":                             {Kind: plan.Sliding, Size: 10 * minute},
		"[range 1.5 hour slide 30 Minutes]":              {Kind: plan.Hopping, Size: 90 * minute, Slide: 30 * minute},
		"[RANGE 1 DAY SLIDE 1 DAY ZONE 'Asia/Shanghai']": {Kind: plan.Hopping, Size: 24 * hour, Slide: 24 * hour, Zone: "Asia/Shanghai"},
		`[SESSION 5 MINUTES BY device, "a ""b"""]`:       {Kind: plan.Session, Size: 5 * minute, By: []string{"device", `a "b"`}},
		"[ ROWS /* many */ 1_000 ]":                      {Kind: plan.Rows, Size: 1000},
		"[PARTITION BY clerk ROWS 5]":                    {Kind: plan.Rows, Size: 5, By: []string{"clerk"}},
		"[NOW] SAMPLE 0.5 PERCENT BY städte":             {Kind: plan.Sliding, Size: 1, Percent: 0.5, Stratum: "städte"},
		"[UNBOUNDED] SAMPLE 10%":                         {Percent: 10},
		"[RANGE UNBOUNDED]":                              {},
	} {
		s, err := Parse("SELECT RSTREAM(a, (b)) FROM air " + text + " x")
		if want.Text = text; err != nil || len(s.windows) != 1 || !reflect.DeepEqual(s.windows[0].Window, want) || s.selects[0].emit != plan.Rstream {
			t.Errorf("%s gives %+v, %v", text, s, err)
		} else if got := strings.Join(strings.Fields(strings.Replace(s.SQL, "/* many */", "", 1)), " "); got != "SELECT a, (b) FROM air x" {
			t.Errorf("%s leaves %q", text, got)
		}
	}
}

func TestPlainSQLIsLeftAlone(t *testing.T) {
	for _, sql := range []string{
		"SELECT [range(3)], a[rows], b[rows - 1], [now()], c[session] FROM t", "SELECT istream, rstream FROM t", "SELECT dstream FROM t sample",
		"SELECT 'air [NOW]', $$ s [NOW] $$, \"s [NOW]\" -- s [NOW]", "SELECT istream.a FROM istream", "[", "a [",
	} {
		if s, err := Parse(sql); err != nil || s.SQL != sql || s.IsContinuous() {
			t.Errorf("%s gives %+v, %v", sql, s, err)
		}
	}
}

func TestEachProblemHasItsPlace(t *testing.T) {
	// The ^ stands where the problem is.
	for marked, want := range map[string]string{
		"s [RANGE ^TEN MINUTES]":                            "a number is missing",
		"s [RANGE ^10m]":                                    "a space between",
		"s [RANGE 1 ^MONTH]":                                "a unit of time",
		"s [RANGE ^0 SECONDS]":                              "from 1 millisecond",
		"s [RANGE ^99999999999999999999999 DAYS]":           "3,660 days",
		"s [RANGE 1 HOUR^":                                  "] is missing",
		"s [ROWS ^1.5]":                                     "whole number",
		"s [PARTITION BY ^5 ROWS 5]":                        "a column's name",
		"s [RANGE 1 DAY SLIDE 1 DAY ZONE ^UTC]":             "single quotes",
		"s ^[RANGE 1 DAY ZONE 'UTC']":                       "with a SLIDE",
		"s ^[RANGE 1 DAY SLIDE 1 SECOND]":                   "10,000 times",
		"s ^[RANGE 90 MINUTES SLIDE 90 MINUTES ZONE 'UTC']": "a change of the clocks",
		"s [NOW] SAMPLE ^101 PERCENT":                       "at most 100",
		"s [NOW] SAMPLE 10 ^ROWS":                           "PERCENT is missing",
	} {
		_, err := Parse(strings.Replace(marked, "^", "", 1))
		if p, ok := errors.AsType[*sqltree.Problem](err); !ok || p.Position != strings.Index(marked, "^") || !strings.Contains(p.Message, want) {
			t.Errorf("%s gives %#v", marked, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`SELECT ISTREAM(a) FROM s [RANGE 1.5 HOURS SLIDE 1 HOUR ZONE 'UTC'] SAMPLE 1% BY "a""b", t [PARTITION BY a, b ROWS 2], u [SESSION 1 DAY]`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if p, ok := errors.AsType[*sqltree.Problem](err); err != nil && (!ok || p.Position < 0 || p.Position > len(text)) {
			t.Fatalf("%#v", err)
		}
		for i := range len(text) {
			if s.SQL[i] != text[i] && s.SQL[i] != ' ' {
				t.Fatalf("it became %q", s.SQL)
			}
		}
	})
}
