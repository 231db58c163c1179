package mesh

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"net"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	p2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
)

// validAtAnyDate makes a TLS certificate good at any date. libp2p's own starts an hour
// before it is made, so a board whose clock is further behind would refuse every peer.
func validAtAnyDate() p2ptls.IdentityOption {
	return p2ptls.WithCertTemplate(&x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{SerialNumber: "1"},
		NotBefore:    time.Date(1900, time.January, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:     time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	})
}

// security is libp2p's TLS handshake for TCP and for tunnels. Its own transport
// takes no certificate template.
type security struct {
	identity *p2ptls.Identity
	self     peer.ID
}

func (security) ID() protocol.ID { return p2ptls.ID }

func (s security) SecureInbound(ctx context.Context, raw net.Conn, want peer.ID) (sec.SecureConn, error) {
	return s.handshake(ctx, tls.Server, raw, want)
}

func (s security) SecureOutbound(ctx context.Context, raw net.Conn, want peer.ID) (sec.SecureConn, error) {
	return s.handshake(ctx, tls.Client, raw, want)
}

func (s security) handshake(ctx context.Context, role func(net.Conn, *tls.Config) *tls.Conn, raw net.Conn, want peer.ID) (sec.SecureConn, error) {
	config, proved := s.identity.ConfigForPeer(want)
	config.NextProtos = []string{yamux.ID} // which saves the round trip that would choose it
	conn := &secureConn{Conn: role(raw, config), self: s.self}
	err := conn.HandshakeContext(ctx)
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	conn.key = <-proved // Both ends demand a certificate, so its key has been sent.
	conn.peer, err = peer.IDFromPublicKey(conn.key)
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

type secureConn struct {
	*tls.Conn
	self, peer peer.ID
	key        crypto.PubKey
}

func (c *secureConn) LocalPeer() peer.ID             { return c.self }
func (c *secureConn) RemotePeer() peer.ID            { return c.peer }
func (c *secureConn) RemotePublicKey() crypto.PubKey { return c.key }

func (c *secureConn) ConnState() network.ConnectionState {
	return network.ConnectionState{StreamMultiplexer: yamux.ID, UsedEarlyMuxerNegotiation: true}
}
