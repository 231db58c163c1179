// Package migrate reads the standing queries that were stored in version 1 of their format, and
// carries them over to a plan.
//
// Such a file has the query as SQL, and as its state the rows that its feeds gave. Each row stands for
// some events that are alike in the columns that the query reads, with sums, counts and extremes of
// the rest. [Old.Rows] makes up events that have just those, which no result of the query can tell from
// the true ones, and runs them through the plan's own feeds. So it needs no log, and little of the plan.
package migrate

import (
	"bytes"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push"
	"github.com/edged/edged/internal/stream/sink"
)

// Old is a standing query as version 1 stored it. The names of its fields are that format's.
type Old struct {
	ID, Name    string
	Destination sink.Destination
	Progress    `msgpack:"Standpoint,noinline"`
	Positions   []Position
	Pieces      []piece

	// Failed counts the events on which an expression has failed in [Old.Rows].
	Failed int64 `msgpack:"-"`
	// body has the pieces' Parquet, one after another.
	body []byte
}

// Progress is the query, and how far it had got.
type Progress struct {
	SQL                     string
	FromStart, AllowPartial bool
	Created                 time.Time
	Query                   *query
	// Frontier is the time behind which events were late, and Done the first instant that was not over.
	Frontier, Done int64
	Provenance     exchange.Provenance `msgpack:"Mark"`
	// The counts are of the events that were read, late and dropped unread, and of the rows that were emitted.
	Events, Late, Lost, Results int64
}

// Position is how far the query had read one shard.
type Position struct {
	Stream, Node string
	// Log is 0 if the shard never answered.
	Log uint64
	// Read is the first offset that was unread, and Marked the watermark there.
	Read, Marked int64
}

type query struct {
	Columns []catalog.Column
	// Sources has the streams in FROM, in the order of the syntax tree.
	Sources []source
	// Shift is the [plan.Window]'s.
	Shift int64
	// One gave the result for one instant.
	One string
}

type source struct {
	Stream string
	Window plan.Window
	// Feed is the SQL that made the state's rows of events.
	Feed string
}

// piece is a part of a source's state.
type piece struct {
	Source      int
	Columns     []catalog.Column
	Rows, Bytes int64
}

var errDamaged = fault.New(fault.Failed, "the standing query's file is damaged")

// Read takes the content of a file of version 1.
func Read(content []byte) (*Old, error) {
	o, rest := &Old{}, bytes.NewBuffer(content)
	if wire.Read(rest, o) != nil || o.Query == nil || len(o.Query.Sources) == 0 {
		return nil, errDamaged
	}
	o.body = rest.Bytes()
	size := int64(len(o.body))
	for _, p := range o.Pieces {
		if p.Source < 0 || p.Source >= len(o.Query.Sources) || p.Bytes < 0 || p.Bytes > size {
			return nil, errDamaged
		}
		size -= p.Bytes
	}
	if size != 0 {
		return nil, errDamaged
	}
	return o, nil
}

// Cursor returns where the query goes on in the shard.
func (p Position) Cursor() push.Cursor {
	// It read only what was durable.
	return push.Cursor{Node: p.Node, Position: ingest.Position{Log: p.Log, Next: p.Read, Durable: p.Read}, Fresh: p.Read}
}
