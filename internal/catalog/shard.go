// Package catalog says which tables the cluster has. Each node offers its own
// shards; Merge unites the offers into tables. All of it is public to members.
package catalog

import (
	"fmt"
	"hash/fnv"
	"math/bits"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sqltree"
	"github.com/edged/edged/internal/wire"
)

const (
	// NodeColumn is the hidden column that names each row's shard.
	NodeColumn = "_node"
	// EventTime is a stream's hidden BIGINT column of each event's time, in microseconds.
	EventTime = "_time"
	// EventMark likewise has the watermark at the event's arrival.
	EventMark = "_mark"
	// EventOffset has the event's place in the log.
	EventOffset = "_offset"
	// Untyped is the type of a text file's column that holds no value, so that
	// it takes the type that other shards give it.
	Untyped = `"NULL"`

	formatVersion = 1
)

// EventColumns lists a stream's hidden columns, as they are stored.
var EventColumns = []string{EventTime, EventMark, EventOffset}

// Column is a column of a table or of a result, with its type in DuckDB's spelling.
type Column struct {
	Name string
	Type string
	// Distinct counts a table's values, rounded by Blur.
	Distinct uint64 `msgpack:",omitempty"`
}

// Portable reports whether values of the type arrive at another node as they left.
func Portable(typ string) bool {
	return !slices.ContainsFunc([]string{Untyped, "AGGREGATE_STATE", "TUPLE", "UNION(", "VARIANT", "TYPE"}, func(s string) bool {
		return strings.Contains(typ, s)
	})
}

// Find returns the index of the named column, or -1.
func Find(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return sqltree.Same(c.Name, name) })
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
}

// Schema identifies what a plan assumes of the shard.
func (s Shard) Schema() uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprintf(h, "%q", s.Replica) // a hash takes every write
	if s.Stream {
		_, _ = fmt.Fprintf(h, "stream%q", s.Time)
	}
	for _, c := range s.Columns {
		// A continuous query sees the hidden ones too, which are always the same.
		if !s.Stream || !slices.Contains(EventColumns, c.Name) {
			_, _ = fmt.Fprintf(h, "%q%q", c.Name, c.Type)
		}
	}
	return h.Sum64()
}

// Blur rounds a count up to a power of two, 16 at least, which makes it public.
func Blur(count uint64) uint64 { return 1 << bits.Len64(max(count, 16)-1) }

// Loading is the problem of a shard that has not been read yet.
const Loading = "its files are still being loaded"

type offer struct {
	Version int
	Shards  []Shard
}

// Encode returns a node's shards as its advert carries them.
func Encode(shards []Shard) ([]byte, error) {
	return wire.Marshal(offer{Version: formatVersion, Shards: shards})
}

// Decode reads what Encode wrote. No bytes are no shards.
func Decode(data []byte) ([]Shard, error) {
	if len(data) == 0 {
		return nil, nil
	}
	// The version is read first, since the rest of a newer one may not decode.
	var head struct{ Version int }
	if err := wire.Unmarshal(data, &head); err != nil {
		return nil, err
	}
	if head.Version > formatVersion {
		return nil, fmt.Errorf("it has version %d, and this build reads up to %d; upgrade edged on this machine", head.Version, formatVersion)
	}
	var o offer
	if err := wire.Unmarshal(data, &o); err != nil {
		return nil, err
	}
	return o.Shards, nil
}
