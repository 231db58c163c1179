package mesh

import (
	"cmp"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

// member is a line of the roster, guarded by Mesh.mu.
type member struct {
	cert     pki.Certificate
	id       peer.ID
	addrs    []string   // replaced, never changed in place
	sessions []*session // the admitted ones
	// boot is that of the run which was last admitted, and lastSeen when it was last connected.
	boot     uint64
	lastSeen time.Time
	// relay is the one chosen for it. It is empty from each direct connection on.
	relay string
	// Why it was not admitted; that it has a twin; that it has a protocol in another version.
	refused, twin, mismatch string
}

// Peer is what this node knows of another node.
type Peer struct {
	Certificate pki.Certificate
	Addrs       []string
	// Connection is 0 while there is none, and differs for each new one.
	Connection uint64
	// Relay is the node that carries the connection, or empty if that is direct.
	Relay string
	// Direct says that there is a direct connection, which has not fallen silent.
	Direct bool
	// Problem says, with the remedy, why the node was not admitted though it answered.
	Problem string
	// Warning says, with the remedy, what is wrong with one that is connected.
	Warning string
}

// Peers returns every other node whose certificate is in force, sorted by name. Users are not among them.
func (m *Mesh) Peers() []Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := make([]Peer, 0, len(m.byName))
	for _, e := range m.byName {
		if e.id == m.host.ID() || e.cert.User() {
			continue
		}
		w := m.wayLocked(e)
		p := Peer{Certificate: e.cert, Addrs: e.addrs, Connection: w.id(), Relay: w.relay(), Direct: w.direct(), Problem: e.refused}
		if w.exists() {
			p.Problem, p.Warning = "", cmp.Or(e.twin, e.mismatch)
		}
		peers = append(peers, p)
	}
	slices.SortFunc(peers, func(a, b Peer) int { return cmp.Compare(a.Certificate.Name(), b.Certificate.Name()) })
	return peers
}

// Member returns the named node or user, this one included, from its newest
// certificate. It reports false for one that is revoked.
func (m *Mesh) Member(name string) (privacy.Member, bool) {
	cert, ok := m.certificate(name)
	return cert.Member(), ok
}

// IsNode reports whether the name is a node's, and not a user's or a revoked one.
func (m *Mesh) IsNode(name string) bool {
	cert, ok := m.certificate(name)
	return ok && !cert.User()
}

// NameOf returns the name of the member that has a libp2p identity.
func (m *Mesh) NameOf(id peer.ID) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byID[id]; e != nil {
		return e.cert.Name(), true
	}
	return "", false
}

// IDOf returns the libp2p identity of the named member.
func (m *Mesh) IDOf(name string) (peer.ID, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byName[name]; e != nil {
		return e.id, true
	}
	return "", false
}

func (m *Mesh) certificate(name string) (pki.Certificate, bool) {
	now := m.trust.Load()
	if now.ousted != nil && name == now.own.Name() {
		return pki.Certificate{}, false
	}
	return now.roster.Certificate(name)
}

// Learn verifies a certificate from any source and enters it in the roster, with
// addresses at which to try its holder. It returns the certificate now in force.
func (m *Mesh) Learn(certificate []byte, addrs ...string) (pki.Certificate, error) {
	cert, err := pki.Verify(m.Certificate().Cluster(), certificate)
	if err != nil {
		return cert, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	e, err := m.enterLocked(cert)
	if err != nil {
		return pki.Certificate{}, err
	}
	if !e.cert.User() && !containsAll(e.addrs, addrs) {
		e.addrs = cleanAddrs(addrs, e.addrs)
		m.notifyLocked()
	}
	return e.cert, nil
}
