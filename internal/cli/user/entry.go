package user

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
)

// shownTries is how many nodes, and how many configured peers, an error names.
const shownTries = 8

// enter returns once the entry node has answered.
func (s *Service) enter(ctx context.Context, c *session) error {
	// Any node first, since the one that is named may be newer than the saved roster.
	snap := c.discovery.AwaitAny(ctx, func(discovery.Node) bool { return true })
	reached := slices.ContainsFunc(snap.Nodes, func(n discovery.Node) bool { return n.Alive })
	if reached && s.entry != "" {
		snap = c.discovery.AwaitAny(ctx, func(n discovery.Node) bool { return n.Member.Name == s.entry })
	}
	entry, known := snap.Node(s.entry)
	switch err := cmp.Or(context.Cause(ctx), c.mesh.Ousted()); {
	case err != nil:
		return err
	case !reached:
		return s.noNodeError(snap, c.mesh.Peers())
	case s.entry == "" || entry.Alive:
		return nil
	case !known:
		return fault.New(fault.Invalid, "the cluster has no node %.80q", s.entry).Fix("`edged peers` lists them.")
	case entry.Problem != "":
		return fault.New(fault.Unreachable, "node %s cannot be used: %s", s.entry, entry.Problem).Fix("Leave out --node, or name another.")
	}
	return fault.New(fault.Unreachable, "node %s is down", s.entry).Fix("Bring it back, or leave out --node.")
}

// noNodeError names all that was tried.
func (s *Service) noNodeError(snap discovery.Snapshot, peers []mesh.Peer) error {
	var nodes []string
	for _, p := range peers {
		name := p.Certificate.Name()
		if n, _ := snap.Node(name); n.Problem != "" {
			nodes = append(nodes, fmt.Sprintf("%s (%s)", name, n.Problem))
		} else if len(p.Addrs) > 0 {
			nodes = append(nodes, name+" at "+strings.Join(p.Addrs, " and "))
		}
	}
	tried := abridged(nodes)
	if len(s.config.Peers) > 0 {
		tried = append(tried, "the configured peers "+strings.Join(abridged(s.config.Peers), " and "))
	}
	if s.usesMDNS() {
		tried = append(tried, "mDNS")
	}
	return fault.New(fault.Unreachable, "%s can reach no node, and tried %s", snap.Self, cmp.Or(strings.Join(tried, ", "), "none, as it knows no address")).
		Fix("Check that a node is running and that this machine is on its network, or add its address to peers in %s.", s.config.File)
}

func abridged(list []string) []string {
	if len(list) <= shownTries {
		return list
	}
	return append(list[:shownTries:shownTries], fmt.Sprintf("%d more", len(list)-shownTries))
}
