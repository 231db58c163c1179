package scan

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
)

// batch is the events of one of a cohort's steps, with their columns in its slots.
type batch struct {
	ingest.Events
	before ingest.Position
	after  Progress
	// These are worked out when they are first needed.
	all    []int32
	widths []int
	feed   *operator.Events
}

func (b *batch) allRows() []int32 {
	if b.all == nil {
		b.all = vector.All(b.Rows)
	}
	return b.all
}

// upTo returns the progress of a reader that has had the events before a row.
func (b *batch) upTo(row int32) Progress {
	p := b.after
	if int(row) == b.Rows {
		return p
	}
	p.Next, p.Arrival = b.Offset[row], b.before.Arrival
	if row > 0 {
		p.Arrival = b.Arrived[row-1]
	}
	p.Durable = min(p.Durable, p.Next)
	p.Mark = Clamp(b.Mark[row])
	p.Guess, p.Quiet, p.More = p.Mark, 0, true
	p.Behind = max(time.Since(time.UnixMicro(b.Arrived[row])), 1)
	return p
}

// rowOverhead is about the bytes that a feed's row has beside the event's columns.
const rowOverhead = 64

// width returns about how many bytes a feed makes of an event, if it reads the columns in some slots.
func (b *batch) width(slots []int) int64 {
	if b.widths == nil {
		b.widths = make([]int, len(b.Columns))
		for i := range b.Columns {
			b.widths[i] = b.Columns[i].Size() / b.Rows
		}
	}
	width := int64(rowOverhead)
	for _, slot := range slots {
		width += int64(b.widths[slot])
	}
	return width
}

// events returns some rows as a feeder takes them, with the columns in some slots.
func (b *batch) events(slots []int, rows []int32) operator.Events {
	if b.feed == nil {
		b.feed = &operator.Events{Node: b.after.Node, Time: b.Time, Mark: b.Mark, Offset: b.Offset, Revisable: b.Revisable}
		if b.Retracts != nil {
			b.feed.Offset, b.feed.Diff = slices.Clone(b.Offset), slices.Repeat([]int64{1}, b.Rows)
		}
		for row, target := range b.Retracts {
			if target >= 0 {
				b.feed.Offset[row], b.feed.Diff[row] = target, -1
			}
		}
	}
	e := *b.feed
	e.Batch = b.Pick(slots)
	if len(rows) < b.Rows {
		e.Rows = rows
	}
	return e
}

// isRevisable reports whether any of some rows may be retracted, or is a retraction.
func (b *batch) isRevisable(rows []int32) bool {
	return (b.Revisable != nil || b.Retracts != nil) && slices.ContainsFunc(rows, func(row int32) bool {
		return b.Revisable != nil && b.Revisable[row] || b.Retracts != nil && b.Retracts[row] >= 0
	})
}
