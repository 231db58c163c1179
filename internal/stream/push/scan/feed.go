package scan

import (
	"time"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// Feed is one that has been checked.
type Feed struct {
	*plan.Feed
	// Zone is the one that its window names.
	Zone *time.Location
	// Bare says that it gives each event as it is, in the form of [BareTypes], for its home to work on.
	Bare bool
}

// Gathers reports whether a feed's rows are worth keeping until their window closes, since more events only change them.
func Gathers(f *plan.Feed) bool { return f.Roll != nil && !f.EachEvent && f.Window.Closes() }

// feeder is an operator.Feeder, or something in its place.
type feeder interface {
	Add(e operator.Events, kept []int32) error
	Flush() (rows vector.Changes, late int64)
	Size() int
	Due() int64
}

// The columns that follow a bare event's own. Its At is its time.
const (
	bareMark = iota
	bareOffset
	bareRevisable
	bareColumns
)

// BareTypes returns those of the rows of a bare feed with some columns.
func BareTypes(columns []plan.Column) (types []vector.Type) {
	for _, c := range columns {
		types = append(types, c.Type)
	}
	return append(types, vector.Bigint, vector.Bigint, vector.Boolean)
}

// BareEvents returns the events that a node's bare feed has given.
func BareEvents(node string, c vector.Changes) operator.Events {
	own := len(c.Columns) - bareColumns
	extra := c.Columns[own:]
	e := operator.Events{
		Batch: vector.Batch{Columns: c.Columns[:own], Rows: c.Rows}, Node: node,
		Time: c.At, Diff: c.Diff, Mark: extra[bareMark].Ints, Offset: extra[bareOffset].Ints, Revisable: make([]bool, c.Rows),
	}
	for row, flag := range extra[bareRevisable].Ints {
		e.Revisable[row] = flag != 0
	}
	return e
}

// bareFeeder is the feeder of a bare feed.
type bareFeeder struct{ rows vector.Changes }

func (f *bareFeeder) Add(e operator.Events, kept []int32) error {
	c := vector.Changes{Batch: e.Take(kept)}
	extra := vector.NewBatch(BareTypes(nil)).Columns
	for _, row := range kept {
		diff, revisable := int64(1), int64(0)
		if e.Diff != nil {
			diff = e.Diff[row]
		}
		if e.Revisable != nil && e.Revisable[row] {
			revisable = 1
		}
		c.At, c.Diff = append(c.At, e.Time[row]), append(c.Diff, diff)
		for i, value := range [bareColumns]int64{bareMark: e.Mark[row], bareOffset: e.Offset[row], bareRevisable: revisable} {
			extra[i].Ints = append(extra[i].Ints, value)
		}
	}
	c.Columns = append(c.Columns, extra...)
	f.rows.Extend(c)
	return nil
}

func (f *bareFeeder) Flush() (rows vector.Changes, late int64) {
	rows, f.rows = f.rows, vector.Changes{}
	return rows, 0
}

func (f *bareFeeder) Size() int  { return f.rows.Size() }
func (f *bareFeeder) Due() int64 { return plan.Never }
