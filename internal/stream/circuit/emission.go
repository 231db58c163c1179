package circuit

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// emission is what a stage gives out.
type emission struct {
	// rows are in the order of their instants, and each one's At is an index into those. Every Diff is 1.
	// An emission with no instants is plain: each At is a time, and no row has a group or a serial.
	rows     vector.Changes
	instants []instant
}

// instant is what some rows of an emission have in common.
type instant struct {
	// now is the value of now(), and time that of the rows as the next stage's events.
	now, time int64
	// serial is the same when the instant is worked out again, and order places it among those of its time.
	serial uint64
	order  int64
	group  *plan.Group
	// withdrawn says that its rows were emitted before, and no longer hold.
	withdrawn bool
	// emptied is set for a window that is revised to no rows.
	emptied *bounds
}

// bounds is a row that identifies a window.
type bounds struct {
	names []string
	row   vector.Batch
}

// add appends an instant with its rows.
func (e *emission) add(at instant, rows vector.Changes) {
	rows.At = slices.Repeat([]int64{int64(len(e.instants))}, rows.Rows)
	e.instants = append(e.instants, at)
	e.rows.Extend(rows)
}

// mix makes one number of several. IDs that are stored come from it.
func mix(seed uint64, parts ...uint64) uint64 {
	for _, part := range parts {
		// SplitMix64's finaliser.
		seed = (seed ^ part) + 0x9e3779b97f4a7c15
		seed = (seed ^ seed>>30) * 0xbf58476d1ce4e5b9
		seed = (seed ^ seed>>27) * 0x94d049bb133111eb
		seed ^= seed >> 31
	}
	return seed
}

// groupID returns the ID of the results at a time that have a hash. It rises with the time, so that a log finds them quickly.
func groupID(at int64, hash uint64) uint64 { return uint64(at>>30)<<48 | hash>>16 | 1 }

// link makes the results of one stage the events of the next.
type link struct {
	selector *operator.Selector
	feeder   *operator.Feeder
	next     *base
}

func newLink(next *base) *link {
	feed := next.feed(0)
	return &link{operator.NewSelector(feed.Filter, next.operators), operator.NewFeeder(feed, next.zone, next.operators), next}
}

// feed returns the next stage's rows for an emission, with no time before a floor.
func (l *link) feed(e emission, floor int64) (vector.Changes, error) {
	count := e.rows.Rows
	if count == 0 {
		return vector.NewChanges(l.next.feed(0).Types()), nil
	}
	events := operator.Events{
		Time: make([]int64, count), Offset: make([]int64, count), Diff: ones(count),
		Mark: slices.Repeat([]int64{plan.Dawn}, count), Revisable: make([]bool, count),
	}
	for i, at := range e.rows.At {
		of := &e.instants[at]
		events.Time[i], events.Offset[i] = max(of.time, floor), of.order
		if i > 0 && at == e.rows.At[i-1] {
			events.Offset[i] = events.Offset[i-1] + 1
		}
		if of.withdrawn {
			events.Diff[i] = -1
		}
		events.Revisable[i] = of.group != nil && of.group.ID != 0
	}
	l.next.progress.Revisable = l.next.progress.Revisable || slices.Contains(events.Revisable, true)
	events.Batch = vector.Batch{Columns: append(slices.Clip(e.rows.Columns), vector.Vector{Type: vector.TimestampTZ, Ints: events.Time}), Rows: count}
	kept, err := l.selector.Select(events.Batch, vector.All(count))
	if err == nil {
		err = l.feeder.Add(events, kept)
	}
	rows, _ := l.feeder.Flush() // no mark makes any late
	return rows, err
}
