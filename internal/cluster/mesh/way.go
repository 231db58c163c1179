package mesh

import (
	"context"
	"slices"
	"time"

	"github.com/edged/edged/internal/cluster/pki"
)

// way is what carries new streams to a member: a connection or a tunnel. The zero way is neither.
type way struct {
	session *session
	tunnel  *tunnel
}

func (w way) exists() bool { return w != way{} }

// sound reports whether nothing suggests that the way has failed.
func (w way) sound() bool {
	if w.tunnel != nil {
		return !w.tunnel.leg.session.silent.Load()
	}
	return w.session != nil && !w.session.silent.Load()
}

func (w way) direct() bool { return w.session != nil && w.sound() }

func (w way) closed() bool {
	if w.tunnel != nil {
		return w.tunnel.closed()
	}
	return w.session.conn.IsClosed()
}

func (w way) silence() time.Duration {
	if w.tunnel != nil {
		return w.tunnel.silence()
	}
	return w.session.silence()
}

func (w way) id() uint64 {
	switch {
	case w.tunnel != nil:
		return w.tunnel.id
	case w.session != nil:
		return w.session.id
	}
	return 0
}

func (w way) relay() string {
	if w.tunnel == nil {
		return ""
	}
	return w.tunnel.via
}

// rtt is the transport's own estimate, as far as the first hop. It is zero over TCP.
func (w way) rtt() time.Duration {
	if w.tunnel != nil {
		return w.tunnel.leg.session.rtt()
	}
	return w.session.rtt()
}

func (m *Mesh) openOn(ctx context.Context, w way, peer pki.Certificate, proto string) (s *Stream, err error) {
	if w.tunnel != nil {
		s, err = w.tunnel.open(ctx, proto)
	} else if s, err = openStream(ctx, w.session, proto); err == nil {
		s.peer = peer
	}
	if err == nil {
		s.mesh = m
	}
	return s, err
}

// wayLocked takes a sound way before a doubtful one, and then a connection before a
// tunnel. Of tunnels it takes the newest, unless there is one through the chosen relay.
func (m *Mesh) wayLocked(e *member) way {
	best := way{session: e.best()}
	if best.sound() {
		return best
	}
	for _, t := range slices.Backward(m.tunnels) {
		if t.name != e.cert.Name() || !t.usable() {
			continue
		}
		w := way{tunnel: t}
		if !best.exists() || w.sound() && (!best.sound() || t.via == e.relay && best.relay() != e.relay) {
			best = w
		}
	}
	return best
}

func (m *Mesh) wayTo(name string) (way, pki.Certificate) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byName[name]; e != nil {
		return m.wayLocked(e), e.cert
	}
	return way{}, pki.Certificate{}
}

// Connected reports whether a stream can be opened to the named member with no
// dialling, directly or through a relay.
func (m *Mesh) Connected(name string) bool {
	w, _ := m.wayTo(name)
	return w.exists()
}

// Direct reports whether there is a connection to the named member that has not fallen silent.
func (m *Mesh) Direct(name string) bool {
	w, _ := m.wayTo(name)
	return w.direct()
}

// Superseded reports whether a new stream to the same member would take another way.
func (m *Mesh) Superseded(s *Stream) bool {
	w, _ := m.wayTo(s.peer.Name())
	return w != s.way
}

// DropIfSilent closes the member's connections and tunnels unless one has received
// something within d. Streams that wait on a dead node then fail at once.
func (m *Mesh) DropIfSilent(name string, d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.byName[name]
	// A node that is too busy to answer still acknowledges packets.
	heard := func(s *session) bool { return s.silence() < d || s.quic != nil && !s.silent.Load() }
	if e == nil || slices.ContainsFunc(e.sessions, heard) ||
		slices.ContainsFunc(m.tunnels, func(t *tunnel) bool { return t.name == name && t.silence() < d }) {
		return
	}
	m.cutOffLocked(e)
}
