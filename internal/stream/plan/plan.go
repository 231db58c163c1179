// Package plan is a continuous query as data, and its rules of time.
//
// The model is CQL's (Arasu, Babu and Widom, 2006): a window makes a relation of a stream at
// each instant, SQL runs on relations, and an output operator makes a stream of the results. For
//
//	SELECT station, avg(pm25) FROM air [RANGE 1 HOUR SLIDE 10 MINUTES] WHERE pm25 > 0 GROUP BY ALL
//
// each source runs a [Feed], which filters its events and gives a sum and a count for each station
// and pane of ten minutes. At the home, the window deals those out to its instants, the [Node]s
// merge and divide them, and Output prints the rows.
//
// A standing query's plan is stored with its state, so names and numbers here are a stored format.
package plan

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
)

// Query is a whole one.
type Query struct {
	// Stages are its windows' levels, innermost first. The first reads streams. Each other has one
	// source, whose events are the results of the stage before.
	Stages []Stage
	// Columns are those of the results, and Output gives each as a type that is Printable. It reads the Width
	// columns of the last stage, and then three more: the instant as TIMESTAMPTZ, the revision as BIGINT,
	// and the missing sources as a VARCHAR that holds a JSON array.
	Columns []catalog.Column
	Output  Projection
}

// Mode is how a stage's instants relate to each other.
type Mode uint8

const (
	// EachEvent works out every event by itself, as soon as it arrives. Its one source is the only state.
	EachEvent Mode = iota
	// Closing works out each window by itself, once it has ended.
	Closing
	// Continuous keeps the result up to date as rows enter and leave.
	Continuous
)

// Stage is SQL over windows.
type Stage struct {
	Mode Mode
	// Emit is Rstream unless the mode is Continuous.
	Emit    Emit
	Sources []Source
	// Tables are joined to them.
	Tables []Table `msgpack:",omitempty"`
	// Nodes read only those before them, and the last gives the result. Its first Width columns
	// are emitted, and others may follow that only Order reads.
	Nodes []Node
	Width int
	// Order sorts the rows that are emitted at one instant. If it is empty they keep the order in which they were made.
	Order []SortKey `msgpack:",omitempty"`
}

// Source is a stream in FROM.
type Source struct {
	Feed Feed
	// Bound is the type of window_start and window_end. In a Closing stage they follow the feed's payload.
	Bound vector.Type
	// Shards, if set, is a BOOLEAN program over a shard's _node. One for which it is not true is not read.
	Shards *vector.Program `msgpack:",omitempty"`
	// Position is the offset of the stream's name in the query's text.
	Position int
}

// Table is the answer to a one-off query, which the home holds and keeps up to date.
type Table struct {
	SQL   string
	Types []vector.Type
	// Names has each column in the user's words.
	Names []string `msgpack:",omitempty"`
}

// Node is a relational operator. One of its pointers is set.
type Node struct {
	// Inputs are earlier nodes, and Types are those of its own columns.
	Inputs []int `msgpack:",omitempty"`
	Types  []vector.Type

	// Source numbers one of the stage's, and stands for its window. Table likewise stands for a table.
	Source *int `msgpack:",omitempty"`
	Table  *int `msgpack:",omitempty"`

	Filter    *Filter     `msgpack:",omitempty"`
	Project   *Projection `msgpack:",omitempty"`
	Aggregate *Aggregate  `msgpack:",omitempty"`
	Join      *Join       `msgpack:",omitempty"`
	Rank      *Rank       `msgpack:",omitempty"`
	Timer     *Timer      `msgpack:",omitempty"`
	General   *General    `msgpack:",omitempty"`
	// Union gives all the rows of its inputs.
	Union bool `msgpack:",omitempty"`
	// Now adds the instant to its input's columns, as TIMESTAMPTZ. A Continuous stage has none.
	Now bool `msgpack:",omitempty"`
}

// Calc is a program over some columns of a relation.
type Calc struct {
	vector.Program
	// Reads has the column that is each input.
	Reads []int
	// Text has each expression as the user would write it, for messages.
	Text []string
}

// Projection makes a row of each row. One on which an expression fails is left out, and counted.
type Projection struct {
	Items []Item
	// Calc works out the items that need it, if any do.
	Calc *Calc `msgpack:",omitempty"`
}

// Item is a column of a projection: a constant if it has one, and else the input's column
// with its index, or the program's expression with that index.
type Item struct {
	Type       vector.Type
	Index      int           `msgpack:",omitempty"`
	Calculated bool          `msgpack:",omitempty"`
	Constant   *vector.Value `msgpack:",omitempty"`
}

// Filter keeps the rows for which all its terms hold. A row that none rejects, and on which
// some fail, is left out and counted.
type Filter struct {
	Terms []Term `msgpack:",omitempty"`
}

// Term compares a value with constants of its type. It does not hold for NULL. A condition of
// any other form is a BOOLEAN that equals true. Constants are kept out of the SQL, so that
// queries which differ only in them share their programs, and can be indexed.
type Term struct {
	// The value is the one expression of Calc, or else a column.
	Calc   *Calc `msgpack:",omitempty"`
	Column int   `msgpack:",omitempty"`
	Op     Op
	// Values has one constant, or for Equal any number, of which one must match. None is NULL.
	Values []vector.Value
}

// Op is a comparison.
type Op uint8

// The comparisons.
const (
	Equal Op = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

// Aggregate gives a row for each group: its keys, and then the columns of each call. With no
// keys it gives one row even for no input, unless it is Distinct.
type Aggregate struct {
	Keys  []int  `msgpack:",omitempty"`
	Calls []Call `msgpack:",omitempty"`
	// Distinct says that there is no group without a row, as under DISTINCT or a GROUP BY of constants.
	Distinct bool `msgpack:",omitempty"`
}

// Call is an aggregate that Go keeps. The compiler builds DuckDB's others from these.
type Call struct {
	Func Func
	Args []int `msgpack:",omitempty"`
	// Distinct counts each value of the one argument once.
	Distinct bool `msgpack:",omitempty"`
	// Merges says that its arguments are the columns of a feed's call. Only its description depends on that.
	Merges bool `msgpack:",omitempty"`
	// Types are those of the columns that it gives.
	Types []vector.Type
}

// Func is an aggregate function. Each passes over a row whose last argument is NULL.
type Func uint8

const (
	// Count gives a BIGINT. With no argument it counts every row.
	Count Func = iota
	// Sum gives a value of the form Int or Wide from such values, or a DOUBLE that is the exact sum rounded once.
	Sum
	// Min gives the other arguments of the row whose last is the least, and then that last.
	Min
	// Max does so for the greatest.
	Max
	// Spread merges DuckDB's states of a variance. It takes and gives a BIGINT count, a DOUBLE mean and
	// a DOUBLE sum of squared differences from that. Given one DOUBLE, it takes that as a single value.
	Spread
)

// Join joins two inputs, of which the second may be a Table. It gives the columns of both, or
// for Semi and Anti those of the first. A key that is NULL matches nothing.
type Join struct {
	Kind JoinKind
	// LeftKeys and RightKeys are columns of equal types. With none, every pair is tried.
	LeftKeys, RightKeys []int `msgpack:",omitempty"`
	// On is the rest of the condition, over the columns of both.
	On Filter
}

// JoinKind says which rows a join gives.
type JoinKind uint8

// The kinds of join.
const (
	Inner JoinKind = iota
	Left
	Semi
	Anti
)

// Rank keeps the first rows of each partition. Ties are broken by the whole row, unless they are kept.
type Rank struct {
	Partition []int `msgpack:",omitempty"`
	Order     []SortKey
	// It keeps the rows whose places, counted from 1, are above Offset and at most Limit.
	Offset, Limit int64 `msgpack:",omitempty"`
	// Ties gives rows that sort alike the place of the first, as rank() does.
	Ties bool `msgpack:",omitempty"`
	// Numbered adds the place as a last column, a BIGINT.
	Numbered bool `msgpack:",omitempty"`
}

// SortKey is a term of ORDER BY.
type SortKey struct {
	Column                 int
	Descending, NullsFirst bool `msgpack:",omitempty"`
}

// Timer is a condition on now(), in a Continuous stage. The last two columns of its input are
// BIGINTs, which it leaves out: the first instant at which the row holds, and the first at which it
// no longer does. They may be Dawn and Never. A row with a NULL there never holds.
type Timer struct{}

// General has DuckDB work out any SELECT over its inputs, as a one-off query that may read the cluster's tables.
type General struct {
	// Why says what makes it needed, in the user's terms.
	Why string
	// Names has the table that stands for each input, with the columns c0, c1 and so on.
	Names []string
	// One gives the result for one instant. It may read InstantsTable, which then has one row.
	One string
	// Many, unless it is empty, does so for each row of InstantsTable, whose number comes first.
	// Each input's table then has InstantColumn too. The rows come in the order of those numbers.
	Many string `msgpack:",omitempty"`
	// Keys are the columns of its one input by which it groups.
	Keys []int `msgpack:",omitempty"`
	// Numbered adds each row's place in its result as a last column, a BIGINT.
	Numbered bool `msgpack:",omitempty"`
}

// InstantsTable has InstantColumn, a BIGINT that numbers the instants from 0, and NowColumn, a TIMESTAMPTZ.
const (
	InstantsTable = "edged#instants"
	InstantColumn = "edged#instant"
	NowColumn     = "edged#now"
)

// Refills reports whether the logs can fill all its windows again. They cannot one that has held every event since it began.
func (q *Query) Refills() bool {
	return !slices.ContainsFunc(q.Stages, func(s Stage) bool {
		return s.Mode == Continuous && slices.ContainsFunc(s.Sources, func(from Source) bool { return from.Feed.Window.Kind == Unbounded })
	})
}
