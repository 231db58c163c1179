package circuit

import (
	"cmp"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// unbounded is the window that no row leaves.
type unbounded struct{ feed *plan.Feed }

func (unbounded) due() int64        { return plan.Never }
func (unbounded) horizon(int) int64 { return plan.Never }

func (u unbounded) change(_ *vector.Arena, rows vector.Changes, _ int64) (vector.Changes, error) {
	return payload(u.feed, rows), nil
}

// sliding is the window that holds each row for a time.
type sliding struct {
	feed  *plan.Feed
	clock *Clock
	// leaving has the rows that are in it, each at the instant when it no longer is.
	leaving *state.Timeline
	// mixes says that the query's result for a row depends on the window's other rows.
	mixes bool
	// keys is nil unless late keys go by their own clocks.
	keys *keyClocks
}

func newSliding(b *base, source int) *sliding {
	feed := b.feed(source)
	w := &sliding{feed: feed, clock: b.clock, leaving: state.NewTimeline(b.env.Space, b.name(source, "leaving"), feed.Types()[feed.Payload():])}
	columns, meet := b.plan.ClockKey()
	w.mixes = meet && feed.Window.Size > 1
	if b.plan.HasKeyClocks() {
		w.keys = newKeyClocks(b, columns)
	}
	return w
}

func (w *sliding) lags() bool { return w.keys != nil && w.keys.clocks.Len() > 0 }

func (w *sliding) due() int64 {
	if w.keys == nil {
		return w.leaving.First()
	}
	return min(w.leaving.First(), w.keys.timers.First())
}

func (w *sliding) horizon(rows int) int64 { return w.leaving.Horizon(rows) }

func (w *sliding) change(a *vector.Arena, rows vector.Changes, upto int64) (vector.Changes, error) {
	rows = kept(w.feed, rows)
	lags := lagsOf(w.feed, rows, w.clock.Done)
	rows = payload(w.feed, rows)
	if w.keys == nil || lags == nil && !w.lags() && w.keys.timers.First() >= upto {
		entering := w.enter(a, rows)
		return a.Merge(w.leaving.Pop(a, upto), entering), nil
	}
	if lags == nil {
		lags = make([]int64, rows.Rows)
	}
	s := w.keys.take(rows, lags, w.clock.Done, w.leaving)
	entering := a.Merge(w.enter(a, rows.Take(s.ordinary)), rows.Take(s.entering))
	returned, returnedErr := s.returned.decode()
	w.leaving.Push(returned)
	leaving := w.keys.intercept(w.leaving.Pop(a, upto), s)
	w.keys.fire(upto, s)
	left, leftErr := s.left.decode()
	return a.Merge(a.Merge(leaving, left.Sorted()), entering), cmp.Or(leftErr, returnedErr)
}

// enter notes when some rows are to leave by the frontier, and returns those that do enter.
func (w *sliding) enter(a *vector.Arena, entering vector.Changes) vector.Changes {
	size := w.feed.Window.Size
	if oldest := w.clock.Done - size; entering.Rows > 0 && entering.At[0] < oldest {
		// One that is so late that it has left already was never in the window with those that are there now.
		entering = entering.Where(func(i int) bool { return entering.At[i] >= oldest || !w.mixes && entering.Diff[i] > 0 })
	}
	later := vector.Changes{Batch: entering.Batch, At: vector.Lend[int64](a, entering.Rows), Diff: vector.Lend[int64](a, entering.Rows)}
	for i, at := range entering.At {
		later.At, later.Diff = append(later.At, at+size), append(later.Diff, -entering.Diff[i])
	}
	w.leaving.Push(later)
	return entering
}
