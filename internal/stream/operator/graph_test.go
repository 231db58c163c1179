package operator

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// trial compares a random stage with the twin.
type trial struct {
	*testing.T
	dice
	*world
	stage *plan.Stage
	graph *Graph
	table []row
	// most is about the most rows that change at once.
	most int
}

// trials runs some for each kind of node alone, with few rows and with enough to fill pages, and then for mixtures.
func trials(t *testing.T, mode plan.Mode, run func(*trial)) {
	each := func(name string, seeds, spread, most int, kinds func(dice) []string) {
		t.Run(name, func(t *testing.T) {
			for seed := range seeds {
				tr := &trial{T: t, dice: newDice(seed, spread), world: newWorld(), most: most}
				tr.stage = tr.dice.stage(mode, oneOf(tr.dice, plan.Sliding, plan.Unbounded), kinds(tr.dice))
				tr.changeTable()
				tr.graph = NewGraph(tr.stage, tr.env())
				run(tr)
				if t.Failed() {
					nodes, _ := json.Marshal(tr.stage.Nodes)
					t.Fatalf("seed %d: %s", seed, nodes)
				}
			}
		})
	}
	for _, kind := range nodeKinds {
		each(kind, 120, 6, 3, func(dice) []string { return []string{kind} })
	}
	testenv.Long(t)
	for _, kind := range []string{"aggregate", "join", "rank"} {
		each("large "+kind, 16, 200, 60, func(dice) []string { return []string{kind} })
	}
	each("mixed", 500, 5, 2, func(d dice) (kinds []string) {
		for range 2 + d.IntN(3) {
			kinds = append(kinds, oneOf(d, nodeKinds...))
		}
		return kinds
	})
}

func (tr *trial) changeTable() {
	tr.table = append(slices.Clone(tr.table[len(tr.table)/2:]), tr.rows(eventTypes, 4)...)
	tr.held = NewHeld(changesOf(eventTypes, 0, tr.table...).Batch)
}

func (tr *trial) step(s Step, sources []vector.Changes) vector.Changes {
	out, err := tr.graph.Step(s, sources)
	must(tr, err)
	requireWellFormed(tr.T, out, tr.stage.Nodes[len(tr.stage.Nodes)-1].Types)
	if !slices.IsSorted(out.At) || slices.Contains(out.Diff, 0) {
		tr.Errorf("gave the instants %v with the diffs %v", out.At, out.Diff)
	}
	return out
}

func (tr *trial) compare(got tally, want []row, at int64) {
	if !maps.Equal(got, tallyOf(want)) && !tr.Failed() {
		tr.Errorf("at %d:\ngot  %v\nwant %v", at, got, tallyOf(want))
	}
}

// shuffled returns an instant's changes in any order, with or without equal rows made one.
func (tr *trial) shuffled(c vector.Changes) vector.Changes {
	if tr.oneIn(2) {
		c = Consolidate(c)
	}
	rows := vector.All(c.Rows)
	tr.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return c.Take(rows)
}

// window is a source's relation. The first so many of its rows can never leave.
type window struct {
	rows      []row
	permanent int
}

func (tr *trial) change(w *window, at int64, growing bool) vector.Changes {
	entering := tr.rows(eventTypes, tr.most)
	c := changesOf(eventTypes, at, entering...)
	w.rows = append(w.rows, entering...)
	if growing {
		w.permanent = len(w.rows)
	}
	for n := tr.IntN(tr.most + 1 + int(max(at-8, 0))*tr.most); n > 0 && len(w.rows) > w.permanent; n-- {
		i := w.permanent + tr.IntN(len(w.rows)-w.permanent)
		addChange(&c, w.rows[i], at, -1)
		w.rows = slices.Delete(w.rows, i, i+1)
	}
	return tr.shuffled(c)
}

func (tr *trial) continuous() {
	var windows [2]window
	got, revisable := tally{}, false
	for s := (Step{From: plan.Dawn, Upto: plan.Dawn + 1}); s.From < 14; {
		sources := make([]vector.Changes, len(windows))
		var wants [][]row
		for at := s.From; at < s.Upto; at++ {
			for i := range windows {
				if at > plan.Dawn && !tr.oneIn(4) {
					sources[i].Extend(tr.change(&windows[i], at, !revisable && tr.stage.Sources[i].Feed.Window.Kind == plan.Unbounded))
				}
			}
			want, ok := twin(tr.stage, [][]row{windows[0].rows, windows[1].rows}, tr.table, at)
			if !ok {
				return
			}
			wants = append(wants, slices.Clone(want))
		}
		out := tr.step(s, sources)
		for i, want := range wants {
			at := s.From + int64(i)
			for ; out.Rows > 0 && out.At[0] == at; out = out.Slice(1, out.Rows) {
				got.add(rowAt(out.Batch, 0), out.Diff[0])
			}
			tr.compare(got, want, at)
		}
		if out.Rows > 0 || tr.graph.Due() < s.Upto {
			tr.Errorf("after %+v: left %v, and due at %d", s, out.At, tr.graph.Due())
		}
		switch tr.IntN(6) {
		case 0:
			tr.disk.spill(tr)
		case 1:
			tr.disk.restart(tr)
			tr.held = NewHeld(tr.held.Rows())
			tr.graph = NewGraph(tr.stage, tr.env())
		}
		if tr.oneIn(5) {
			tr.changeTable()
		}
		revisable = revisable || tr.oneIn(5)
		from := max(s.Upto-int64(tr.IntN(2)), 0)
		s = Step{From: from, Upto: max(from, s.Upto) + 1 + tr.Int64N(3), Revisable: revisable}
	}
}

func TestContinuousStagesAgreeWithTheTwin(t *testing.T) {
	trials(t, plan.Continuous, (*trial).continuous)
}

// alone sends each instant's rows in parts, and ends a step after any part.
func (tr *trial) alone() {
	const instants = 6
	var wants [][]row
	var s Step
	sources, got := make([]vector.Changes, 2), map[int64]tally{}
	for now := range int64(instants) {
		got[now] = tally{}
		relations := make([][]row, len(sources))
		for more := true; more; {
			s.Instants = append(s.Instants, now)
			for i := range sources {
				part := tr.rows(eventTypes, oneOf(tr.dice, 0, tr.most, 3*tr.most))
				relations[i] = append(relations[i], part...)
				sources[i].Extend(tr.shuffled(changesOf(eventTypes, int64(len(s.Instants)-1), part...)))
			}
			more = tr.oneIn(3)
			s.More = more
			if !more && now < instants-1 && !tr.oneIn(3) {
				break
			}
			if _, ok := twin(tr.stage, relations, tr.table, now); !ok {
				return
			}
			out := tr.step(s, sources)
			for i, at := range out.At {
				got[s.Instants[at]].add(rowAt(out.Batch, i), out.Diff[i])
			}
			if out.Rows > 0 && slices.Min(out.Diff) < 0 {
				tr.Errorf("gave the diffs %v", out.Diff)
			}
			tr.scratch.spill(tr)
			s, sources = Step{}, make([]vector.Changes, len(sources))
		}
		want, ok := twin(tr.stage, relations, tr.table, now)
		if !ok {
			return
		}
		wants = append(wants, want)
	}
	for now, want := range wants {
		tr.compare(got[int64(now)], want, int64(now))
	}
	for key := range tr.scratch.values {
		if !strings.HasSuffix(key, "pagec") {
			tr.Errorf("%q is left in the scratch space", key)
		}
	}
}

func TestInstantsThatStandAloneAgreeWithTheTwin(t *testing.T) {
	trials(t, plan.Closing, (*trial).alone)
}

func ExampleGraph() {
	types := []vector.Type{vector.Varchar, vector.Double}
	stage := stageOf(plan.Continuous, plan.Sliding, types, 1, aggregateOf(0, types, []int{0}, callOf(plan.Max, vector.Double, 1)))
	window := vector.NewChanges(types)
	addChange(&window, row{text("roof"), double(180)}, 1, 1)
	addChange(&window, row{text("roof"), double(90)}, 2, 1)
	addChange(&window, row{text("roof"), double(180)}, 3, -1)
	out, _ := NewGraph(stage, newWorld().env()).Step(Step{From: 1, Upto: 4}, []vector.Changes{window})
	for i := range out.Rows {
		fmt.Println(out.At[i], out.Diff[i], show(rowAt(out.Batch, i)))
	}
	// Output:
	// 1 1 "roof" 180
	// 3 -1 "roof" 180
	// 3 1 "roof" 90
}
