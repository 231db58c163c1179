package operator

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

var readingTypes = []vector.Type{vector.Varchar, vector.Double}

const benchStep = 4096

// readings returns events of some stations, one at each instant.
func readings(count, stations int) vector.Changes {
	d, c := newDice(1, 0), vector.NewChanges(readingTypes)
	for at := range int64(count) {
		addChange(&c, row{text("station-" + strconv.Itoa(d.IntN(stations))), double(float64(d.IntN(100_000)) / 100)}, at, 1)
	}
	return c
}

func forKeys(b *testing.B, name string, bench func(b *testing.B, keys int)) {
	for _, keys := range []int{100, 10_000} {
		b.Run(fmt.Sprintf("%s/%d", name, keys), func(b *testing.B) { bench(b, keys) })
	}
}

// measure reports the processor time for each of the changes that some work makes, which unlike the clock holds on a busy machine.
func measure(b *testing.B, changes int, work func()) {
	used := func() int64 {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	start := used()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64(used()-start)/float64(b.N)/float64(changes), "cpu-ns/change")
}

var average = []plan.Call{callOf(plan.Sum, vector.Double, 1), callOf(plan.Count, vector.Bigint, 1)}

// BenchmarkSliding keeps half of a ring of readings in a window, and changes one row at each instant.
func BenchmarkSliding(b *testing.B) {
	distinct := callOf(plan.Count, vector.Bigint, 1)
	distinct.Distinct = true
	by := func(calls ...plan.Call) plan.Node { return aggregateOf(0, readingTypes, []int{0}, calls...) }
	for _, tc := range []struct {
		name string
		plan.Node
	}{
		{"count", by(callOf(plan.Count, vector.Bigint))},
		{"avg", by(average...)},
		{"max", by(callOf(plan.Max, vector.Double, 1))},
		{"stddev", by(plan.Call{Func: plan.Spread, Args: []int{1}, Types: spreadTypes})},
		{"distinct", by(distinct)},
		{"top3", plan.Node{Inputs: []int{0}, Types: readingTypes, Rank: &plan.Rank{Partition: []int{0}, Order: []plan.SortKey{{Column: 1}}, Limit: 3}}},
		{"join", plan.Node{Inputs: []int{0, 1}, Types: append(readingTypes[:2:2], readingTypes...), Join: &plan.Join{LeftKeys: []int{0}, RightKeys: []int{0}}}},
	} {
		forKeys(b, tc.name, func(b *testing.B, keys int) {
			const ring = 32 * benchStep
			events, changes, stations := readings(ring, keys), vector.NewChanges(readingTypes), vector.NewChanges(readingTypes)
			for i := range ring {
				addChange(&changes, rowAt(events.Batch, (i+ring/2)%ring), int64(2*i), 1)
				addChange(&changes, rowAt(events.Batch, i), int64(2*i+1), -1)
			}
			for i := range keys {
				addChange(&stations, row{text("station-" + strconv.Itoa(i)), null}, 0, 1)
			}
			g := NewGraph(stageOf(plan.Continuous, plan.Sliding, readingTypes, 2, tc.Node), newWorld().env())
			run(b, g, 0, events.Slice(0, ring/2), stations)
			from := 0
			measure(b, benchStep, func() {
				run(b, g, 0, changes.Slice(from, from+benchStep), vector.Changes{})
				from = (from + benchStep) % changes.Rows
			})
		})
	}
}

// BenchmarkClosing works out windows that each have one row for most keys.
func BenchmarkClosing(b *testing.B) {
	forKeys(b, "avg", func(b *testing.B, keys int) {
		in := readings(40_000, keys)
		for i := range in.At {
			in.At[i] /= int64(2 * keys)
		}
		g := NewGraph(stageOf(plan.Closing, plan.Hopping, readingTypes, 1, aggregateOf(0, readingTypes, []int{0}, average...)), Env{})
		s := Step{Instants: make([]int64, in.At[in.Rows-1]+1)}
		measure(b, in.Rows, func() {
			_, err := g.Step(s, []vector.Changes{in})
			must(b, err)
		})
	})
}

// BenchmarkFeeder flushes after each 131,072 events. Those are one pane of a tumbling window, and each its own of a sliding one.
func BenchmarkFeeder(b *testing.B) {
	const pane = 32 * benchStep
	for name, w := range map[string]plan.Window{"tumbling": {Kind: plan.Hopping, Size: pane, Slide: pane}, "sliding": {Kind: plan.Sliding, Size: pane}} {
		forKeys(b, name, func(b *testing.B, keys int) {
			events, kept := readings(pane, keys), vector.All(benchStep)
			f := NewFeeder(&plan.Feed{
				Window: w, Columns: []plan.Column{{Type: vector.Varchar}, {Type: vector.Double}},
				Select: plan.Projection{Items: []plan.Item{{Type: vector.Varchar}, {Type: vector.Double, Index: 1}}},
				Roll:   &plan.Aggregate{Keys: []int{0}, Calls: average},
			}, nil, Env{})
			measure(b, pane, func() {
				for from := 0; from < pane; from += benchStep {
					part := events.Slice(from, from+benchStep)
					must(b, f.Add(Events{Batch: part.Batch, Time: part.At}, kept))
					if !w.Closes() {
						f.Flush()
					}
				}
				f.Flush()
			})
		})
	}
}
