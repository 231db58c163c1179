package ingest

import (
	"time"

	"github.com/edged/edged/internal/sql/vector"
)

// Position is how far a reader has read. It is stored, and travels.
type Position struct {
	// Log is the log's identity, and 0 before the first contact.
	Log uint64
	// Next is the first unread offset.
	Next int64
	// An eager reader may be past Durable. Arrival is that of the event before Next, by which
	// [Stream.Resume] tells whether a crash has taken it.
	Durable, Arrival int64
}

// Progress is how far a reader has got, and how the stream stands. Times are in microseconds.
type Progress struct {
	Position
	// From is where the read began. It is past the offset that was asked for if retention took some.
	From int64
	// Mark is a time before which every event that is not late lies before Next, or is event.NoTime.
	Mark int64
	// Guess is the mark if no earlier event is still to come. It is at least Mark, and equals it while any event is unread.
	Guess int64
	// Quiet is the time since the last event that was neither early nor late, or since the start or the
	// broker's connection if that is later. It is 0 while such an event is unread, and for arrival time.
	Quiet time.Duration
	// Idle is the config's.
	Idle time.Duration
	// Stalled says why events may be waiting elsewhere. It quotes no data and no address.
	Stalled string
	// Head is where the log ends for this reader, and More says that it is past Next.
	Head int64
	More bool
	// Behind is about how long ago the event at Next arrived, if there are more.
	Behind time.Duration
	// Begins is the time from which the log is known to be whole, or event.NoTime if retention has dropped nothing.
	Begins int64
}

// Column is one that a reader wants.
type Column struct {
	Name string
	Type vector.Type
}

// Read asks for some of a stream's events.
type Read struct {
	// To is event.Never for no end.
	From, To int64
	// Columns may name catalog.EventTime, EventArrival and EventOffset. Any other that is not in the schema now is NULL.
	Columns []Column
	// Eager takes the events that are not yet synced too.
	Eager bool
	// Runs of events whose times are all outside [Since, Until) may be skipped. If both are 0, none is.
	Since, Until int64
	// Most is about the most events, or 0 for any number. From the disk they come in whole blocks, as a rule of up to 16,384.
	Most int
}

// Events is a run of them, with no gap. Its slices are shared, and must not be changed.
type Events struct {
	// Batch has the columns that were asked for, with NULL for what is missing or does not fit.
	vector.Batch
	// Mark is the watermark that each was stored with. That after them all is Progress.Mark.
	Offset, Time, Mark, Arrived []int64
	// Retracts is nil, or has for each the offset of the event that it takes back, whose values and time it repeats, or -1.
	Retracts []int64
	// Revisable is nil, or says which a later one may take back.
	Revisable []bool
	Progress
}

// Wait says where a reader has got to, and what it waits for.
type Wait struct {
	// Log is the log's identity, and 0 on first contact. If it is another log's, the reader starts at the oldest event.
	Log uint64
	// From is the first offset not yet read. With Log 0, the reader starts at the first
	// event that arrived within Age, or at the oldest if Age is negative.
	From int64
	Age  time.Duration

	// Await returns at once if Log is not this log's, or else as soon as the log's head
	// is at least Next, or its mark at least Mark. For event.Never, it never is.
	Next, Mark int64
	// Eager counts the events that are not yet synced.
	Eager bool
	// Quiet and Stalled are what the reader last saw: whether the stream had been quiet for its
	// idle time, and whether it was stalled. Await also returns once either has changed.
	Quiet, Stalled bool
}
