package mesh

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/relay"
)

// route is what carries streams to a member: a connection or a tunnel. The zero route is neither.
type route struct {
	conn   *conn
	tunnel *relay.Tunnel
}

func (r route) exists() bool { return r != route{} }

// firstHop returns the connection itself, or the one to the relay. The route must exist.
func (r route) firstHop() relay.Hop {
	if r.tunnel != nil {
		return r.tunnel.Hop()
	}
	return r.conn
}

// healthy reports whether the route exists, and nothing suggests that it has failed.
func (r route) healthy() bool { return r.exists() && !r.firstHop().Silent() }

func (r route) direct() bool { return r.conn != nil && r.healthy() }

func (r route) closed() bool {
	if r.tunnel != nil {
		return r.tunnel.Closed()
	}
	return r.conn.Closed()
}

func (r route) silence() time.Duration {
	if r.tunnel != nil {
		return r.tunnel.Silence()
	}
	return r.conn.silence()
}

func (r route) id() uint64 {
	switch {
	case r.tunnel != nil:
		return r.tunnel.ID()
	case r.conn != nil:
		return r.conn.id
	}
	return 0
}

func (r route) via() string {
	if r.tunnel == nil {
		return ""
	}
	return r.tunnel.Via()
}

// open returns a stream to the holder of peer. A tunnel knows its own far end, and ignores that.
func (r route) open(ctx context.Context, peer pki.Certificate, proto string) (*Stream, error) {
	if r.tunnel == nil {
		s, err := r.conn.open(ctx, proto)
		if err != nil {
			return nil, err
		}
		s.peer = peer
		return s, nil
	}
	raw, err := r.tunnel.Open(ctx)
	if err != nil {
		return nil, err
	}
	s := &Stream{raw: raw, route: r, peer: r.tunnel.Peer()}
	if err := s.propose(ctx, protocol.ID(proto)); err != nil {
		return nil, err
	}
	return s, nil
}
