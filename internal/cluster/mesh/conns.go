package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/relay"
)

// Conns is the connection table: an entry for each member of the roster, with its
// addresses and routes, and the connections of strangers.
type Conns struct {
	ctx     context.Context // bounds pings
	self    peer.ID
	tunnels *relay.Table
	changes *notifier

	// mu guards the fields below, each member, and the admission of each conn and tunnel. A
	// roster takes effect under it too, so no stream is let in on a certificate that has lapsed.
	mu     sync.Mutex
	trust  *trustState        // the last that was enforced
	byName map[string]*member // ourselves too
	byID   map[peer.ID]*member
	all    map[network.Conn]*conn
}

func newConns(ctx context.Context, self peer.ID, own pki.Certificate, tunnels *relay.Table, changes *notifier) *Conns {
	me := &member{memberInfo: memberInfo{cert: own, id: self}}
	return &Conns{
		ctx: ctx, self: self, tunnels: tunnels, changes: changes,
		byName: map[string]*member{own.Name(): me},
		byID:   map[peer.ID]*member{self: me},
		all:    map[network.Conn]*conn{},
	}
}

// Connected reports whether a stream can be opened to the named member with no
// dialling, directly or through a relay.
func (cs *Conns) Connected(name string) bool { return cs.lookup(name).route.exists() }

// Direct reports whether there is a connection to the named member that has not fallen silent.
func (cs *Conns) Direct(name string) bool { return cs.lookup(name).route.direct() }

// Superseded reports whether a new stream to the same member would take another route.
func (cs *Conns) Superseded(s *Stream) bool { return cs.lookup(s.peer.Name()).route != s.route }

// NameOf returns the name of the member that has a libp2p identity.
func (cs *Conns) NameOf(id peer.ID) (string, bool) {
	m := cs.lookupID(id)
	return m.cert.Name(), m.exists()
}

// IDOf returns the libp2p identity of the named member.
func (cs *Conns) IDOf(name string) (peer.ID, bool) {
	m := cs.lookup(name)
	return m.id, m.exists()
}

// DropIfSilent closes the member's connections and tunnels unless one has received
// something within d. Streams that wait on a dead node then fail at once.
func (cs *Conns) DropIfSilent(name string, d time.Duration) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	m := cs.byName[name]
	// A node that is too busy to answer still acknowledges packets.
	heard := func(c *conn) bool { return c.silence() < d || c.quic != nil && !c.Silent() }
	if m != nil && !slices.ContainsFunc(m.conns, heard) && !cs.tunnels.HeardWithin(name, d) {
		cs.disconnectLocked(m)
	}
}

func (cs *Conns) lookup(name string) memberState {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.byName[name].state(cs.tunnels)
}

func (cs *Conns) lookupID(id peer.ID) memberState {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.byID[id].state(cs.tunnels)
}

// size counts the members, this one and users included.
func (cs *Conns) size() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.byName)
}

func (cs *Conns) peers() []Peer {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	peers := make([]Peer, 0, len(cs.byName))
	for _, m := range cs.byName {
		if m.id != cs.self && !m.cert.User() {
			peers = append(peers, m.peer(cs.tunnels))
		}
	}
	slices.SortFunc(peers, func(a, b Peer) int { return cmp.Compare(a.Certificate.Name(), b.Certificate.Name()) })
	return peers
}

// addAddrs adds addresses at which to try a certificate's holder, and returns its certificate in force.
func (cs *Conns) addAddrs(cert pki.Certificate, addrs []string) (pki.Certificate, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	m, err := cs.holderLocked(cert, cs.trust.checkHolder)
	if err != nil {
		return pki.Certificate{}, err
	}
	if !m.cert.User() && !containsAll(m.addrs, addrs) {
		m.addrs = cleanAddrs(addrs, m.addrs)
		cs.changes.notify()
	}
	return m.cert, nil
}

// preferRelay chooses the relay for new streams to a member. Open streams stay where they are.
func (cs *Conns) preferRelay(id peer.ID, via string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if m := cs.byID[id]; m != nil && m.relay != via {
		m.relay = via
		cs.changes.notify()
	}
}

// editProblems calls edit with the lock held, unless no member has the name.
func (cs *Conns) editProblems(name string, edit func(*problems)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	m := cs.byName[name]
	if m == nil {
		return
	}
	before := m.problems
	edit(&m.problems)
	if m.problems != before {
		cs.changes.notify()
	}
}

// add returns the state of a connection, or nil if that is closed, and whether it is new.
func (cs *Conns) add(raw network.Conn) (c *conn, isNew bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.all[raw]; c != nil || raw.IsClosed() {
		return c, false
	}
	c = newConn(raw)
	cs.all[raw] = c
	if !c.outbound() {
		evictOldestStrangers(cs.all)
	}
	return c, true
}

func (cs *Conns) remove(raw network.Conn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.all[raw]
	if c == nil {
		return
	}
	delete(cs.all, raw)
	c.evict.Stop()
	c.endHandshake(errClosed)
	if c.member != nil {
		c.member.removeConn(c)
		cs.changes.notify()
	}
}

// admit gives a connection to the holder of cert, which must be in the roster.
func (cs *Conns) admit(c *conn, cert pki.Certificate, theirs incarnation) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.member != nil || cs.all[c.raw] != c {
		return errors.New("the connection is past admission")
	}
	m, err := cs.holderLocked(cert, cs.trust.checkCaller)
	if err != nil {
		return err
	}
	m.learnAddrs(c, theirs.Addrs)
	cs.adoptLocked(m, theirs.BootID)
	m.addConn(c, theirs.BootID)
	c.evict.Stop()
	c.endHandshake(nil)
	cs.changes.notify()
	return nil
}

// admitTunnel is admit for a tunnel.
func (cs *Conns) admitTunnel(t *relay.Tunnel, cert pki.Certificate, theirs incarnation) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	m, err := cs.holderLocked(cert, cs.trust.checkCaller)
	if err != nil {
		return err
	}
	cs.adoptLocked(m, theirs.BootID)
	needed := !m.route(cs.tunnels).healthy()
	if err := cs.tunnels.Add(t, m.cert); err != nil {
		return err
	}
	if needed {
		m.relay = t.Via()
	}
	// The far end may have found the direct connection dead.
	if c := m.bestConn(); c != nil && !cert.User() {
		go c.ping(cs.ctx)
	}
	return nil
}

// holderLocked returns the member that holds a certificate's key, if the certificate passes check.
func (cs *Conns) holderLocked(cert pki.Certificate, check func(pki.Certificate) error) (*member, error) {
	if err := check(cert); err != nil {
		return nil, err
	}
	m := cs.byName[cert.Name()]
	if m == nil {
		return nil, fmt.Errorf("the roster has no place for %s", cert.Name())
	}
	return m, nil
}

// adoptLocked ends all that is left of a node's earlier incarnation, which a relay may still carry.
func (cs *Conns) adoptLocked(m *member, bootID uint64) {
	if m.bootID != bootID && !m.cert.User() {
		cs.disconnectLocked(m)
		m.problems = problems{}
	}
	m.bootID, m.lastSeen, m.problems.refusal = bootID, time.Now(), ""
}

// authorize decides on an inbound stream. It returns the certificate of a member. It counts
// the streams of a stranger, whose connection is closed once it may have no more.
func (cs *Conns) authorize(c *conn) (pki.Certificate, access) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.member != nil {
		return c.member.cert, memberAccess
	}
	c.strangerStreams++
	if c.outbound() || c.strangerStreams > maxStrangerStreams {
		c.evict.Reset(0)
		return pki.Certificate{}, noAccess
	}
	return pki.Certificate{}, strangerAccess
}

// peerOn returns the certificate at the other end of a route, if that is still admitted.
func (cs *Conns) peerOn(r route) (pki.Certificate, bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case r.tunnel != nil:
		return r.tunnel.Peer(), cs.tunnels.Contains(r.tunnel)
	case r.conn.member != nil:
		return r.conn.member.cert, true
	}
	return pki.Certificate{}, false
}

// enforce makes the members and their connections agree with a new roster. It calls publish
// first, with the lock held, so that whoever has seen the roster finds it enforced.
func (cs *Conns) enforce(trust *trustState, publish func()) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	publish()
	cs.trust = trust
	for name, m := range cs.byName {
		if m.id == cs.self {
			m.cert = trust.own
			continue
		}
		cert, ok := trust.roster.Certificate(name)
		// Open streams rest on the old certificate, so they end unless the new one gives as much.
		if !ok || !cert.Covers(m.cert) || trust.ousted != nil {
			cs.disconnectLocked(m)
		}
		if !ok || cert.Key() != m.cert.Key() {
			delete(cs.byName, name)
			delete(cs.byID, m.id)
			continue
		}
		m.cert = cert
		cs.tunnels.SetCertificate(cert)
	}
	for _, cert := range trust.roster.Certificates() {
		if cs.byName[cert.Name()] != nil {
			continue
		}
		if id, err := peerID(cert.Key()); err == nil && cs.byID[id] == nil {
			m := &member{memberInfo: memberInfo{cert: cert, id: id}}
			cs.byName[cert.Name()], cs.byID[id] = m, m
		}
	}
	cs.changes.notify()
}

func (cs *Conns) disconnectAll() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, m := range cs.byName {
		cs.disconnectLocked(m)
	}
}

func (cs *Conns) disconnectLocked(m *member) {
	for _, c := range m.conns {
		c.member = nil
		go c.close(network.ConnSupplanted)
	}
	if m.conns != nil {
		m.conns = nil
		cs.changes.notify()
	}
	cs.tunnels.Drop(m.cert.Name())
}

// connectedFor reports whether any admitted connection is older than d.
func (cs *Conns) connectedFor(d time.Duration) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.all {
		if c.member != nil && time.Since(c.opened) > d {
			return true
		}
	}
	return false
}

// tick checks the liveness of each node's connections. It returns the nodes that have a
// route, but no healthy direct one.
func (cs *Conns) tick() (degraded []memberState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, m := range cs.byName {
		if m.cert.User() {
			continue
		}
		if changed := m.checkLiveness(cs.ctx, cs.tunnels); changed {
			cs.changes.notify()
		}
		now := m.state(cs.tunnels)
		if !now.route.exists() {
			continue
		}
		m.lastSeen = time.Now()
		if !now.route.direct() {
			degraded = append(degraded, now)
		}
	}
	return degraded
}
