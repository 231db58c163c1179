package circuit

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// spareRows is how many that have been pushed out a key keeps, to take the place of any that are retracted.
const spareRows = 64

// lastRows is the window that holds the last rows of each key.
type lastRows struct {
	feed       *plan.Feed
	progress   *Progress
	partitions *state.Table[partition]
	pager
}

func newLastRows(b *base, source int) *lastRows {
	return &lastRows{
		feed: b.feed(source), progress: b.progress,
		partitions: state.NewTable(b.env.Space, b.name(source, "partitions"), partitionCodec),
		pager:      pager{pages: state.NewTable(b.env.Space, b.name(source, "pages"), pageCodec)},
	}
}

func (*lastRows) due() int64        { return plan.Never }
func (*lastRows) horizon(int) int64 { return plan.Never }

// change lets every event enter, and at the same instant pushes one out, which may be that event.
func (w *lastRows) change(a *vector.Arena, rows vector.Changes, _ int64) (vector.Changes, error) {
	feed := w.feed
	if rows.Rows == 0 {
		return payload(feed, rows), nil
	}
	keys, values := windowKeys(feed, rows), vector.Batch{Columns: rows.Columns[feed.Payload():]}
	flags, nodes, offsets := rows.Columns[plan.KeptColumn].Ints, rows.Columns[feed.Extra()].Texts, rows.Columns[feed.Extra()+1].Ints
	out := moves{decoder: decoder{Changes: a.Changes(values.Types(), rows.Rows)}}
	var e entry
	for i, at := range rows.At {
		if nodes[i] != e.node {
			e.node = strings.Clone(nodes[i])
		}
		e.at, e.offset, e.row = at, offsets[i], values.AppendRow(append(e.row[:0], byte(flags[i])), i)
		w.key, out.now = keys.Of(i), at
		p, _ := w.partitions.Edit(w.key)
		if rows.Diff[i] > 0 {
			e.row = w.enter(p, &e, &out)
		} else {
			w.retract(p, &e, &out)
		}
	}
	if slices.Min(rows.Diff) < 1 {
		rows = rows.Where(func(i int) bool { return rows.Diff[i] > 0 })
	}
	moved, err := out.decode()
	return a.Merge(payload(feed, rows), moved), err
}

// moves gathers the stored rows that leave the window, or come back to it.
type moves struct {
	decoder
	now int64
}

func (m *moves) move(e *entry, diff int64) {
	if e.row[0] != 0 {
		m.add(e.row[1:], 1, m.now, diff)
	}
}

// enter stores an event, and returns memory that the next one's row may have.
func (w *lastRows) enter(p *partition, e *entry, out *moves) (free []byte) {
	w.insert(p, e)
	if p.count <= w.feed.Window.Size {
		return make([]byte, 0, len(e.row))
	}
	oldest := w.remove(p, p.first, 0)
	out.move(&oldest, -1)
	if !w.progress.Revisable {
		return oldest.row
	}
	i := sort.Search(len(p.spare), func(i int) bool { return p.spare[i].compare(&oldest) >= 0 })
	p.spare = slices.Insert(p.spare, i, oldest)
	p.spare = p.spare[max(len(p.spare)-spareRows, 0):]
	return nil
}

// retract removes an event. A retraction has an offset of its own, so its event is found by time and values.
func (w *lastRows) retract(p *partition, e *entry, out *moves) {
	same := func(o entry) bool { return o.at == e.at && o.node == e.node && bytes.Equal(o.row, e.row) }
	if i := slices.IndexFunc(p.spare, same); i >= 0 {
		p.spare = slices.Delete(p.spare, i, i+1)
		return
	}
	for number := p.next; number >= p.first; number-- {
		rows := w.peek(p, number)
		if i := slices.IndexFunc(rows, same); i >= 0 {
			w.remove(p, number, i)
			out.move(e, -1)
			if last := len(p.spare) - 1; last >= 0 {
				w.insert(p, &p.spare[last])
				out.move(&p.spare[last], 1)
				p.spare = p.spare[:last]
			}
			return
		}
		if len(rows) > 0 && rows[0].at < e.at {
			return
		}
	}
}
