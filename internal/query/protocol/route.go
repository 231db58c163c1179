package protocol

import (
	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/privacy"
)

// TypicalPiece is the size for which a route is judged before the true one is known.
const TypicalPiece = 32 << 10

// Route is the way that a transfer takes. Via is empty if that is direct.
type Route struct {
	From, Via, To string
}

// BestRoute returns the quickest way for so many bytes. A third node on it must satisfy
// their label: it could read none of them, but would see how many there are.
func BestRoute(snap discovery.Snapshot, from, to string, bytes float64, label privacy.Label) (via string, link discovery.Link) {
	return snap.Route(from, to, bytes, func(name string) bool {
		n, _ := snap.Node(name)
		return label.Admits(n.Member)
	})
}

// OpenRoute is [BestRoute] from this node, among the ways that are open now. A better one is opened for next time.
func OpenRoute(m *mesh.Mesh, snap discovery.Snapshot, to string, bytes int64, label privacy.Label) (via string, link discovery.Link) {
	self := m.Self().Name
	via, link = BestRoute(snap, self, to, float64(bytes), label)
	if via != "" && !m.Warm(to, via) {
		return "", snap.Link(self, to)
	}
	return via, link
}
