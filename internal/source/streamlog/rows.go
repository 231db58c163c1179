package streamlog

import (
	"math"
	"slices"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
)

// Schema is the columns that events are stored with.
type Schema struct {
	Columns []catalog.Column
	// Time names the one that holds their time, or is "".
	Time string
}

// Equal reports whether events of both can share a batch.
func (s Schema) Equal(o Schema) bool { return s.Time == o.Time && slices.Equal(s.Columns, o.Columns) }

// Vectors returns the columns as a reader asks for them.
func (s Schema) Vectors() []Column {
	columns := make([]Column, len(s.Columns))
	for i, c := range s.Columns {
		columns[i].Name = c.Name
		columns[i].Type, _ = vector.TypeOf(c.Type) // a vector holds each type of a stream's
	}
	return columns
}

// timeColumn returns the zero column if it has none.
func (s Schema) timeColumn() catalog.Column {
	if i := catalog.Find(s.Columns, s.Time); i >= 0 {
		return s.Columns[i]
	}
	return catalog.Column{}
}

// Column is one that a reader wants.
type Column struct {
	Name string
	Type vector.Type
}

// Stamp is what is stored beside an event's values.
type Stamp struct {
	// Mark is the watermark as it arrived.
	Time, Mark, Arrived int64
	// Group is 0 unless the event is a result that its Writer may replace, or a retraction of one.
	Group, Writer int64
	// Retracts is the offset of the event that it takes back, or -1.
	Retracts int64
}

// Rows is events that follow one another, by column.
type Rows struct {
	vector.Batch
	// First is the offset of the first.
	First               int64
	Time, Mark, Arrived []int64
	// These are nil unless some event has a group.
	Group, Writer, Retracts []int64
}

// NewRows returns none, to begin at an offset.
func NewRows(columns []Column, first int64) Rows {
	r := Rows{Batch: vector.Batch{Columns: make([]vector.Vector, len(columns))}, First: first}
	for i, c := range columns {
		r.Columns[i].Type = c.Type
	}
	return r
}

// Next returns the offset after the last.
func (r *Rows) Next() int64 { return r.First + int64(r.Rows) }

// plainStamps is how many of the stamps every event has.
const plainStamps = 3

// stamps lists them in the order in which they are stored.
func (r *Rows) stamps() [6]*[]int64 {
	return [...]*[]int64{&r.Time, &r.Mark, &r.Arrived, &r.Group, &r.Writer, &r.Retracts}
}

// padGroups gives each event that lacks one an entry for no group.
func (r *Rows) padGroups() {
	missing := r.Rows - len(r.Group)
	r.Group, r.Writer = append(r.Group, make([]int64, missing)...), append(r.Writer, make([]int64, missing)...)
	r.Retracts = append(r.Retracts, slices.Repeat([]int64{-1}, missing)...)
}

// Grow makes room for so many more.
func (r *Rows) Grow(count int) {
	for i := range r.Columns {
		r.Columns[i].Grow(count)
	}
	r.Time, r.Mark, r.Arrived = slices.Grow(r.Time, count), slices.Grow(r.Mark, count), slices.Grow(r.Arrived, count)
}

// Add adds an event. It changes nothing that an earlier Slice shares.
func (r *Rows) Add(values []vector.Value, s Stamp) {
	for i := range values {
		r.Columns[i].Append(values[i])
	}
	r.Time, r.Mark, r.Arrived = append(r.Time, s.Time), append(r.Mark, s.Mark), append(r.Arrived, s.Arrived)
	if s.Group != 0 || r.Group != nil {
		r.padGroups()
		r.Group, r.Writer, r.Retracts = append(r.Group, s.Group), append(r.Writer, s.Writer), append(r.Retracts, s.Retracts)
	}
	r.Rows++
}

// Concat adds the events that follow, which have the same types.
func (r *Rows) Concat(o Rows) {
	if r.Group != nil || o.Group != nil {
		r.padGroups()
		o.padGroups()
	}
	r.Extend(o.Batch)
	others := o.stamps()
	for i, stamps := range r.stamps() {
		*stamps = append(*stamps, *others[i]...)
	}
}

// Slice returns the events at the offsets [from, to), which it shares.
func (r Rows) Slice(from, to int64) Rows {
	start, end := int(from-r.First), int(to-r.First)
	r.Batch, r.First = r.Batch.Slice(start, end), from
	for _, stamps := range r.stamps() {
		if *stamps != nil {
			*stamps = (*stamps)[start:end:end]
		}
	}
	return r
}

// Select returns the wanted columns of events that have the stored ones. Each is found by its name,
// and has NULL for what is missing or does not fit.
func (r Rows) Select(stored []catalog.Column, wanted []Column) Rows {
	columns := make([]vector.Vector, len(wanted))
	for i, c := range wanted {
		if at := catalog.Find(stored, c.Name); at >= 0 {
			columns[i] = event.Convert(r.Columns[at], c.Type)
		} else {
			columns[i] = vector.Repeat(c.Type, vector.Value{Null: true}, r.Rows)
		}
	}
	r.Columns = columns
	return r
}

// Range is the numbers from Min to Max, with both.
type Range struct{ Min, Max int64 }

var (
	// Everything is the range of all numbers.
	Everything = Range{math.MinInt64, math.MaxInt64}
	nothing    = Range{math.MaxInt64, math.MinInt64}
)

// Between returns the times in [since, until), or Everything if both are 0.
func Between(since, until int64) Range {
	switch {
	case since == 0 && until == 0 || since == Everything.Min && until == Everything.Max:
		return Everything
	case until <= since:
		return nothing
	}
	return Range{since, until - 1}
}

// Overlaps reports whether some number is in both.
func (r Range) Overlaps(o Range) bool { return max(r.Min, o.Min) <= min(r.Max, o.Max) }

func (r Range) union(o Range) Range { return Range{min(r.Min, o.Min), max(r.Max, o.Max)} }

// Summary is what a reader needs to know to skip some events.
type Summary struct {
	// Groups leaves out 0.
	Times, Groups Range
	// Retracts says that some are retractions.
	Retracts bool
}

var noEvents = Summary{Times: nothing, Groups: nothing}

func (s Summary) union(o Summary) Summary {
	return Summary{s.Times.union(o.Times), s.Groups.union(o.Groups), s.Retracts || o.Retracts}
}

func (s Summary) hasGroups() bool { return s.Groups.Min <= s.Groups.Max }

// Summary returns theirs.
func (r *Rows) Summary() Summary {
	s := noEvents
	if r.Rows > 0 {
		s.Times = Range{slices.Min(r.Time), slices.Max(r.Time)}
	}
	for i, group := range r.Group {
		if group != 0 {
			s.Groups, s.Retracts = s.Groups.union(Range{group, group}), s.Retracts || r.Retracts[i] >= 0
		}
	}
	return s
}
