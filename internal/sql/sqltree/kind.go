package sqltree

// Kind is a set of ways in which a function is more than a value of its
// arguments. A plain scalar function has none.
type Kind uint8

// The kinds of function.
const (
	Aggregate Kind = 1 << iota
	Window
	// Unnest makes many rows of one.
	Unnest
	// Volatile may give another value each time.
	Volatile
	// Clock depends on the time of the query.
	Clock
	// Opaque is a macro that hides an aggregate or a subquery.
	Opaque
)
