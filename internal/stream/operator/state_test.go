package operator

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// run gives a Continuous graph some changes to each source, all at one instant.
func run(t testing.TB, g *Graph, at int64, sources ...vector.Changes) vector.Changes {
	t.Helper()
	out, err := g.Step(Step{From: at, Upto: at + 1}, sources)
	must(t, err)
	return out
}

func negated(c vector.Changes) vector.Changes {
	c.Diff = slices.Clone(c.Diff)
	for i := range c.Diff {
		c.Diff[i] *= -1
	}
	return c
}

var pairTypes = []vector.Type{vector.Bigint, vector.Bigint}

// numbers returns rows that have one key, and each of some values.
func numbers(from, to int64) vector.Changes {
	c := vector.NewChanges(pairTypes)
	for n := from; n < to; n++ {
		addChange(&c, row{integer(7), integer(n)}, 0, 1)
	}
	return c
}

// stateful has a node of each kind whose state for one key is large, over two sources of pairTypes.
func stateful() map[string]plan.Node {
	distinct := callOf(plan.Count, vector.Bigint, 1)
	distinct.Distinct = true
	order := []plan.SortKey{{Column: 1}}
	return map[string]plan.Node{
		"max":      aggregateOf(0, pairTypes, []int{0}, callOf(plan.Max, vector.Bigint, 1)),
		"distinct": aggregateOf(0, pairTypes, []int{0}, distinct),
		"top":      {Inputs: []int{0}, Types: pairTypes, Rank: &plan.Rank{Order: order, Limit: 3}},
		"offset":   {Inputs: []int{0}, Types: pairTypes, Rank: &plan.Rank{Order: order, Offset: 5000, Limit: 15000}},
		"numbered": {Inputs: []int{0}, Types: append(pairTypes[:2:2], vector.Bigint), Rank: &plan.Rank{Order: order, Limit: 1 << 40, Numbered: true}},
		"inner":    joinOf(plan.Inner, []int{0}),
		"semi":     joinOf(plan.Semi, []int{0}),
		"anti":     joinOf(plan.Anti, []int{0}, plan.Term{Column: 1, Op: plan.Greater, Values: row{integer(9)}}),
	}
}

func TestAChangeTouchesLittleOfALargeStateAndAllOfThatIsFreed(t *testing.T) {
	const rows = 20_000
	for name, n := range stateful() {
		w := newWorld()
		g := NewGraph(stageOf(plan.Continuous, plan.Sliding, pairTypes, 2, n), w.env())
		run(t, g, 0, numbers(0, rows), numbers(0, 1))
		w.disk.spill(t)
		whole := w.disk.size()
		w.disk.read, w.disk.written = 0, 0
		run(t, g, 0, numbers(rows, rows+1), vector.Changes{})
		w.disk.spill(t)
		if w.disk.read > whole/30 || w.disk.written > whole/30 {
			t.Errorf("%s: read %d and wrote %d bytes of %d", name, w.disk.read, w.disk.written, whole)
		}
		run(t, g, 0, negated(numbers(0, rows+1)), negated(numbers(0, 1)))
		w.disk.spill(t)
		if len(w.disk.values) > 1 {
			t.Errorf("%s: left %q", name, slices.Collect(maps.Keys(w.disk.values)))
		}
	}
}

func TestLittleIsKeptOfAnInputThatOnlyGrows(t *testing.T) {
	for _, name := range []string{"max", "top", "semi"} {
		w := newWorld()
		g := NewGraph(stageOf(plan.Continuous, plan.Unbounded, pairTypes, 2, stateful()[name]), w.env())
		run(t, g, 0, numbers(0, 1000), vector.Changes{})
		run(t, g, 0, numbers(1000, 2000), numbers(0, 1000))
		w.disk.spill(t)
		if size := w.disk.size(); size > 300 {
			t.Errorf("%s: kept %d bytes", name, size)
		}
	}
}

func TestAMissingPageIsAnError(t *testing.T) {
	for name, n := range stateful() {
		w := newWorld()
		stage := stageOf(plan.Continuous, plan.Sliding, pairTypes, 2, n)
		run(t, NewGraph(stage, w.env()), 0, numbers(0, 500), numbers(0, 1))
		w.disk.restart(t)
		maps.DeleteFunc(w.disk.values, func(key string, _ []byte) bool { return strings.Contains(key, "pagese") })
		_, err := NewGraph(stage, w.env()).Step(Step{Upto: 1}, []vector.Changes{negated(numbers(0, 500)), {}})
		if err == nil {
			t.Errorf("%s went on", name)
		}
	}
}

// FuzzState replaces one stored value. The operator may give an error or a wrong result, but must not panic.
func FuzzState(f *testing.F) {
	nodes := stateful()
	nodes["sums"] = aggregateOf(0, pairTypes, []int{0}, callOf(plan.Sum, hugeint, 1), callOf(plan.Sum, vector.Double, 1))
	nodes["general"] = plan.Node{Inputs: []int{0}, Types: summaryTypes, General: &plan.General{}}
	saved := map[string]map[string][]byte{}
	for name, n := range nodes {
		w := newWorld()
		run(f, NewGraph(stageOf(plan.Continuous, plan.Sliding, pairTypes, 2, n), w.env()), 0, numbers(0, 70), numbers(0, 2))
		w.disk.spill(f)
		saved[name] = w.disk.values
		for _, key := range slices.Sorted(maps.Keys(w.disk.values))[:2] {
			value := w.disk.values[key]
			f.Add(name, key, value)
			f.Add(name, key, value[:len(value)/2])
		}
	}
	f.Fuzz(func(_ *testing.T, name, key string, value []byte) {
		// The stand-in for a General node lists every copy of a row, so those must stay few.
		if saved[name][key] == nil || name == "general" && len(value) > 3 {
			return
		}
		w := newWorld()
		maps.Copy(w.disk.values, saved[name])
		w.disk.values[key] = value
		g := NewGraph(stageOf(plan.Continuous, plan.Sliding, pairTypes, 2, nodes[name]), w.env())
		_, _ = g.Step(Step{Upto: 1}, []vector.Changes{negated(numbers(10, 80)), numbers(2, 3)})
	})
}
