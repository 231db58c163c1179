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
	// guestTime lets a whole cluster's adverts cross a poor link.
	guestTime = 10 * time.Minute
)

// Joiner is a stranger who has come to redeem an invitation.
type Joiner struct {
	io.ReadWriter
	// Key is the one that the guest's connection proved.
	Key     pki.PublicKey
	session *session
}

// Welcome lifts the short time limit on a stranger, once its token has proved good.
func (g Joiner) Welcome() { g.session.evict.Reset(guestTime) }

// HandleJoin serves the one protocol that needs no certificate.
func (m *Mesh) HandleJoin(handler func(Joiner)) {
	m.door.AddHandler(joinProtocol, streamHandler(func(s *Stream) {
		// Only an Ed25519 key is this long.
		if key, err := s.session.conn.RemotePublicKey().Raw(); err == nil && len(key) == len(pki.PublicKey{}) {
			handler(Joiner{ReadWriter: s, Key: pki.PublicKey(key), session: s.session})
		}
	}))
}

// DialJoin is the guest's end of [Mesh.HandleJoin]. It connects as key to the node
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
	var stream *Stream
	conn, err := st.dial(dialCtx, inviter, token.Addrs)
	if err == nil {
		stream, err = openStream(dialCtx, &session{conn: conn, opened: time.Now()}, joinProtocol)
	}
	if err != nil {
		return unreachable("the inviting node", err)
	}
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	return talk(stream)
}
