//go:build cgo

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/testbed"
)

const (
	sumsStream = "[streams.sums]\nschema = { window_end = 'TIMESTAMP', station = 'VARCHAR', total = 'DOUBLE' }\n"
	sums       = "SELECT window_end, station, sum(pm25) AS total FROM air [RANGE 20 SECONDS SLIDE 10 SECONDS] GROUP BY ALL"
)

// round gives each source its next ten seconds of readings, from many stations.
func round(number int, sources ...*node) {
	for i, n := range sources {
		var events []string
		for j := range 100 {
			events = append(events, reading(10*number+j/10, fmt.Sprint("s", j%20), number+i+j))
		}
		n.feed(events...)
	}
}

// awaitSums waits for the results of so many rounds, and holds them to one query over all the events.
func (n *node) awaitSums(rounds int) {
	n.t.Helper()
	want := n.run("query", "--format", "csv", fmt.Sprintf(`SELECT window_end, station, sum(pm25) AS total
		FROM air, range(TIMESTAMP '2020-01-01', TIMESTAMP '2020-01-01' + INTERVAL %d SECONDS, INTERVAL 10 SECONDS) w(window_end)
		WHERE ts < window_end AND ts >= window_end - INTERVAL 20 SECONDS GROUP BY ALL ORDER BY ALL`, 10*rounds)).ok()
	var got string
	eventually(n.t, "the results are all there", func() bool {
		got = n.run("query", "--format", "csv", "FROM sums").ok()
		return strings.Count(got, "\n") >= strings.Count(want, "\n")
	})
	if got != want || strings.Count(want, "\n") < 10*rounds {
		n.t.Errorf("the stream has\n%swant\n%s", got, want)
	}
}

func TestKillsLeaveTheOutputAsInACalmRun(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, spec{name: "home", config: airStream + sumsStream}, spec{name: "north", config: airStream}, spec{name: "south", config: airStream})
	nodes[0].run("watch create", "sums", sums, "--into", "sums").ok()
	const rounds = 12
	dice := rand.New(rand.NewPCG(1, 2))
	for number := range rounds {
		round(number, nodes...)
		// The step for this round is now under way, or about to be.
		victim := nodes[number%len(nodes)]
		for range dice.IntN(12) {
			victim.status()
		}
		victim.kill()
		victim.start()
	}
	nodes[0].awaitSums(rounds)
}

// valley has three sources and a mast close together, and all far from the home.
func valley(t testing.TB, sourceConfig string) (*testbed.Cluster, map[string]*node) {
	names := []string{"home", "mast", "east", "west", "south"}
	topology := testbed.Topology{Default: testbed.Shape{Delay: 2 * time.Millisecond, Rate: 50e6}}
	for _, name := range names {
		config := map[string]string{"home": sumsStream, "mast": ""}
		text, ok := config[name]
		if !ok {
			text = sourceConfig
		}
		var rates string
		for _, other := range names[1:] {
			if other != name {
				rates += fmt.Sprintf("links.%s.rate = '%s'\n", other, map[bool]string{true: "500kbit", false: "50Mbit"}[name == "home"])
			}
		}
		topology.Nodes = append(topology.Nodes, testbed.Node{Name: name, Config: rates + text})
		if name != "home" {
			topology.Links = append(topology.Links, testbed.Link{A: "home", B: name, Shape: testbed.Shape{Delay: 20 * time.Millisecond, Rate: 500e3}})
		}
	}
	bed, err := testbed.Up(t.Context(), topology, testbed.Options{Dir: t.TempDir() + "/bed"})
	must(t, err)
	t.Cleanup(func() { bed.Close() })
	nodes := map[string]*node{}
	for _, name := range names {
		nodes[name] = &node{t: t, name: name, dir: bed.Dir(name)}
	}
	return bed, nodes
}

func TestAMergingNodeAndAPartitionChangeNoOutput(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	bed, nodes := valley(t, airStream)
	home, sources := nodes["home"], []*node{nodes["east"], nodes["west"], nodes["south"]}
	var merger string
	eventually(t, "the sources' rows are merged in the valley", func() bool {
		plan, err := home.client().Explain(t.Context(), api.ExplainRequest{QueryRequest: api.QueryRequest{SQL: sums}})
		must(t, err)
		i := slices.IndexFunc(plan.Fragments, func(f api.Fragment) bool { return slices.Contains(f.Steps, "merge") })
		merger = plan.Fragments[i].Site
		return merger != "home"
	})
	home.run("watch create", "sums", sums, "--into", "sums", "--final").ok()
	round(0, sources...)
	round(1, sources...)
	must(t, bed.Kill(merger))
	must(t, bed.Start(t.Context(), merger))
	round(2, sources...)
	home.awaitSums(3)

	must(t, bed.Cut("home"))
	round(3, sources...)
	round(4, sources...)
	eventually(t, "the list names the sources", func() bool {
		list, err := home.client().ListWatches(t.Context())
		return err == nil && list[0].State == "waiting" && len(list[0].Unreachable) == len(sources)
	})
	must(t, bed.Heal("home"))
	for _, n := range sources {
		home.awaitPeer(n.name, true)
	}
	round(5, sources...)
	eventually(t, "the query runs again", func() bool {
		list, err := home.client().ListWatches(t.Context())
		return err == nil && list[0].State == "running"
	})
	home.awaitSums(6)
}
