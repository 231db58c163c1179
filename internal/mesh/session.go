package mesh

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
)

const (
	// A stranger has this long, and this many streams, to be admitted or invited.
	strangerTime    = 15 * time.Second
	strangerStreams = 4
	// maxStrangers is enough for a whole cluster to dial at once. Past it the
	// oldest goes, so that idle strangers cannot keep members out.
	maxStrangers = 64
	// crossingTime is how far apart two connections can open when both ends dial at once.
	crossingTime = dialTimeout + strangerTime
)

// session is the state of one connection.
type session struct {
	id      uint64
	conn    network.Conn
	opened  time.Time
	heard   atomic.Int64 // when a stream last read anything, as time since opened
	evict   *time.Timer
	settled chan struct{} // closed on admission or refusal

	// Guarded by Mesh.mu.
	member  *member // nil unless admitted
	boot    uint64
	refusal error
	streams int // opened as a stranger
}

// close can wait on the network, so it is never called with Mesh.mu held.
func (s *session) close(why network.ConnErrorCode) { _ = s.conn.CloseWithError(why) }

func (s *session) hear() { s.heard.Store(int64(time.Since(s.opened))) }

func (s *session) silence() time.Duration {
	return time.Since(s.opened) - time.Duration(s.heard.Load())
}

func (s *session) settleLocked(refusal error) {
	select {
	case <-s.settled:
	default:
		s.refusal = refusal
		close(s.settled)
	}
}

// best returns the connection for new streams: the newest, but QUIC before TCP,
// on which bulk data holds up everything else.
func (e *member) best() *session {
	var best *session
	for _, s := range e.sessions {
		if !s.conn.IsClosed() && (best == nil || isQUIC(s.conn.RemoteMultiaddr()) || !isQUIC(best.conn.RemoteMultiaddr())) {
			best = s
		}
	}
	return best
}

func (m *Mesh) connected(_ network.Network, conn network.Conn) { m.session(conn) }

// session returns the state of a connection, or nil if that is closed. It starts
// admission on first sight, since the swarm may hand out a connection before it
// reports it.
func (m *Mesh) session(conn network.Conn) *session {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sessions[conn]; s != nil || conn.IsClosed() {
		return s
	}
	s := &session{id: rand.Uint64() | 1, conn: conn, opened: time.Now(), settled: make(chan struct{})}
	s.evict = time.AfterFunc(strangerTime, func() { s.close(network.ConnGated) })
	m.sessions[conn] = s
	if conn.Stat().Direction == network.DirOutbound {
		go m.sayHello(s)
	} else {
		m.limitStrangersLocked()
	}
	return s
}

func (m *Mesh) limitStrangersLocked() {
	var strangers []*session
	for _, other := range m.sessions {
		if other.member == nil && other.conn.Stat().Direction == network.DirInbound && !other.conn.IsClosed() {
			strangers = append(strangers, other)
		}
	}
	slices.SortFunc(strangers, func(a, b *session) int { return b.opened.Compare(a.opened) })
	for _, old := range strangers[min(len(strangers), maxStrangers):] {
		old.evict.Reset(0)
	}
}

func (m *Mesh) disconnected(_ network.Network, conn network.Conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.sessions[conn]
	if s == nil {
		return
	}
	delete(m.sessions, conn)
	s.evict.Stop()
	s.settleLocked(errClosed)
	if e := s.member; e != nil {
		e.sessions = slices.DeleteFunc(e.sessions, func(o *session) bool { return o == s })
		m.notifyLocked()
	}
}

// admitLocked makes s the member's newest connection. A member dials only when it
// has none, so those from an earlier run or from long before are dead, and would
// swallow streams until they timed out. A user's other runs may well be alive.
func (m *Mesh) admitLocked(s *session, e *member, boot uint64) {
	e.sessions = slices.DeleteFunc(e.sessions, func(old *session) bool {
		dead := s.opened.Sub(old.opened) > crossingTime
		if old.boot != boot {
			dead = !e.cert.User()
		}
		if dead {
			go old.close(network.ConnSupplanted)
		}
		return dead
	})
	if e.cert.User() {
		m.limitUserLocked(e)
	}
	m.dropEarlierRunsLocked(e.cert.Name(), boot)
	e.sessions, e.problem = append(e.sessions, s), ""
	s.member, s.boot = e, boot
	s.evict.Stop()
	s.settleLocked(nil)
	m.notifyLocked()
}

// DropIfSilent closes the member's connections unless one has received something
// within d. Streams that wait on a dead node then fail at once.
func (m *Mesh) DropIfSilent(name string, d time.Duration) {
	var sessions []*session
	m.mu.Lock()
	if e := m.byName[name]; e != nil {
		sessions = slices.Clone(e.sessions)
	}
	m.mu.Unlock()
	if slices.ContainsFunc(sessions, func(s *session) bool { return s.silence() < d }) {
		return
	}
	for _, s := range sessions {
		_ = s.conn.Close()
	}
}
