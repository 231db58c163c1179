//go:build cgo

package coordinator_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/sqlparam"
	"github.com/edged/edged/privacy"
)

const airSection = "[streams.air]\ntime = 'ts'\nschema = { ts = 'TIMESTAMP', k = 'VARCHAR', v = 'DOUBLE' }\n"

// record stores so many events in the stream air.
func (n *node) record(count int, event func(i int) (at time.Time, k string)) {
	n.t.Helper()
	w := n.streams.Get("air").Writer("test")
	var batch [][]byte
	for i := range count {
		at, k := event(i)
		batch = append(batch, fmt.Appendf(nil, `{"ts":%q,"k":%q,"v":%d}`, at.UTC().Format(time.RFC3339Nano), k, i%1000))
		if len(batch) == 5000 || i == count-1 {
			must(n.t, w.Append(n.t.Context(), ingest.Results{Events: batch}))
			must(n.t, w.Sync(n.t.Context()))
			batch = nil
		}
	}
}

// answer returns the rows of a request, and its warnings.
func (n *node) answer(req query.Request) (rows, warnings string) {
	n.t.Helper()
	result, err := n.Query(n.t.Context(), req)
	must(n.t, err)
	warnings = strings.Join(result.Warnings, "\n")
	a, err := collect(result)
	must(n.t, err)
	return flat(a), warnings
}

func TestRecentEventsAreFoundInEveryZone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	for _, n := range c.nodes {
		n.configure(airSection)
		n.record(3, func(i int) (time.Time, string) { return time.Now().Add(time.Duration(i-2) * time.Hour), "roof" })
	}
	c.settle()
	a := c.node("a")
	for _, zone := range []string{"UTC", "Asia/Shanghai", "America/New_York"} {
		for sql, want := range map[string]string{
			"SELECT count(*) FROM air WHERE ts > now() - INTERVAL 10 MINUTES":                            "2",
			"SELECT count(*) FROM air WHERE _time < now() - INTERVAL 30 MINUTES":                         "4",
			"SELECT count(*) FROM air WHERE _arrived > now() - INTERVAL 10 MINUTES AND _time = ts":       "6",
			"SELECT count(*) FROM air x, air y WHERE x.ts > now() - INTERVAL 1 MINUTE AND y.ts < now()":  "12",
			"SELECT count(*) FROM air WHERE ts > now() + INTERVAL 1 DAY AND ts < now()":                  "0",
			"SELECT now() - max(ts) BETWEEN INTERVAL 0 SECONDS AND INTERVAL 10 MINUTES, min(k) FROM air": "true,roof",
		} {
			if got, warnings := a.answer(query.Request{SQL: sql, Zone: zone}); got != want || warnings != "" {
				t.Errorf("in %s, %s gives %s and %q, and not %s", zone, sql, got, warnings, want)
			}
		}
	}
	since := time.Now().Add(-90 * time.Minute).Format(time.RFC3339)
	params := []sqlparam.Param{{Type: "TIMESTAMP WITH TIME ZONE", Value: &since}}
	if got, _ := a.answer(query.Request{SQL: "SELECT count(*) FROM air WHERE ts >= $1", Params: params, Zone: "Asia/Shanghai"}); got != "4" {
		t.Errorf("a parameter finds %s events", got)
	}
	_, err := a.Query(t.Context(), query.Request{SQL: "FROM air JOIN (SELECT now() AS ts) USING (ts)", Zone: "Asia/Shanghai"})
	wantFault(t, err, fault.Invalid, "hold UTC")

	// The plan is used again, and its range moves on.
	const past = "SELECT count(*) FROM air WHERE ts <= now()"
	a.gives(past, "6")
	a.record(1, func(int) (time.Time, string) { return time.Now(), "roof" })
	a.gives(past, "7")
}

func TestTheHiddenTimesHaveTheLabelOfTheTimeColumn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "owner", Level: 2}, privacy.Member{Name: "guest"})
	c.node("owner").configure(airSection + "level = 0\ncolumns.ts.level = 2\n")
	c.node("owner").record(1, func(int) (time.Time, string) { return time.Now(), "roof" })
	c.settle()
	guest := c.node("guest")
	guest.gives("SELECT k, _node FROM air", "roof,owner")
	guest.gives("SELECT k FROM (SELECT k, _time FROM air)", "roof")
	guest.fails("SELECT _time FROM air", fault.Refused, "[streams.air.columns.ts]")
	guest.fails("SELECT k FROM air WHERE _arrived < now()", fault.Refused, "column _arrived")
	c.node("owner").gives("SELECT _time <= _arrived FROM air", "true")
}

func TestAQueryThatReachesPastRetentionIsWarned(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "owner", Level: 2}, privacy.Member{Name: "guest"})
	owner := c.node("owner")
	owner.configure(airSection + "level = 0\ncolumns.ts.level = 2\nretain_size = '1MB'\n")
	c.settle()
	start, r := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), rand.New(rand.NewPCG(1, 2))
	stored := 0
	meshtest.Eventually(t, "retention has dropped some events", func() bool {
		owner.record(2000, func(i int) (time.Time, string) {
			return start.Add(time.Duration(stored+i) * time.Second), fmt.Sprint(r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64())
		})
		stored += 2000
		got, _ := owner.answer(query.Request{SQL: "SELECT count(*) FROM air"})
		return got != fmt.Sprint(stored)
	})
	first, warnings := owner.answer(query.Request{SQL: "SELECT min(ts) FROM air"})
	if want := "on node owner, the events of stream air begin at " + first + " UTC"; !strings.Contains(warnings, want) {
		t.Errorf("the warning is %q, and not %q", warnings, want)
	}
	last := start.Add(time.Duration(stored-1) * time.Second).Format(time.DateTime)
	for condition, warned := range map[string]bool{"ts >= '" + last + "'": false, "ts >= '2020-01-01'": true, "ts < '" + last + "'": true} {
		if _, warnings := owner.answer(query.Request{SQL: "SELECT count(*) FROM air WHERE " + condition}); (warnings != "") != warned {
			t.Errorf("%s has the warnings %q", condition, warnings)
		}
	}
	if _, warnings := c.node("guest").answer(query.Request{SQL: "SELECT count(*) FROM air"}); !strings.Contains(warnings, "retention") || strings.Contains(warnings, "2020") {
		t.Errorf("one who may not read the times is told %q", warnings)
	}
}

// BenchmarkTheLastMinute asks for the same 6,000 events, at the end of a short log and of a long one.
func BenchmarkTheLastMinute(b *testing.B) {
	for _, events := range []int{100_000, 5_000_000} {
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			n := newCluster(b, plain("a")...).nodes[0]
			n.configure(airSection)
			end := time.Now().Truncate(time.Second)
			n.record(events, func(i int) (time.Time, string) {
				return end.Add(time.Duration(i+1-events) * 10 * time.Millisecond), fmt.Sprint("station", i%100)
			})
			sql := fmt.Sprintf("SELECT count(*), max(v) FROM air WHERE ts > TIMESTAMPTZ '%s' - INTERVAL 1 MINUTE", end.Format(time.RFC3339))
			for b.Loop() {
				n.gives(sql, "6000,999.0")
			}
		})
	}
}
