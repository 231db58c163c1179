package tasks

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/selection"
)

const (
	// Gossip is a hint, so a peer is asked directly once its bid is gossipWait overdue.
	gossipWait = 100 * time.Millisecond
	// A job that has a worker for each stage starts after startWait, and late bidders join it.
	startWait = 250 * time.Millisecond
	// maxSlots is the most that a bid counts for.
	maxSlots = 256
)

// auction is one call for bids.
type auction struct {
	*Service
	call   call
	stages []job.Stage
	// unitBytes is the mean size of an input.
	unitBytes float64

	mu   sync.Mutex
	bids map[string]bid
	// arrived is closed and replaced at each bid.
	arrived chan struct{}
}

// verdicts has, for each stage, one for every node.
type verdicts [][]selection.Verdict

// firstCall is a job's first call for bids. A user is still meeting the nodes, so it
// waits for them all, or if hurried for as many as the job needs.
func (r *run) firstCall(ctx context.Context, unitBytes float64, hurried bool) (verdicts, map[string]bid) {
	if r.visit != nil && hurried {
		briefly, cancel := context.WithTimeout(ctx, startWait)
		defer cancel()
		r.visit.AwaitAll(briefly)
		if v, bids := r.callForBids(ctx, r.stages, r.provenance.Label, unitBytes, nil, true); v.unmet() < 0 {
			return v, bids
		}
	}
	if r.visit != nil {
		r.visit.AwaitAll(ctx)
	}
	return r.callForBids(ctx, r.stages, r.provenance.Label, unitBytes, nil, hurried)
}

// callForBids returns the verdicts once every node that is alive has answered, or
// bidTimeout has passed. If hurried, it may return sooner. Nodes in known are not asked.
func (s *Service) callForBids(ctx context.Context, stages []job.Stage, label privacy.Label, unitBytes float64, known map[string]bid, hurried bool) (verdicts, map[string]bid) {
	a := &auction{
		Service: s, call: call{Version: callVersion, ID: rand.Text(), Label: label}, stages: stages, unitBytes: unitBytes,
		bids: map[string]bid{}, arrived: make(chan struct{}),
	}
	for _, stage := range stages {
		a.call.Needs = append(a.call.Needs, needOf(stage))
	}
	maps.Copy(a.bids, known)
	s.mu.Lock()
	s.auctions[a.call.ID] = a
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.auctions, a.call.ID)
	}()
	ctx, cancel := context.WithTimeout(ctx, bidTimeout)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()

	snap, byGossip := s.cluster.Snapshot(), false
	if message, err := wire.Marshal(a.call); err == nil && known == nil && s.gossip != nil {
		byGossip = s.gossip.Broadcast(ctx, message) == nil
	}
	for _, n := range snap.Nodes {
		if name := n.Member.Name; n.Alive && name != s.name() {
			var wait time.Duration
			if byGossip {
				wait = snap.Link(snap.Self, name).RTT + gossipWait
			}
			asking.Go(func() { a.ask(ctx, name, wait) })
		}
	}
	if _, ok := known[s.name()]; !ok && s.visit == nil {
		a.record(s.name(), s.bid(a.call, s.mesh.Self()))
	}
	return a.await(ctx, snap, hurried)
}

func (a *auction) await(ctx context.Context, snap discovery.Snapshot, hurried bool) (verdicts, map[string]bid) {
	start, late := time.After(startWait), false
	for {
		a.mu.Lock()
		bids, arrived := maps.Clone(a.bids), a.arrived
		a.mu.Unlock()
		v := a.judge(snap, bids)
		silent := slices.ContainsFunc(snap.Nodes, func(n discovery.Node) bool { return n.Alive && bids[n.Member.Name].Declines == nil })
		if !silent || ctx.Err() != nil || hurried && late && v.unmet() < 0 {
			return v, bids
		}
		select {
		case <-arrived:
		case <-start:
			late = true
		case <-ctx.Done():
		}
	}
}

func (a *auction) has(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.bids[name].Declines != nil
}

func (a *auction) ask(ctx context.Context, name string, wait time.Duration) {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	if ctx.Err() != nil || a.has(name) {
		return
	}
	stream, err := a.mesh.Open(ctx, name, askProtocol)
	if err != nil {
		return
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	var b bid
	if wire.Write(stream, a.call) == nil && wire.ReadMax(stream, &b, maxCall) == nil {
		a.record(name, b)
	}
}

func (s *Service) serveBid(stream *mesh.Stream) {
	_ = stream.SetDeadline(time.Now().Add(bidTimeout)) // a dead stream fails the read itself
	var b bid
	if wire.ReadMax(stream, &b, maxCall) != nil {
		return
	}
	s.mu.Lock()
	a := s.auctions[b.Call]
	s.mu.Unlock()
	if a != nil {
		a.record(stream.Peer().Name, b)
	}
}

func (a *auction) record(name string, b bid) {
	if len(b.Declines) != len(a.stages) {
		return
	}
	// A node of another version sends none, and declines.
	b.Labels = append(b.Labels, make([]privacy.Label, len(a.stages))...)
	if b.Slots = min(b.Slots, maxSlots); !(b.Speed >= 1 && b.Speed <= 1e6) {
		b.Speed = 1
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bids[name] = b
	close(a.arrived)
	a.arrived = make(chan struct{})
}

// judge takes each node's level and tags from its certificate, and not from its bid.
func (a *auction) judge(snap discovery.Snapshot, bids map[string]bid) verdicts {
	v := make(verdicts, len(a.call.Needs))
	// From the last stage, since a node is of no use if its outputs can go no further.
	for i, n := range slices.Backward(a.call.Needs) {
		var nodes []selection.Node
		for _, peer := range snap.Nodes {
			name := peer.Member.Name
			b, link := bids[name], snap.Link(snap.Self, name)
			node := b.node(peer.Member)
			switch node.Local, node.RTT, node.Rate = name == snap.Self, link.RTT, link.Rate; {
			case peer.Problem != "":
				node.Lacks = "cannot be used: " + peer.Problem
			case !peer.Alive:
				node.Lacks = "is down"
			case b.Declines == nil:
				node.Lacks = "did not answer the call for bids"
			case b.Declines[i] != "":
				node.Lacks = trimmed(b.Declines[i])
			default:
				node.Lacks = trimmed(deadEnd(name, b.Labels[i], a.stages[i+1:], v[i+1:]))
			}
			nodes = append(nodes, node)
		}
		r := n.requirements(a.call.Label)
		r.UnitBytes = a.unitBytes
		v[i] = selection.Select(r, nodes)
	}
	return v
}

// unmet returns the first stage for which no node is chosen, or -1.
func (v verdicts) unmet() int {
	return slices.IndexFunc(v, func(stage []selection.Verdict) bool { return len(stage) == 0 || stage[0].Reason != "" })
}

// chosen returns the stages for which a node is, or nil if there are none.
func (v verdicts) chosen(name string) []bool {
	stages := make([]bool, len(v))
	for i, stage := range v {
		stages[i] = slices.ContainsFunc(stage, func(one selection.Verdict) bool { return one.Node.Member.Name == name && one.Reason == "" })
	}
	if !slices.Contains(stages, true) {
		return nil
	}
	return stages
}

// unsuitable is the error for a stage that no node can run. A node that has quit the job has that as its reason.
func unsuitable(stage job.Stage, nodes []selection.Verdict, quit map[string]string) *fault.Error {
	var reasons []string
	for _, v := range nodes {
		why := v.Reason
		if name := v.Node.Member.Name; quit[name] != "" || why == "" {
			why = quit[name]
		}
		if why == "" {
			why = "keeps dropping out"
		}
		reasons = append(reasons, fmt.Sprintf("\n  %s %s", v.Node.Member.Name, why))
	}
	e := fault.New(fault.Unreachable, "no node can run %s:%s", stage.Name, strings.Join(reasons, ";"))
	if stage.Command == "" {
		return e.Fix("Bring a suitable node up, or ask for less.")
	}
	return e.Fix("Mend one of those. A node needs a slot, the right to see the job, and [commands.%s] in its edged.toml.", stage.Command)
}
