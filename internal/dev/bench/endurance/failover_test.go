//go:build cgo

package endurance

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/testbed"
)

// BenchmarkFailover kills the copy that is being read, once a share of its rows has left it.
func BenchmarkFailover(b *testing.B) {
	for _, rows := range []int{300_000, 3_000_000} {
		b.Run(fmt.Sprintf("%drows", rows), func(b *testing.B) { failover(b, rows) })
	}
}

func failover(b *testing.B, rows int) {
	const sql = "SELECT sum(hash(x.text || y.salt) % 1000) FROM copied x, salted y"
	db, err := oracle.Open()
	must(b, err)
	defer db.Close()
	dir, copies := b.TempDir(), []string{"north1", "north2"}
	_, err = db.Exec(fmt.Sprintf(`CREATE TABLE copied AS SELECT md5(i::VARCHAR) AS text FROM range(%d) r(i); CREATE TABLE salted AS SELECT 'x' AS salt;
		COPY copied TO '%s'; COPY salted TO '%s'`, rows, filepath.Join(dir, "copied.parquet"), filepath.Join(dir, "salted.csv")))
	must(b, err)
	want, err := db.Ask(sql)
	must(b, err)
	// The label of salted keeps it at home, so all of copied must travel.
	topology := testbed.Topology{Dir: dir, Default: testbed.Shape{Delay: 20 * time.Millisecond, Rate: 20e6}}
	topology.Nodes = []testbed.Node{{Name: "home", Level: 1, Config: "tables.salted = { path = 'salted.csv', header = true }"}}
	for _, name := range copies {
		topology.Nodes = append(topology.Nodes, testbed.Node{Name: name, Config: "tables.copied = { path = 'copied.parquet', replica = 'north' }"})
	}
	c := benchtest.Up(b, topology, testbed.Options{})
	client, err := api.NewClient(c.Dir("home"))
	must(b, err)
	timed := func(b *testing.B) time.Duration {
		start := time.Now()
		if rows, err := ask(b.Context(), client, sql); err != nil || !slices.EqualFunc(rows, want.Rows, slices.Equal) {
			b.Errorf("got %v, %v; want %v", rows, err, want.Rows)
		}
		return time.Since(start)
	}
	for _, percent := range []int64{10, 50, 90} {
		b.Run(fmt.Sprintf("at%d%%", percent), func(b *testing.B) {
			var usual, worst time.Duration
			for b.Loop() {
				before := benchtest.Sent(b, c, "north1") + benchtest.Sent(b, c, "north2")
				usual = timed(b)
				sent := []int64{benchtest.Sent(b, c, "north1"), benchtest.Sent(b, c, "north2")}
				share := (sent[0] + sent[1] - before) * percent / 100
				took := make(chan time.Duration, 1)
				go func() { took <- timed(b) }()
				victim := ""
				for tick := time.Tick(5 * time.Millisecond); victim == ""; <-tick {
					if len(took) > 0 {
						b.Fatal("the query ended before its source was killed")
					}
					for i, name := range copies {
						if benchtest.Sent(b, c, name)-sent[i] > share {
							victim = name
						}
					}
				}
				must(b, c.Kill(victim))
				worst = max(worst, <-took-usual)
				must(b, c.Start(b.Context(), victim))
				// Until home no longer doubts it, the other copy would have no spare.
				<-time.After(10 * time.Second)
				benchtest.Settle(b, c)
			}
			b.ReportMetric(usual.Seconds(), "s-usual")
			b.ReportMetric(worst.Seconds(), "s-more-at-worst")
		})
	}
}
