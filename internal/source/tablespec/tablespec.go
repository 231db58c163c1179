// Package tablespec holds the options of a node's tables. It is apart from package
// tables so that a program can read a config without linking DuckDB.
package tablespec

import (
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/labels"
)

// Table is this node's shard of a table, as its config declares it. An unset option has its zero value.
type Table struct {
	Name string
	Line int
	// Path is an absolute doublestar pattern.
	Path string
	// Table names one in SQLite files.
	Table     string
	Nulls     []string
	Delimiter string
	// Quote is empty if the files quote nothing.
	Quote  *string
	Escape string
	// Decimal is "." or ",".
	Decimal string
	// Encoding is a name that charset.Lookup knows.
	Encoding   string
	DateFormat string
	Skip       *int
	Header     *bool
	Units      *int
	Footer     *int
	Growing    *bool
	// Types is sorted by column.
	Types   []ColumnType
	Replica string
	labels.Declared
}

// ColumnType is a column's declared type, which only DuckDB can check.
type ColumnType struct {
	Column string
	Type   string
	Line   int
}

// Origin is the file that declares some tables.
type Origin interface {
	// Errorf returns an error about one of its lines.
	Errorf(line int, format string, args ...any) *fault.Error
}
