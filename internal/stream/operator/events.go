package operator

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// matching lists the rows for which a test holds.
func matching(count int, test func(row int) bool) []int32 {
	return slices.DeleteFunc(vector.All(count), func(row int32) bool { return !test(int(row)) })
}

// admit returns those of some events that are in a window and not too late, and the pane of each.
func (f *Feeder) admit(e *Events, rows []int32) (admitted []int32, panes []int64) {
	w := &f.feed.Window
	if !w.Closes() && !f.feed.Final {
		return rows, gather(e.Time, rows)
	}
	admitted, panes = make([]int32, 0, len(rows)), make([]int64, 0, len(rows))
	var pane, from, to int64
	var inGap bool
	for _, row := range rows {
		t := e.Time[row]
		if t < from || t >= to {
			pane = f.grid.Pane(t)
			from, to = f.grid.Around(t)
			inGap = w.Kind == plan.Hopping && w.Slide > w.Size && f.grid.FirstEnd(pane)-w.Size > pane
		}
		switch {
		case inGap:
		case f.feed.Final && t < e.Mark[row] && f.grid.IsLate(t, e.Mark[row]):
			f.late += entering(e.Diff, row)
		default:
			admitted, panes = append(admitted, row), append(panes, pane)
		}
	}
	return admitted, panes
}

// project works out Select for those of some events that are kept. positions has each event's
// row of the payload, or noRow if it has none. It is nil if every event has the row at its own position.
func (f *Feeder) project(e *Events, rows, kept []int32) (payload vector.Batch, positions []int32, err error) {
	chosen := rows
	if f.feed.KeepRejected && !slices.Equal(rows, kept) {
		chosen, positions = intersect(rows, kept)
	}
	var diff []int64
	if e.Diff != nil {
		diff = gather(e.Diff, chosen)
	}
	payload, good, err := f.projector.Project(takeSome(e.Batch, chosen), diff)
	if err != nil || good == nil {
		return payload, positions, err
	}
	if positions == nil {
		positions = vector.All(len(rows))
	}
	for i, position := range positions {
		if len(good) > 0 && good[0] == position {
			good = good[1:]
		} else {
			positions[i] = noRow
		}
	}
	return payload, positions, nil
}

// intersect returns the rows that are in two ascending lists, and where each of the first is among those, or noRow.
func intersect(rows, others []int32) (both, positions []int32) {
	both, positions = make([]int32, 0, min(len(rows), len(others))), make([]int32, len(rows))
	for i, row := range rows {
		for len(others) > 0 && others[0] < row {
			others = others[1:]
		}
		positions[i] = noRow
		if len(others) > 0 && others[0] == row {
			positions[i], both = int32(len(both)), append(both, row)
		}
	}
	return both, positions
}

// takeSome is Take for rows in ascending order, and copies nothing if they are all.
func takeSome(b vector.Batch, rows []int32) vector.Batch {
	if len(rows) == b.Rows {
		return b
	}
	return b.Take(rows)
}

// assemble returns a row for each of some events, as the feed gives them if it has no Roll.
func (f *Feeder) assemble(e *Events, rows []int32, panes []int64, payload vector.Batch, positions []int32) vector.Changes {
	ones := repeat(1, len(rows))
	kept := vector.Vector{Type: vector.Boolean, Ints: ones}
	if positions != nil {
		kept.Ints, payload = keptFlags(positions), takePadded(payload, positions)
	}
	columns := make([]vector.Vector, 0, f.feed.Extra()+3+len(payload.Columns))
	columns = append(append(columns, kept, bigints(ones)), takeSome(e.Pick(f.feed.By), rows).Columns...)
	switch {
	case namesEvents(f.feed):
		columns = append(columns, vector.Repeat(vector.Varchar, vector.Value{Text: e.Node}, len(rows)), bigints(gather(e.Offset, rows)))
	case f.feed.Window.Kind == plan.Session:
		times := bigints(gather(e.Time, rows))
		columns = append(columns, times, times)
	}
	if f.feed.Lags {
		columns = append(columns, bigints(e.lags(rows)))
	}
	c := vector.Changes{Batch: vector.Batch{Columns: append(columns, payload.Columns...), Rows: len(rows)}, At: panes, Diff: ones}
	if e.Diff != nil {
		c.Diff = gather(e.Diff, rows)
	}
	return c
}

// lags returns how far some were behind their marks.
func (e *Events) lags(rows []int32) []int64 {
	lags := make([]int64, len(rows))
	for i := 0; e.Mark != nil && i < len(rows); i++ {
		if mark, at := e.Mark[rows[i]], e.Time[rows[i]]; at < mark {
			lags[i] = min(mark-at, plan.MaxSpan)
		}
	}
	return lags
}

// namesEvents reports whether each row of a feed has its event's node and offset.
func namesEvents(f *plan.Feed) bool { return f.EachEvent || f.Window.Kind == plan.Rows }

func keptFlags(positions []int32) []int64 {
	flags := make([]int64, len(positions))
	for i, position := range positions {
		if position != noRow {
			flags[i] = 1
		}
	}
	return flags
}
