package operator

import (
	"errors"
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

// Feeder is a plan.Feed but for its Filter's selection, which the caller does.
type Feeder struct{}

// NewFeeder returns the feed's, given the zone that its window names.
func NewFeeder(f *plan.Feed, zone *time.Location, env Env) *Feeder { return &Feeder{} }

// Add takes events. kept lists those that the filter keeps, in ascending order. If it is nil there are none.
func (f *Feeder) Add(e Events, kept []int32) error { return errors.ErrUnsupported }

// Merge takes in another feeder's output, and rolls it up further.
func (f *Feeder) Merge(c vector.Changes) {}

// Flush returns the rows that it holds, and how many events were late, and forgets both.
func (f *Feeder) Flush() (rows vector.Changes, late int64) { return rows, 0 }

// Size returns about how many bytes it holds.
func (f *Feeder) Size() int { return 0 }

// Due returns the least watermark that settles a result for which it holds a row, or plan.Never.
func (f *Feeder) Due() int64 { return plan.Never }
