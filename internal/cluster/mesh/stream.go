package mesh

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

// negotiateTimeout bounds the wait for an inbound stream to name its protocol.
const negotiateTimeout = 30 * time.Second

// Stream is an ordered, encrypted byte stream to another member. One goroutine
// may read while another writes. Read returns io.EOF only if the peer closed its
// side; a lost connection or a reset is always another error.
type Stream struct {
	raw   network.MuxedStream
	proto protocol.ID
	lazy  io.Reader // the negotiation, on a stream that we opened
	way
	mesh *Mesh // set on a stream that we opened to a member
	peer pki.Certificate
}

// Peer returns the member at the other end, from a certificate that was verified
// against the key which that end proved. It is never a relay's word.
func (s *Stream) Peer() privacy.Member { return s.peer.Member() }

// Via returns the member that carries the stream, or "" if it is direct.
func (s *Stream) Via() string { return s.relay() }

func (s *Stream) Read(p []byte) (int, error) {
	if s.lazy != nil {
		// An empty read waits for the peer to accept the protocol, and no more.
		if _, err := s.lazy.Read(nil); errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) {
			return 0, s.unserved()
		} else if err != nil {
			return 0, broken(err)
		}
		s.lazy = nil
		s.hear()
	}
	n, err := s.raw.Read(p)
	if n > 0 {
		s.hear()
		// Beside data, yamux may report its connection's io.EOF. The next Read tells which it was.
		return n, nil
	}
	if err == io.EOF { //nolint:errorlint // Only the bare value is a clean end.
		return n, err
	}
	return n, broken(err)
}

func (s *Stream) hear() {
	if s.session != nil {
		s.session.hear()
	}
}

func (s *Stream) peerName() string {
	if s.peer.Name() == "" {
		return "the other node"
	}
	return s.peer.Name()
}

func (s *Stream) Write(p []byte) (int, error) {
	if s.session != nil {
		s.session.writes.Add(1)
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

// SetDeadline sets both deadlines.
func (s *Stream) SetDeadline(t time.Time) error { return s.raw.SetDeadline(t) }

// SetReadDeadline makes reads fail from t on.
func (s *Stream) SetReadDeadline(t time.Time) error { return s.raw.SetReadDeadline(t) }

// SetWriteDeadline makes writes fail from t on.
func (s *Stream) SetWriteDeadline(t time.Time) error { return s.raw.SetWriteDeadline(t) }

func openStream(ctx context.Context, s *session, proto string) (*Stream, error) {
	raw, err := s.conn.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	s.owed.Store(true)
	stream := &Stream{raw: raw, way: way{session: s}}
	if err := stream.propose(ctx, protocol.ID(proto)); err != nil {
		return nil, err
	}
	return stream, nil
}

// propose names the protocol and does not wait for the answer, which the first
// Read takes. So a request leaves in the stream's first flight.
func (s *Stream) propose(ctx context.Context, proto protocol.ID) error {
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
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

// Handle serves a protocol to admitted members, each stream in a goroutine of its
// own. The stream is closed when the handler returns, and reset if it panics.
// Handle panics if the protocol is served already, since one of the two would never run.
func (m *Mesh) Handle(proto string, handler func(*Stream)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(m.host.Mux().Protocols(), protocol.ID(proto)) {
		panic("mesh: " + proto + " has a handler already")
	}
	m.host.Mux().AddHandler(protocol.ID(proto), streamHandler(handler))
}

// Unhandle stops serving a protocol. Streams that are open stay so.
func (m *Mesh) Unhandle(proto string) { m.host.Mux().RemoveHandler(protocol.ID(proto)) }

func streamHandler(handler func(*Stream)) protocol.HandlerFunc {
	return func(_ protocol.ID, s io.ReadWriteCloser) error {
		handler(s.(*Stream))
		return nil
	}
}

// serve takes every inbound stream of a connection.
func (m *Mesh) serve(raw network.Stream) {
	if s, mux := m.gate(raw); s != nil {
		m.dispatch(s, mux)
	} else {
		_ = raw.ResetWithError(network.StreamGated)
	}
}

// dispatch runs the handler that an inbound stream asks for.
func (m *Mesh) dispatch(s *Stream, mux protocol.Switch) {
	raw := s.raw
	defer func() {
		if p := recover(); p != nil {
			_ = raw.Reset()
			m.log.Error("a handler panicked", "protocol", s.proto, "panic", p, "stack", string(debug.Stack()))
		}
	}()
	_ = raw.SetDeadline(time.Now().Add(negotiateTimeout))
	proto, handler, err := mux.Negotiate(raw)
	if err != nil {
		_ = raw.Close() // A reset could overtake the refusal.
		return
	}
	if s.setProtocol(proto) != nil {
		_ = raw.ResetWithError(network.StreamResourceLimitExceeded)
		return
	}
	_ = raw.SetDeadline(time.Time{})
	s.hear()
	_ = handler(proto, s)
	_ = raw.Close()
}

// gate returns the protocols that a stream may choose from: a member's, or the
// door's. It returns a nil Stream for one that may have neither.
func (m *Mesh) gate(raw network.Stream) (*Stream, protocol.Switch) {
	conn := raw.Conn()
	s := m.session(conn)
	if s == nil {
		return nil, nil
	}
	dialled := conn.Stat().Direction == network.DirOutbound
	if dialled {
		// The peer admits us first, and its streams can overtake its hello.
		<-s.settled
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	stream := &Stream{raw: raw, way: way{session: s}}
	if s.member != nil {
		stream.peer = s.member.cert
		return stream, m.host.Mux()
	}
	if s.streams++; dialled || s.streams > strangerStreams {
		s.evict.Reset(0)
		return nil, nil
	}
	return stream, m.door
}
