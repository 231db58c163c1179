//go:build cgo

package coordinator_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/query"
)

// It is not parallel, since it counts what the whole process holds.
func TestQueriesLeaveNothingBehindHoweverTheyEnd(t *testing.T) {
	c := newCluster(t, plain("a", "b", "c")...)
	c.spread("t", "SELECT i AS k, 'v' || i AS v FROM range(3000) r(i)", "a", "b", "c")
	const rounds, join = 40, "SELECT count(*) FROM t x JOIN t y ON x.k = y.k + 1"
	mix := func(rounds int) {
		for i := range rounds {
			n := c.nodes[i%3]
			if got, p, err := n.askSkewed(join, i%4); err != nil || flat(got) != "2999" {
				t.Fatalf("got %q, %v\n%v", flat(got), err, p)
			}
			n.fails("SELECT sum(CAST(v AS INTEGER)) FROM t", fault.Failed, "Could not convert")
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Millisecond/2)
			if result, err := n.Query(ctx, query.Request{SQL: join}); err == nil {
				result.Close()
			}
			cancel()
		}
		c.quiesce()
	}
	held := func() (goroutines, descriptors int) {
		open, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return runtime.NumGoroutine(), len(open)
	}
	mix(3)
	// A collection would close a forgotten file, and hide the leak.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	goroutines, descriptors := held()
	mix(rounds)
	// Gossip and tunnels come and go, but one leak in each round would pass the margin.
	meshtest.Eventually(t, "all that the queries held is freed", func() bool {
		g, d := held()
		return g < goroutines+rounds/2 && d <= descriptors
	})
	for _, n := range c.nodes {
		meshtest.Eventually(t, "no run is left", func() bool { return n.site.Running() == 0 && n.QueueLength() == 0 })
		if left, err := os.ReadDir(filepath.Join(n.dir, "scratch")); err != nil || len(left) > 0 {
			t.Errorf("node %s has scratch files %v, %v", n.name(), left, err)
		}
	}
}
