package discovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// reachTimeout is how long a client waits for a node. It covers mDNS's second query.
	reachTimeout = 5 * time.Second
	// downTimeout, and four round trips, is the wait for one that the others say is
	// down. It covers the fall back to TCP.
	downTimeout = 600 * time.Millisecond
)

// nodeStatus is a node as a client knows it at one moment.
type nodeStatus struct {
	Node
	// deadline is when to stop waiting for it.
	deadline time.Time
	// answered says that it has given its view at some time.
	answered bool
}

// mergedViews is what all the nodes' views say together.
type mergedViews struct {
	summaries map[string]nodeSummary
	// seenBy names, for a node, one that is alive and has it as alive.
	seenBy map[string]string
	// slowest is the longest round trip to a node that is alive, and zero if none is.
	slowest time.Duration
}

func mergeViews(nodes []*remoteNode, links *linkTable) mergedViews {
	merged := mergedViews{summaries: map[string]nodeSummary{}, seenBy: map[string]string{}}
	for _, n := range nodes {
		if n.view == nil {
			continue
		}
		from := n.peer.Certificate.Name()
		for _, other := range n.view.Nodes {
			// What a node says of itself outranks what the others say.
			if _, known := merged.summaries[other.Name]; !known || other.Name == from {
				merged.summaries[other.Name] = other
			}
			if other.Alive && n.alive() {
				merged.seenBy[other.Name] = from
			}
		}
		if n.alive() {
			merged.slowest = max(merged.slowest, links.own(from).RTT)
		}
	}
	return merged
}

func (n *remoteNode) status(views mergedViews, links *linkTable) nodeStatus {
	name := n.peer.Certificate.Name()
	summary := views.summaries[name]
	s := nodeStatus{deadline: n.waitingSince.Add(reachTimeout), answered: n.view != nil, Node: Node{
		Member: n.peer.Certificate.Member(), Alive: n.alive(), Offer: Offer{SQL: summary.SQL, Tables: summary.Tables}, KeyHolder: summary.KeyHolder,
	}}
	switch {
	case s.Alive:
		s.Relay, s.Warning, s.ClockOffset = n.peer.Relay, n.peer.Warning, links.clockOffset(name)
	case n.peer.Problem != "":
		s.Problem, s.deadline = n.peer.Problem, n.waitingSince
	case n.peer.Connection != 0:
		s.Problem = n.problem
	case views.seenBy[name] != "":
		s.Problem = fmt.Sprintf("it does not answer this machine at %s or through a relay, though %s has it as alive",
			cmp.Or(strings.Join(n.peer.Addrs, " or "), "any known address"), views.seenBy[name])
	case views.slowest > 0:
		s.deadline = n.waitingSince.Add(min(downTimeout+4*views.slowest, reachTimeout))
	}
	return s
}

// statuses returns those of all nodes, by name, and the channel that tells of the next change.
func (c *Client) statuses() ([]nodeStatus, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes := c.followLocked()
	views := mergeViews(nodes, c.links)
	all := make([]nodeStatus, len(nodes))
	for i, n := range nodes {
		all[i] = n.status(views, c.links)
	}
	return all, c.changed
}

func (c *Client) snapshotOf(all []nodeStatus) Snapshot {
	s := Snapshot{Self: c.self, roster: c.mesh.Roster(), links: c.links.rows()}
	for _, n := range all {
		s.Nodes = append(s.Nodes, n.Node)
	}
	return s
}

// Snapshot returns the cluster as it is known now. The user is not among its nodes.
// One is alive once it has answered, and its offer has only its tables and whether it runs SQL.
func (c *Client) Snapshot() Snapshot {
	all, _ := c.statuses()
	return c.snapshotOf(all)
}

// AwaitAny returns a snapshot as soon as a wanted node is alive in it, or none is
// worth waiting for, or ctx ends. No node is awaited for more than five seconds.
func (c *Client) AwaitAny(ctx context.Context, want func(Node) bool) Snapshot {
	return c.await(ctx, func(s nodeStatus) bool { return want(s.Node) }, true)
}

// AwaitAll is [Client.AwaitAny] for all nodes, and not just the first.
func (c *Client) AwaitAll(ctx context.Context) Snapshot {
	return c.await(ctx, func(nodeStatus) bool { return true }, false)
}

// AskAgain returns once each node that has answered has done so again, or is given
// up. One that cut the user off for a change of trust has then said so.
func (c *Client) AskAgain(ctx context.Context) {
	c.mu.Lock()
	for _, n := range c.nodes {
		if n.answeredOn != 0 {
			n.answeredOn, n.waitingSince = 0, time.Now()
			n.wake.notify()
		}
	}
	c.mu.Unlock()
	c.await(ctx, func(s nodeStatus) bool { return s.answered }, false)
}

func (c *Client) await(ctx context.Context, want func(nodeStatus) bool, oneWillDo bool) Snapshot {
	for {
		all, changed := c.statuses()
		var wait time.Duration
		// Until a node has answered, a configured peer or mDNS may bring an unknown one.
		if !slices.ContainsFunc(all, func(s nodeStatus) bool { return s.answered || s.Problem != "" }) {
			wait = max(time.Until(c.started.Add(reachTimeout)), 0)
		}
		for _, s := range all {
			if want(s) && !s.Alive {
				wait = max(wait, time.Until(s.deadline))
			}
		}
		found := oneWillDo && slices.ContainsFunc(all, func(s nodeStatus) bool { return s.Alive && want(s) })
		if found || wait == 0 || ctx.Err() != nil || c.mesh.Ousted() != nil {
			return c.snapshotOf(all)
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
