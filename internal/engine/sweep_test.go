//go:build cgo

package engine

import (
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"testing"
)

func TestASweepDropsTheRecordsOfFreedBuffersAndNothingElse(t *testing.T) {
	t.Parallel()
	for name, tables := range map[string]string{
		"no tables": "CREATE VIEW t AS SELECT range AS i FROM range(300000)",
		"tables":    "ATTACH ':memory:' AS p (COMPRESS); CREATE TABLE p.a AS SELECT range AS i FROM range(200000); CHECKPOINT p; CREATE TABLE b AS FROM range(200000, 300000); CREATE VIEW t AS FROM p.a UNION ALL FROM b",
	} {
		t.Run(name, func(t *testing.T) {
			opts := Options{Scratch: t.TempDir(), Memory: 64 << 20, Log: slog.New(slog.DiscardHandler)}
			// As in Open, one thread assembles and sweeps, and others do the work.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			e, err := assemble(opts)
			must(t, err)
			defer e.Close()
			ask := func(sql string) (value string) {
				asked := make(chan error)
				go func() { asked <- e.worker.QueryRow("SELECT CAST((" + sql + ") AS VARCHAR)").Scan(&value) }()
				must(t, <-asked)
				return value
			}
			dead := func() (records int) {
				must(t, e.worker.QueryRow("SELECT sum(dead_nodes)::BIGINT FROM duckdb_eviction_queues()").Scan(&records))
				return records
			}
			const settings = "current_setting('memory_limit') || current_setting('temp_directory')"
			_, err = e.worker.Exec(tables)
			must(t, err)
			before := ask(settings)
			for i := range 30 {
				ask(fmt.Sprintf("SELECT count(DISTINCT a.i %% 1000) FROM t a JOIN t b ON a.i = b.i + %d WHERE a.i < 9000", i))
			}
			if n := dead(); n < 200 {
				t.Fatalf("the joins left only %d records", n)
			}
			must(t, e.sweeper.sweep(t.Context(), mostWalks))
			// Each thread has its own part of a queue, in which as many may stay as there are live ones.
			if n := dead(); n > 50 {
				t.Errorf("%d records are left", n)
			}
			spilled, _ := os.ReadDir(opts.Scratch)
			if after, sum := ask(settings), ask("SELECT sum(i) FROM t"); after != before || sum != "44999850000" || len(spilled) > 0 {
				t.Errorf("the settings are %s and were %s; the sum is %s; %d files were spilled", after, before, sum, len(spilled))
			}
			// It can still spill, and a sweep then leaves it able to.
			for range 2 {
				if got := ask("SELECT count(*) FROM (SELECT DISTINCT hash(range), range FROM range(3000000))"); got != "3000000" {
					t.Errorf("got %s", got)
				}
				must(t, e.sweeper.sweep(t.Context(), mostWalks))
			}
		})
	}
}
