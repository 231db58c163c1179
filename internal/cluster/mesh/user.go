package mesh

import (
	"cmp"
	"context"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
)

// A user runs no daemon, so each of its commands is a mesh of its own, under the
// one key. It listens nowhere and relays for nobody. A node keeps the connections
// and tunnels of all those commands, and reaches one of them by [Mesh.OpenBeside].
const (
	// MaxCommands is how many meshes of one user may run at once.
	MaxCommands = 16
	// maxUserSessions leaves room for commands that were killed, whose connections
	// linger until they time out. It is below the resource manager's limit.
	maxUserSessions = 24
)

// limitUserLocked makes room for one more of a user's connections. A command that
// lives dials again, so the cost of a wrong choice is least where no stream is open.
func (m *Mesh) limitUserLocked(e *member) {
	if len(e.sessions) < maxUserSessions {
		return
	}
	busy := func(s *session) int { return min(s.conn.Stat().NumStreams, 1) }
	idlest := slices.MinFunc(e.sessions, func(a, b *session) int {
		return cmp.Or(cmp.Compare(busy(a), busy(b)), cmp.Compare(b.silence(), a.silence()))
	})
	e.sessions = slices.DeleteFunc(e.sessions, func(s *session) bool { return s == idlest })
	idlest.member = nil
	go idlest.close(network.ConnSupplanted)
}

// OpenBeside is [Mesh.Open] to the very process at the other end of a stream.
func (m *Mesh) OpenBeside(ctx context.Context, other *Stream, proto string) (*Stream, error) {
	name := other.peer.Name()
	if !other.peer.User() {
		return m.Open(ctx, name, proto)
	}
	m.mu.Lock()
	admitted, cert := slices.Contains(m.tunnels, other.tunnel), other.peer
	if other.session != nil && other.session.member != nil {
		admitted, cert = true, other.session.member.cert
	}
	m.mu.Unlock()
	if !admitted {
		return nil, unreachable(name, errClosed)
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	stream, err := m.openOn(ctx, other.way, cert, proto)
	if err != nil {
		return nil, unreachable(name, err)
	}
	return stream, nil
}
