package mesh

import (
	"context"
	"io"
	"net/netip"
	"time"

	"github.com/edged/edged/internal/cluster/pki"
)

const (
	joinProtocol = "/edged/join/1"
	// joinTimeout lets a whole cluster's adverts cross a poor link.
	joinTimeout = 10 * time.Minute
)

// Joiner is a stranger that has come to redeem a join token.
type Joiner struct {
	io.ReadWriter
	// Key is the one that the joiner's connection proved.
	Key  pki.PublicKey
	conn *conn
}

// ExtendTimeout lifts the short time limit on a stranger, once its token has proved good.
func (j Joiner) ExtendTimeout() { j.conn.evict.Reset(joinTimeout) }

// HandleJoin serves the one protocol that needs no certificate.
func (m *Mesh) HandleJoin(handler func(Joiner)) {
	m.gate.handleStrangers(joinProtocol, func(s *Stream) {
		c := s.route.conn
		// Only an Ed25519 key is this long.
		if key, err := c.raw.RemotePublicKey().Raw(); err == nil && len(key) == len(pki.PublicKey{}) {
			handler(Joiner{ReadWriter: s, Key: pki.PublicKey(key), conn: c})
		}
	})
}

// DialJoin is the joiner's end of [Mesh.HandleJoin]. It connects as key to the node
// that made the token, and to no other, and runs talk on the stream.
func DialJoin(ctx context.Context, key pki.PrivateKey, token pki.Token, talk func(*Stream) error) error {
	inviter, err := peerID(token.Inviter)
	if err != nil {
		return err
	}
	st, err := newStack(Config{Identity: pki.Identity{Key: key}}, netip.Addr{})
	if err != nil {
		return err
	}
	defer func() { _ = st.close() }()
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := st.dial(dialCtx, inviter, token.Addrs)
	if err != nil {
		return unreachable("the inviting node", err)
	}
	c := &conn{raw: raw, opened: time.Now()} // It is in no table, and sends no hello.
	s, err := c.open(dialCtx, joinProtocol)
	if err != nil {
		return unreachable("the inviting node", err)
	}
	defer s.ResetWith(ctx)()
	return talk(s)
}
