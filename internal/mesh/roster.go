package mesh

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/edged/edged/internal/pki"
	"github.com/edged/edged/privacy"
)

// member is a line of the roster, guarded by Mesh.mu.
type member struct {
	cert     pki.Certificate
	id       peer.ID
	addrs    []string // replaced, never changed in place
	problem  string
	sessions []*session // the admitted ones
}

// Peer is what this node knows of another member.
type Peer struct {
	Certificate pki.Certificate
	Addrs       []string
	// Connection is 0 while there is none, and differs for each new one.
	Connection uint64
	// Problem says why the member, though it answered, could not be admitted.
	Problem string
}

// Peers returns every other member whose certificate we hold, sorted by name.
func (m *Mesh) Peers() []Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := make([]Peer, 0, len(m.byName))
	for _, e := range m.byName {
		if e.id == m.host.ID() {
			continue
		}
		p := Peer{Certificate: e.cert, Addrs: e.addrs, Problem: e.problem}
		if s := e.best(); s != nil {
			p.Connection = s.id
		}
		peers = append(peers, p)
	}
	slices.SortFunc(peers, func(a, b Peer) int { return cmp.Compare(a.Certificate.Name(), b.Certificate.Name()) })
	return peers
}

// Member returns the named member, this one included, from a verified certificate.
func (m *Mesh) Member(name string) (privacy.Member, bool) {
	cert, ok := m.certificate(name)
	return cert.Member(), ok
}

// Connected reports whether there is an admitted connection to the named member.
func (m *Mesh) Connected(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.byName[name]
	return e != nil && e.best() != nil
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
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byName[name]; e != nil {
		return e.cert, true
	}
	return pki.Certificate{}, false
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
	if !containsAll(e.addrs, addrs) {
		e.addrs = cleanAddrs(addrs, e.addrs)
		m.notifyLocked()
	}
	return e.cert, nil
}

// enterLocked keeps the roster at one key for a name and one name for a key. The
// higher serial wins, except that nothing displaces our own certificate.
func (m *Mesh) enterLocked(cert pki.Certificate) (*member, error) {
	id, err := peerID(cert.Key())
	if err != nil {
		return nil, err
	}
	e, self := m.byName[cert.Name()], m.host.ID()
	if other := m.byID[id]; other != nil && other != e {
		return nil, fmt.Errorf("the key of %s belongs to %s", cert.Name(), other.cert.Name())
	}
	switch {
	case e == nil && len(m.byName) >= pki.MaxMembers:
		return nil, fmt.Errorf("%s is past the limit of %d members", cert.Name(), pki.MaxMembers)
	case e == nil:
		e = &member{}
	case e.id == self || cert.Serial() <= e.cert.Serial():
		if e.id != id {
			return nil, fmt.Errorf("the name %s belongs to another key", cert.Name())
		}
		return e, nil
	default:
		// Open streams rest on the old certificate, so they end with it.
		for _, s := range e.sessions {
			s.member = nil
			go s.close(network.ConnSupplanted)
		}
		e.sessions = nil
		m.dropTunnelsLocked(func(t *tunnel) bool { return t.name == cert.Name() })
		delete(m.byID, e.id)
	}
	e.cert, e.id = cert, id
	m.byName[cert.Name()], m.byID[id] = e, e
	m.notifyLocked()
	return e, nil
}
