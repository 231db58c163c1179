// Package stream runs continuous queries.
//
// The node at which one is asked is its home. The home follows each source's
// watermark, and when a result may be due it takes a step: it has the sources feed
// it what is new in their logs, and works out the results that the least watermark
// has settled. Each statement of a step is an ordinary query.
//
// Sources keep nothing for a query, and nothing is sent unless the home asks. So a
// slow or dead home costs them nothing, and any step can be taken again.
package stream

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	stored "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/source/ingest"
)

const (
	// maxWatches is the most terminals that watch at a node, and maxStanding the most standing queries.
	maxWatches  = 32
	maxStanding = 32
	// A query's state may take 1/stateShare of memory_limit, and so may one result.
	stateShare = 4
)

// Config is the parts of a node that continuous queries use.
type Config struct {
	Mesh     *mesh.Mesh
	Snapshot func() discovery.Snapshot
	Engine   *engine.Engine
	Queries  *coordinator.Coordinator
	Door     *exchange.Door
	Streams  *ingest.Streams
	Folder   stored.Folder
	// Memory is the node's limit, in bytes.
	Memory uint64
	Log    *slog.Logger
}

// Service is a node's part in continuous queries. It is safe for concurrent use.
type Service struct {
	Config
	compiler *compiler
	// bulk is about the most events that a step reads of one source.
	bulk    int64
	life    *life.Span
	watches atomic.Int32

	mu       sync.Mutex
	standing map[string]*standing
}

// Start serves the node's watermarks, and takes up its standing queries.
func Start(cfg Config) (*Service, error) {
	s := &Service{Config: cfg, compiler: newCompiler(cfg.Queries, cfg.Engine.Binder), bulk: defaultBulk, life: life.New(), standing: map[string]*standing{}}
	if err := s.resume(); err != nil {
		s.Close()
		return nil, err
	}
	s.Mesh.Handle(followProtocol, s.serveFollow)
	return s, nil
}

// Close ends all watches, and returns once each standing query has a checkpoint.
func (s *Service) Close() {
	s.Mesh.Unhandle(followProtocol)
	s.life.End(fault.New(fault.Unreachable, "node %s is stopping", s.name()).Fix("Watch at another node, or use `edged watch create`."))
}

func (s *Service) name() string { return s.Mesh.Self().Name }

// Request is a continuous query as a user asks it.
type Request struct {
	SQL string
	// FromStart runs it over the retained events first.
	FromStart bool
	// AllowPartial lets results go on without a source that stays unreachable.
	AllowPartial bool
}

// Watch runs a query until ctx ends or it fails.
func (s *Service) Watch(ctx context.Context, req Request, bearer exchange.Bearer, out Output) error {
	ctx, done, err := s.life.Begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	defer s.watches.Add(-1)
	if s.watches.Add(1) > maxWatches {
		return fault.New(fault.Failed, "node %s already has %d watches", s.name(), maxWatches).Fix("End one, or watch at another node.")
	}
	r := s.newWatcher(req, bearer, out)
	defer r.close()
	if err := r.begin(ctx); err != nil {
		return err
	}
	if err := out.Head(r.Query.Columns); err != nil {
		return err
	}
	return r.run(ctx)
}
