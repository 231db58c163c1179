// Package query answers SQL across the cluster. Each node plays two parts.
//
// As coordinator of a query that is asked here, it binds and splits the text,
// plans it over a snapshot of the cluster, sends every site its fragments in one
// wave, and plans again if a site is lost or has changed.
//
// As a site of anyone's query, it runs each fragment when its inputs are in and
// sends the output, a piece, straight to the sites that read it. A site believes
// nothing that a plan says of labels: it derives them from what it reads.
//
// A member with no engine uses a [Client], which has a node coordinate for it.
package query

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/cellstore"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

const (
	// MaxSQL is the most bytes in a query.
	MaxSQL = 256 << 10
	// maxRuns is the most queries in which a node takes part at once. Their fragments wait for memory.
	maxRuns = 256
)

// Cluster is what a service needs of discovery.
type Cluster interface {
	Snapshot() discovery.Snapshot
	Refresh(ctx context.Context, names ...string) error
	Observe(peer, via string, bytes int64, elapsed time.Duration)
}

// Service is a node's part in queries. It is safe for concurrent use.
type Service struct {
	mesh      *mesh.Mesh
	cluster   Cluster
	engine    *engine.Engine
	local     *shards.Local
	door      *exchange.Door
	inventory *inventory.Inventory
	cells     *cellstore.Store

	life *life.Span

	viewMu    sync.Mutex
	views     *views
	facts     *lru.Cache[string, sqlsplit.Fact]
	checksums *lru.Cache[string, checksum]

	queue    *queue
	doubts   doubts
	remnants remnants

	policy proofPolicy
	// proving is held by the one proof that runs, and unproven counts it and those that wait.
	proving  sync.Mutex
	unproven atomic.Int32
	// guests counts the queries that are coordinated for other members.
	guests atomic.Int32
	// worked is set whenever work ends.
	worked atomic.Bool
	// ending, if set, lets a test see all that a run was sent.
	ending func(*run)

	mu   sync.Mutex
	runs map[string]*run
	// ended holds the latest runs' IDs, so that a piece which comes too late does not wait for its order.
	ended *lru.Cache[string, struct{}]
	// started is closed and replaced when a run is added.
	started chan struct{}
}

// Config is what a service works with.
type Config struct {
	Mesh      *mesh.Mesh
	Cluster   Cluster
	Engine    *engine.Engine
	Shards    *shards.Local
	Door      *exchange.Door
	Inventory *inventory.Inventory
	Cells     *cellstore.Store
}

// Start serves the query protocols on the mesh.
func Start(cfg Config) *Service {
	m := cfg.Mesh
	s := &Service{
		mesh: m, cluster: cfg.Cluster, engine: cfg.Engine, local: cfg.Shards, door: cfg.Door, inventory: cfg.Inventory, cells: cfg.Cells,
		runs: map[string]*run{}, started: make(chan struct{}), policy: defaultProofPolicy, checksums: newCache[string, checksum](),
	}
	s.life, s.queue = life.New(), newQueue()
	// Only a size below 1 is an error.
	s.facts, _ = lru.New[string, sqlsplit.Fact](knownFacts)
	s.ended, _ = lru.New[string, struct{}](4 * maxRuns)
	m.Handle(askProtocol, s.serveAsk)
	m.Handle(runProtocol, s.serveRun)
	m.Handle(pieceProtocol, s.servePiece)
	m.Handle(checksumProtocol, s.serveChecksum)
	return s
}

// Close cancels all queries, and returns when none is using the engine.
func (s *Service) Close() {
	s.mesh.Unhandle(askProtocol)
	s.mesh.Unhandle(runProtocol)
	s.mesh.Unhandle(pieceProtocol)
	s.mesh.Unhandle(checksumProtocol)
	s.life.End(fault.New(fault.Unreachable, "node %s is stopping", s.name()).Fix("Ask again at another node."))
	s.remnants.close()
}

func (s *Service) name() string { return s.mesh.Self().Name }

// begin returns a context that Close cancels, and the function that ends the work.
func (s *Service) begin(ctx context.Context) (context.Context, func(), error) {
	ctx, done, err := s.life.Begin(ctx)
	return ctx, func() { s.worked.Store(true); done() }, err
}

// Running returns the number of queries in which the node is taking part.
func (s *Service) Running() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.runs)
}

// Worked reports whether the node has taken part in a query since the last call.
func (s *Service) Worked() bool { return s.worked.Swap(false) || s.Running() > 0 }
