package discovery

import (
	"cmp"
	"slices"
	"time"
)

// A detour loads two links and a third node, and estimates are rough, so it is
// compared with these handicaps.
const (
	detourDelay       = 2 * time.Millisecond
	detourDelayFactor = 1.1
	detourRateFactor  = 1.5
	// Above ampleRate, estimates tell more of the CPUs than of the links.
	ampleRate = 100e6 / 8
)

// hop is a measured link, as seconds for a first byte and for each further one.
// The zero hop is not measured.
type hop struct{ delay, perByte float64 }

// hopTable holds the links between all nodes, by their places in Snapshot.Nodes.
type hopTable [][]hop

func (s Snapshot) measuredHops() hopTable {
	table := make(hopTable, len(s.Nodes))
	for i, from := range s.Nodes {
		table[i] = make([]hop, len(s.Nodes))
		for j, to := range s.Nodes {
			out, back := s.links[from.Member.Name][to.Member.Name], s.links[to.Member.Name][from.Member.Name]
			rtt, rate := shorter(out.RTT, back.RTT), cmp.Or(out.Rate, back.Rate)
			if i != j && rtt > 0 && rate > 0 && !out.Disconnected && back.Relay == "" {
				table[i][j] = hop{delay: rtt.Seconds() / 2, perByte: 1 / min(rate, ampleRate)}
			}
		}
	}
	return table
}

// Route returns the quickest path for so many bytes: the usual one, for which
// via is empty, or a detour through one alive node for which allowed, unless it is nil, is
// true. A detour must clearly win, and on direct links that were all measured, so a pair
// that needs a relay takes none. Its Link has the sum of two round trips and the lesser of
// two rates.
func (s Snapshot) Route(from, to string, bytes float64, allowed func(via string) bool) (via string, link Link) {
	via = s.detour(from, to, max(bytes, 0), allowed)
	if via == "" {
		return "", s.Link(from, to)
	}
	return via, s.Link(from, via).then(s.Link(via, to))
}

// then returns the path made of two links, given a relay that does not wait for the last byte.
func (l Link) then(next Link) Link { return Link{RTT: l.RTT + next.RTT, Rate: min(l.Rate, next.Rate)} }

func (s Snapshot) detour(from, to string, bytes float64, allowed func(string) bool) (via string) {
	i, knownFrom := s.index(from)
	j, knownTo := s.index(to)
	if !knownFrom || !knownTo || s.hops == nil {
		return ""
	}
	hops := s.hops()
	// An unmeasured direct link costs nothing here, and so always wins.
	best := hops[i][j].delay + bytes*hops[i][j].perByte
	for k, first := range hops[i] {
		second := hops[k][j]
		if first.perByte == 0 || second.perByte == 0 {
			continue
		}
		cost := detourDelay.Seconds() + detourDelayFactor*(first.delay+second.delay) + detourRateFactor*bytes*max(first.perByte, second.perByte)
		if n := &s.Nodes[k]; cost < best && n.Alive && (allowed == nil || allowed(n.Member.Name)) {
			via, best = n.Member.Name, cost
		}
	}
	return via
}

func (s Snapshot) index(name string) (int, bool) {
	return slices.BinarySearchFunc(s.Nodes, name, func(n Node, name string) int { return cmp.Compare(n.Member.Name, name) })
}
