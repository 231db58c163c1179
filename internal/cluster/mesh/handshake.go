package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	p2pyamux "github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-yamux/v5"

	"github.com/edged/edged/internal/base/wire"
)

// A tunnel is set up as a TCP connection is: libp2p's TLS, then yamux, then a
// hello each way on the first stream.
const (
	tunnelProtocol = "/edged/tunnel/1"
	// tunnelWindow is each stream's. yamux renews it when half is used, and that
	// half covers 100 Mbit/s over 80 ms.
	tunnelWindow  = 2 << 20
	tunnelStreams = 256 // each way
	tunnelFrame   = 16 << 10
)

func tunnelConfig() *yamux.Config {
	cfg := yamux.DefaultConfig()
	cfg.InitialStreamWindowSize, cfg.MaxStreamWindowSize = tunnelWindow, tunnelWindow
	cfg.MaxIncomingStreams, cfg.AcceptBacklog = tunnelStreams, tunnelStreams
	cfg.MaxMessageSize = tunnelFrame // one TLS record
	cfg.ReadBufSize = 0              // TLS buffers
	cfg.LogOutput = io.Discard
	// tunnel.watch judges the path, and is silent when nobody depends on it.
	cfg.EnableKeepAlive, cfg.MeasureRTTInterval, cfg.ConnectionWriteTimeout = false, 24*time.Hour, tunnelIdle
	return cfg
}

// dialTunnel makes a tunnel to the holder of the key id, and to no other.
func (m *Mesh) dialTunnel(p path, id peer.ID) error {
	ctx, cancel := context.WithTimeout(m.ctx, dialTimeout)
	defer cancel()
	leg, err := m.openLeg(ctx, p)
	if err != nil {
		return err
	}
	t := m.newTunnel(leg)
	defer context.AfterFunc(ctx, t.close)()
	if err = m.greet(ctx, t, id); err != nil {
		t.close()
	}
	if _, ok := errors.AsType[sec.ErrPeerIDMismatch](err); ok {
		return errors.New("another node answers in its place")
	}
	return err
}

func (m *Mesh) greet(ctx context.Context, t *tunnel, id peer.ID) error {
	secure, err := m.stack.tls.SecureOutbound(ctx, t.leg, id)
	if err != nil {
		return err
	}
	if t.session, err = yamux.Client(secure, tunnelConfig(), nil); err != nil {
		return err
	}
	t.streams = p2pyamux.NewMuxedConn(t.session)
	if t.control, err = t.streams.OpenStream(ctx); err != nil {
		return err
	}
	var theirs hello
	ours := m.hello()
	if err = wire.Write(t.control, ours); err == nil {
		err = m.readHello(t.control, &theirs)
	}
	if errors.Is(err, network.ErrReset) {
		return errors.New("the tunnel was refused or cut")
	} else if err != nil {
		return err
	}
	if _ = m.Enter(theirs.News...); theirs.Twin != nil {
		return m.yield(id, ours.Nonce, theirs.Twin.Life)
	}
	_, err = m.admitTunnel(t, theirs, id)
	return err
}

// answerTunnel serves a tunnel that a relay brings, for as long as it lasts.
func (m *Mesh) answerTunnel(leg *Stream) {
	if leg.tunnel != nil {
		return
	}
	t := m.newTunnel(leg)
	limit := time.AfterFunc(dialTimeout, t.close)
	err := m.welcome(t)
	limit.Stop()
	if err != nil {
		m.log.Debug("refused a tunnel", "via", t.via, "error", err)
		t.close()
	}
	<-t.ctx.Done()
}

func (m *Mesh) welcome(t *tunnel) error {
	secure, err := m.stack.tls.SecureInbound(t.ctx, t.leg, "")
	if err != nil {
		return err
	}
	if t.session, err = yamux.Server(secure, tunnelConfig(), nil); err != nil {
		return err
	}
	t.streams = p2pyamux.NewMuxedConn(t.session)
	if t.control, err = t.streams.AcceptStream(); err != nil {
		return err
	}
	var theirs hello
	if err := m.readHello(t.control, &theirs); err != nil {
		return err
	}
	life, err := m.admitTunnel(t, theirs, secure.RemotePeer())
	if errors.Is(err, errTwin) && wire.Write(t.control, hello{Version: m.cfg.version, Twin: &twinRefusal{life}}) == nil {
		_, _ = io.Copy(io.Discard, t.control) // To close first could overtake the refusal.
	}
	if err != nil {
		return err
	}
	answer := m.hello()
	if shown, err := m.verify(theirs, secure.RemotePeer()); err == nil {
		answer.News = m.news(shown)
	}
	return wire.Write(t.control, answer)
}

// admitTunnel judges the far end's hello, and puts the tunnel to use. It returns what contest does.
func (m *Mesh) admitTunnel(t *tunnel, h hello, proved peer.ID) (*signOfLife, error) {
	cert, err := m.verify(h, proved)
	if err != nil {
		return nil, err
	}
	if err := m.checkVersion(cert, h); err != nil {
		return nil, err
	}
	if cert.Name() == t.via {
		return nil, fmt.Errorf("%s is its own relay", t.via)
	}
	if life, err := m.contest(cert, h); err != nil {
		return life, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	e, err := m.callerLocked(cert)
	if err != nil {
		return nil, err
	}
	m.adoptRunLocked(e, h.Run.Boot)
	if len(m.tunnels) >= maxTunnels {
		return nil, errTooManyTunnels
	}
	if !m.wayLocked(e).sound() {
		e.relay = t.via
	}
	// The far end may have found the direct way dead.
	if s := e.best(); s != nil && !cert.User() {
		go m.ping(s)
	}
	t.name = cert.Name()
	t.peer.Store(new(e.cert))
	m.tunnels = append(m.tunnels, t)
	m.notifyLocked()
	go m.keep(t)
	return nil, nil
}
