package circuit

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// session is a key's events between two gaps.
type session struct {
	First, Last int64
	// Rows has the payload of so many, one after the other.
	Rows  []byte
	Count int
	// Doubted is plan.Never, or the first instant that was not over when a late or retracted event made
	// the session's true bounds unknown. Only the logs can then say what it holds.
	Doubted int64
	// timer is the instant of one that was set for it, or plan.Dawn. It is not stored.
	timer int64
}

// open is the sessions of one key that have not ended, in order.
type open []session

var openCodec = state.Codec[open]{
	Encode: func(buf []byte, sessions *open) []byte {
		for _, s := range *sessions {
			buf = appendBytes(appendInts(buf, s.First, s.Last, s.Doubted, int64(s.Count)), s.Rows)
		}
		return buf
	},
	Decode: func(data []byte, sessions *open) error {
		r := reader{data: data}
		for r.more() {
			*sessions = append(*sessions, session{First: r.int(), Last: r.int(), Doubted: r.int(), Count: int(r.int()), Rows: []byte(r.text()), timer: plan.Dawn})
		}
		return r.err
	},
	Size: func(sessions *open) (size int) {
		for _, s := range *sessions {
			size += 64 + cap(s.Rows)
		}
		return size
	},
}

// sessions holds the windows that last until a key has had no event for a gap.
type sessions struct {
	*base
	gap  int64
	open *state.Table[open]
	// timers has each key with an open session, at or before the end of its first.
	timers *state.Timeline
}

// rowRoom is the bytes that are set aside for a row.
const rowRoom = 64

var timerTypes = []vector.Type{{Name: "BLOB", Form: vector.Text}}

func newSessions(b *base) *sessions {
	return &sessions{
		base: b, gap: b.feed(0).Window.Size,
		open: state.NewTable(b.env.Space, b.name(0, "sessions"), openCodec), timers: state.NewTimeline(b.env.Space, b.name(0, "timers"), timerTypes),
	}
}

func addTimer(timers *vector.Changes, key string, at int64) {
	timers.Columns[0].Texts = append(timers.Columns[0].Texts, key)
	timers.At, timers.Diff = append(timers.At, at), append(timers.Diff, 1)
	timers.Rows++
}

func (w *sessions) add(_ int, rows vector.Changes) []Span {
	if rows.Rows == 0 {
		return nil
	}
	feed, done := w.feed(0), w.clock.Done
	keys, values := windowKeys(feed, rows), vector.Batch{Columns: rows.Columns[feed.Payload():]}
	kept, firsts, lasts := rows.Columns[plan.KeptColumn].Ints, rows.Columns[feed.Extra()].Ints, rows.Columns[feed.Extra()+1].Ints
	timers, earliest := vector.NewChanges(timerTypes), int64(plan.Never)
	timers.Grow(rows.Rows)
	var firstRows []byte
	var timed strings.Builder
	for i := range rows.Rows {
		key := keys.Of(i)
		own, isNew := w.open.Edit(key)
		s := session{First: firsts[i], Last: lasts[i], Doubted: plan.Never, timer: plan.Dawn}
		// A session that has closed may reach the event, unless an open one has begun before it.
		late := s.First+1 < done && (isNew || s.First < (*own)[0].First || (*own)[0].Doubted != plan.Never)
		if late {
			earliest = min(earliest, s.First+1)
		}
		if (late || rows.Diff[i] < 0) && !w.env.Final {
			s.Doubted = done
		}
		if over := s.Last+w.gap < done && (isNew || s.Last+w.gap <= (*own)[0].First); over || rows.Diff[i] < 0 && w.env.Final {
			if isNew {
				w.open.Delete(key)
			}
			continue
		}
		if isNew || s.Last+w.gap <= (*own)[0].First {
			timed.Write(key)
			addTimer(&timers, timed.String()[timed.Len()-len(key):], s.Last+w.gap)
		}
		joined := own.join(s, w.gap)
		for n := int64(0); kept[i] != 0 && n < rows.Diff[i]; n++ {
			if joined.Count == 0 {
				// Many sessions have only one row. Those that begin together share its allocation, and all last at least a gap.
				if cap(firstRows)-len(firstRows) < rowRoom {
					firstRows = make([]byte, 0, rowRoom*min(rows.Rows-i, 64))
				}
				start := len(firstRows)
				firstRows = values.AppendRow(firstRows, i)
				joined.Rows = slices.Clip(firstRows[start:])
			} else {
				joined.Rows = values.AppendRow(joined.Rows, i)
			}
			joined.Count++
		}
	}
	w.timers.Push(timers)
	if earliest == plan.Never {
		return nil
	}
	return []Span{{earliest, done}}
}

// join adds a session with no rows, merges it with those that it touches, and returns the whole.
func (o *open) join(s session, gap int64) *session {
	from := len(*o)
	for from > 0 && (*o)[from-1].Last+gap > s.First {
		from--
	}
	to := from
	for ; to < len(*o) && (*o)[to].First < s.Last+gap; to++ {
		other := (*o)[to]
		s.First, s.Last, s.Doubted = min(s.First, other.First), max(s.Last, other.Last), min(s.Doubted, other.Doubted)
		s.Count += other.Count
		if to == from {
			s.Rows = other.Rows
		} else {
			s.Rows = append(s.Rows, other.Rows...)
		}
	}
	if from == len(*o) {
		*o = append(*o, s)
	} else {
		*o = slices.Replace(*o, from, to, s)
	}
	return &(*o)[from]
}

func (w *sessions) due() int64 { return w.timers.First() }

// reach returns the earliest start of a session that ends at an instant or later.
func (w *sessions) reach(instant int64) int64 {
	first := int64(plan.Never)
	for _, own := range w.open.All() {
		for _, s := range *own {
			if s.Last+w.gap >= instant {
				first = min(first, s.First)
			}
		}
	}
	return first
}
