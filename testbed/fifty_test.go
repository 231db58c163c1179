//go:build cgo

package testbed

import (
	"fmt"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/bench/drive"
)

// BenchmarkFiftyNodes starts whole agents all at once, each with a shard that holds its
// number. They have converged when each has met all the others and holds their adverts.
func BenchmarkFiftyNodes(b *testing.B) {
	topology := Topology{Dir: b.TempDir(), Default: Shape{Delay: 4 * time.Millisecond, Rate: 20e6}}
	for i := 1; i <= 50; i++ {
		name := fmt.Sprint("n", i)
		write(b, topology.Dir, name+".csv", fmt.Sprintf("n\n%d\n", i))
		topology.Nodes = append(topology.Nodes, Node{Name: name, Config: fmt.Sprintf("tables.t.path = '%s.csv'", name)})
	}
	for b.Loop() {
		c, err := Up(b.Context(), topology, Options{NoDaemons: true})
		must(b, err)
		b.Cleanup(func() { must(b, c.Close()) })
		client, err := api.NewClient(c.Dir("n25"))
		must(b, err)
		start := time.Now()
		must(b, c.Start(b.Context()))
		b.ReportMetric(time.Since(start).Seconds(), "s-to-converge")

		start = time.Now()
		got, err := drive.Rows(b.Context(), client, api.QueryRequest{SQL: "SELECT count(*), count(DISTINCT _node), sum(n) FROM t"})
		must(b, err)
		b.ReportMetric(time.Since(start).Seconds(), "s-to-answer")
		if fmt.Sprint(got) != "[[50 50 1275]]" {
			b.Errorf("got %v", got)
		}
		must(b, c.Stop())
	}
}
