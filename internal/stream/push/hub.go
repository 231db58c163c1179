// Package push brings the events of streams to the queries that want them.
//
// A query's home makes a [Subscription] to each stream that it reads. That has a leg to each shard,
// and all the legs from one home to one source, under one bearer, travel on one link. At the source,
// the link's session checks each feed and its label, and opens a tap on the stream's shared scan (see
// package scan). The source then sends a report whenever the feed has rows, or the home waits for its
// watermark. An event that no query wants causes no traffic. A node's link to itself is a call.
//
//	home                                       source
//	Subscription ─ leg ─ link ═══ orders ════▶ session ─ tap ─ scan ─ log
//	             ◀─ Update ─     ◀═══ reports ═ Door
//
// The source keeps nothing that the home cannot make again. Each report carries the cursor that its
// rows lead up to, so after any failure the home opens a new leg at the last cursor that it received.
//
// Where several sources share a slow link to the home, one leg serves them all: one of the sources
// subscribes to the others in the home's name, and merges their panes.
//
// Taps share a feeder only within a session, so what a home is sent does not depend on another's queries.
package push

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/push/scan"
)

// Config is the parts of a node that a hub uses.
type Config struct {
	Mesh     *mesh.Mesh
	Snapshot func() discovery.Snapshot
	Door     *exchange.Door
	Streams  *ingest.Streams
	Engine   *engine.Engine
	Log      *slog.Logger
}

// timing is a hub's intervals, which tests shorten.
type timing struct {
	heartbeat heartbeat.Policy
	// check is how often a source checks labels again, and tries the taps that could not start.
	check time.Duration
	// idle is how often a source tells a home how far its silent taps have got.
	idle time.Duration
	// regroup is how often a home looks for sources to merge, and linger how long a merger waits for a slow one.
	regroup, linger time.Duration
}

var defaultTiming = timing{
	heartbeat: heartbeat.Policy{Interval: 2 * time.Second, Timeout: 7 * time.Second},
	check:     time.Second, idle: 5 * time.Minute, regroup: 30 * time.Second, linger: 5 * time.Second,
}

// Hub is a node's part in subscriptions, as a home and as a source. It is safe for concurrent use.
type Hub struct {
	Config
	name     string
	timing   timing
	topology func() topology
	life     *life.Span
	scanner  *scan.Scanner
	quota    quota

	mu            sync.Mutex
	links         map[linkKey]*link
	subscriptions map[*Subscription]struct{}
}

// Start serves the node's streams.
func Start(cfg Config) *Hub { return start(cfg, defaultTiming, recentTopology(cfg.Snapshot)) }

func start(cfg Config, t timing, topology func() topology) *Hub {
	h := &Hub{
		Config: cfg, name: cfg.Mesh.Self().Name, timing: t, topology: topology, life: life.New(),
		links: map[linkKey]*link{}, subscriptions: map[*Subscription]struct{}{},
	}
	h.scanner = scan.New(h.name, cfg.Engine.Evaluator())
	h.life.Go(func() { every(h.life, t.regroup, h.regroup) })
	h.Mesh.Handle(protocol, h.serve)
	return h
}

// Close stops serving. Its subscriptions are given nothing more.
func (h *Hub) Close() {
	h.Mesh.Unhandle(protocol)
	h.life.End(fault.New(fault.Unreachable, "node %s is stopping", h.name))
	h.scanner.Close()
}

// Subscribe follows a stream until the subscription is closed. notify says that Take has
// something. It is called from any goroutine, perhaps before Subscribe returns, and must not block.
func (h *Hub) Subscribe(r Request, notify func()) *Subscription {
	return h.subscribe(r, purpose{}, notify)
}

// following returns the subscriptions of this node's own queries.
func (h *Hub) following() (all []*Subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.subscriptions {
		all = append(all, s)
	}
	return all
}

// every calls work after each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, work func()) {
	for (heartbeat.Policy{Interval: interval}).Wait(ctx, nil) {
		work()
	}
}
