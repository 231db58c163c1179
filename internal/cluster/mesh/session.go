package mesh

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/quic-go/quic-go"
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
	quic    *quic.Conn // nil over TCP
	opened  time.Time
	heard   atomic.Int64 // when a stream last read anything, as time since opened
	writes  atomic.Uint64
	owed    atomic.Bool // a stream was opened since the last read
	silent  atomic.Bool
	evict   *time.Timer
	settled chan struct{} // closed on admission or refusal

	// Guarded by Mesh.mu.
	member   *member // nil unless admitted
	boot     uint64
	refusal  error
	streams  int // opened as a stranger
	pulse    pulse
	bypassed int              // ticks for which it has been silent, and another way sound
	legs     map[*Stream]bool // of the tunnels that this node relays
}

// close can wait on the network, so it is never called with Mesh.mu held.
func (s *session) close(why network.ConnErrorCode) { _ = s.conn.CloseWithError(why) }

func (s *session) hear() {
	s.heard.Store(int64(time.Since(s.opened)))
	s.owed.Store(false)
}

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
// on which bulk data holds up everything else, and either before one that is silent.
func (e *member) best() *session {
	var best *session
	for _, s := range e.sessions {
		if !s.conn.IsClosed() && (best == nil || s.rank() >= best.rank()) {
			best = s
		}
	}
	return best
}

func (s *session) rank() int {
	switch {
	case s.silent.Load():
		return 0
	case s.quic == nil:
		return 1
	}
	return 2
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
	s := &session{id: rand.Uint64() | 1, conn: conn, opened: time.Now(), settled: make(chan struct{}), legs: map[*Stream]bool{}}
	conn.As(&s.quic)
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
// has none, so those from long before are dead, and would swallow streams until they
// timed out. A user's other runs may well be alive.
func (m *Mesh) admitLocked(s *session, e *member, boot uint64) {
	m.adoptRunLocked(e, boot)
	e.sessions = slices.DeleteFunc(e.sessions, func(old *session) bool {
		dead := old.boot == boot && s.opened.Sub(old.opened) > crossingTime
		if dead {
			go old.close(network.ConnSupplanted)
		}
		return dead
	})
	if e.cert.User() {
		m.limitUserLocked(e)
	}
	e.sessions, e.relay = append(e.sessions, s), ""
	s.member, s.boot = e, boot
	s.evict.Stop()
	s.settleLocked(nil)
	m.notifyLocked()
}

// adoptRunLocked ends all that is left of a node's earlier run, which a relay may still carry.
func (m *Mesh) adoptRunLocked(e *member, boot uint64) {
	if e.boot != boot && !e.cert.User() {
		m.cutOffLocked(e)
		e.twin, e.mismatch = "", ""
	}
	e.boot, e.lastSeen, e.refused = boot, time.Now(), ""
}
