package mesh

import (
	"context"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-yamux/v5"

	"github.com/edged/edged/internal/cluster/pki"
)

const (
	// A tunnel takes no new stream after tunnelIdle without one. It is closed
	// tunnelLinger later, so that none is on its way from the other end.
	tunnelIdle   = 10 * time.Minute
	tunnelLinger = 30 * time.Second
	// While a tunnel has streams, each end sends something in every other beat at
	// least, and gives up after silentBeats in which nothing came.
	tunnelBeat  = time.Second
	silentBeats = 4
	// beatBytes is more than beats alone can bring in the time of one.
	beatBytes = 256
)

// tunnel is an encrypted, multiplexed connection to a member, inside a stream to a relay.
type tunnel struct {
	path
	id     uint64
	leg    *legConn
	flight *flight
	ctx    context.Context
	close  context.CancelFunc
	born   time.Time
	used   atomic.Int64 // when it last had a stream, as time since born

	// Set by the handshake.
	session *yamux.Session
	streams network.MuxedConn               // the session, with libp2p's errors
	control network.MuxedStream             // carries the hellos, and then beats and acknowledgements
	peer    atomic.Pointer[pki.Certificate] // and again when the member is raised
}

func (m *Mesh) newTunnel(leg *Stream) *tunnel {
	t := &tunnel{path: path{via: leg.peer.Name()}, id: rand.Uint64() | 1, leg: &legConn{Stream: leg, due: make(chan struct{}, 1)}, flight: newFlight(), born: time.Now()}
	t.leg.heard.Store(new(t.born))
	t.ctx, t.close = context.WithCancel(m.ctx)
	// That fails the session's reads, and so ends it and all its streams.
	context.AfterFunc(t.ctx, func() { _ = leg.Reset() })
	return t
}

func (t *tunnel) touch()              { t.used.Store(int64(time.Since(t.born))) }
func (t *tunnel) idle() time.Duration { return time.Since(t.born) - time.Duration(t.used.Load()) }
func (t *tunnel) closed() bool        { return t.ctx.Err() != nil || t.session.IsClosed() }

func (t *tunnel) silence() time.Duration { return time.Since(*t.leg.heard.Load()) }

func (t *tunnel) usable() bool {
	return !t.closed() && !t.leg.session.conn.IsClosed() && t.idle() < tunnelIdle
}

func (t *tunnel) stream(raw network.MuxedStream) *Stream {
	t.touch()
	return &Stream{raw: &tunnelStream{MuxedStream: raw, tunnel: t}, way: way{tunnel: t}, peer: *t.peer.Load()}
}

func (t *tunnel) open(ctx context.Context, proto string) (*Stream, error) {
	raw, err := t.streams.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	s := t.stream(raw)
	if err := s.propose(ctx, protocol.ID(proto)); err != nil {
		return nil, err
	}
	return s, nil
}

// keep serves an admitted tunnel's streams until it ends, and then forgets it.
func (m *Mesh) keep(t *tunnel) {
	go t.watch()
	go t.speak()
	go t.listen()
	for {
		raw, err := t.streams.AcceptStream()
		if err != nil {
			break
		}
		go m.dispatch(t.stream(raw), m.host.Mux())
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dropTunnelsLocked(func(other *tunnel) bool { return other == t })
}

// watch closes a tunnel that is long idle, or silent while streams depend on it.
// Only the relay would notice the far leg die, and perhaps not for half a minute.
// Beats need no answer, since one could be queued behind megabytes.
func (t *tunnel) watch() {
	defer t.close()
	tick := time.NewTicker(tunnelBeat)
	defer tick.Stop()
	for silent := 0; silent < silentBeats && t.idle() < tunnelIdle+tunnelLinger; {
		select {
		case <-tick.C:
		case <-t.ctx.Done():
			return
		}
		received, sent := t.leg.received.Swap(0), t.leg.sent.Swap(0)
		busy := t.session.NumStreams() > 1
		if busy {
			t.touch()
		}
		if silent++; received > 0 || !busy {
			silent = 0
		}
		// A stream that we have yet to see may be waiting behind what is arriving.
		if sent == 0 && (busy || received > beatBytes) {
			t.leg.callForByte()
		}
	}
}

// tunnelStream closes as a QUIC stream does.
type tunnelStream struct {
	network.MuxedStream
	tunnel *tunnel
	spent  int // of the present flightUnit
}

// Close follows the end of the data with a reset, which then only fails the peer's
// writes. yamux's own Close would leave them waiting for a window.
func (s *tunnelStream) Close() error {
	err := s.CloseWrite()
	_ = s.Reset()
	return err
}

// legConn is a stream to a relay as a net.Conn, which counts its bytes.
type legConn struct {
	*Stream
	received, sent atomic.Int64  // since the last beat
	total          atomic.Int64  // received
	due            chan struct{} // calls for a byte on the control stream
	heard          atomic.Pointer[time.Time]
}

func (c *legConn) Read(p []byte) (int, error) {
	n, err := c.Stream.Read(p)
	c.received.Add(int64(n))
	c.heard.Store(new(time.Now()))
	if total := c.total.Add(int64(n)); total/flightUnit > (total-int64(n))/flightUnit {
		c.callForByte()
	}
	return n, err
}

func (c *legConn) callForByte() {
	select {
	case c.due <- struct{}{}:
	default:
	}
}

func (c *legConn) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p)))
	return c.Stream.Write(p)
}

func (c *legConn) Close() error         { return c.Reset() }
func (c *legConn) LocalAddr() net.Addr  { return legAddr{} }
func (c *legConn) RemoteAddr() net.Addr { return legAddr{} }

type legAddr struct{}

func (legAddr) Network() string { return "tunnel" }
func (legAddr) String() string  { return "tunnel" }
