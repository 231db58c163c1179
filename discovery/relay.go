package discovery

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/cluster/mesh"
)

const (
	// Relays are ranked by the time to be answered for so many bytes.
	typicalTransfer = 64 << 10
	// The relay in use keeps its place until another is this many times quicker.
	relayHysteresis = 1.3
)

// rankRelays is a [mesh.Ranker]. It goes by what each node last said of its own connections.
func (l *linkTable) rankRelays(to, current string, among []string) []string {
	known := Snapshot{links: l.rows()}
	among = slices.DeleteFunc(among, func(via string) bool { return !known.links[via].reaches(to) })
	cost := func(via string) float64 {
		path := known.hop(l.self, via).then(known.hop(via, to))
		seconds := path.RTT.Seconds() + typicalTransfer/path.Rate
		if via == current {
			return seconds / relayHysteresis
		}
		return seconds
	}
	slices.SortStableFunc(among, func(a, b string) int { return cmp.Compare(cost(a), cost(b)) })
	return among
}

// reaches reports whether the row's node has a direct connection to another.
func (row linkRow) reaches(name string) bool {
	m, known := row[name]
	return known && !m.Disconnected
}

// setRoutes puts in our row how each peer is reached now, and reports whether a relay has changed.
// It calls peers with the lock held, so that an older list cannot be stored last.
func (l *linkTable) setRoutes(peers func() []mesh.Peer) (rerouted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range peers() {
		name := p.Certificate.Name()
		e, known := l.all[l.self][name]
		if known && e.Disconnected == !p.Direct && e.Relay == p.Relay {
			continue
		}
		rerouted = rerouted || e.Relay != p.Relay
		e.Disconnected, e.Relay = !p.Direct, p.Relay
		l.setLocked(name, e)
	}
	return rerouted
}

// relay returns the node that carries what from sends to another, or "" if none does.
// If from has named no relay, the one that the far end names counts.
func (s Snapshot) relay(from, to string) string {
	if s.links[from].reaches(to) {
		return ""
	}
	return cmp.Or(s.links[from][to].Relay, s.links[to][from].Relay)
}
