package operator

import (
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Events are some of one node's.
type Events struct {
	// Batch has the feed's Columns.
	vector.Batch
	Node string
	// Mark is the watermark that each was stored with. Diff is nil if all are 1. A retraction has
	// the Time, Mark and Offset of the event that it takes back.
	Time, Mark, Offset, Diff []int64
	// Revisable is nil, or says which may be retracted.
	Revisable []bool
	// Rows are those to consider, in ascending order, or nil for all.
	Rows []int32
}

// Feeder is a plan.Feed but for its Filter's selection, which the caller does. After a Flush it holds no memory for rows.
type Feeder struct {
	feed      *plan.Feed
	grid      plan.Grid
	projector *Projector
	// roller is nil unless the feed has a Roll.
	roller *roller
	// rows are those that will not be merged any more, and size is their bytes.
	rows vector.Changes
	size int
	late int64
	// first is the least pane that it holds, or for a session the least time. It is plan.Never if there is none.
	first int64
}

// NewFeeder returns the feed's, given the zone that its window names.
func NewFeeder(f *plan.Feed, zone *time.Location, env Env) *Feeder {
	feeder := &Feeder{feed: f, grid: f.Window.Grid(zone), projector: NewProjector(f.Select, env), first: plan.Never}
	if f.Roll != nil {
		feeder.roller = newRoller(f, env.Fail)
	}
	return feeder
}

// Add takes events. kept lists those that the filter keeps, in ascending order. If it is nil there
// are none. An event on which Select fails is counted, and is then as one that the filter rejects.
func (f *Feeder) Add(e Events, kept []int32) error {
	rows := kept
	if f.feed.KeepRejected && e.Rows == nil {
		rows = vector.All(e.Batch.Rows)
	} else if f.feed.KeepRejected {
		rows = e.Rows
	}
	rows, panes := f.admit(&e, rows)
	if len(rows) == 0 {
		return nil
	}
	payload, positions, err := f.project(&e, rows, kept)
	if err != nil {
		return err
	}
	c := f.assemble(&e, rows, panes, payload, positions)
	if positions != nil && !f.feed.KeepRejected {
		good := matching(len(rows), func(i int) bool { return positions[i] != noRow })
		c, rows = c.Take(good), gather(rows, good)
	}
	sparse := 2*c.Rows < e.Batch.Rows
	if f.roller == nil {
		f.hold(c, sparse)
		return nil
	}
	f.note(c)
	if closes := f.feed.Window.Closes(); !closes || e.Diff != nil || e.Revisable != nil {
		// Where each time is a pane, an event whose neighbours have other times is not worth a group.
		alone := func(i int) bool {
			return c.Diff[i] != 1 || e.Revisable != nil && e.Revisable[rows[i]] ||
				!closes && (i == 0 || c.At[i-1] != c.At[i]) && (i+1 == c.Rows || c.At[i+1] != c.At[i])
		}
		f.hold(f.roller.rollEach(c.Where(alone)), sparse)
		c = c.Where(func(i int) bool { return !alone(i) })
	}
	f.roller.add(c)
	return nil
}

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
	columns := make([]vector.Vector, 0, f.feed.Extra()+2+len(payload.Columns))
	columns = append(append(columns, kept, bigints(ones)), takeSome(e.Pick(f.feed.By), rows).Columns...)
	switch {
	case namesEvents(f.feed):
		columns = append(columns, vector.Repeat(vector.Varchar, vector.Value{Text: e.Node}, len(rows)), bigints(gather(e.Offset, rows)))
	case f.feed.Window.Kind == plan.Session:
		times := bigints(gather(e.Time, rows))
		columns = append(columns, times, times)
	}
	c := vector.Changes{Batch: vector.Batch{Columns: append(columns, payload.Columns...), Rows: len(rows)}, At: panes, Diff: ones}
	if e.Diff != nil {
		c.Diff = gather(e.Diff, rows)
	}
	return c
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

// Merge takes in another feeder's output, and rolls it up further. None of its rows may be retracted
// later, since nothing tells those from the others: use Pass for the rows of a stream that is revisable.
func (f *Feeder) Merge(c vector.Changes) {
	if f.roller == nil || c.Rows == 0 {
		f.Pass(c)
		return
	}
	f.note(c)
	f.hold(c.Where(func(row int) bool { return c.Diff[row] != 1 }), false)
	f.roller.merge(c.Where(func(row int) bool { return c.Diff[row] == 1 }))
}

// Pass takes in another feeder's output, and leaves its rows as they are.
func (f *Feeder) Pass(c vector.Changes) { f.hold(c, false) }

// hold keeps rows until the next Flush. sparse says that their texts are small parts of large strings.
func (f *Feeder) hold(c vector.Changes, sparse bool) {
	if c.Rows == 0 {
		return
	}
	f.note(c)
	f.rows.Extend(c)
	f.size += c.Size()
	for i := 0; sparse && i < len(f.rows.Columns); i++ {
		texts := f.rows.Columns[i].Texts
		for row := f.rows.Rows - c.Rows; row < len(texts); row++ {
			texts[row] = strings.Clone(texts[row])
		}
	}
}

// note keeps first up to date.
func (f *Feeder) note(c vector.Changes) {
	times := c.At
	if f.feed.Window.Kind == plan.Session && !namesEvents(f.feed) {
		times = c.Columns[f.feed.Extra()+1].Ints
	}
	if len(times) > 0 {
		f.first = min(f.first, slices.Min(times))
	}
}

// Flush returns the rows that it holds, and how many events were late, and forgets both.
// The rows are not sorted. Those that were not merged come first, in the order of their events.
func (f *Feeder) Flush() (rows vector.Changes, late int64) {
	rows, late = f.rows, f.late
	f.rows, f.size, f.late, f.first = vector.Changes{}, 0, 0, plan.Never
	if f.roller != nil && rows.Rows == 0 {
		rows = f.roller.flush()
	} else if f.roller != nil {
		rows.Extend(f.roller.flush())
	}
	if rows.Rows == 0 {
		rows = vector.NewChanges(f.feed.Types())
	}
	return rows, late
}

// Size returns about how many bytes it holds. It is 0 only if it holds no row.
func (f *Feeder) Size() int {
	if f.roller == nil {
		return f.size
	}
	return f.size + f.roller.size()
}

// Due returns the least watermark that settles a result for which it holds a row, or plan.Never.
// For a session it may be less, as if the first of the merged events had been the last.
func (f *Feeder) Due() int64 {
	switch w := &f.feed.Window; {
	case f.first == plan.Never:
		return plan.Never
	case f.feed.EachEvent:
		return plan.Dawn
	case w.Kind == plan.Hopping:
		return f.grid.Needs(f.grid.FirstEnd(f.first))
	case w.Kind == plan.Session:
		return f.grid.Needs(f.first + w.Size)
	}
	return f.grid.Needs(f.first)
}
