package mesh

import (
	"context"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	blankhost "github.com/libp2p/go-libp2p/p2p/host/blank"
)

// memberHost is [Mesh.Host].
type memberHost struct {
	*blankhost.BlankHost
	conns  *Conns
	dialer *Dialer
	close  func() error
}

func (h *memberHost) Connect(ctx context.Context, to peer.AddrInfo) error {
	return h.dialer.DialPeer(ctx, to.ID, HostPorts(to.Addrs...))
}

// NewStream never dials, and takes no relay: gossipsub passes messages on by itself.
// Members run one version, so the first protocol will do.
func (h *memberHost) NewStream(ctx context.Context, id peer.ID, protos ...protocol.ID) (network.Stream, error) {
	m := h.conns.lookupID(id)
	if m.conn == nil || m.cert.User() || len(protos) == 0 {
		return nil, network.ErrNoConn
	}
	stream, err := route{conn: m.conn}.open(ctx, m.cert, string(protos[0]))
	if err != nil {
		return nil, err
	}
	return hostStream{stream.raw.(network.Stream), stream}, nil
}

func (h *memberHost) SetStreamHandler(proto protocol.ID, handler network.StreamHandler) {
	h.SetStreamHandlerMatch(proto, func(asked protocol.ID) bool { return asked == proto }, handler)
}

func (h *memberHost) SetStreamHandlerMatch(proto protocol.ID, match func(protocol.ID) bool, handler network.StreamHandler) {
	h.Mux().AddHandlerWithFunc(proto, match, streamHandler(func(s *Stream) {
		// libp2p's interface has no place for a stream without a connection.
		if direct, ok := s.raw.(network.Stream); ok && !s.peer.User() {
			handler(hostStream{direct, s})
		}
	}))
}

func (h *memberHost) Close() error { return h.close() }

// hostStream is a Stream in libp2p's interface.
type hostStream struct {
	network.Stream
	stream *Stream
}

func (s hostStream) Read(p []byte) (int, error)  { return s.stream.Read(p) }
func (s hostStream) Write(p []byte) (int, error) { return s.stream.Write(p) }
