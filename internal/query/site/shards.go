package site

import (
	"context"
	"slices"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/cellstore"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// shardReader opens this node's shards, and knows their labels.
type shardReader struct {
	node      string
	mesh      *mesh.Mesh
	engine    *engine.Engine
	local     *shards.Local
	inventory *inventory.Inventory
	cells     *cellstore.Store
}

// policyOf returns that of one of this node's shards. A replica takes the strictest of the copies that the node knows.
func (sr *shardReader) policyOf(own catalog.Shard) catalog.Policy {
	if own.Replica == "" {
		return own.Policy
	}
	_, known := sr.inventory.Known()
	return known.Part(catalog.Copy{Node: sr.node, Shard: own}).Policy(sr.node)
}

// open returns the rows of a scan's shard as they are now. Of a stream it may leave out the events of other times.
func (sr *shardReader) open(ctx context.Context, ticket exchange.Ticket, in sqlsplit.Scan, times shards.Times) (*engine.Scan, error) {
	schema, err := sr.checkSchema(ticket, in)
	if err != nil {
		return nil, err
	}
	return sr.local.Scan(ctx, in.Table, schema, times)
}

// checkSchema returns the whole schema of a scan's shard, if the plan had right as much of it as its parties may see.
func (sr *shardReader) checkSchema(ticket exchange.Ticket, in sqlsplit.Scan) (uint64, error) {
	own, found := sr.local.Shard(in.Table)
	requester, _ := sr.mesh.Member(ticket.Requester)
	coordinator, _ := sr.mesh.Member(ticket.Coordinator)
	seen := own.SeenBy(sr.policyOf(own), catalog.ClearanceOf(ticket.Bearer.Limit(requester), coordinator))
	// Rows that are hidden will be refused, whatever was guessed of their columns.
	refused := seen.Hidden && in.Rule == ""
	if !found || !refused && seen.Schema() != in.Schema {
		return 0, engine.ErrStale
	}
	return own.Schema(), nil
}

// scanSet is the tables that one run reads. All its fragments see the same rows of each.
type scanSet struct {
	// shards are by folded name.
	shards map[string]*pinnedShard
	locals []query.LocalTable
}

func newScanSet(ctx context.Context, reader *shardReader, order *protocol.Order, ticket exchange.Ticket, fragments []protocol.Fragment, locals []query.LocalTable) *scanSet {
	set := &scanSet{shards: map[string]*pinnedShard{}, locals: locals}
	for _, f := range fragments {
		for _, in := range f.Scans {
			if _, isLocal := set.local(in); isLocal {
				continue
			}
			if set.shard(in) == nil {
				set.shards[sqltree.Fold(in.Table)] = pin(ctx, reader, order, ticket, in)
			}
			set.shard(in).addScan(ctx, in)
		}
	}
	return set
}

func (set *scanSet) shard(in sqlsplit.Scan) *pinnedShard { return set.shards[sqltree.Fold(in.Table)] }

func (set *scanSet) local(in sqlsplit.Scan) (query.LocalTable, bool) {
	if i := slices.IndexFunc(set.locals, func(l query.LocalTable) bool { return l.Name() == in.Table }); i >= 0 {
		return set.locals[i], true
	}
	return query.LocalTable{}, false
}

// readsReplica reports whether a fragment scans a shard that may have copies. Its shards must be loaded.
func (set *scanSet) readsReplica(f protocol.Fragment) bool {
	return slices.ContainsFunc(f.Scans, func(in sqlsplit.Scan) bool {
		p := set.shard(in)
		return p != nil && p.scan != nil && p.scan.Replica != ""
	})
}

// changed reports whether the files that a fragment scans have changed since they were loaded.
func (set *scanSet) changed(f protocol.Fragment) bool {
	return slices.ContainsFunc(f.Scans, func(in sqlsplit.Scan) bool {
		p := set.shard(in)
		return p != nil && p.scan.Verify() != nil
	})
}

// revisedLabel joins the new labels of the scans whose labels a reload has changed.
// All that the run sends takes it, as their rows may have gone out and come back.
func (set *scanSet) revisedLabel() (label privacy.Label) {
	for _, p := range set.shards {
		for _, revised := range p.revisedLabels() {
			label = label.Join(revised)
		}
	}
	return label
}

func (set *scanSet) close() {
	for _, p := range set.shards {
		p.close()
	}
}
