package mesh

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/relay"
)

// leg is a stream on a direct connection as a [relay.Leg].
type leg struct{ *Stream }

func (l leg) Remote() string { return l.peer.Name() }
func (l leg) Hop() relay.Hop { return l.route.conn }

// tunneler joins package relay to the mesh. It opens the legs, and admits the far end of a
// tunnel as that of a connection is admitted. It is a [relay.Host].
type tunneler struct {
	ctx       context.Context
	security  sec.SecureTransport
	table     *relay.Table
	forwarder *relay.Forwarder
	conns     *Conns
	dialer    *Dialer
	hellos    *handshaker
	protocols *protocols
	log       *slog.Logger
}

func newTunneler(ctx context.Context, security sec.SecureTransport, table *relay.Table,
	conns *Conns, dialer *Dialer, hellos *handshaker, protocols *protocols, log *slog.Logger,
) *tunneler {
	tn := &tunneler{ctx: ctx, security: security, table: table, conns: conns, dialer: dialer, hellos: hellos, protocols: protocols, log: log}
	tn.forwarder = relay.NewForwarder(tn.openSecondLeg)
	return tn
}

func (tn *tunneler) Resolve(p relay.Path) (peer.ID, error) {
	far, via := tn.conns.lookup(p.To), tn.conns.lookup(p.Via)
	switch {
	case !far.exists() || !via.exists():
		return "", errNoMember
	case far.id == via.id || far.id == tn.conns.self || via.id == tn.conns.self:
		return "", errors.New("a detour takes three different nodes")
	}
	return far.id, nil
}

func (tn *tunneler) Dial(p relay.Path, id peer.ID) error {
	ctx, cancel := context.WithTimeout(tn.ctx, dialTimeout)
	defer cancel()
	first, err := tn.openFirstLeg(ctx, p.Via)
	if err != nil {
		return err
	}
	if err := relay.Extend(ctx, first, p.To); err != nil {
		return err
	}
	t := relay.NewTunnel(tn.ctx, first)
	defer context.AfterFunc(ctx, t.Close)()
	err = tn.greet(ctx, t, id)
	if err != nil {
		t.Close()
	}
	if _, ok := errors.AsType[sec.ErrPeerIDMismatch](err); ok {
		return errors.New("another node answers in its place")
	}
	return err
}

// openFirstLeg dials the relay if need be. It takes no tunnel, since tunnels do not nest.
func (tn *tunneler) openFirstLeg(ctx context.Context, via string) (relay.Leg, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	id, _ := tn.conns.IDOf(via)
	if err := tn.dialer.dial(ctx, id, nil); err != nil {
		return nil, unreachable(via, err)
	}
	m := tn.conns.lookupID(id)
	if m.conn == nil {
		return nil, unreachable(via, errClosed)
	}
	s, err := tn.protocols.open(ctx, route{conn: m.conn}, m.cert, relay.ForwardProtocol)
	if err != nil {
		return nil, err
	}
	return leg{s}, nil
}

func (tn *tunneler) openSecondLeg(to string) (relay.Leg, error) {
	m := tn.conns.lookup(to)
	if !m.route.direct() || m.cert.User() {
		return nil, network.ErrNoConn
	}
	ctx, cancel := context.WithTimeout(tn.ctx, openTimeout)
	defer cancel()
	s, err := tn.protocols.open(ctx, m.route, m.cert, relay.TunnelProtocol)
	if err != nil {
		return nil, err
	}
	return leg{s}, nil
}

// forward serves a request to relay.
func (tn *tunneler) forward(s *Stream) {
	if s.route.conn != nil {
		tn.forwarder.Serve(leg{s})
	}
}

// accept serves a tunnel that a relay brings, for as long as it lasts.
func (tn *tunneler) accept(s *Stream) {
	if s.route.conn == nil {
		return
	}
	t := relay.NewTunnel(tn.ctx, leg{s})
	timeout := time.AfterFunc(dialTimeout, t.Close)
	err := tn.answer(t)
	timeout.Stop()
	if err != nil {
		tn.log.Debug("refused a tunnel", "via", t.Via(), "error", err)
		t.Close()
	}
	<-t.Done()
}

// greet is the dialling end of a tunnel's handshake.
func (tn *tunneler) greet(ctx context.Context, t *relay.Tunnel, id peer.ID) error {
	control, err := t.Connect(ctx, tn.security, id)
	if err != nil {
		return err
	}
	theirs, err := tn.hellos.exchange(control, id)
	if errors.Is(err, network.ErrReset) {
		return errors.New("the tunnel was refused or cut")
	}
	if err != nil {
		return err
	}
	_, err = tn.admit(t, theirs, id)
	return err
}

// answer is the far end of greet.
func (tn *tunneler) answer(t *relay.Tunnel) error {
	control, id, err := t.Accept(tn.security)
	if err != nil {
		return err
	}
	theirs, err := readHello(control, tn.hellos.version)
	if err != nil {
		return err
	}
	cert, err := tn.admit(t, theirs, id)
	if clone, ok := errors.AsType[*cloneRefusal](err); ok {
		if err := wire.Write(control, hello{Version: tn.hellos.version, Clone: clone}); err == nil {
			_, _ = io.Copy(io.Discard, control) // To close first could overtake the refusal.
		}
	}
	if err != nil {
		return err
	}
	return wire.Write(control, tn.hellos.acceptance(cert))
}

// admit judges the far end's hello, and serves the tunnel's streams if it passes.
func (tn *tunneler) admit(t *relay.Tunnel, theirs hello, proved peer.ID) (pki.Certificate, error) {
	cert, err := tn.hellos.verify(theirs, proved)
	if err != nil {
		return cert, err
	}
	if err := tn.hellos.admitTunnel(t, cert, theirs); err != nil {
		return cert, err
	}
	go tn.table.Serve(t, func(raw network.MuxedStream) {
		tn.protocols.serve(&Stream{raw: raw, route: route{tunnel: t}, peer: t.Peer()})
	})
	return cert, nil
}
