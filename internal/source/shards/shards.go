// Package shards unites a node's tables and streams as the shards that queries scan.
package shards

import (
	"context"
	"slices"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Local is this node's shards. It is safe for concurrent use.
//
// For a moment in a reload, a name can be both a table's and a stream's. It is then the table's.
type Local struct {
	tables  *tables.Set
	streams *ingest.Streams
	spool   *spool.Pool
}

// NewLocal returns the shards of the tables, and of the streams unless those are nil.
func NewLocal(tables *tables.Set, streams *ingest.Streams, pool *spool.Pool) *Local {
	return &Local{tables: tables, streams: streams, spool: pool}
}

// Shards returns what the node offers, as of its last look at the files.
func (l *Local) Shards() []catalog.Shard {
	shards := l.tables.Shards()
	loaded := shards
	for _, s := range l.streams.Shards() {
		if !slices.ContainsFunc(loaded, func(t catalog.Shard) bool { return sqltree.Same(t.Table, s.Table) }) {
			shards = append(shards, s)
		}
	}
	return shards
}

// Shard returns the node's shard of a table or a stream, if it has one.
func (l *Local) Shard(name string) (catalog.Shard, bool) {
	if shard, ok := l.tables.Shard(name); ok {
		return shard, true
	}
	if s := l.streams.Get(name); s != nil {
		return s.Shard(), true
	}
	return catalog.Shard{}, false
}

// Why says in full, and so only for the owner, why a table's shard is unavailable. It is "" if that is not so.
func (l *Local) Why(name string) string { return l.tables.Why(name) }

// Scan pins the rows that a table or a stream has now, or returns
// [engine.ErrStale] unless it has the given schema. The caller closes the scan.
// It may leave out the events of a stream that do not have the times.
func (l *Local) Scan(ctx context.Context, name string, schema uint64, times Times) (*engine.Scan, error) {
	if l.tables.Has(name) {
		return l.tables.Scan(ctx, name, schema)
	}
	return l.scanStream(ctx, name, schema, times)
}
