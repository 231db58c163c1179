package operator

import (
	"maps"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

func (d dice) feed() *plan.Feed {
	f := &plan.Feed{KeepRejected: d.oneIn(2), Final: d.oneIn(3), Window: oneOf(d,
		plan.Window{Kind: plan.Hopping, Size: 10, Slide: 10}, plan.Window{Kind: plan.Hopping, Size: 12, Slide: 8},
		plan.Window{Kind: plan.Hopping, Size: 4, Slide: 10, Shift: 3}, plan.Window{Kind: plan.Session, Size: 7},
		plan.Window{Kind: plan.Sliding, Size: 9}, plan.Window{Kind: plan.Rows, Size: 2},
	)}
	for _, t := range eventTypes {
		f.Columns = append(f.Columns, plan.Column{Type: t})
	}
	if f.Window.Kind == plan.Session || f.Window.Kind == plan.Rows {
		f.By = oneOf(d, nil, []int{0}, []int{3, 1})
	}
	var types []vector.Type
	f.Select, types = d.projection(eventTypes)
	if !d.oneIn(4) {
		f.Roll = d.aggregate(0, types).Aggregate
		for i := range f.Roll.Calls {
			f.Roll.Calls[i].Distinct = false
		}
	}
	return f
}

// events returns some whose doubles are whole numbers, so that no sum of a part of them is rounded.
func (d dice) events(count int) (e Events, kept []int32) {
	c := vector.NewChanges(eventTypes)
	for i := range count {
		r := d.row(eventTypes)
		r[2].Float = float64(d.IntN(3) * int(presence(int64(len(show(r[2:3]))%4))))
		r[4].Wide.Hi, r[4].Wide.Lo = 0, r[4].Wide.Lo>>61
		addChange(&c, r, d.Int64N(40)-10, 1)
		e.Mark, e.Offset = append(e.Mark, d.Int64N(20)-10), append(e.Offset, d.Int64())
		if !d.oneIn(8) {
			e.Rows = append(e.Rows, int32(i))
		}
	}
	e.Batch, e.Time, e.Node = c.Batch, c.At, "site"
	if d.oneIn(2) {
		e.Rows = nil
	}
	all := d.oneIn(2)
	return e, matching(count, func(i int) bool { return (e.Rows == nil || slices.Contains(e.Rows, int32(i))) && (all || !d.oneIn(3)) })
}

// twinEvents returns each event's pane, and then its row as if there were no Roll.
func twinEvents(f *plan.Feed, e Events, kept []int32) (rows []row, late int64) {
	grid, w := f.Window.Grid(nil), f.Window
	for i, t := range e.Time {
		isKept, r := slices.Contains(kept, int32(i)), rowAt(e.Batch, i)
		inGap := w.Kind == plan.Hopping && (t-w.Shift+100*w.Slide)%w.Slide >= w.Size
		if inGap || e.Rows != nil && !slices.Contains(e.Rows, int32(i)) || !isKept && !f.KeepRejected {
			continue
		}
		if f.Final && grid.IsLate(t, e.Mark[i]) {
			late++
			continue
		}
		out := append(row{integer(grid.Pane(t)), integer(1), integer(1)}, pick(r, f.By)...)
		switch w.Kind {
		case plan.Rows:
			out = append(out, text(e.Node), integer(e.Offset[i]))
		case plan.Session:
			out = append(out, integer(t), integer(t))
		}
		if payload, ok := twinProject(f.Select, r); ok && isKept {
			rows = append(rows, append(out, payload...))
		} else if f.KeepRejected {
			out[1] = integer(0)
			rows = append(rows, append(out, slices.Repeat(row{null}, len(f.Select.Items))...))
		}
	}
	return rows, late
}

func twinRoll(f *plan.Feed, rows []row) (out []row) {
	if f.Roll == nil {
		return rows
	}
	extra, payload := 1+f.Extra(), 1+f.Payload()
	head := payload
	if f.Window.Kind == plan.Session {
		head = extra
	}
	for _, group := range groupBy(rows, append(columnsFrom(0, head), shifted(f.Roll.Keys, payload)...)) {
		r := slices.Clone(group[0][:payload])
		r[1+plan.CountColumn] = integer(int64(len(group)))
		var payloads []row
		for _, event := range group {
			if head == extra && head < payload {
				r[extra].Int, r[extra+1].Int = min(r[extra].Int, event[extra].Int), max(r[extra+1].Int, event[extra].Int)
			}
			payloads = append(payloads, event[payload:])
		}
		rolled := twinAggregate(f.Roll, payloads)[0]
		if r[1+plan.KeptColumn].Int == 0 {
			rolled = slices.Repeat(row{null}, len(rolled))
		}
		out = append(out, append(r, rolled...))
	}
	return out
}

// flushed returns a feeder's rows, each after its pane.
func flushed(t *testing.T, f *Feeder) (got tally, late int64) {
	size := f.Size()
	c, late := f.Flush()
	if !f.feed.Window.Closes() {
		// Events of one time may have been left apart.
		f.Merge(Consolidate(c))
		c, _ = f.Flush()
	}
	requireWellFormed(t, c, f.feed.Types())
	if (size == 0) != (c.Rows == 0) || f.Size() != 0 || f.Due() != plan.Never {
		t.Fatalf("held %d rows in %d bytes, and then %d bytes that are due at %d", c.Rows, size, f.Size(), f.Due())
	}
	got = tally{}
	for i := range c.Rows {
		got.add(append(row{integer(c.At[i])}, rowAt(c.Batch, i)...), c.Diff[i])
	}
	return got, late
}

func TestFeedersAgreeWithTheTwin(t *testing.T) {
	for seed := range 600 {
		d, env := newDice(seed, 3), newWorld().env()
		feed := d.feed()
		// The mean of a part is rounded.
		spreads := feed.Roll != nil && slices.ContainsFunc(feed.Roll.Calls, func(c plan.Call) bool { return c.Func == plan.Spread })
		direct, merger := NewFeeder(feed, nil, env), NewFeeder(feed, nil, env)
		var rows []row
		var wantLate int64
		for range 3 {
			e, kept := d.events(d.IntN(40))
			more, late := twinEvents(feed, e, kept)
			rows, wantLate = append(rows, more...), wantLate+late
			site := NewFeeder(feed, nil, env)
			must(t, direct.Add(e, kept))
			must(t, site.Add(e, kept))
			part, _ := site.Flush()
			merger.Merge(part)
		}
		want := tallyOf(twinRoll(feed, rows))
		if got, late := flushed(t, direct); !maps.Equal(got, want) || late != wantLate {
			t.Fatalf("seed %d: %d late, and not %d\ngot  %v\nwant %v", seed, late, wantLate, got, want)
		}
		if got, _ := flushed(t, merger); len(got) != len(want) || !spreads && !maps.Equal(got, want) {
			t.Fatalf("seed %d, merged:\ngot  %v\nwant %v", seed, got, want)
		}
	}
}

func TestARetractionMatchesItsEvent(t *testing.T) {
	for seed := range 200 {
		d, w := newDice(seed, 3), newWorld()
		feed := d.feed()
		e, kept := d.events(30)
		e.Revisable = make([]bool, len(e.Time))
		for i := range e.Revisable {
			e.Revisable[i] = d.oneIn(2)
		}
		only := func(rows []int32, revisable bool) []int32 {
			return slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return e.Revisable[row] != revisable })
		}
		e.Rows = vector.All(len(e.Time))
		retractions, others := e, e
		retractions.Rows, retractions.Diff, retractions.Revisable = only(e.Rows, true), repeat(-1, len(e.Time)), nil
		others.Rows = only(e.Rows, false)

		site, hub := NewFeeder(feed, nil, w.env()), NewFeeder(feed, nil, w.env())
		must(t, site.Add(e, kept))
		rows, _ := site.Flush()
		hub.Pass(rows)
		failed := w.failed
		must(t, site.Add(retractions, only(kept, true)))
		rows, late := site.Flush()
		hub.Merge(rows)
		events, _ := twinEvents(feed, others, only(kept, false))
		if got, _ := flushed(t, hub); !maps.Equal(got, tallyOf(twinRoll(feed, events))) || late > 0 || w.failed > failed {
			t.Fatalf("seed %d: got %v, with %d late and %d failed", seed, got, late, w.failed-failed)
		}
	}
}

// sumFeed sums the second of pairTypes.
func sumFeed(w plan.Window) *plan.Feed {
	return &plan.Feed{
		Window: w, Columns: []plan.Column{{Type: vector.Bigint}, {Type: vector.Bigint}},
		Select: plan.Projection{Items: []plan.Item{{Type: vector.Bigint, Index: 1}}},
		Roll:   &plan.Aggregate{Calls: []plan.Call{callOf(plan.Sum, vector.Bigint, 0)}},
	}
}

// addTimed adds events of pairTypes, whose first column is their time.
func addTimed(t *testing.T, f *Feeder, c vector.Changes) {
	times := c.Columns[0].Ints
	must(t, f.Add(Events{Batch: c.Batch, Time: times, Offset: times}, vector.All(c.Rows)))
}

func TestAFeederIsDueWhenItsFirstResultIs(t *testing.T) {
	for want, w := range map[int64]plan.Window{
		30: {Kind: plan.Hopping, Size: 30, Slide: 10}, 28: {Kind: plan.Session, Size: 5}, 24: {Kind: plan.Sliding, Size: 5},
	} {
		f := NewFeeder(sumFeed(w), nil, Env{})
		addTimed(t, f, pairs(0, 45, 1, 23, 1))
		if f.Due() != want {
			t.Errorf("%+v is due at %d", w, f.Due())
		}
	}
}

func TestPanesFollowALocalClock(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Oslo")
	must(t, err)
	const hour = 3600e6
	for _, start := range []time.Time{time.Date(2026, 3, 28, 0, 0, 0, 0, zone), time.Date(2026, 10, 24, 0, 0, 0, 0, zone)} {
		for _, size := range []int64{2 * hour, 24 * hour} {
			w, in, want := plan.Window{Kind: plan.Hopping, Size: size, Slide: size, Zone: zone.String()}, pairs(0), map[int64]int64{}
			for i := range int64(300) {
				at := start.UnixMicro() + i*hour/4
				in.Extend(pairs(0, at, 1))
				want[w.Grid(zone).Pane(at)]++
			}
			f := NewFeeder(sumFeed(w), zone, Env{})
			addTimed(t, f, in)
			rows, _ := f.Flush()
			for i, pane := range rows.At {
				if n := rows.Columns[plan.CountColumn].Ints[i]; n != want[pane] {
					t.Errorf("the pane at %d has %d events, and not %d", pane, n, want[pane])
				}
			}
		}
	}
}

func TestARolledSumOutOfRangeIsAFailure(t *testing.T) {
	w, feed := newWorld(), sumFeed(plan.Window{Kind: plan.Hopping, Size: 10, Slide: 10})
	feed.KeepRejected = true
	f := NewFeeder(feed, nil, w.env())
	addTimed(t, f, pairs(0, 1, 1<<62, 2, 1<<62, 11, 5))
	rows, _ := f.Flush()
	expect(t, rows, "0: +1 0 2 NULL", "10: +1 1 1 5")
	if w.failed != 2 {
		t.Errorf("counted %d", w.failed)
	}
}

func TestCopiesOfAnEventAreRolledUp(t *testing.T) {
	f, in := NewFeeder(sumFeed(plan.Window{}), nil, Env{}), pairs(0, 5, 3, 6, 2)
	must(t, f.Add(Events{Batch: in.Batch, Time: in.Columns[0].Ints, Diff: []int64{1e9, -2}}, vector.All(2)))
	rows, _ := f.Flush()
	expect(t, rows, "6: -2 1 1 2", "5: +1 1 1000000000 3000000000")
}
