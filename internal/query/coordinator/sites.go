package coordinator

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/selection"
)

// availability is which nodes can be sites of one attempt.
type availability struct {
	snap discovery.Snapshot
	// lost holds the sites that earlier attempts lost, and why.
	lost map[string]error
	// suspects are the nodes to do without where other copies allow.
	suspects []string
}

// check returns why a node cannot be a site, or nil.
func (a availability) check(name string) error {
	n, _ := a.snap.Node(name)
	switch {
	case a.lost[name] != nil:
		return a.lost[name]
	case n.Problem != "":
		return fmt.Errorf("node %s cannot be used: %s", name, n.Problem)
	case !n.Alive:
		return fmt.Errorf("node %s is down", name)
	case !n.Offer.SQL || !(n.Offer.Speed > 0):
		return fmt.Errorf("node %s runs no SQL", name)
	}
	return nil
}

func (a availability) suspected(name string) bool { return slices.Contains(a.suspects, name) }

// chooseSites lists the suitable nodes, the coordinator first, each with its present speed. So the joins of
// a weak, busy or hot node move to a stronger peer, where the labels allow it and the gain outweighs the transfer.
// If the planner cannot take them all, it gets this node, a copy of each shard, the other owners, and then the best.
//
// It requires no label and no share of capacity: the planner judges the label of
// each step, and a weak node is still the place to filter its own rows.
func (a availability) chooseSites(shards shardPlacements) (sites []joinplan.Site) {
	rank := rankOwners(shards, a.snap.Self)
	chosen := slices.DeleteFunc(selection.Select(selection.Requirements{}, a.candidates()), func(v selection.Verdict) bool {
		return v.Reason != "" || rank[v.Node.Member.Name] == 0 && a.suspected(v.Node.Member.Name)
	})
	slices.SortStableFunc(chosen, func(a, b selection.Verdict) int {
		return cmp.Compare(rank[a.Node.Member.Name], rank[b.Node.Member.Name])
	})
	chosen = chosen[:min(len(chosen), joinplan.MaxSites)]
	// In a fixed order, so that jitter does not make it another problem.
	slices.SortFunc(chosen[min(len(chosen), 1):], func(a, b selection.Verdict) int { return cmp.Compare(a.Node.Member.Name, b.Node.Member.Name) })

	// Only a difference in load is a reason to move work, so the freest site keeps its
	// full speed, and a cluster that is equally busy throughout keeps its plans.
	var freest float64
	for _, v := range chosen {
		freest = max(freest, v.Capacity/v.Node.Speed)
	}
	for _, v := range chosen {
		sites = append(sites, joinplan.Site{Member: v.Node.Member, Speed: v.Capacity / freest})
	}
	return sites
}

// candidates describes each node as one slot, since DuckDB gives a fragment all its cores.
func (a availability) candidates() []selection.Node {
	nodes := make([]selection.Node, len(a.snap.Nodes))
	for i, n := range a.snap.Nodes {
		name, now := n.Member.Name, sharedCondition(a.snap, n)
		nodes[i] = selection.Node{
			Member: n.Member, Local: name == a.snap.Self, Slots: 1, Speed: n.Offer.Speed,
			Load: now.Load, Temperature: now.Temperature, RTT: a.snap.Link(a.snap.Self, name).RTT,
		}
		if err := a.check(name); err != nil {
			nodes[i].Lacks = err.Error()
		}
	}
	return nodes
}

// sharedCondition gives nodes on the same cores one condition. Theirs differ only
// in when they were read, and nothing is gained by moving work among them.
func sharedCondition(snap discovery.Snapshot, n discovery.Node) discovery.Condition {
	c := n.Condition
	for _, other := range snap.Nodes {
		if c.Machine != 0 && other.Machine == c.Machine {
			c.Load, c.Temperature = min(c.Load, other.Load), min(c.Temperature, other.Temperature)
		}
	}
	return c
}

// rankOwners gives a number below zero to this node and each owner, the lowest to those that a plan needs most.
func rankOwners(shards shardPlacements, self string) map[string]int {
	const needed, spare = -2, -1
	rank := map[string]int{self: needed - 1}
	var copies [][]string
	for _, shard := range shards {
		copies = append(copies, shard.Nodes)
	}
	// Those with no choice come first, since their owners may serve the others too.
	slices.SortFunc(copies, func(a, b []string) int { return cmp.Or(cmp.Compare(len(a), len(b)), slices.Compare(a, b)) })
	for _, nodes := range copies {
		if !slices.ContainsFunc(nodes, func(node string) bool { return rank[node] <= needed }) {
			rank[nodes[0]] = needed
		}
		for _, node := range nodes {
			rank[node] = min(rank[node], spare)
		}
	}
	return rank
}

// errManySites is the error for a query that no plan has room for.
var errManySites = fault.New(fault.Invalid, "the query needs more than %d nodes, which is the limit of one plan", joinplan.MaxSites).
	Fix("Ask it of fewer shards at a time, with `WHERE _node IN (…)`.")

// checkRoom returns an error if a shard has no copy at any of the sites, for want of room among them.
func checkRoom(sites []joinplan.Site, shards shardPlacements) error {
	if len(sites) < joinplan.MaxSites {
		return nil
	}
	for _, shard := range shards {
		if !slices.ContainsFunc(sites, func(site joinplan.Site) bool { return slices.Contains(shard.Nodes, site.Member.Name) }) {
			return errManySites
		}
	}
	return nil
}
