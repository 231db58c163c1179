package circuit

import (
	"slices"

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
}

func newSliding(b *base, source int) *sliding {
	feed := b.feed(source)
	return &sliding{
		feed: feed, clock: b.clock, leaving: state.NewTimeline(b.env.Space, b.name(source, "leaving"), feed.Types()[feed.Payload():]),
		mixes: slices.ContainsFunc(b.plan.Nodes, func(n plan.Node) bool { return n.Aggregate != nil || n.Rank != nil || n.General != nil }),
	}
}

func (w *sliding) due() int64             { return w.leaving.First() }
func (w *sliding) horizon(rows int) int64 { return w.leaving.Horizon(rows) }

func (w *sliding) change(a *vector.Arena, rows vector.Changes, upto int64) (vector.Changes, error) {
	size := w.feed.Window.Size
	if oldest := w.clock.Done - size; rows.Rows > 0 && rows.At[0] < oldest {
		// One that is so late that it has left already was never in the window with those that are there now.
		alone := !w.mixes || size == 1
		rows = rows.Where(func(i int) bool { return rows.At[i] >= oldest || alone && rows.Diff[i] > 0 })
	}
	entering := payload(w.feed, rows)
	later := vector.Changes{Batch: entering.Batch, At: vector.Lend[int64](a, entering.Rows), Diff: vector.Lend[int64](a, entering.Rows)}
	for i, at := range entering.At {
		later.At, later.Diff = append(later.At, at+size), append(later.Diff, -entering.Diff[i])
	}
	w.leaving.Push(later)
	return a.Merge(w.leaving.Pop(a, upto), entering), nil
}
