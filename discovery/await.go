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
	// reachTimeout is how long a visit waits for a node. It covers mDNS's second query.
	reachTimeout = 5 * time.Second
	// doubtTimeout, and a few round trips, is the wait for one that the others say is
	// down. It covers the fall back to TCP.
	doubtTimeout = 600 * time.Millisecond
)

// standing is a node as a visit knows it.
type standing struct {
	Node
	// due is when to stop waiting for it.
	due time.Time
	met bool
}

func (c *contact) alive() bool { return c.briefed != 0 && c.briefed == c.peer.Connection }

// standings returns those of all nodes, by name, and the channel that tells of the next change.
func (v *Client) standings() ([]standing, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	contacts := v.followLocked()
	said, witnesses := map[string]sighting{}, map[string]string{}
	var slowest time.Duration // stays zero while no node is alive
	for _, c := range contacts {
		if c.view == nil {
			continue
		}
		from := c.peer.Certificate.Name()
		for _, seen := range c.view.Nodes {
			// A node's own word outranks the others'.
			if _, known := said[seen.Name]; !known || seen.Name == from {
				said[seen.Name] = seen
			}
			if seen.Alive && c.alive() {
				witnesses[seen.Name] = from
			}
		}
		if c.alive() {
			slowest = max(slowest, v.links.own(from).RTT)
		}
	}
	all := make([]standing, len(contacts))
	for i, c := range contacts {
		name := c.peer.Certificate.Name()
		s := standing{due: c.since.Add(reachTimeout), met: c.view != nil, Node: Node{
			Member: c.peer.Certificate.Member(), Alive: c.alive(), Offer: Offer{SQL: said[name].SQL, Tables: said[name].Tables}, KeyHolder: said[name].KeyHolder,
		}}
		switch {
		case s.Alive:
			s.Relay, s.Warning, s.ClockOffset = c.peer.Relay, c.peer.Warning, v.links.clockOffset(name)
		case c.peer.Problem != "":
			s.Problem, s.due = c.peer.Problem, c.since
		case c.peer.Connection != 0:
			s.Problem = c.trouble
		case witnesses[name] != "":
			s.Problem = fmt.Sprintf("it does not answer this machine at %s or through a relay, though %s has it as alive",
				cmp.Or(strings.Join(c.peer.Addrs, " or "), "any known address"), witnesses[name])
		case slowest > 0:
			s.due = c.since.Add(min(doubtTimeout+4*slowest, reachTimeout))
		}
		all[i] = s
	}
	return all, v.changed
}

func (v *Client) snapshotOf(all []standing) Snapshot {
	s := Snapshot{Self: v.self, roster: v.mesh.Roster(), links: v.links.rows()}
	for _, n := range all {
		s.Nodes = append(s.Nodes, n.Node)
	}
	return s
}

// Snapshot returns the cluster as it is known now. The user is not among its nodes.
// One is alive once it has answered, and its offer says only whether it runs SQL.
func (v *Client) Snapshot() Snapshot {
	all, _ := v.standings()
	return v.snapshotOf(all)
}

// AwaitAny returns a snapshot as soon as a wanted node is alive in it, or none is
// worth waiting for, or ctx ends. No node is awaited for more than five seconds.
func (v *Client) AwaitAny(ctx context.Context, want func(Node) bool) Snapshot {
	return v.await(ctx, func(s standing) bool { return want(s.Node) }, true)
}

// AwaitAll is [Client.AwaitAny] for all nodes, and not just the first.
func (v *Client) AwaitAll(ctx context.Context) Snapshot {
	return v.await(ctx, func(standing) bool { return true }, false)
}

// Recheck returns once each node that has answered has done so again, or is given
// up. One that cut the user off for a change of trust has then said so.
func (v *Client) Recheck(ctx context.Context) {
	v.mu.Lock()
	for _, c := range v.contacts {
		if c.briefed != 0 {
			c.briefed, c.since = 0, time.Now()
			c.wake.raise()
		}
	}
	v.mu.Unlock()
	v.await(ctx, func(s standing) bool { return s.met }, false)
}

func (v *Client) await(ctx context.Context, want func(standing) bool, oneWillDo bool) Snapshot {
	for {
		all, changed := v.standings()
		var wait time.Duration
		// Until a node has answered, a configured peer or mDNS may bring an unknown one.
		if !slices.ContainsFunc(all, func(s standing) bool { return s.met || s.Problem != "" }) {
			wait = max(time.Until(v.began.Add(reachTimeout)), 0)
		}
		for _, s := range all {
			if want(s) && !s.Alive {
				wait = max(wait, time.Until(s.due))
			}
		}
		found := oneWillDo && slices.ContainsFunc(all, func(s standing) bool { return s.Alive && want(s) })
		if found || wait == 0 || ctx.Err() != nil || v.mesh.Ousted() != nil {
			return v.snapshotOf(all)
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
