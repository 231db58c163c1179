// Package stream runs continuous queries.
//
// The node at which one is asked is its home. There a runner subscribes to the query's feeds, which
// [push] runs at the sources, hands their rows to a [circuit], and puts its results in a [sink]. It
// keeps the query's frontier from the sources' watermarks, and has windows revised from their logs.
//
// A standing query's definition and plan are a file, and its state and progress are in the node's
// [statedb]. A runner has a goroutine only while it has work, so that a node can hold thousands.
package stream

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata" // a board may have no database of zones

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	stored "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/lookup"
	"github.com/edged/edged/internal/stream/push"
	"github.com/edged/edged/internal/stream/sink"
	"github.com/edged/edged/internal/stream/statedb"
)

// a scratch image has no zones

const (
	// maxWatches is the most terminals that watch at a node, and maxStanding the most standing queries.
	maxWatches  = 256
	maxStanding = 16_384
	// All queries' state may take 1/stateShare of memory_limit before it spills, and so may one step's results.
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

// home is what a node's runners share.
type home struct {
	Config
	life     *life.Span
	compiler *compile.Compiler
	hub      *push.Hub
	tables   *lookup.Service
	states   *statedb.DB
	sinks    *sink.Set
	chorus   *chorus
	// findZone is time.LoadLocation, once for each name.
	findZone func(name string) (*time.Location, error)
}

func (h *home) name() string { return h.Mesh.Self().Name }

// Service is a node's part in continuous queries. It is safe for concurrent use.
type Service struct {
	*home
	*registry
	watches atomic.Int32
}

// Start serves the node's streams to other homes, and takes up its standing queries.
func Start(cfg Config) (*Service, error) {
	states, err := statedb.Open(statedb.Config{
		Path: cfg.Folder.Path(statesFile), Scratch: cfg.Folder.Path("scratch", statesFile), Budget: int64(cfg.Memory / stateShare),
	})
	if err != nil {
		return nil, err
	}
	h := &home{
		Config: cfg, life: life.New(), states: states, findZone: zoneFinder(), compiler: compile.New(cfg.Queries, cfg.Engine),
		hub:    push.Start(push.Config{Mesh: cfg.Mesh, Snapshot: cfg.Snapshot, Door: cfg.Door, Streams: cfg.Streams, Engine: cfg.Engine, Log: cfg.Log}),
		tables: lookup.New(lookup.Config{Engine: cfg.Engine, Coordinator: cfg.Queries, Node: cfg.Mesh.Self().Name, Memory: cfg.Memory}),
		sinks:  sink.NewSet(sink.Config{Door: cfg.Door, Streams: cfg.Streams, Mesh: cfg.Mesh}),
		chorus: &chorus{log: cfg.Log},
	}
	s := &Service{home: h, registry: newRegistry(h)}
	if err := s.resume(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends all watches, and returns once each standing query has a checkpoint.
func (s *Service) Close() {
	s.life.End(fault.New(fault.Unreachable, "node %s is stopping", s.name()).Fix("Watch at another node, or use `edged watch create`."))
	s.stopAll()
	s.chorus.flush()
	s.hub.Close()
	s.sinks.Close()
	s.tables.Close()
	if err := s.states.Close(); err != nil {
		s.Log.Warn("cannot close the state of continuous queries", "why", err)
	}
}

func zoneFinder() func(string) (*time.Location, error) {
	var zones sync.Map
	return func(name string) (*time.Location, error) {
		if zone, ok := zones.Load(name); ok {
			return zone.(*time.Location), nil
		}
		zone, err := time.LoadLocation(name)
		if err == nil {
			zones.Store(name, zone)
		}
		return zone, err
	}
}

// IsContinuous reports whether a text is meant as a continuous query.
func IsContinuous(text string) bool { return compile.IsContinuous(text) }

// RejectContinuous returns an error for a continuous query where a one-off query is wanted, and nil for any other text.
func RejectContinuous(text string) error { return compile.RejectContinuous(text) }
