package query

import (
	"cmp"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/sqlsplit"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/selection"
)

// chooseSites lists the suitable nodes, each with its present speed. If the planner
// cannot take them all, it gets this node and the owners first, and then the best.
//
// It requires no label and no share of capacity: the planner judges the label of
// each step, and a weak node is still the place to filter its own rows.
func (p *plan) chooseSites(placed map[*sqlsplit.Read]sqlsplit.Placement, st *statement) {
	chosen := slices.DeleteFunc(selection.Select(selection.Requirements{}, p.candidates(st)), func(v selection.Verdict) bool { return v.Reason != "" })
	rank := map[string]int{}
	for _, place := range placed {
		for _, node := range place.Nodes {
			rank[node] = -1
		}
	}
	rank[p.snap.Self] = -2
	chosen = slices.DeleteFunc(chosen, func(v selection.Verdict) bool { return rank[v.Node.Member.Name] == 0 && p.doubts(v.Node.Member.Name) })
	slices.SortStableFunc(chosen, func(a, b selection.Verdict) int {
		return cmp.Compare(rank[a.Node.Member.Name], rank[b.Node.Member.Name])
	})
	chosen = chosen[:min(len(chosen), joinplan.MaxSites)]
	// In a fixed order, so that jitter does not make it another problem.
	slices.SortFunc(chosen[min(len(chosen), 1):], func(a, b selection.Verdict) int { return cmp.Compare(a.Node.Member.Name, b.Node.Member.Name) })

	// Only a difference in load is a reason to move work, so the freest site keeps its full speed.
	var freest float64
	for _, v := range chosen {
		freest = max(freest, v.Capacity/v.Node.Speed)
	}
	for _, v := range chosen {
		p.sites = append(p.sites, joinplan.Site{Member: v.Node.Member, Speed: v.Capacity / freest})
	}
}

// candidates describes each node as one slot, since DuckDB gives a fragment all its cores.
func (p *plan) candidates(st *statement) []selection.Node {
	nodes := make([]selection.Node, len(p.snap.Nodes))
	for i, n := range p.snap.Nodes {
		name, now := n.Member.Name, sharedCondition(p.snap, n)
		nodes[i] = selection.Node{
			Member: n.Member, Local: name == p.snap.Self, Slots: 1, Speed: n.Offer.Speed,
			Load: now.Load, Temperature: now.Temperature, RTT: p.snap.Link(p.snap.Self, name).RTT,
		}
		if err := p.usable(name, st); err != nil {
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
