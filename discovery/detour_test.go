package discovery

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/privacy"
)

// snapshotOf has each link measured by its first end.
func snapshotOf(nodes int, layout []shapedLink, change func(*Snapshot)) Snapshot {
	s := Snapshot{links: map[string]linkRow{}}
	for i := range nodes {
		s.Nodes = append(s.Nodes, Node{Member: privacy.Member{Name: site(i)}, Alive: true})
		s.links[site(i)] = linkRow{}
	}
	slices.SortFunc(s.Nodes, func(a, b Node) int { return strings.Compare(a.Member.Name, b.Member.Name) })
	for _, l := range layout {
		s.links[site(l.a)][site(l.b)] = linkEstimate{RTT: l.RTT, Rate: l.Rate}
	}
	if change != nil {
		change(&s)
	}
	s.hops = sync.OnceValue(s.measuredHops)
	return s
}

func TestRouteTakesADetourOnlyIfItClearlyWins(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string
		bytes    float64
		change   func(*Snapshot)
		may      func(string) bool
		want     string
	}{
		"shorter and wider":       {from: "n4", to: "n0", bytes: 50e3, want: "n3"},
		"shorter":                 {from: "n4", to: "n0", want: "n3"},
		"wider, for much":         {from: "n4", to: "n2", bytes: 1e6, want: "n3", change: func(s *Snapshot) { s.links["n2"]["n3"] = linkEstimate{RTT: 40 * ms, Rate: 20 * mbit} }},
		"wider, for little":       {from: "n4", to: "n2", bytes: 1e3, change: func(s *Snapshot) { s.links["n2"]["n3"] = linkEstimate{RTT: 40 * ms, Rate: 20 * mbit} }},
		"about as good":           {from: "n0", to: "n3", bytes: 1e6},
		"the best is not allowed": {from: "n4", to: "n0", bytes: 50e3, may: func(via string) bool { return via != "n3" }, want: "n1"},
		"none is allowed":         {from: "n4", to: "n0", bytes: 50e3, may: func(string) bool { return false }},
		"the best is down":        {from: "n4", to: "n0", bytes: 50e3, change: func(s *Snapshot) { s.Nodes[3].Alive = false }, want: "n1"},
		"a hop is only declared":  {from: "n4", to: "n0", bytes: 50e3, change: func(s *Snapshot) { s.links["n0"]["n3"] = linkEstimate{RTT: ms, Declared: 1e9} }, want: "n1"},
		"direct is not measured":  {from: "n4", to: "n0", bytes: 50e3, change: func(s *Snapshot) { s.links["n0"]["n4"] = linkEstimate{RTT: time.Second} }},
		"to itself":               {from: "n4", to: "n4", bytes: 50e3},
		"to no member":            {from: "n4", to: "nobody", bytes: 50e3},
	} {
		s := snapshotOf(5, silos, c.change)
		via, link := s.Route(c.from, c.to, c.bytes, c.may)
		if via != c.want || via == "" && link != s.Link(c.from, c.to) {
			t.Errorf("%s: got %q, %v", name, via, link)
		}
	}
	if _, link := snapshotOf(5, silos, nil).Route("n4", "n0", 0, nil); link != (Link{30 * ms, 20 * mbit}) {
		t.Errorf("the detour is %v", link)
	}
	if via, _ := (Snapshot{}).Route("a", "b", 1, nil); via != "" {
		t.Errorf("an empty snapshot gave %q", via)
	}
}

// noisyLAN has estimates as far apart as busy CPUs make them.
func noisyLAN(nodes int) (layout []shapedLink) {
	random := rand.New(rand.NewPCG(1, 2))
	for a := range nodes {
		for b := range a {
			layout = append(layout, shapedLink{a, b, Link{time.Duration(1 + random.Int64N(int64(4*ms))), (70 + 5000*random.Float64()) * mbit}})
		}
	}
	return layout
}

func countDetours(s Snapshot, bytes float64) (detours int) {
	for _, from := range s.Nodes {
		for _, to := range s.Nodes {
			if via, _ := s.Route(from.Member.Name, to.Member.Name, bytes, nil); via != "" {
				detours++
			}
		}
	}
	return detours
}

func TestAFlatLANHasNoDetours(t *testing.T) {
	s := snapshotOf(50, noisyLAN(50), nil)
	for _, bytes := range []float64{0, 1e5, 1e10} {
		if n := countDetours(s, bytes); n != 0 {
			t.Errorf("%d detours for %v bytes", n, bytes)
		}
	}
}

func BenchmarkRouteAllPairsOf50(b *testing.B) {
	s := snapshotOf(50, noisyLAN(50), nil)
	for b.Loop() {
		s.hops = sync.OnceValue(s.measuredHops)
		countDetours(s, 1e5)
	}
}
