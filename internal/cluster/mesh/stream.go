package mesh

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

// Stream is an ordered, encrypted byte stream to another member. One goroutine
// may read while another writes. Read returns io.EOF only if the peer closed its
// side; a lost connection or a reset is always another error.
type Stream struct {
	raw   network.MuxedStream
	proto protocol.ID
	lazy  io.Reader // the negotiation, on a stream that we opened
	route route
	peer  pki.Certificate
	// protocols is set on a stream that we opened to a member, to explain a refusal.
	protocols *protocols
}

// Peer returns the member at the other end, from a certificate that was verified
// against the key which that end proved. It is never a relay's word.
func (s *Stream) Peer() privacy.Member { return s.peer.Member() }

// Via returns the member that carries the stream, or "" if it is direct.
func (s *Stream) Via() string { return s.route.via() }

func (s *Stream) Read(p []byte) (int, error) {
	if s.lazy != nil {
		// An empty read waits for the peer to accept the protocol, and no more.
		_, err := s.lazy.Read(nil)
		if errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) {
			return 0, s.refusal()
		}
		if err != nil {
			return 0, broken(err)
		}
		s.lazy = nil
		s.noteRead()
	}
	n, err := s.raw.Read(p)
	if n > 0 {
		s.noteRead()
		// Beside data, yamux may report its connection's io.EOF. The next Read tells which it was.
		return n, nil
	}
	if err == io.EOF { //nolint:errorlint // Only the bare value is a clean end.
		return n, err
	}
	return n, broken(err)
}

func (s *Stream) noteRead() {
	if s.route.conn != nil {
		s.route.conn.noteRead()
	}
}

func (s *Stream) Write(p []byte) (int, error) {
	if s.route.conn != nil {
		s.route.conn.writes.Add(1)
	}
	n, err := s.raw.Write(p)
	return n, broken(err)
}

// Close stops reading and ends the stream after what was written. It does not
// wait for delivery.
func (s *Stream) Close() error { return s.raw.Close() }

// CloseWrite gives the peer io.EOF after what was written.
func (s *Stream) CloseWrite() error { return s.raw.CloseWrite() }

// Reset abandons the stream, so that reads and writes fail at both ends.
func (s *Stream) Reset() error { return s.raw.Reset() }

// ResetWith resets the stream when ctx ends, unless stop is called first.
func (s *Stream) ResetWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = s.Reset() })
}

// SetDeadline sets both deadlines.
func (s *Stream) SetDeadline(t time.Time) error { return s.raw.SetDeadline(t) }

// SetReadDeadline makes reads fail from t on.
func (s *Stream) SetReadDeadline(t time.Time) error { return s.raw.SetReadDeadline(t) }

// SetWriteDeadline makes writes fail from t on.
func (s *Stream) SetWriteDeadline(t time.Time) error { return s.raw.SetWriteDeadline(t) }

// propose names the protocol and does not wait for the answer, which the first
// Read takes. So a request leaves in the stream's first packet.
func (s *Stream) propose(ctx context.Context, proto protocol.ID) error {
	defer s.ResetWith(ctx)()
	lazy := multistream.NewMSSelect(s.raw, proto)
	s.lazy = lazy
	err := s.setProtocol(proto)
	if err == nil {
		err = lazy.Flush()
	}
	if err != nil {
		_ = s.Reset()
	}
	return err
}

func (s *Stream) setProtocol(proto protocol.ID) error {
	s.proto = proto
	if direct, ok := s.raw.(network.Stream); ok {
		return direct.SetProtocol(proto)
	}
	return nil
}

// Gauge is a reading of the connection under a stream, in bytes.
type Gauge struct {
	// Window is the congestion window: how much may be sent in a round trip.
	Window int64
	// Received counts all that has arrived, for any stream and in any order.
	Received int64
}

// Gauge reads the stream's connection. It reports false over TCP and in a tunnel.
func (s *Stream) Gauge() (Gauge, bool) {
	c := s.route.conn
	if c == nil || c.quic == nil {
		return Gauge{}, false
	}
	stats := c.quic.ConnectionStats()
	return Gauge{Window: int64(stats.CongestionWindow), Received: int64(stats.BytesReceived)}, true
}
