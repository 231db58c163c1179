package selection

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/privacy"
)

func node(name string, speed float64) Node {
	return Node{Member: privacy.Member{Name: name}, Slots: 1, Speed: speed}
}

// summary prints each chosen node's capacity, and a dash for each rejected one.
func summary(verdicts []Verdict) string {
	var words []string
	for _, v := range verdicts {
		if v.chosen() {
			words = append(words, fmt.Sprintf("%s=%.4g", v.Node.Member.Name, v.Capacity))
		} else {
			words = append(words, "-"+v.Node.Member.Name)
		}
	}
	return strings.Join(words, " ")
}

func TestReasonsComeInOrder(t *testing.T) {
	r := Requirements{
		Label: privacy.Label{Level: 2}, Tags: []string{"a", "gpu"}, Arch: []string{"arm64", "amd64"},
		Memory: 512e6, MaxDelay: 20 * time.Millisecond, MinSpeed: 100,
	}
	n := Node{Member: privacy.Member{Tags: []string{"a"}}, Lacks: "is down", Arch: "arm", Memory: 512e6 - 1, RTT: 20_312 * time.Microsecond, Speed: 99.99, Load: 9, Temperature: 99}
	for _, step := range []struct {
		reason string
		mend   func()
	}{
		{"has level 0, below 2", func() { n.Member.Level = 2 }},
		{"is down", func() { n.Lacks = "" }},
		{"has no slots", func() { n.Slots = 1 }},
		{"has no tag gpu", func() { n.Member.Tags = r.Tags }},
		{"is arm, not arm64 or amd64", func() { n.Arch = "amd64" }},
		{"has 511 MB of memory, below 512 MB", func() { n.Memory = r.Memory }},
		{"has a round trip of 20.3ms, above 20ms", func() { n.RTT = r.MaxDelay }},
		{"has speed 99.9, below 100", func() { n.Speed = r.MinSpeed }},
		{"", func() {}},
	} {
		if got := Judge(r, n); got != step.reason {
			t.Errorf("got %q, want %q", got, step.reason)
		}
		step.mend()
	}
}

func TestSelect(t *testing.T) {
	with := func(n Node, change func(*Node)) Node { change(&n); return n }
	home := with(node("home", 10), func(n *Node) { n.Local, n.Rate = true, 1 })
	share := Requirements{MinShare: 0.5}
	for name, c := range map[string]struct {
		needs Requirements
		nodes []Node
		want  string
	}{
		"none":                    {share, nil, ""},
		"alone":                   {share, []Node{node("a", 1)}, "a=1"},
		"weak peer":               {share, []Node{node("a", 4), home}, "home=10 -a"},
		"at the bound":            {share, []Node{node("a", 5), home}, "home=10 a=5"},
		"weak initiator":          {share, []Node{node("a", 100), home}, "a=100 home=10"},
		"one boaster":             {share, []Node{node("a", 1e9), node("b", 10), home}, "a=1e+09 b=10 home=10"},
		"the unsuitable set none": {share, []Node{with(node("a", 100), func(n *Node) { n.Lacks = "is down" }), node("b", 1)}, "b=1 -a"},
		"load and heat only rank": {share, []Node{with(node("a", 10), func(n *Node) { n.Load, n.Temperature = 2, 90 }), home}, "home=10 a=0.625"},
		"cooler first":            {share, []Node{with(node("a", 1), func(n *Node) { n.Temperature = 79 }), node("b", 1)}, "b=1 a=1"},
		"slow link": {
			Requirements{UnitBytes: 1e6, UnitTime: 100 * time.Millisecond},
			[]Node{with(node("far", 99), func(n *Node) { n.Rate = 1e6 }), with(node("near", 20), func(n *Node) { n.Rate = 1e8 }), home},
			"near=20 home=10 far=1",
		},
	} {
		if got := summary(Select(c.needs, c.nodes)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnyFiguresGiveASoundRanking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	figures := []float64{math.NaN(), math.Inf(1), math.Inf(-1), -1, 0, 5e-324, 0.5, 1, 90, math.MaxFloat64}
	draw := func() float64 { return figures[random.IntN(len(figures))] }
	for range 5000 {
		r := Requirements{MinSpeed: draw(), MinShare: draw(), UnitBytes: draw(), UnitTime: time.Duration(random.Uint64())}
		nodes := make([]Node, 1+random.IntN(5))
		for i := range nodes {
			nodes[i] = Node{
				Member: privacy.Member{Name: fmt.Sprint(i)}, Local: i == 0, Slots: []int{-1, 1, 4, math.MaxInt}[random.IntN(4)],
				Speed: draw(), Load: draw(), Temperature: draw(), Rate: draw(), RTT: time.Duration(random.Uint64()),
			}
		}
		verdicts := Select(r, nodes)
		var gain float64
		for i, v := range verdicts {
			gain += v.Gain
			if !(v.Capacity >= 0) || math.IsInf(v.Capacity, 0) || i > 0 && v.Capacity > verdicts[i-1].Capacity {
				t.Fatalf("%+v", verdicts)
			}
		}
		slices.Reverse(nodes)
		if verdicts[0].chosen() && !(math.Abs(gain-1) < 1e-9) || summary(Select(r, nodes)) != summary(verdicts) {
			t.Fatalf("%+v gives %+v", r, verdicts)
		}
	}
}
