//go:build cgo

package stream

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push"
	"github.com/edged/edged/privacy"
)

func TestErrorsPointAtTheUsersText(t *testing.T) {
	n := sources(t, 1)[0]
	n.write("t.csv", "k\na\n")
	n.configure(section("s") + "[tables.t]\npath = 't.csv'")
	for sql, want := range map[string]string{
		"SELECT RSTREAM k,\n  w FROM s [RANGE 1 HOUR]":                     `line 2, column 3: Referenced column "w" not found`,
		"SELECT k FROM s [ROWS 5] WHERE (":                                 "line 1, column 32",
		"SELECT window_end FROM s [NOW]":                                   "line 1, column 8: there is no window_end here",
		"SELECT k FROM s [RANGE 5 PARSECS]":                                "line 1, column 26: a unit of time is missing",
		"SELECT k FROM t [NOW]":                                            `line 1, column 15: the cluster has no stream "t"`,
		"SELECT k FROM t":                                                  "reads no stream",
		"FROM s [NOW], nothing":                                            `line 1, column 15: the cluster has no table "nothing"`,
		"FROM s [SESSION 1 HOUR BY device]":                                `names "device", which is no column of stream s`,
		"FROM s [RANGE 1 DAY SLIDE 1 DAY ZONE 'Mars/Gale']":                "there is no zone 'Mars/Gale'",
		"FROM s [NOW] a, s [RANGE 1 DAY SLIDE 1 DAY] b":                    "line 1, column 17: one window has a SLIDE and another does not",
		"SELECT DSTREAM k FROM s [RANGE 1 DAY SLIDE 1 DAY]":                "line 1, column 8: a window that closes",
		"FROM s [RANGE 1 DAY SLIDE 1 DAY], s [RANGE 1 DAY SLIDE 1 HOUR] b": "do not close together",
	} {
		n.refuses(sql, fault.Invalid, want)
	}
	_, err := n.Queries.Query(t.Context(), query.Request{SQL: "FROM s [NOW]"})
	wantFault(t, err, fault.Invalid, "edged watch")
}

// A stream's columns and alias may be named like those of the statements that are written around them.
func TestNoNameIsTaken(t *testing.T) {
	t.Parallel()
	n := newCluster(t, plain("home")...)[0]
	n.configure(`[streams."the state"]` + "\n" + `time = "t"` + "\nlateness = '0s'\n" + `schema = { t = "TIMESTAMP", n = "INTEGER", status = "VARCHAR", "k'0" = "DOUBLE", window_end = "VARCHAR" }`)
	n.publish("the state", `{"t":"2020-01-01T00:00:01Z","n":7,"status":"up","k'0":1.5,"window_end":"x"}`, `{"t":"2020-01-01T00:01:00Z"}`)
	for sql, want := range map[string]string{
		`SELECT status, sum(n), avg(t."k'0"), second(window_end) FROM "the state" t [RANGE 5 SECONDS SLIDE 5 SECONDS] WHERE status = 'up' GROUP BY ALL`: "up,7,1.5,5",
		`SELECT ISTREAM(dealt.* EXCLUDE (t)) FROM "the state" [PARTITION BY "k'0" ROWS 1] AS dealt WHERE _node = 'home'`:                                "7,up,1.5,x",
	} {
		n.watch(t, sql).gives(want)
	}
}

func TestAStateTooLargeForMemorySpills(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	n.stop()
	n.Memory = 6 << 20
	n.start()
	const keys = 60_000
	counts := n.watch(t, "SELECT count(*) FROM (SELECT k FROM s GROUP BY k HAVING count(*) = 2) HAVING count(*) % 30000 = 0")
	last := n.watch(t, "SELECT sum(v) FROM s [ROWS 70000] HAVING sum(v) % 60000 = 0")
	for round := range 2 {
		for chunk := range slices.Chunk(vector.All(keys), 5000) {
			var events []string
			for _, i := range chunk {
				events = append(events, eventAt(second(round).Add(time.Duration(i)*time.Microsecond), fmt.Sprint("key number ", i), 1+round))
			}
			n.publish("s", events...)
		}
	}
	n.publish("s", event(3, "end", 1))
	counts.gives("30000|60000")
	last.gives("60000|120000")
	if size := counts.runner.board.read(); size.Failed > 0 || size.Events < 2*keys {
		t.Errorf("it has %+v", size)
	}
	counts.stop()
	if counts.largest == 0 || counts.largest > int64(n.Memory) {
		t.Errorf("its state took %d bytes of memory", counts.largest)
	}
}

func TestAResultTooLargeFailsAlone(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	n.Memory = 100_000
	greedy, modest := n.watch(t, "SELECT RSTREAM v FROM s"), n.watch(t, "SELECT RSTREAM count(*) FROM s")
	var events []string
	for i := range 4000 {
		events = append(events, event(1, "a", i))
	}
	n.publish("s", append(events, event(2, "a", 0))...)
	greedy.fails(fault.Failed, "outgrown its share of memory_limit", "GROUP BY")
	modest.gives("4000")
}

func TestAnExpressionThatFailsOnAnEventStopsNoQuery(t *testing.T) {
	c := sources(t, 2, "idle = '1h'")
	const window = " FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS]"
	want := map[string]string{
		"SELECT v FROM s [NOW] WHERE CAST(k AS INTEGER) > 5":           "1|3",
		"SELECT CAST(k AS INTEGER) FROM s":                             "7|9|0",
		"SELECT sum(CAST(k AS INTEGER))" + window:                      "16",
		"SELECT CAST(k AS INTEGER), count(*)" + window + " GROUP BY k": "7,1|9,1",
		"SELECT CAST(max(k) AS INTEGER) FROM s [ROWS 1]":               "7|9",
		// These need the general operator.
		"SELECT median(CAST(k AS INTEGER))" + window:                                                           "8.0",
		"SELECT v, median(CAST(k AS INTEGER)) FROM s [PARTITION BY v ROWS 3] GROUP BY v":                       "1,7.0|3,9.0",
		"SELECT lag(CAST(k AS INTEGER), 1, 0) OVER (ORDER BY ts)" + window:                                     "0|7",
		"SELECT CAST(k AS INTEGER), median(v)" + window + " GROUP BY k":                                        "7,1.0|9,3.0",
		"SELECT median(CAST(k AS INTEGER)) FILTER (v <> 2)" + window:                                           "8.0",
		"SELECT CASE WHEN count(*) > 1 THEN median(CAST(k AS INTEGER)) END" + window:                           "8.0",
		"WITH a AS (SELECT *" + window + "), b AS (SELECT k AS t FROM a) SELECT median(CAST(t AS INT)) FROM b": "8.0",
		"SELECT median(v)" + window + " JOIN range(10) r(i) ON i = CAST(k AS INTEGER)":                         "2.0",
		"SELECT median(CAST(k AS INTEGER)) FROM range(5) r(i) LEFT JOIN " + window[6:] + " ON i = v":           "8.0",
	}
	neighbour := c[0].watch(t, "SELECT v FROM s WHERE v > 1")
	c[1].publish("s", event(1, "7", 1), event(2, "seven", 2), event(3, "9", 3), event(11, "0", 0))
	c[0].configure("")
	c.settle()
	for sql, rows := range want {
		w := c[0].watch(t, sql)
		w.gives(rows)
		w.warns("1 so far: CAST(")
		w.warns("'seven'")
		if told := strings.Join(w.warnings, "\n"); regexp.MustCompile(`\bc\d\b|edged#|LINE`).MatchString(told) {
			t.Errorf("%s\nis told %s", sql, told)
		}
	}
	neighbour.gives("2|3")

	// No source can try these, so the home finds the event.
	for sql, rows := range map[string]string{
		"SELECT median(v)" + window + " JOIN range(10) r(i) ON i = k":                                      "2.0",
		"SELECT v, u" + window + ", LATERAL (SELECT CAST(k AS INTEGER) AS u)":                              "1,7|3,9",
		"SELECT v, value" + window + ", json_each(k)":                                                      "1,7|3,9",
		"SELECT median(CAST(k AS INTEGER)) FROM (SELECT DISTINCT k FROM s)":                                "7.0|8.0",
		"SELECT v, median(CAST(k AS INTEGER)) FROM (SELECT DISTINCT v, k FROM s [ROWS 100]) GROUP BY v":    "1,7.0|3,9.0",
		"SELECT median(CAST(k AS INTEGER)) FROM (SELECT k" + window + " UNION ALL SELECT k" + window + ")": "8.0",
	} {
		w := c[0].watch(t, sql)
		w.warns("seven")
		w.await("it gives "+rows, func() bool { return len(w.results) >= len(strings.Split(rows, "|")) })
		if got := strings.TrimPrefix(w.rows(), "NULL|"); got != rows {
			t.Errorf("%s\ngives %s", sql, got)
		}
	}

	// A failure is no reason to take an event for one with no match.
	for sql, rows := range map[string]string{
		"SELECT v FROM s [NOW] ANTI JOIN range(8, 9) r(i) ON CAST(k AS INTEGER) >= i":                            "1|0",
		"SELECT v FROM s [NOW] WHERE NOT EXISTS (FROM range(8, 9) r(i) WHERE CAST(k AS INTEGER) >= i)":           "1|0",
		"SELECT v, coalesce(i, 0)" + window + " LEFT JOIN range(8, 9) r(i) ON CAST(k AS INTEGER) > i":            "1,0|3,8",
		"SELECT v, coalesce(i, 0)" + window + " LEFT JOIN range(8, 9) r(i) ON v <> 2 AND CAST(k AS INTEGER) > i": "1,0|2,0|3,8",
	} {
		c[0].watch(t, sql).gives(rows)
	}

	// An event stays if the query never works the expression out for it.
	for sql, rows := range map[string]string{
		"SELECT count(*), median(CASE WHEN v <> 2 THEN CAST(k AS INTEGER) END)" + window:                                            "3,8.0",
		"SELECT count(*), median(CASE WHEN i <> 2 THEN CAST(k AS INTEGER) END)" + window + " JOIN range(5) r(i) ON i = v":           "3,8.0",
		"SELECT CAST(k AS INTEGER), count(*) OVER ()" + window + " QUALIFY lag(v) OVER (ORDER BY ts) = 2":                           "9,3",
		"WITH w AS (FROM " + window[6:] + ") SELECT (SELECT count(*) FROM w), median(CAST(k AS INTEGER)) FROM w WHERE k <> 'seven'": "3,8.0",
	} {
		c[0].watch(t, sql).gives(rows)
	}
}

func TestAJoinedTableFollowsItsFile(t *testing.T) {
	testenv.Long(t)
	c := sources(t, 2, "idle = '1h'")
	declare := func(town string) {
		c[1].write("sites.csv", "k,town\na,"+town+"\n")
		c[1].configure("[tables.sites]\npath = 'sites.csv'")
		c.settle()
	}
	declare("Oslo")
	w := c[0].watch(t, "SELECT town FROM s [NOW] JOIN sites USING (k)")
	c[0].publish("s", event(1, "a", 1))
	w.gives("Oslo")
	declare("Bergen")
	meshtest.Eventually(t, "an event meets the new row", func() bool {
		c[0].publish("s", event(2, "a", 1))
		return strings.HasSuffix(w.rows(), "Bergen")
	})
}

func TestSourcesSendOnlyPanes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "home", Level: 1}, privacy.Member{Name: "north", Level: 1})
	c[0].write("limits.csv", "k,most\nk0,1\nk1,2\n")
	c[0].configure("[tables.limits]\npath = 'limits.csv'")
	c[1].configure(section("s", "lateness = '0s'", "idle = '1h'"))
	c.settle()
	var events []string
	for i := range 6000 {
		events = append(events, event(i/100, fmt.Sprint("k", i%3), i))
	}
	c[1].publish("s", append(events, event(999, "end", 0))...)
	w := c[0].watch(t, "SELECT most, count(*), avg(v) FROM s [RANGE 1 MINUTE SLIDE 20 SECONDS] JOIN limits USING (k) WHERE v >= 0 GROUP BY most")
	if got := w.upTo(second(900)); !strings.Contains(got, "|1,2000,2998.5|2,2000,2999.5|") {
		t.Errorf("got %s", got)
	}
	// Its parcels are summed up, at the latest when the subscription ends.
	c[1].stop()
	entries, _, err := c[1].audit.Entries()
	var rows int64
	for _, e := range entries {
		rows += e.Rows
	}
	// Three panes of three keys, and the last event, serve all five windows. A pane that is open when another is sent goes in two parts.
	if err != nil || rows < 10 || rows > 16 {
		t.Errorf("the source sent %d rows, %v", rows, err)
	}
}

func TestSampledAnswersKeepToTheirBounds(t *testing.T) {
	testenv.Long(t)
	c := sources(t, 2, "idle = '1h'")
	const windows = 150
	dice := rand.New(rand.NewPCG(1, 2))
	for _, n := range c {
		for window := range windows {
			var events []string
			// One stratum has nearly all the events, and another the largest values.
			for k, count := range []int{400, 40, 3} {
				for range count {
					events = append(events, event(window, fmt.Sprint("k", k), int(math.Pow(10, float64(k))*(100+30*dice.NormFloat64()))))
				}
			}
			n.publish("s", events...)
		}
		n.publish("s", event(999, "end", 0))
	}
	const list = "SELECT second(window_start) + 60 * minute(window_start), sum(v), avg(v), count(*) FILTER (v > 110) FROM s [RANGE 1 SECOND SLIDE 1 SECOND] %s GROUP BY ALL"
	numbers := func(sample string) (rows [][]float64) {
		w := c[0].watch(t, fmt.Sprintf(list, sample))
		for row := range strings.SplitSeq(w.upTo(second(900)), "|") {
			rows = append(rows, nil)
			for text := range strings.SplitSeq(row, ",") {
				n, _ := strconv.ParseFloat(text, 64)
				rows[len(rows)-1] = append(rows[len(rows)-1], n)
			}
		}
		if w.stop(); sample != "" {
			w.warns("the results are sampled")
		}
		return rows
	}
	exact, sampled := numbers(""), numbers("SAMPLE 10 PERCENT BY k")
	for column := 1; column <= 3; column++ {
		inside, differs := 0, 0
		for i, row := range sampled {
			if miss := math.Abs(row[column] - exact[i][column]); miss <= row[column+3] {
				inside, differs = inside+1, differs+min(int(math.Ceil(miss)), 1)
			}
		}
		t.Logf("column %d is inside its bound in %d of %d windows", column, inside, windows)
		if share := float64(inside) / windows; share < 0.89 || share > 0.995 || differs < windows/2 || len(sampled) != windows {
			t.Errorf("column %d is inside its bound in %d of %d windows, and inexact in %d", column, inside, len(sampled), differs)
		}
	}

	// A stratum's own count is known exactly, and a rare one is never missed.
	counts := c[0].watch(t, "SELECT k, count(*) FROM s [RANGE 1 SECOND SLIDE 1 SECOND] SAMPLE 1 PERCENT BY k GROUP BY k").upTo(second(900))
	for row := range strings.SplitSeq(counts, "|") {
		if !slices.Contains([]string{"k0,800", "k1,80", "k2,6"}, row[:strings.LastIndex(row, ",")]) || strings.Count(counts, "|") != 3*windows-1 {
			t.Fatalf("got %.200s", counts)
		}
	}
	plain := c[0].watch(t, "SELECT RSTREAM v FROM s [NOW] SAMPLE 1 PERCENT").upTo(second(900))
	if got, want := strings.Count(plain, "|"), 2*443*windows/100; got < want*9/10 || got > want*11/10 {
		t.Errorf("a sample of 1%% has %d rows, and not about %d", got, want)
	}
}

func TestARestrictedColumnReachesNoLowMember(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "kiosk"}, privacy.Member{Name: "clinic", Level: 2}, privacy.Member{Name: "doctor", Level: 2})
	kiosk, clinic, doctor := c[0], c[1], c[2]
	declare := func(labels string) {
		clinic.configure(section("s", "lateness = '0s'", "level = 0", labels))
		c.settle()
	}
	declare("columns.k.level = 2")
	clinic.publish("s", event(1, "secret", 7), event(11, "secret", 8))
	for _, sql := range []string{
		"FROM s [NOW]", "SELECT v FROM s WHERE k > 'a'", "SELECT count(*) FROM s [RANGE 1 DAY SLIDE 1 DAY] GROUP BY k", "SELECT v FROM s [PARTITION BY k ROWS 1]",
		"SELECT count(*) FROM s [SESSION 1 HOUR BY k]", "SELECT sum(v) FROM s [RANGE 1 DAY SLIDE 1 DAY] SAMPLE 5 PERCENT BY k",
	} {
		kiosk.refuses(sql, fault.Refused, "column k of stream s on node clinic", "[streams.s.columns.k]")
	}
	open := kiosk.watch(t, "SELECT v FROM (FROM s [NOW] LIMIT 9)")
	open.gives("7")
	doctor.watch(t, "SELECT k FROM s [NOW]").gives("secret|secret")

	// A node that skips the check of its own is stopped by the source.
	stolen := func(sql string) error {
		d, err := doctor.draft(t.Context(), Request{SQL: sql}, exchange.Bearer{}, compile.Options{})
		must(t, err)
		request := d.request(0, newShards([]string{"clinic"}), d.admission, exchange.Bearer{})
		request.Cursors[0] = d.heard[0][0].Cursor
		request.Cursors[0].Next = 2
		return kiosk.hub.Replay(t.Context(), request, nil, plan.Dawn, plan.Never, func(push.Update) error { return nil })
	}
	wantFault(t, stolen("SELECT k FROM s [NOW]"), fault.Refused)
	// Every window tells of the times, and so does a watermark.
	declare("columns.ts.level = 2")
	open.fails(fault.Refused, "level 2")
	kiosk.refuses("SELECT v FROM s [NOW]", fault.Refused, "column ts of stream s")
	wantFault(t, stolen("SELECT v FROM s [NOW]"), fault.Refused, "node clinic refuses")
	entries, _, err := clinic.audit.Entries()
	must(t, err)
	for _, e := range entries {
		if e.Allowed && e.To != "doctor" {
			t.Errorf("the clinic recorded %+v", e)
		}
	}
}

func TestQueriesAreCheckedAgainForANewLabelButNotForALongerLog(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "roof", Level: 1})
	c[0].configure(section("s", "level = 0"))
	compiled, err := c[0].compiler.Compile(t.Context(), "FROM s [NOW]", exchange.Bearer{}, compile.Options{})
	must(t, err)
	first := c[0].compiler.Key(t.Context(), exchange.Bearer{})
	c[0].publish("s", slices.Repeat([]string{event(1, "a", 1)}, 100)...)
	meshtest.Eventually(t, "the node offers the new count", func() bool {
		_, tables, err := c[0].Queries.Tables(t.Context(), exchange.Bearer{})
		return err == nil && tables.Table("s").Parts[0].Copies[0].Rows == 128
	})
	if c[0].compiler.Key(t.Context(), exchange.Bearer{}) != first {
		t.Error("they would be checked again for a longer log")
	}
	c[0].configure(section("s", "level = 1"))
	admission, err := c[0].compiler.Admit(t.Context(), compiled, exchange.Bearer{})
	if err != nil || admission.Provenance.Label.Level != 1 || c[0].compiler.Key(t.Context(), exchange.Bearer{}) == first {
		t.Errorf("its label is still %v, or the key is the same: %v", admission.Provenance.Label, err)
	}
}
