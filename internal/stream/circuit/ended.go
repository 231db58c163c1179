package circuit

import (
	"slices"
	"sync"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// ended is the sessions that have, in no order.
type ended struct {
	keys     []string
	sessions []endedSession
	// rows has those of each session in turn.
	rows []byte
}

// endedSession has no pointer, since there may be one for nearly every event.
type endedSession struct {
	first, end, doubted int64
	// key is an index, and its count rows are between two offsets.
	key, count, from, to int
}

var spareEnded = sync.Pool{New: func() any { return new(ended) }}

func (e *ended) window(i int32) window {
	s := &e.sessions[i]
	return window{s.end, s.first, s.end, e.keys[s.key]}
}

// order lists them as their windows sort.
func (e *ended) order() []int32 {
	ends := make([]int64, len(e.sessions))
	for i := range ends {
		ends[i] = e.sessions[i].end
	}
	order := vector.Order(ends)
	for from, to := 0, 1; from < len(order); from, to = to, to+1 {
		for to < len(order) && ends[order[to]] == ends[order[from]] {
			to++
		}
		if to-from > 1 {
			slices.SortFunc(order[from:to], func(a, b int32) int { return e.window(a).compare(e.window(b)) })
		}
	}
	return order
}

func (w *sessions) deal(upto int64, work work) (done int64, err error) {
	done = min(upto, w.timers.Horizon(stepRows))
	all := spareEnded.Get().(*ended)
	defer spareEnded.Put(all)
	w.takeEnded(done, all)

	feed := w.feed(0)
	windows := make([]window, 0, len(all.sessions))
	rows := decoder{Changes: vector.NewChanges(feed.Types()[feed.Payload():])}
	rows.Grow(len(all.sessions) * 5 / 4)
	rows.encoded.Grow(len(all.rows))
	for _, i := range all.order() {
		switch s := &all.sessions[i]; {
		case s.end < w.clock.Start:
		case s.doubted != plan.Never:
			w.clock.withhold(all.keys[s.key], Span{s.doubted, s.end + 1}, w.env.Cut)
		default:
			rows.add(all.rows[s.from:s.to], s.count, int64(len(windows)), 1)
			windows = append(windows, all.window(i))
		}
	}
	decoded, err := rows.decode()
	if err != nil || len(windows) == 0 {
		return done, err
	}
	return done, work(windows, []vector.Changes{decoded}, false)
}

// takeEnded removes the sessions that end before an instant.
func (w *sessions) takeEnded(upto int64, all *ended) {
	fired, again := w.timers.Pop(nil, upto), vector.NewChanges(timerTypes)
	*all = ended{fired.Columns[0].Texts, all.sessions[:0], all.rows[:0]}
	again.Grow(fired.Rows)
	var buf []byte
	for i, key := range all.keys {
		buf = append(buf[:0], key...)
		own, _ := w.open.Edit(buf)
		count := 0
		for ; count < len(*own) && (*own)[count].Last+w.gap < upto; count++ {
			s := &(*own)[count]
			all.sessions = append(all.sessions, endedSession{s.First, s.Last + w.gap, s.Doubted, i, s.Count, len(all.rows), len(all.rows) + len(s.Rows)})
			all.rows = append(all.rows, s.Rows...)
		}
		*own = slices.Delete(*own, 0, count)
		switch {
		case len(*own) == 0:
			w.open.Delete(buf)
		case (*own)[0].timer < upto:
			// A key may have had several timers, and gets one in their place.
			(*own)[0].timer = (*own)[0].Last + w.gap
			addTimer(&again, key, (*own)[0].timer)
		}
	}
	w.timers.Push(again)
}
