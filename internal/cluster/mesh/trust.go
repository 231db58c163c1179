package mesh

import (
	"context"
	"errors"
	"fmt"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
)

// ErrOusted is in the chain of the error for a certificate that is revoked, or
// whose name has gone to another key.
var ErrOusted = errors.New("it is no longer a member")

// trust is what the mesh believes at one moment. It is replaced under Mesh.mu, and
// read without it.
type trust struct {
	roster pki.Roster
	// own is the last certificate in force for our key.
	own       pki.Certificate
	ousted    error
	clearance context.Context
	lapse     context.CancelCauseFunc
}

func newTrust(own pki.Certificate) *trust {
	t := &trust{own: own}
	t.clearance, t.lapse = context.WithCancelCause(context.Background())
	return t
}

// Roster returns all that is known now of who is a member.
func (m *Mesh) Roster() pki.Roster { return m.trust.Load().roster }

// Ousted returns nil while this is a member, and a refusal that says why once it is
// revoked or replaced. The mesh then has no connection, and makes none.
func (m *Mesh) Ousted() error { return m.trust.Load().ousted }

// Clearance returns a context that ends, with a refusal as its cause, when this
// member next loses a level or a tag, or is ousted. Take it before reading [Mesh.Self].
func (m *Mesh) Clearance() context.Context { return m.trust.Load().clearance }

// Enter verifies certificates and revocations from any source, and puts those that
// are news in force at once. The error is that of the first bad one.
func (m *Mesh) Enter(data ...[]byte) error {
	records, err := m.Roster().Verify(data...)
	if len(records) > 0 {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.enforceLocked(m.Roster().With(records...))
	}
	return err
}

// enterLocked returns the member that holds a certificate's key, if there still is one.
func (m *Mesh) enterLocked(cert pki.Certificate) (*member, error) {
	name := cert.Name()
	if e := m.byName[name]; e == nil || !e.cert.Equal(cert) {
		m.enforceLocked(m.Roster().With(cert.Record()))
	}
	switch current, ok := m.Roster().Certificate(name); {
	case m.Roster().Revoked(name):
		return nil, fmt.Errorf("%s was revoked, so %w", name, ErrOusted)
	case ok && current.Key() != cert.Key():
		return nil, fmt.Errorf("the name %s belongs to another key, so %w", name, ErrOusted)
	case m.byName[name] == nil:
		return nil, fmt.Errorf("the roster has no place for %s", name)
	}
	return m.byName[name], nil
}

// enforceLocked makes the members and their connections agree with a roster.
func (m *Mesh) enforceLocked(roster pki.Roster) {
	if roster.Digest() == m.Roster().Digest() {
		return
	}
	m.adoptLocked(roster)
	for name, e := range m.byName {
		cert, ok := roster.Certificate(name)
		if e.id == m.host.ID() {
			e.cert = m.Certificate()
			continue
		}
		// Open streams rest on the old certificate, so they end unless the new one gives as much.
		if !ok || !cert.Covers(e.cert) || m.Ousted() != nil {
			m.cutOffLocked(e)
		}
		if !ok || cert.Key() != e.cert.Key() {
			delete(m.byName, name)
			delete(m.byID, e.id)
		} else {
			e.cert = cert
		}
	}
	for _, t := range m.tunnels {
		t.peer.Store(new(m.byName[t.name].cert))
	}
	for _, cert := range roster.Certificates() {
		if m.byName[cert.Name()] != nil {
			continue
		}
		if id, err := peerID(cert.Key()); err == nil && m.byID[id] == nil {
			e := &member{cert: cert, id: id}
			m.byName[cert.Name()], m.byID[id] = e, e
		}
	}
	m.notifyLocked()
	m.keeper.raise()
}

// adoptLocked publishes a roster, and takes from it this member's own standing.
func (m *Mesh) adoptLocked(roster pki.Roster) {
	old := m.trust.Load()
	next, name := *old, old.own.Name()
	var loss error
	toReturn := "Stop it; to come back, it must join"
	if old.own.User() {
		toReturn = "To come back, ask for an invitation, and join"
	}
	switch cert, ok := roster.Certificate(name); {
	case old.ousted != nil:
	case !ok:
		loss = fault.New(fault.Refused, "%s was revoked, and is no longer a member of the cluster", name).
			Fix("%s from an empty folder under another name.", toReturn)
		next.ousted = loss
	case cert.Key() != old.own.Key():
		loss = fault.New(fault.Refused, "%s was replaced by a member with another key, and this one is shut out of the cluster", name).
			Fix("%s from an empty folder with a new token.", toReturn)
		next.ousted = loss
	case !cert.Covers(old.own):
		loss = fault.New(fault.Refused, "%s lost a level or a tag while this was running", name).
			Fix("See what it has now with `edged member list`.")
		next = *newTrust(cert)
	default:
		next.own = cert
	}
	next.roster = roster
	if m.trust.Store(&next); loss != nil {
		old.lapse(loss)
	}
}

func (m *Mesh) cutOffLocked(e *member) {
	for _, s := range e.sessions {
		s.member = nil
		go s.close(network.ConnSupplanted)
	}
	if e.sessions != nil {
		e.sessions = nil
		m.notifyLocked()
	}
	m.dropTunnelsLocked(func(t *tunnel) bool { return t.name == e.cert.Name() })
}
