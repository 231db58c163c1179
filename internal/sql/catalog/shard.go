// Package catalog says which tables the cluster has. Each node offers its own
// shards; Merge unites the offers into tables. A member is told of a shard only
// what its labels allow: see [Shard.SeenBy].
package catalog

import (
	"fmt"
	"hash/fnv"
	"math/bits"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

const (
	// EventOffset has the event's place in the log.
	EventOffset = "_offset"
	// Untyped is the type of a text file's column that holds no value, so that
	// it takes the type that other shards give it.
	Untyped = `"NULL"`
)

// Column is a column of a table or of a result, with its type in DuckDB's spelling.
type Column struct {
	Name string
	Type string
	// Distinct counts a table's values, rounded by Blur.
	Distinct uint64 `msgpack:",omitempty"`
	// Blank says that a shard's text is all words for no value, such as n/a. They are
	// NULL unless the table's column is text too.
	Blank bool `msgpack:",omitempty"`
	// Concealed says that Type stands in for one whose fields are hidden.
	Concealed bool `msgpack:",omitempty"`
}

// Find returns the index of the named column, or -1.
func Find(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return sqltree.Same(c.Name, name) })
}

// SameTypes reports whether two lists have the same types in the same order.
func SameTypes(a, b []Column) bool {
	return slices.EqualFunc(a, b, func(x, y Column) bool { return x.Type == y.Type })
}

// Shard is what a node says of its part of a table.
type Shard struct {
	Table string
	// Replica, if set, makes this a copy of every shard with the same.
	Replica string
	Policy
	Columns []Column
	// Rows is rounded by Blur.
	Rows uint64
	// Problem says why the shard is unavailable, in words that quote no data.
	Problem string
	// Stream says that the rows are a stream's retained events. Time then names the
	// column that holds their time, or is "" if that is their arrival.
	Stream bool   `msgpack:",omitempty"`
	Time   string `msgpack:",omitempty"`
	// Hidden says that this is no more than may be told to one who falls short of the label.
	Hidden bool `msgpack:",omitempty"`
	// Missing is set if its owner's config does not declare it, and it has not been given up.
	Missing Absence `msgpack:",omitempty"`
	// Incarnation tells the shard from an earlier one that was forgotten.
	Incarnation uint64   `msgpack:",omitempty"`
	Stored      []Stored `msgpack:",omitempty"`
}

// Schema identifies what a plan assumes of the shard.
func (s Shard) Schema() uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprintf(h, "%q", s.Replica) // a hash takes every write
	if s.Stream {
		_, _ = fmt.Fprintf(h, "stream%q", s.Time)
	}
	for _, c := range s.Columns {
		if c.Concealed {
			c.Type = ""
		}
		if c.Blank {
			c.Type += " blank"
		}
		_, _ = fmt.Fprintf(h, "%q%q", c.Name, c.Type)
	}
	return h.Sum64()
}

// Blur rounds a count up to a power of two, 16 at least, so that an advert seldom changes.
func Blur(count uint64) uint64 { return 1 << bits.Len64(max(count, 16)-1) }

// The problems that pass by themselves.
const (
	// Loading is the problem of a shard that has not been read yet.
	Loading = "its files are still being loaded"
	// Undescribed is the problem of one whose advert is older than the clearance of the node that reads it.
	Undescribed = "that node has not described it to this one yet"
)
