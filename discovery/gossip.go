package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"time"

	"github.com/hashicorp/serf/coordinate"
	"github.com/hashicorp/serf/serf"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	advertTag = "advert" // the number of the node's latest advert
	never     = time.Duration(math.MaxInt64)
)

// gossip is Serf, for failure detection, advert numbers and Vivaldi coordinates.
// Its node names are member names.
type gossip struct {
	serf   *serf.Serf
	mesh   *mesh.Mesh
	log    *slog.Logger
	events chan serf.Event
	joins  chan string
	seq    uint64 // in our tags
}

// gossipState is what Serf says of a node. Any member could have made it up, so it
// only ever prompts a poll.
type gossipState struct {
	alive bool
	seq   uint64
}

func gossipStateOf(m serf.Member) gossipState {
	seq, _ := strconv.ParseUint(m.Tags[advertTag], 10, 64)
	return gossipState{alive: m.Status == serf.StatusAlive, seq: seq}
}

func tagsFor(seq uint64) map[string]string {
	return map[string]string{advertTag: strconv.FormatUint(seq, 10)}
}

func startGossip(m *mesh.Mesh, log *slog.Logger, seq uint64) (*gossip, error) {
	g := &gossip{mesh: m, log: log, seq: seq, events: make(chan serf.Event, 4*pki.MaxMembers), joins: make(chan string, pki.MaxMembers)}
	logger := slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	transport := newTransport(m)
	cfg := serf.DefaultConfig()
	cfg.NodeName, cfg.Tags = m.Self().Name, tagsFor(seq)
	cfg.EventCh, cfg.Merge = g.events, g
	cfg.Logger, cfg.LogOutput = logger, nil
	cfg.ReconnectTimeout, cfg.TombstoneTimeout = never, never
	cfg.ReconnectInterval = never // The poller redials, and then joins.
	cfg.EnableNameConflictResolution = false
	cfg.BroadcastTimeout = time.Millisecond // only how long SetTags waits; the broadcast goes on
	list := cfg.MemberlistConfig
	list.Transport, list.RequireNodeNames = transport, true
	list.Logger, list.LogOutput = logger, nil
	list.EnableCompression = false // The messages are tiny, and each would allocate an LZW table.
	// The default of 6 keeps a pair, where nobody can confirm a suspicion, waiting too long.
	list.SuspicionMaxTimeoutMult = 2
	var err error
	g.serf, err = serf.Create(cfg)
	if err != nil {
		_ = transport.Shutdown()
		return nil, err
	}
	return g, nil
}

// close does not leave: a stopped node is a member that is down.
func (g *gossip) close() error { return g.serf.Shutdown() }

// NotifyMerge keeps all but nodes out of Serf. A longer list passes,
// since each of its nodes comes here again alone, and an error would lose them all.
func (g *gossip) NotifyMerge(members []*serf.Member) error {
	if len(members) != 1 {
		return nil
	}
	if !g.mesh.Trust.IsNode(members[0].Name) {
		return fmt.Errorf("no node is named %.80q", members[0].Name)
	}
	return nil
}

func (g *gossip) members() map[string]gossipState {
	members := g.serf.Members()
	states := make(map[string]gossipState, len(members))
	for _, m := range members {
		states[m.Name] = gossipStateOf(m)
	}
	return states
}

// coordinate returns nil for a node that Vivaldi has not yet placed.
func (g *gossip) coordinate(name string) *coordinate.Coordinate {
	if c, ok := g.serf.GetCachedCoordinate(name); ok && c.Error < 1 {
		return c
	}
	return nil
}

// announce puts the number of our advert in our tags. It must not be called concurrently.
func (g *gossip) announce(seq uint64) {
	if seq != g.seq {
		g.seq = seq
		_ = g.serf.SetTags(tagsFor(seq)) // It fails only by not waiting for the broadcast.
	}
}

func (g *gossip) receiveEvents(ctx context.Context, handle func(name string, news gossipState)) {
	for {
		select {
		case e := <-g.events:
			if e, ok := e.(serf.MemberEvent); ok {
				for _, m := range e.Members {
					handle(m.Name, gossipStateOf(m))
				}
			}
		case <-ctx.Done():
			return
		}
	}
}

// join has Serf join a node that has just answered, unless it has it alive. Doing so at
// every poll also brings in the nodes that gossip has missed.
func (g *gossip) join(name string) {
	select {
	case g.joins <- name:
	default:
	}
}

func (g *gossip) runJoins(ctx context.Context) {
	for {
		select {
		case name := <-g.joins:
			if g.members()[name].alive {
				continue
			}
			if _, err := g.serf.Join([]string{name + "/" + placeholder.String()}, true); err != nil {
				g.log.Debug("cannot join a node's gossip", "node", name, "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}
