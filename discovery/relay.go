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
	relayLoyalty = 1.3
)

// rankRelays is a [mesh.Ranker]. It goes by what each node last said of its own connections.
func (l *links) rankRelays(to, current string, among []string) []string {
	known := Snapshot{links: l.rows()}
	among = slices.DeleteFunc(among, func(via string) bool { return !known.links[via].reaches(to) })
	cost := func(via string) float64 {
		path := known.hop(l.self, via).then(known.hop(via, to))
		seconds := path.RTT.Seconds() + typicalTransfer/path.Rate
		if via == current {
			return seconds / relayLoyalty
		}
		return seconds
	}
	slices.SortStableFunc(among, func(a, b string) int { return cmp.Compare(cost(a), cost(b)) })
	return among
}

// reaches reports whether the row's node has a direct connection to another.
func (row linkRow) reaches(name string) bool {
	m, known := row[name]
	return known && !m.Cut
}

// noteWays puts in our row how each peer is reached now, and reports whether a relay has changed.
func (l *links) noteWays(m *mesh.Mesh) (rerouted bool) {
	l.mu.Lock() // before the look, so that an older one cannot be stored last
	defer l.mu.Unlock()
	for _, p := range m.Peers() {
		name := p.Certificate.Name()
		now, known := l.all[l.self][name]
		if !known || now.Cut == p.Direct || now.Relay != p.Relay {
			rerouted = rerouted || now.Relay != p.Relay
			now.Cut, now.Relay = !p.Direct, p.Relay
			l.setLocked(name, now)
		}
	}
	return rerouted
}

func (d *Discovery) noteWays() {
	if d.links.noteWays(d.mesh) {
		d.hurryNews()
	}
}

// takeRow stores a peer's row, and has each node tried again that the peer could now relay to.
func (d *Discovery) takeRow(from string, row linkRow, version uint64) {
	old, _ := d.links.row(from)
	d.links.setRow(from, row, version)
	for name := range row {
		if row.reaches(name) && !old.reaches(name) && !d.mesh.Conns.Connected(name) {
			d.poke(name)
		}
	}
}

// relay returns the node that carries what from sends to another, or "" if none does.
// The far end's word counts where from has no way of its own to tell of.
func (s Snapshot) relay(from, to string) string {
	if s.links[from].reaches(to) {
		return ""
	}
	return cmp.Or(s.links[from][to].Relay, s.links[to][from].Relay)
}
