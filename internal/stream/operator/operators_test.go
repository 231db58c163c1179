package operator

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

func pairs(at int64, values ...int64) vector.Changes {
	c := vector.NewChanges(pairTypes)
	for pair := range slices.Chunk(values, 2) {
		addChange(&c, row{integer(pair[0]), integer(pair[1])}, at, 1)
	}
	return c
}

func TestASelectorCountsOnlyRowsThatNoTermRejects(t *testing.T) {
	w := newWorld()
	s := NewSelector(plan.Filter{Terms: []plan.Term{
		{Calc: calcOf([]int{0}, "12 // c0"), Op: plan.Greater, Values: row{integer(1)}},
		{Calc: calcOf([]int{1}, "12 // c0"), Op: plan.Greater, Values: row{integer(1)}},
		{Column: 1, Op: plan.NotEqual, Values: row{integer(5)}},
	}}, w.env())
	in := pairs(0, 0, 5, 0, 12, 0, 0, 12, 0, 1, 1, 1, 1)
	considered := []int32{0, 1, 2, 3, 4}
	rows, err := s.Select(in.Batch, considered)
	must(t, err)
	if !slices.Equal(rows, []int32{4}) || !slices.Equal(considered, vector.All(5)) || w.evaluated != 4+3 {
		t.Errorf("kept %v of %v, and evaluated %d rows", rows, considered, w.evaluated)
	}
	_, err = s.Apply(negated(in))
	must(t, err)
	if w.failed != 1 || w.describe() != "12 // c0: not for 0" {
		t.Errorf("counted %d: %s", w.failed, w.describe())
	}
	if rows, _ = s.Select(in.Batch, []int32{}); rows == nil || len(rows) > 0 {
		t.Errorf("kept %#v of no rows", rows)
	}
}

func TestAProjectorCountsEachRowOnceAndSharesPlainColumns(t *testing.T) {
	w, in := newWorld(), pairs(0, 0, 1, 3, 2, 0, 3)
	plain := []plan.Item{{Type: vector.Bigint, Index: 1}, {Type: vector.Varchar, Constant: new(text("x"))}}
	out, err := NewProjector(plan.Projection{Items: plain}, w.env()).Apply(in)
	must(t, err)
	if w.calls != 0 || &out.Columns[0].Ints[0] != &in.Columns[1].Ints[0] {
		t.Error("plain columns were worked out or copied")
	}
	in.Diff = []int64{2, 1, -1}
	items := slices.Concat(plain, []plan.Item{{Type: vector.Bigint, Calculated: true}})
	out, err = NewProjector(plan.Projection{Items: items, Calc: calcOf([]int{0}, "12 // c0", "12 // c0")}, w.env()).Apply(in)
	must(t, err)
	expect(t, out, `0: +1 2 "x" 4`)
	if w.failed != 2 {
		t.Errorf("counted %d", w.failed)
	}
}

func TestConsolidateAndSort(t *testing.T) {
	for seed := range 200 {
		d := newDice(seed, 2)
		types := pick(eventTypes, d.columns(eventTypes, 3))
		in, want := vector.NewChanges(types), vector.NewChanges(types)
		for at := range int64(3) {
			rows, sums := d.rows(types, 12), tally{}
			for _, r := range rows {
				addChange(&in, r, at, oneOf[int64](d, -1, 1, 2))
				sums.add(r, in.Diff[in.Rows-1])
			}
			for _, r := range rows {
				if sum := sums[show(r)]; sum != 0 {
					addChange(&want, r, at, sum)
					sums.add(r, -sum)
				}
			}
		}
		expect(t, Consolidate(in), lines(want)...)
		order, rows := d.order(types), vector.All(in.Rows)
		slices.SortStableFunc(rows, func(i, j int32) int {
			return int(in.At[i]-in.At[j])*2 + twinOrder(order, rowAt(in.Batch, int(i)), rowAt(in.Batch, int(j)))
		})
		expect(t, Sort(in, order), lines(in.Take(rows))...)
	}
}

func joinOf(kind plan.JoinKind, keys []int, on ...plan.Term) plan.Node {
	j := &plan.Join{Kind: kind, LeftKeys: keys, RightKeys: keys, On: plan.Filter{Terms: on}}
	if !givesPairs(kind) {
		return plan.Node{Inputs: []int{0, 1}, Types: pairTypes, Join: j}
	}
	return plan.Node{Inputs: []int{0, 1}, Types: slices.Concat(pairTypes, pairTypes), Join: j}
}

var lessOnTheLeft = plan.Term{Calc: calcOf([]int{1, 3}, "c0 < c1"), Values: row{integer(1)}}

func TestAJoinGivesNoRowThatGoesAtOnce(t *testing.T) {
	g := NewGraph(stageOf(plan.Continuous, plan.Sliding, pairTypes, 2, joinOf(plan.Left, []int{0})), newWorld().env())
	run(t, g, 0, pairs(0, 1, 10, 1, 11), pairs(0, 1, 20))
	left, right := pairs(1, 1, 12), negated(pairs(1, 1, 20))
	left.Extend(negated(pairs(1, 1, 10)))
	right.Extend(pairs(1, 1, 21))
	expect(t, run(t, g, 1, left, right), "1: -1 1 10 1 20", "1: +1 1 11 1 21", "1: -1 1 11 1 20", "1: +1 1 12 1 21")
}

func TestAJoinAsksDuckDBInBulk(t *testing.T) {
	w := newWorld()
	g := NewGraph(stageOf(plan.Continuous, plan.Sliding, pairTypes, 2, joinOf(plan.Inner, []int{0}, lessOnTheLeft)), w.env())
	in := numbers(0, 200)
	in.At = in.Columns[1].Ints
	out, err := g.Step(Step{Upto: 200}, []vector.Changes{in, in})
	must(t, err)
	if out.Rows != 200*199/2 || w.calls != 1+200*200/bulkRows {
		t.Errorf("gave %d rows by %d calls", out.Rows, w.calls)
	}
}

func TestAStepIsBounded(t *testing.T) {
	w := newWorld()
	w.held = NewHeld(numbers(0, 2000).Batch)
	join := stageOf(plan.Closing, plan.Hopping, pairTypes, 1, plan.Node{Table: new(0), Types: pairTypes}, joinOf(plan.Inner, nil))
	_, err := NewGraph(join, w.env()).Step(Step{Instants: []int64{0}}, []vector.Changes{numbers(0, 2000)})
	many := numbers(0, 1)
	many.Diff[0] = 1 << 30
	rank := stageOf(plan.Continuous, plan.Sliding, pairTypes, 2, stateful()["numbered"])
	_, rankErr := NewGraph(rank, w.env()).Step(Step{Upto: 1}, []vector.Changes{many, {}})
	if !errors.Is(err, ErrTooLarge) || !errors.Is(rankErr, ErrTooLarge) {
		t.Errorf("got %v and %v", err, rankErr)
	}
}

func TestQueriesShareATablesIndex(t *testing.T) {
	held := NewHeld(numbers(0, 50_000).Batch)
	stage := stageOf(plan.EachEvent, plan.Sliding, pairTypes, 1, plan.Node{Table: new(0), Types: pairTypes}, joinOf(plan.Inner, []int{1}))
	probe := func() {
		g := NewGraph(stage, Env{Table: func(int) (*Held, error) { return held, nil }})
		if out, err := g.Step(Step{Instants: []int64{0}}, []vector.Changes{pairs(0, 1, 49_999)}); err != nil || out.Rows != 1 {
			t.Errorf("gave %d rows: %v", out.Rows, err)
		}
	}
	var queries sync.WaitGroup
	for range 4 {
		queries.Go(probe)
	}
	queries.Wait()
	if allocations := testing.AllocsPerRun(1, probe); allocations > 100 {
		t.Errorf("a new query's first event made %v allocations", allocations)
	}
}

func TestATimerIsDueAfterARestart(t *testing.T) {
	w := newWorld()
	stage := stageOf(plan.Continuous, plan.Sliding, pairTypes, 1, plan.Node{Inputs: []int{0}, Timer: &plan.Timer{}})
	expect(t, run(t, NewGraph(stage, w.env()), 3, pairs(3, 1, 20, 10, plan.Never, 1, 2)), "3: +1 ")
	w.disk.restart(t)
	g := NewGraph(stage, w.env())
	for _, want := range []string{"10: +1 ", "20: -1 "} {
		expect(t, run(t, g, g.Due(), vector.Changes{}), want)
	}
	if g.Due() != plan.Never {
		t.Errorf("due at %d", g.Due())
	}
}

func TestAFailedInstantLeavesTheResultAsItWas(t *testing.T) {
	w, types := newWorld(), []vector.Type{vector.Varchar}
	n := plan.Node{Inputs: []int{0}, Types: summaryTypes, General: &plan.General{}}
	in := changesOf(types, 1, row{text("fail")}, row{null})
	addChange(&in, row{text("fail")}, 2, -1)
	out, err := NewGraph(stageOf(plan.Continuous, plan.Sliding, types, 1, n), w.env()).Step(Step{Upto: 3}, []vector.Changes{in})
	must(t, err)
	expect(t, out, "0: +1 0 NULL", "2: -1 0 NULL", "2: +1 1 NULL", `2: +1 NULL "NULL"`)
	if w.failed != 1 || !strings.HasPrefix(w.describe(), "it fails (the whole result") {
		t.Errorf("counted %d: %s", w.failed, w.describe())
	}
}

func TestDoublesThatAgreeToTwelveDigitsAreOneResult(t *testing.T) {
	w := newWorld()
	stage := stageOf(plan.Continuous, plan.Sliding, pairTypes, 1, plan.Node{Inputs: []int{0}, Types: doubles, General: &plan.General{}})
	result := func(at int64, f float64) vector.Changes {
		w.disk.restart(t)
		env := w.env()
		env.Ask = func(*plan.General, []vector.Type, Question) (Answer, error) {
			return Answer{Changes: changesOf(doubles, 0, row{double(f)})}, nil
		}
		return run(t, NewGraph(stage, env), at, pairs(at, 0, 0))
	}
	expect(t, result(0, 0.3), "0: +1 0.3")
	expect(t, result(1, 0.30000000000000004))
	expect(t, result(2, 0.30000000001), "2: -1 0.3", "2: +1 0.30000000001")
}

func TestALargeRelationIsAskedAboutInParts(t *testing.T) {
	const rows, instants = 2*bulkRows + 5, 40
	w, asked := newWorld(), 0
	env := w.env()
	// The result is large too, and its last row is how many rows the input has.
	env.Ask = func(_ *plan.General, _ []vector.Type, q Question) (a Answer, _ error) {
		asked++
		counts := make([]int64, len(q.Instants))
		for b, err := range q.Inputs[0].Each {
			must(t, err)
			for i := range b.Rows {
				for at := b.Columns[2].Ints[i]; at < b.Columns[3].Ints[i]; at++ {
					counts[at] += b.Columns[4].Ints[i]
				}
			}
		}
		for at, count := range counts {
			result := numbers(0, maxAnswerRows/(instants-10))
			result.At = repeat(int64(at), result.Rows)
			addChange(&result, row{null, integer(count)}, int64(at), 1)
			a.Extend(result)
		}
		return a, nil
	}
	g := NewGraph(stageOf(plan.Continuous, plan.Sliding, pairTypes, 1, plan.Node{Inputs: []int{0}, Types: pairTypes, General: &plan.General{}}), env)
	run(t, g, 0, numbers(0, rows))
	w.disk.spill(t)
	leaving := negated(numbers(1, instants+1))
	leaving.At = leaving.Columns[1].Ints
	out, err := g.Step(Step{From: 1, Upto: instants + 1}, []vector.Changes{leaving})
	must(t, err)
	if asked != 3 || out.Rows != 2*instants || out.Columns[1].Ints[out.Rows-1] != rows-instants {
		t.Errorf("asked %d times, and gave %q", asked, lines(out))
	}
}
