package sink

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
)

type storedEvent struct {
	text  string
	group uint64
}

// randomSteps returns the steps of a query, and the events that its stream is to end up with.
func randomSteps(random *rand.Rand) (steps [][]plan.Result, want []storedEvent) {
	var revisions []int64
	serial := 0
	for range 12 {
		var step []plan.Result
		for range 1 + random.IntN(4) {
			var g *plan.Group
			rows := 1 + random.IntN(4)
			switch kind := random.IntN(3); {
			case kind == 0:
				revisions = append(revisions, 0)
				g = &plan.Group{ID: uint64(len(revisions))}
			case kind == 1 && len(revisions) > 0:
				i := random.IntN(len(revisions))
				revisions[i]++
				g, rows = &plan.Group{ID: uint64(i + 1), Revision: revisions[i]}, rows-1
				want = slices.DeleteFunc(want, func(e storedEvent) bool { return e.group == g.ID })
			}
			if rows == 0 {
				step = append(step, plan.Result{Group: g})
			}
			for range rows {
				serial++
				r := result(serial)
				r.Group = g
				step, want = append(step, r), append(want, storedEvent{`{"n":` + *r.Row[0] + "}", groupOf(r).group})
			}
		}
		steps = append(steps, step)
	}
	return steps, want
}

func TestAStreamEndsUpWithEachLatestRevisionOnceThroughCrashes(t *testing.T) {
	errCrash, objects := errors.New("crash"), render.NewObjects([]render.Column{{Name: "n", Kind: render.Number}})
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		steps, want := randomSteps(random)
		var got []storedEvent
		stored := tag{Progress: []byte{0}}
		store := func(batch ingest.Results, _ int) error {
			if random.IntN(5) == 0 {
				return errCrash
			}
			got = slices.DeleteFunc(got, func(e storedEvent) bool { return slices.Contains(batch.Replace, e.group) })
			for i, text := range batch.Events {
				got = append(got, storedEvent{string(text), batch.Groups[i]})
			}
			stored = tag{}
			return wire.Unmarshal(batch.Tag, &stored)
		}
		for int(stored.Progress[0]) < len(steps) {
			s := stepper{most: []int{20, batchBytes}[seed%2]}
			s.resume(stored)
			var err error
			for i := stored.Progress[0]; int(i) < len(steps) && err == nil; i++ {
				err = s.put(steps[i], objects, func() []byte { return []byte{i + 1} }, store)
			}
			if !errors.Is(err, errCrash) {
				must(t, err)
			}
		}
		if !slices.EqualFunc(got, want, func(a, b storedEvent) bool { return a.text == b.text }) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
