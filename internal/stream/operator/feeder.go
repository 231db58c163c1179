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
	// Mark is the watermark that each was stored with. Diff is each one's copies, or nil if
	// all are 1. A retraction has the Time, Mark and Offset of the event that it takes back.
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
	closes := f.feed.Window.Closes()
	if !closes || e.Diff != nil || e.Revisable != nil {
		var alone vector.Changes
		alone, c = c.Split(func(i int) bool {
			return !closes && isLone(&c, i) || c.Diff[i] < 1 || e.Revisable != nil && e.Revisable[rows[i]]
		})
		f.hold(f.roller.rollEach(alone), sparse)
	}
	f.roller.add(c)
	return nil
}

// isLone reports whether a row is one event whose neighbours have other panes. Where each time is a pane, it is not worth a group.
func isLone(c *vector.Changes, i int) bool {
	return c.Diff[i] == 1 && (i == 0 || c.At[i-1] != c.At[i]) && (i+1 == c.Rows || c.At[i+1] != c.At[i])
}

// Merge takes in another feeder's output, and rolls it up further. None of its rows may be retracted
// later, since nothing tells those from the others: use Pass for the rows of a stream that is revisable.
func (f *Feeder) Merge(c vector.Changes) {
	if f.roller == nil || c.Rows == 0 {
		f.Pass(c)
		return
	}
	f.note(c)
	leaving, entering := c.Split(func(row int) bool { return c.Diff[row] < 1 })
	f.hold(leaving, false)
	f.roller.merge(entering)
}

// Pass takes in another feeder's output, and leaves its rows as they are.
func (f *Feeder) Pass(c vector.Changes) { f.hold(c, false) }

// hold keeps rows until the next Flush. sparse says that their texts are small parts of large strings.
func (f *Feeder) hold(c vector.Changes, sparse bool) {
	if c.Rows == 0 {
		return
	}
	f.note(c)
	f.size += c.Size()
	if f.rows.Rows == 0 && !sparse {
		// Most flushes follow one Add, and so need no copy.
		f.rows = c.Slice(0, c.Rows)
		return
	}
	f.rows.Extend(c)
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
