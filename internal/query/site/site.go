// Package site runs a node's fragments of anyone's query.
//
// A coordinator sends a site all its fragments in one order. Each runs once its inputs are
// in, and its output, a piece, goes straight to the sites that read it while it is still
// being made. A fragment asks for memory only then, and never waits for the network while
// it holds some, so queries that cross cannot deadlock.
//
// A site trusts neither the plan nor the node that sends it. It verifies the requester's
// signature, gives a fragment only the columns, cells and pieces that it declares, and
// derives each label from its own config and from the labels that arrive with pieces.
// All that it sends goes through the [exchange.Door].
package site

import (
	"context"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/cellstore"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/privacy"
)

// Cluster is what a site needs of discovery.
type Cluster interface {
	Snapshot() discovery.Snapshot
	Observe(peer, via string, bytes int64, elapsed time.Duration)
}

// Config is what a site works with.
type Config struct {
	Mesh      *mesh.Mesh
	Cluster   Cluster
	Engine    *engine.Engine
	Shards    *shards.Local
	Door      *exchange.Door
	Inventory *inventory.Inventory
	Cells     *cellstore.Store
	Trace     Trace
}

// Trace has optional hooks that see all that a site is sent. The site waits for each.
type Trace struct {
	// Arrived is called when a piece from another site is whole.
	Arrived func(from string)
	// Ending is called before a run frees its pieces, with the whole ones from other sites, by fragment.
	Ending func(order protocol.Order, received map[int]Output)
}

// Site is safe for concurrent use.
type Site struct {
	name    string
	mesh    *mesh.Mesh
	cluster Cluster
	engine  *engine.Engine
	door    *exchange.Door
	trace   Trace
	life    *life.Span

	reader    *shardReader
	runs      *registry
	partials  *partialStore
	checksums *checksummer
}

// Start serves the protocols of a site on the mesh.
func Start(cfg Config) *Site {
	name := cfg.Mesh.Self().Name
	reader := &shardReader{node: name, mesh: cfg.Mesh, engine: cfg.Engine, local: cfg.Shards, inventory: cfg.Inventory, cells: cfg.Cells}
	s := &Site{
		name: name, mesh: cfg.Mesh, cluster: cfg.Cluster, engine: cfg.Engine, door: cfg.Door, trace: cfg.Trace, life: life.New(),
		reader: reader, runs: newRegistry(name), partials: newPartialStore(), checksums: newChecksummer(cfg.Engine, cfg.Door, reader),
	}
	s.mesh.Handle(protocol.Run, s.ServeOrder)
	s.mesh.Handle(protocol.Piece, s.servePiece)
	s.mesh.Handle(protocol.Checksum, s.serveChecksum)
	return s
}

// Close cancels the work for other nodes, and returns when none is using the engine.
// The runs from [Site.Open] must have been closed.
func (s *Site) Close() {
	s.mesh.Unhandle(protocol.Run)
	s.mesh.Unhandle(protocol.Piece)
	s.mesh.Unhandle(protocol.Checksum)
	s.life.End(query.Stopping(s.name))
	s.partials.close()
}

// Running returns the number of queries in which the node is taking part.
func (s *Site) Running() int { return s.runs.len() }

// Resumable returns the number of failed attempts whose transfers are being kept.
func (s *Site) Resumable() int { return s.partials.len() }

// Worked reports whether the node has taken part in a query since the last call.
func (s *Site) Worked() bool { return s.life.Worked() || s.Running() > 0 }

// Coordinator is the node that directs a run, as the run sees it.
type Coordinator struct {
	Member privacy.Member
	// Report tells it something whose words may derive from data.
	Report func(protocol.Report, exchange.Provenance)
	// Received, if set, is told of the bytes that arrive from each site.
	Received func(from string, bytes int)
	// Locals can be given only by a coordinator at this node, so no other node's order can read them.
	Locals []query.LocalTable
}

// Open starts the part of a query that falls to its coordinator's own node. From then on
// pieces can arrive for it. The caller calls [Run.Work], and [Run.Close] once ctx has ended.
func (s *Site) Open(ctx context.Context, order protocol.Order, pass exchange.Pass, coordinator Coordinator) (*Run, error) {
	r, err := s.newRun(ctx, order, pass, coordinator)
	if err != nil {
		return nil, err
	}
	if err := s.runs.add(r); err != nil {
		return nil, err
	}
	return r, nil
}

// newRun checks an order, and gives its run the parts of the site that it uses.
func (s *Site) newRun(ctx context.Context, order protocol.Order, pass exchange.Pass, coordinator Coordinator) (*Run, error) {
	r := &Run{
		ctx: ctx, node: s.name, order: order, coordinator: coordinator, began: time.Now(), closed: make(chan struct{}),
		engine: s.engine, door: s.door, runs: s.runs, ending: s.trace.Ending,
	}
	var ok bool
	r.fragments, r.slots, ok = unpack(order.Fragments, s.name)
	if !ok {
		return nil, malformedOrder(s.name)
	}
	r.scans = newScanSet(ctx, s.reader, &r.order, pass.Ticket(), r.fragments, coordinator.Locals)
	r.pass = pass.Under(r.scans.revisedLabel)
	r.sender = &sender{node: s.name, mesh: s.mesh, cluster: s.cluster, door: s.door, pass: r.pass, order: &r.order, speed: s.engine.Speed}
	r.resumer = &resumer{door: s.door, pass: r.pass, order: &r.order, runs: s.runs, store: s.partials}
	return r, nil
}

// verify checks a ticket from its coordinator. The requester's certificate, if there is one, may be new to this node.
func (s *Site) verify(t exchange.Ticket, requester []byte, from privacy.Member) (exchange.Pass, error) {
	if requester != nil {
		_ = s.mesh.Trust.Enter(requester) // without it, the ticket is judged by what this node knew
	}
	return s.door.Verify(t, from)
}
