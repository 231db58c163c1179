//go:build cgo

package compile

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

// rules are queries that users have thousands of, with a place for a number.
var rules = map[string]string{
	"filter": "SELECT 'rule %d' AS rule, k, -x FROM s [NOW] WHERE k = 'k%[1]d' AND x > %[1]d.5",
	"window": "SELECT %d AS rule, window_end, k, avg(x) AS x FROM s [RANGE 1 MINUTE SLIDE 10 SECONDS] GROUP BY ALL HAVING avg(x) > %[1]d AND count(*) > %[1]d",
	"join":   "SELECT label, v FROM s [NOW] JOIN limits USING (k) WHERE v * 2 BETWEEN 0 AND %d",
}

// programs lists those of a plan.
func programs(v reflect.Value) (found []vector.Program) {
	if p, ok := v.Interface().(vector.Program); ok {
		return append(found, p)
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return programs(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			found = append(found, programs(v.Index(i))...)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			found = append(found, programs(v.Field(i))...)
		}
	}
	return found
}

func TestQueriesThatDifferInConstantsShareTheirPrograms(t *testing.T) {
	t.Parallel()
	n := world(t)
	for name, rule := range rules {
		a, b := n.mustCompile(fmt.Sprintf(rule, 7)), n.mustCompile(fmt.Sprintf(rule, 12345))
		if x, y := programs(reflect.ValueOf(a)), programs(reflect.ValueOf(b)); len(x) == 0 || !reflect.DeepEqual(x, y) {
			t.Errorf("a %s has the programs %v and %v", name, x, y)
		}
		if x, y := a.Stages[0], b.Stages[0]; !reflect.DeepEqual(x.Tables, y.Tables) || name == "window" && !reflect.DeepEqual(x.Sources[0].Feed, y.Sources[0].Feed) {
			t.Errorf("these share too little:\n%s%s", a.Describe(), b.Describe())
		}
	}
	stored, err := wire.Marshal(n.mustCompile(fmt.Sprintf(rules["filter"], 12345)))
	if err != nil || len(stored) >= 1000 {
		t.Errorf("a filter is stored in %d bytes, %v", len(stored), err)
	}
}

func TestFinalReachesEveryFeed(t *testing.T) {
	t.Parallel()
	q, err := world(t).compile("FROM (SELECT v FROM s [ROWS 1], u [NOW]) [ROWS 2]", Options{Final: true})
	must(t, err)
	if slices.ContainsFunc(slices.Concat(q.Stages[0].Sources, q.Stages[1].Sources), func(s plan.Source) bool { return !s.Feed.Final }) {
		t.Error(q.Describe())
	}
}

// A stream's columns and alias may be named like those of the statements that are written around them.
func TestNoNameIsTaken(t *testing.T) {
	t.Parallel()
	n := newCluster(t, privacy.Member{Name: "home"})[0]
	n.configure(`[streams."the state"]
time = "t"
schema = { t = "TIMESTAMP", c1 = "INTEGER", c0 = "VARCHAR", "k'0" = "DOUBLE", window_end = "VARCHAR", "edged#1" = "INTEGER", _revision = "INTEGER", lot = "INTEGER" }`)
	n.publish("the state", 1, func(int) string {
		return `{"t":"2020-01-01T00:00:01Z","c1":7,"c0":"edged#2","k'0":1.5,"window_end":"x","edged#1":3,"_revision":9,"lot":4}`
	})
	for sql, want := range map[string]string{
		`SELECT c0, sum(c1), avg(t."k'0"), minute(window_end) FROM "the state" t [RANGE 1 MINUTE SLIDE 1 MINUTE] WHERE c0 || '' = 'edged#2' GROUP BY ALL`: "edged#2,7,1.5,1",
		`SELECT ISTREAM(result.* EXCLUDE (t)) FROM "the state" [PARTITION BY "k'0" ROWS 1] AS result WHERE "edged#1" + 1 = 4`:                             "7,edged#2,1.5,x,3,9,4",
		`SELECT _revision, list_transform([1], lambda c0: c0 + c1) FROM "the state" [NOW]`:                                                                "9,[8]",
		`SELECT sum(lot) FROM "the state" [RANGE 1 MINUTE SLIDE 1 MINUTE] SAMPLE 100 PERCENT`:                                                             "4,0",
	} {
		for _, general := range []bool{false, true} {
			q, err := n.compile(sql, Options{General: general})
			must(t, err)
			if got := n.answer(q, true); !slices.Equal(got, []string{want}) {
				t.Errorf("%s gives %q", sql, got)
			}
		}
	}
}

func TestASketchTravelsAsItsRegisters(t *testing.T) {
	t.Parallel()
	n := newCluster(t, privacy.Member{Name: "home"})[0]
	n.configure(streamS)
	n.publish("s", 12_000, func(i int) string { return fmt.Sprintf(`{"ts":"2020-01-01T00:00:00Z","k":"key %d","v":%[1]d}`, i) })
	for _, column := range []string{"k", "v"} {
		q := n.mustCompile("SELECT approx_count_distinct(" + column + ")" + tumbling)
		want, _ := n.ask("SELECT approx_count_distinct(" + column + ") FROM s")
		// The events come in two lots.
		if got, sent := n.answer(q, true), n.feed(&q.Stages[0].Sources[0], n.env(q)).Rows; !slices.Equal(got, want) || sent > 2*1024 {
			t.Errorf("%d rows give %v, and not %v", sent, got, want)
		}
	}
}

func TestSampledAnswersKeepToTheirBounds(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	n := newCluster(t, privacy.Member{Name: "home"})[0]
	n.configure(streamS)
	// Each second is a pane. One stratum has nearly all its events, and another the largest values.
	const panes, each = 150, 443
	dice := rand.New(rand.NewPCG(1, 2))
	n.publish("s", panes*each, func(i int) string {
		k := min(i%each/400, 1) + i%each/440
		return fmt.Sprintf(`{"ts":"2020-01-01T00:%02d:%02dZ","k":"k%d","v":%.0f}`, i/each/60, i/each%60, k, math.Pow(10, float64(k))*(100+30*dice.NormFloat64()))
	})
	const list = "SELECT minute(ts) * 60 + second(ts), sum(v), avg(v), count(*) FILTER (v > 110) FROM s %s GROUP BY ALL ORDER BY 1"
	number := func(row string, column int) float64 {
		f, err := strconv.ParseFloat(strings.Split(row, ",")[column], 64)
		must(t, err)
		return f
	}
	exact, _ := n.ask(fmt.Sprintf(list, ""))
	sampled := n.answer(n.mustCompile(fmt.Sprintf(list, "[RANGE 1 HOUR SLIDE 1 SECOND] SAMPLE 10 PERCENT BY k")), true)
	for column := 1; column <= 3; column++ {
		inside, inexact := 0, 0
		for i, row := range sampled {
			miss := math.Abs(number(row, column) - number(exact[i], column))
			if miss <= number(row, column+3) {
				inside, inexact = inside+1, inexact+min(int(math.Ceil(miss)), 1)
			}
		}
		if share := float64(inside) / panes; share < 0.89 || share > 0.995 || inexact < panes/2 {
			t.Errorf("column %d is inside its bound in %d of %d panes, and inexact in %d", column, inside, panes, inexact)
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	n := world(b)
	for name, rule := range rules {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				n.mustCompile(fmt.Sprintf(rule, i))
			}
		})
	}
}

func BenchmarkAdmit(b *testing.B) {
	n := world(b)
	q := n.mustCompile(fmt.Sprintf(rules["filter"], 1))
	for b.Loop() {
		_, err := n.Admit(b.Context(), q, exchange.Bearer{})
		must(b, err)
	}
}

func TestAClockKeyIsWhatAStageGroupsRanksOrJoinsBy(t *testing.T) {
	t.Parallel()
	n := world(t)
	for sql, want := range map[string]string{
		"SELECT k, v FROM @ WHERE v > 1":                                               "0 false",
		"SELECT k, avg(x) FROM @ GROUP BY k HAVING count(*) > 2":                       "1 true",
		"SELECT DISTINCT lower(k), v FROM @":                                           "2 true",
		"SELECT k, count(*) FROM (SELECT DISTINCT k, v FROM @) GROUP BY k":             "1 true",
		"SELECT k, v FROM @ QUALIFY row_number() OVER (PARTITION BY k ORDER BY v) = 1": "1 true",
		"SELECT k, max(label), sum(v) FROM @ JOIN limits USING (k) GROUP BY k":         "1 true",
		"SELECT label, sum(v) FROM @ JOIN limits USING (k) GROUP BY label":             "1 true",
		"SELECT k, sum(v) AS v FROM @ GROUP BY k ORDER BY v LIMIT 3":                   "1 true",
		"SELECT k, median(v) FROM @ GROUP BY k":                                        "1 true",
		"SELECT median(v), k AS key, lower(k) FROM @ WHERE v > 1 GROUP BY ALL":         "1 true",
		"SELECT k, median(v) FROM @ GROUP BY 1 ORDER BY 2 LIMIT 1":                     "1 true",
		"SELECT k, count(v) FROM limits LEFT JOIN @ USING (k) GROUP BY k":              "1 true",
		"SELECT k FROM limits l WHERE NOT EXISTS (FROM @ x WHERE x.k = l.k)":           "1 true",
		"SELECT v, label FROM @ JOIN limits USING (k)":                                 "1 false",
		"SELECT median(v) FROM @":                                                      "0 true",
	} {
		columns, meet := n.mustCompile(strings.Replace(sql, "@", "s [RANGE 1 MINUTE]", 1)).Stages[0].ClockKey()
		if got := fmt.Sprint(len(columns), meet); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}
