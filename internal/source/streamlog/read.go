package streamlog

import (
	"slices"
	"sort"

	"github.com/edged/edged/internal/source/event"
)

// Query asks for the events [From, To).
type Query struct {
	From, To int64
	Columns  []Column
	// Wanted is nil, or says whether events that are so summarised are.
	Wanted func(Summary) bool
	// Peek has the next event's mark and arrival read even if no event is wanted.
	Peek bool
}

// Wants reports whether the query needs events that are so summarised.
func (q Query) Wants(s Summary) bool { return q.Wanted == nil || q.Wanted(s) }

// Run is the next events that a query wants. If there are none, it lies at the end of those that were asked for.
type Run struct {
	Rows
	// From is where the search began: at the query's offset, or at the oldest event if that is later.
	From int64
	// After is at most the mark of each later event, and Arrival about that of the next. Either may be event.NoTime.
	After, Arrival int64
}

// Read returns the wanted events of the first block that has any. It verifies all that it decodes.
func (l *Log) Read(q Query) (Run, error) {
	s, b, from, end, err := l.index.find(q)
	first := max(from, b.First)
	if err == nil && s.file == nil && q.Peek {
		s, b, first, _, err = l.index.find(Query{From: end, To: end + 1})
		if first > end {
			// Retention has just taken it.
			from, end = first, first
		}
	}
	if err != nil || s.file == nil {
		return Run{Rows: NewRows(q.Columns, end), From: from, After: event.NoTime, Arrival: event.NoTime}, err
	}
	defer s.file.Close()
	next := min(end, b.After.Next)
	rows, err := s.read(b, first, min(next+1, b.After.Next), q.Columns)
	if err != nil {
		return Run{}, l.dir.cannotRead(s.file.Name(), err)
	}
	run := Run{Rows: rows.Slice(first, next), From: from, After: b.After.Mark, Arrival: rows.Arrived[rows.Rows-1]}
	if next < b.After.Next {
		run.After = rows.Mark[rows.Rows-1]
	}
	return run, nil
}

// find opens the segment of the first block that a query wants, if there is one. It also returns the query's offsets within the log's.
func (x *index) find(q Query) (_ openSegment, _ block, from, end int64, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	from = max(q.From, x.segments[0].before.Next)
	end = max(from, min(q.To, x.segments[len(x.segments)-1].after.Next))
	for i := sort.Search(len(x.segments), func(i int) bool { return x.segments[i].after.Next > from }); i < len(x.segments); i++ {
		s := &x.segments[i]
		if max(from, s.before.Next) >= min(end, s.after.Next) || !q.Wants(s.summary) {
			continue
		}
		if s.damage != nil {
			_, err := x.open(s)
			return openSegment{}, block{}, from, end, err
		}
		for b := range s.blocks(from) {
			if b.First < end && q.Wants(b.Summary) {
				opened, err := x.open(s)
				return opened, b, from, end, err
			}
		}
	}
	return openSegment{}, block{}, from, end, nil
}

// Since returns the offset after the last event whose arrival is old, or that of the oldest event.
func (l *Log) Since(isOld func(arrival int64) bool) (int64, error) {
	from := l.index.afterLastBlock(isOld)
	run, err := l.Read(Query{From: from, To: Everything.Max})
	for i, arrival := range slices.Backward(run.Arrived) {
		if isOld(arrival) {
			return run.First + int64(i) + 1, nil
		}
	}
	return run.From, err
}

// afterLastBlock returns the offset after the last block whose last event is old, or 0.
func (x *index) afterLastBlock(isOld func(arrival int64) bool) (offset int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := len(x.segments) - 1; i >= 0 && offset == 0; i-- {
		s := &x.segments[i]
		if isOld(s.after.Arrival) {
			return s.after.Next
		}
		for b := range s.blocks(0) {
			if isOld(b.After.Arrival) {
				offset = b.After.Next
			}
		}
	}
	return offset
}
