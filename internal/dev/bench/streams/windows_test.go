//go:build cgo

package streams

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/oracle"
)

// replayed are the keys of a stream whose events are of the past, and in order.
const replayed = "time = 'ts'\ntime_unit = 'us'\nlateness = '0s'\nidle = '1h'\nretain_size = '100GB'\n"

// past is when the events of a replay begin.
var past = time.Date(2025, time.March, 3, 6, 0, 0, 0, time.UTC)

// window is an aggregate by key over some kind of window.
type window struct {
	name, clause, aggregate string
	// batch gives the key k, the aggregate's value and the mean of v, for each row that the query emits.
	batch string
}

// changed keeps the rows of a query whose mean differs from the one before for their key.
func changed(query string) string {
	return "SELECT k, mean AS value, mean FROM (" + query + `)
		QUALIFY mean IS NOT NULL AND mean IS DISTINCT FROM lag(mean) OVER (PARTITION BY k ORDER BY ts)`
}

// windows has the tumbling one first.
var windows = []window{
	{"tumbling", "RANGE 1 MINUTE SLIDE 1 MINUTE", "avg(v)",
		"SELECT k, avg(v) AS value, avg(v) AS mean FROM events GROUP BY k, ts // 60_000_000"},
	{"hopping", "RANGE 10 MINUTES SLIDE 1 MINUTE", "avg(v)",
		"SELECT k, avg(v) AS value, avg(v) AS mean FROM events, range(10) hops(hop) GROUP BY k, ts // 60_000_000 + hop"},
	{"session", "SESSION 10 SECONDS BY k", "avg(v)", `
		WITH gaps AS (SELECT *, ts - lag(ts) OVER (PARTITION BY k ORDER BY ts) AS gap FROM events),
			sessions AS (SELECT *, count(*) FILTER (gap >= 10_000_000) OVER (PARTITION BY k ORDER BY ts) AS session FROM gaps)
		SELECT k, avg(v) AS value, avg(v) AS mean FROM sessions GROUP BY k, session`},
	{"unbounded", "UNBOUNDED", "count(*)",
		"SELECT k, count(*) OVER w AS value, avg(v) OVER w AS mean FROM events WINDOW w AS (PARTITION BY k ORDER BY ts)"},
	{"rows", "PARTITION BY k ROWS 5", "avg(v)",
		changed("SELECT k, ts, avg(v) OVER (PARTITION BY k ORDER BY ts ROWS 4 PRECEDING) AS mean FROM events")},
	{"sliding", "RANGE 10 MINUTES", "avg(v)", changed(`
		WITH changes AS (SELECT k, ts, v, 1 AS n FROM events UNION ALL SELECT k, ts + 600_000_000, -v, -1 FROM events)
		SELECT k, ts, sum(sum(v)) OVER w / nullif(sum(sum(n)) OVER w, 0) AS mean
		FROM changes GROUP BY k, ts WINDOW w AS (PARTITION BY k ORDER BY ts)`)},
}

// valueLimit is above every value but the last event's.
const valueLimit = 1000

// replay is a node and a DuckDB that hold the same events.
type replay struct {
	node   *loneNode
	db     *oracle.Oracle
	events int
}

// newReplay stores 500 events for each second, with keys at random. The values are whole, so that all sums are exact.
func newReplay(b *testing.B, binary string, events, keys int) replay {
	const spacing = 2 * time.Millisecond
	random := rand.New(rand.NewPCG(1, uint64(keys)))
	var text []byte
	for i := range events {
		v := random.IntN(valueLimit)
		if i == events-1 {
			v = valueLimit * events
		}
		text = fmt.Appendf(text, "{\"ts\":%d,\"k\":\"device-%d\",\"v\":%d}\n", past.Add(time.Duration(i)*spacing).UnixMicro(), random.IntN(keys), v)
	}
	file := filepath.Join(b.TempDir(), "events.jsonl")
	must(b, os.WriteFile(file, text, 0o600))
	r := replay{
		node:   startNode(b, binary, "[streams.events]\n"+replayed+"schema = { ts = 'TIMESTAMP', k = 'VARCHAR', v = 'DOUBLE' }\n"),
		db:     openOracle(b, "CREATE TABLE events AS FROM read_json('"+file+"', columns = {ts: 'BIGINT', k: 'VARCHAR', v: 'DOUBLE'})"),
		events: events,
	}
	r.node.publish("events", bytes.NewReader(text))
	r.node.publish("events", strings.NewReader(closers(past.Add(time.Duration(events)*spacing+time.Hour))))
	return r
}

// run replays the events through a window. With few, a HAVING passes only the rows that the last event is in.
func (r replay) run(b *testing.B, w window, few bool) (spent cost, rows int) {
	cql := fmt.Sprintf("SELECT k, %s AS value FROM events [%s] GROUP BY k", w.aggregate, w.clause)
	batch := "SELECT k, value FROM (" + w.batch + ")"
	if few {
		cql += fmt.Sprint(" HAVING avg(v) > ", valueLimit)
		batch += fmt.Sprint(" WHERE mean > ", valueLimit)
	}
	want, _ := batchAnswer(b, r.db, batch)
	daemon := process{b, r.node.pid}
	defer daemon.profile()()
	// Other work on the machine only ever adds time, so the best run counts.
	for i := range 3 {
		daemon.settle()
		before := daemon.cpu()
		run := r.node.watch(b, cql).await(want, nil)
		run.daemon -= before
		if i == 0 || run.daemon < spent.daemon {
			spent = run
		}
	}
	return spent, len(want) - 1
}

// BenchmarkWindows replays 500,000 events, times the size, through each kind of window. It reports the events for
// each second of the daemon's processor time, and the cost beside a tumbling window's. A window that does
// not close gives a row or two for each event, so each is run with all its results, and with few.
func BenchmarkWindows(b *testing.B) {
	binary := build(b)
	for _, keys := range []int{100, 10_000} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			r := newReplay(b, binary, scaled(500_000), keys)
			b.Run("all", func(b *testing.B) { r.compare(b, false) })
			b.Run("few", func(b *testing.B) { r.compare(b, true) })
		})
	}
}

func (r replay) compare(b *testing.B, few bool) {
	base, baseRows := r.run(b, windows[0], few)
	for i, w := range windows {
		b.Run(w.name, func(b *testing.B) {
			spent, rows := base, baseRows
			if i > 0 {
				spent, rows = r.run(b, w, few)
			}
			metrics{
				"events/cpu-s": float64(r.events) / spent.daemon.Seconds(),
				"x-tumbling":   spent.daemon.Seconds() / base.daemon.Seconds(),
				"daemon-ms":    milliseconds(spent.daemon),
				"client-ms":    milliseconds(spent.client),
				"rows":         float64(rows),
			}.report(b)
		})
	}
}
