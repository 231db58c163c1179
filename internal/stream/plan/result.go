package plan

// Row has each value as DuckDB prints it, and nil for NULL.
type Row = []*string

// Result is a row that a query emits.
type Result struct {
	// Row is nil if this says that a window now has no rows.
	Row Row
	// At is its instant.
	At int64
	// Serial tells it from the query's other results, and is the same when it is worked out again. Only a topic is sure to be given one.
	Serial uint64
	// Group is shared by results that are revised together. It is nil for one that is whole, and that nothing can replace.
	Group *Group
}

// Group is the results of one window, or of one event that its stream may retract.
type Group struct {
	// ID is the same for each revision. It is 0 if nothing can replace these results.
	ID uint64
	// Revision counts from 0. The rows of each later one replace all of the one before.
	Revision int64
	// Partial names the sources whose events are missing.
	Partial []string
	// Bounds has window_start and window_end, and then a session's keys, if the window is revised to no rows.
	Bounds []Field
}

// Field is a named value, as DuckDB prints it.
type Field struct {
	Name, Type string
	Value      *string
}
