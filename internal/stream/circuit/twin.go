package circuit

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// twin is a stage's windows over a span, as a replay gives them.
type twin struct {
	stage *closing
	upto  int64
	// begins is the time from which the logs were whole.
	begins int64
	// windows are worked out and not yet taken. Their rows have At from first on.
	windows []window
	rows    vector.Changes
	first   int64
}

// firstReach is how many gaps before its span a replay of sessions starts, at the first try.
const firstReach = 16

// twin returns the revision's windows at a cut, with some further rows.
func (r *revision) twin(cut Cut, further vector.Changes) (*twin, error) {
	own := r.stage.feed(0).Window
	if own.Kind != plan.Session || r.index > 0 {
		return r.replayed(cut, further, plan.Dawn)
	}
	// A session has no greatest length, so the replay goes back until it has the start of each.
	for reach := firstReach * own.Size; ; reach *= 8 {
		since := int64(plan.Dawn)
		if reach < plan.MaxSpan {
			since = r.From - reach
		}
		t, err := r.replayed(cut, further, since)
		if err != nil || since <= max(t.begins, plan.Dawn) || t.stage.dealer.(*sessions).reach(r.From) >= since+own.Size {
			return t, err
		}
	}
}

// replayed runs the stages up to the revision's over the logs, from no earlier than a floor.
func (r *revision) replayed(cut Cut, further vector.Changes, floor int64) (*twin, error) {
	query, env, grid := *r.circuit.query, r.circuit.env, r.stage.grids[0]
	query.Stages = query.Stages[:r.index+1]
	// Failures were counted when their rows first came.
	env.Fail = func(int64, func() string) {}
	env.Space, env.Scratch = env.Scratch(true), func(bool) *state.Space { return r.circuit.env.Scratch(true) }
	progress, since, err := Begin(&query, grid.Needs(r.From-1), env.FindZone)
	if err != nil {
		return nil, err
	}
	c, err := New(&query, &progress, env)
	if err != nil {
		return nil, err
	}
	for _, stage := range c.stages {
		if s, closes := stage.(*closing); closes {
			s.holding, s.held = true, make([]vector.Changes, len(s.plan.Sources))
		}
	}
	t := &twin{stage: c.stages[r.index].(*closing), upto: r.To}
	t.stage.paused = true
	since[0] = max(since[0], floor)
	until := grid.Needs(r.To - 1)
	t.begins, err = r.replay(cut, since, until, func(in Input) error {
		_, err := c.Add(in)
		return err
	})
	for more := true; more && err == nil; {
		_, more, err = c.Advance(until)
	}
	if err != nil {
		return nil, err
	}
	if further.Rows > 0 {
		t.stage.held[0].Extend(further)
	}
	t.stage.release()
	// A session that starts within a gap of where the logs do may have started earlier.
	if own := t.stage.feed(0).Window; own.Kind == plan.Session && t.begins > plan.Dawn {
		t.begins += own.Size
	}
	return t, env.Space.Err()
}

// release adds the rows that a twin has held, less those that were retracted.
func (s *closing) release() {
	for i, rows := range s.held {
		if rows.Rows > 0 {
			rows = operator.Consolidate(rows.Sorted())
			s.dealer.add(i, rows.Where(func(row int) bool { return rows.Diff[row] > 0 }))
			s.held[i] = vector.Changes{}
		}
	}
}

// fill works out more windows, if all are taken and there are any.
func (t *twin) fill() (err error) {
	for len(t.windows) == 0 && t.stage.dealer.due() < t.upto && err == nil {
		t.windows, t.rows, err = t.stage.close(t.upto)
		t.first = 0
	}
	return cmp.Or(err, t.stage.env.Space.Err())
}

// earliest returns the first window that either twin has left.
func earliest(twins ...*twin) (first window, found bool, err error) {
	for _, t := range twins {
		if err := t.fill(); err != nil {
			return first, false, err
		}
		if len(t.windows) > 0 && (!found || t.windows[0].compare(first) < 0) {
			first, found = t.windows[0], true
		}
	}
	return first, found, nil
}

// take returns a window's rows, if it is the twin's next.
func (t *twin) take(w window) vector.Changes {
	if len(t.windows) == 0 || t.windows[0] != w {
		return vector.Changes{}
	}
	count, _ := slices.BinarySearch(t.rows.At, t.first+1)
	rows := t.rows.Slice(0, count)
	t.windows, t.rows = t.windows[1:], t.rows.Slice(count, t.rows.Rows)
	t.first++
	return rows
}
