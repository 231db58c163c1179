package tasks

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/jobwire"
)

const (
	// Gossip may be lost, so a peer is asked directly once its bid is gossipWait overdue.
	gossipWait = 100 * time.Millisecond
	// A job that has a worker for each stage starts after startWait, and late bidders join it.
	startWait = 250 * time.Millisecond
	// A bid counts for at most maxSlots, and a speed that is not from 1 to maxSpeed for 1.
	maxSlots = 256
	maxSpeed = 1e6
)

// demand is what a job asks of its workers.
type demand struct {
	stages []job.Stage
	label  privacy.Label
	// unitBytes is the mean size of an input, or 0 to leave the links' rates out of the ranking.
	unitBytes float64
}

// bidding is the outcome of a call for bids.
type bidding struct {
	bids     map[string]jobwire.Bid
	verdicts verdicts
}

// auctioneer calls for bids. It is safe for concurrent use.
type auctioneer struct {
	mesh    *mesh.Mesh
	cluster cluster
	// A node broadcasts its calls and bids itself. A user has a client instead, and asks each node.
	broadcast func(context.Context, []byte) error
	localBid  func(jobwire.Call, privacy.Member) jobwire.Bid
	client    *discovery.Client

	mu sync.Mutex
	// open is keyed by the ID of each call.
	open map[string]*auction
}

func newAuctioneer(m *mesh.Mesh, c cluster) *auctioneer {
	return &auctioneer{mesh: m, cluster: c, open: map[string]*auction{}}
}

// first is a job's first call for bids. A user is still meeting the nodes, so it
// waits for them all, or if eager for as many as the job needs.
func (a *auctioneer) first(ctx context.Context, d demand, eager bool) bidding {
	if a.client == nil {
		return a.call(ctx, d, nil, eager)
	}
	if eager {
		briefly, cancel := context.WithTimeout(ctx, startWait)
		defer cancel()
		a.client.AwaitAll(briefly)
		if b := a.call(ctx, d, nil, eager); b.verdicts.unmet() < 0 {
			return b
		}
	}
	a.client.AwaitAll(ctx)
	return a.call(ctx, d, nil, eager)
}

// call returns once every live node has answered, or the timeout has passed. If eager, it returns
// after startWait once each stage has a worker. With known bids, it asks only the other nodes.
func (a *auctioneer) call(ctx context.Context, d demand, known map[string]jobwire.Bid, eager bool) bidding {
	auc := newAuction(d, known)
	defer a.register(auc)()
	ctx, cancel := context.WithTimeout(ctx, jobwire.BidTimeout)
	defer cancel()
	asking := life.Under(ctx)
	defer asking.End(nil)

	self, snap := a.mesh.Self(), a.cluster.Snapshot()
	gossiped := known == nil && a.gossip(ctx, auc.call)
	for _, n := range snap.Nodes {
		name := n.Member.Name
		if !n.Alive || name == self.Name {
			continue
		}
		var delay time.Duration
		if gossiped {
			delay = snap.Link(snap.Self, name).RTT + gossipWait
		}
		asking.Go(func() { a.ask(asking, auc, name, delay) })
	}
	if a.localBid != nil && !auc.has(self.Name) {
		auc.record(self.Name, a.localBid(auc.call, self))
	}
	return auc.await(ctx, snap, eager)
}

func (a *auctioneer) register(auc *auction) (unregister func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open[auc.call.ID] = auc
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.open, auc.call.ID)
	}
}

// gossip reports whether the call went out.
func (a *auctioneer) gossip(ctx context.Context, call jobwire.Call) bool {
	if a.broadcast == nil {
		return false
	}
	message, err := wire.Marshal(call)
	return err == nil && a.broadcast(ctx, message) == nil
}

// ask sends the call to a node that has not bid after a delay.
func (a *auctioneer) ask(ctx context.Context, auc *auction, name string, delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	if ctx.Err() != nil || auc.has(name) {
		return
	}
	stream, err := a.mesh.Open(ctx, name, jobwire.AskProtocol)
	if err != nil {
		return
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	var bid jobwire.Bid
	if wire.Write(stream, auc.call) == nil && wire.ReadMax(stream, &bid, jobwire.MaxCall) == nil {
		auc.record(name, bid)
	}
}

// serveBid takes the bid of a peer that heard a call by gossip.
func (a *auctioneer) serveBid(stream *mesh.Stream) {
	_ = stream.SetDeadline(time.Now().Add(jobwire.BidTimeout)) // a dead stream fails the read itself
	var bid jobwire.Bid
	if wire.ReadMax(stream, &bid, jobwire.MaxCall) != nil {
		return
	}
	a.mu.Lock()
	auc := a.open[bid.Call]
	a.mu.Unlock()
	if auc != nil {
		auc.record(stream.Peer().Name, bid)
	}
}

// auction collects the bids for one call.
type auction struct {
	demand demand
	call   jobwire.Call

	mu   sync.Mutex
	bids map[string]jobwire.Bid
	// arrived is closed and replaced at each bid.
	arrived chan struct{}
}

func newAuction(d demand, known map[string]jobwire.Bid) *auction {
	call := jobwire.Call{Version: jobwire.CallVersion, ID: rand.Text(), Label: d.label}
	for _, stage := range d.stages {
		call.Needs = append(call.Needs, jobwire.NeedOf(stage))
	}
	a := &auction{demand: d, call: call, bids: map[string]jobwire.Bid{}, arrived: make(chan struct{})}
	maps.Copy(a.bids, known)
	return a
}

func (a *auction) has(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, ok := a.bids[name]
	return ok
}

func (a *auction) record(name string, bid jobwire.Bid) {
	stages := len(a.demand.stages)
	if len(bid.Declines) != stages {
		return
	}
	// A node of another version sends no labels, and declines.
	bid.Labels = append(bid.Labels, make([]privacy.Label, stages)...)
	bid.Slots = min(bid.Slots, maxSlots)
	if plausible := bid.Speed >= 1 && bid.Speed <= maxSpeed; !plausible {
		bid.Speed = 1
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bids[name] = bid
	close(a.arrived)
	a.arrived = make(chan struct{})
}

func (a *auction) await(ctx context.Context, snap discovery.Snapshot, eager bool) bidding {
	start := time.After(startWait)
	mayStart := false
	for {
		a.mu.Lock()
		bids, arrived := maps.Clone(a.bids), a.arrived
		a.mu.Unlock()
		v := judge(a.demand, snap, bids)
		awaited := slices.ContainsFunc(snap.Nodes, func(n discovery.Node) bool {
			_, answered := bids[n.Member.Name]
			return n.Alive && !answered
		})
		if !awaited || ctx.Err() != nil || mayStart && v.unmet() < 0 {
			return bidding{bids, v}
		}
		select {
		case <-arrived:
		case <-start:
			mayStart = eager
		case <-ctx.Done():
		}
	}
}
