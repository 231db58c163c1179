package mesh

import (
	"context"
	"io"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/edged/edged/internal/cluster/pki"
)

// negotiateTimeout bounds the wait for an inbound stream to name its protocol.
const negotiateTimeout = 30 * time.Second

// protocols is both ends of a stream's negotiation: it holds the handlers that members
// may ask for, and finds out why a peer has refused a protocol.
type protocols struct {
	ctx   context.Context
	conns *Conns
	log   *slog.Logger

	mu  sync.Mutex // makes one step of looking for a handler and adding one
	mux protocol.Switch
}

func newProtocols(ctx context.Context, mux protocol.Switch, conns *Conns, log *slog.Logger) *protocols {
	p := &protocols{ctx: ctx, conns: conns, log: log, mux: mux}
	p.handle(versionsProtocol, p.answerVersions)
	return p
}

func (p *protocols) handle(proto string, handler func(*Stream)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(p.mux.Protocols(), protocol.ID(proto)) {
		panic("mesh: " + proto + " has a handler already")
	}
	p.mux.AddHandler(protocol.ID(proto), streamHandler(handler))
}

func streamHandler(handler func(*Stream)) protocol.HandlerFunc {
	return func(_ protocol.ID, s io.ReadWriteCloser) error {
		handler(s.(*Stream))
		return nil
	}
}

// open returns a stream to a member, whose first Read tells if the two have different versions of the protocol.
func (p *protocols) open(ctx context.Context, r route, peer pki.Certificate, proto string) (*Stream, error) {
	s, err := r.open(ctx, peer, proto)
	if err != nil {
		return nil, err
	}
	s.protocols = p
	return s, nil
}

// serve runs the handler that a member's stream asks for.
func (p *protocols) serve(s *Stream) { p.dispatch(s, p.mux) }

// dispatch runs the handler in mux that an inbound stream asks for.
func (p *protocols) dispatch(s *Stream, mux protocol.Switch) {
	raw := s.raw
	defer func() {
		if value := recover(); value != nil {
			_ = raw.Reset()
			p.log.Error("a handler panicked", "protocol", s.proto, "panic", value, "stack", string(debug.Stack()))
		}
	}()
	_ = raw.SetDeadline(time.Now().Add(negotiateTimeout))
	proto, handler, err := mux.Negotiate(raw)
	if err != nil {
		_ = raw.Close() // A reset could overtake the refusal.
		return
	}
	if err := s.setProtocol(proto); err != nil {
		_ = raw.ResetWithError(network.StreamResourceLimitExceeded)
		return
	}
	_ = raw.SetDeadline(time.Time{})
	s.noteRead()
	_ = handler(proto, s)
	_ = raw.Close()
}
