package relay

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	p2pyamux "github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-yamux/v5"

	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	// A tunnel takes no new stream after idleTimeout without one. It is closed
	// idleLinger later, so that none is on its way from the other end.
	idleTimeout = 10 * time.Minute
	idleLinger  = 30 * time.Second
	// streamWindow is each stream's. yamux renews it when half is used, and that
	// half covers 100 Mbit/s over 80 ms.
	streamWindow = 2 << 20
	maxStreams   = 256      // each way
	maxFrame     = 16 << 10 // one TLS record
	// heartbeatBytes is more than heartbeats alone can bring in one interval.
	heartbeatBytes = 256
)

// Heartbeat holds while a tunnel has streams. Each end then sends something in every
// other interval at least. An idle tunnel sends nothing.
var Heartbeat = heartbeat.Policy{Interval: time.Second, Timeout: 4 * time.Second}

func yamuxConfig() *yamux.Config {
	cfg := yamux.DefaultConfig()
	cfg.InitialStreamWindowSize, cfg.MaxStreamWindowSize = streamWindow, streamWindow
	cfg.MaxIncomingStreams, cfg.AcceptBacklog = maxStreams, maxStreams
	cfg.MaxMessageSize = maxFrame
	cfg.ReadBufSize = 0 // TLS buffers
	cfg.LogOutput = io.Discard
	// The tunnel has a heartbeat of its own, which rests when no stream depends on it.
	cfg.EnableKeepAlive, cfg.MeasureRTTInterval, cfg.ConnectionWriteTimeout = false, 24*time.Hour, idleTimeout
	return cfg
}

// Tunnel is an encrypted, multiplexed connection to a member, inside a leg to a relay.
//
// It is set up as a TCP connection is: libp2p's TLS and then yamux, by [Tunnel.Connect] or
// [Tunnel.Accept]. Its first stream is the control stream. The ends exchange hellos on that, and
// each then puts the tunnel in its [Table]. From then on the control stream carries single
// bytes, each the number of chunks that have arrived since the last, so a heartbeat is mostly zero.
//
// Once in a table it is safe for concurrent use.
type Tunnel struct {
	id      uint64
	via     string
	leg     *meteredLeg
	window  *sendWindow
	ackDue  chan struct{} // asks for a byte on the control stream
	ctx     context.Context
	cancel  context.CancelFunc
	created time.Time
	used    atomic.Int64 // when it last had a stream, as time since created

	// Set by Connect or Accept.
	session *yamux.Session
	streams network.MuxedConn // the session, with libp2p's errors
	control network.MuxedStream

	// Set by the table.
	to   string
	peer atomic.Pointer[pki.Certificate]
}

// NewTunnel returns a tunnel that has yet to shake hands. It owns the leg, and ends with ctx at the latest.
func NewTunnel(ctx context.Context, leg Leg) *Tunnel {
	t := &Tunnel{id: rand.Uint64() | 1, via: leg.Remote(), window: newSendWindow(), ackDue: make(chan struct{}, 1), created: time.Now()}
	t.leg = &meteredLeg{Leg: leg, onChunk: t.requestAck}
	t.leg.lastRead.Store(new(t.created))
	t.ctx, t.cancel = context.WithCancel(ctx)
	// That fails the session's reads, and so ends it and all its streams.
	context.AfterFunc(t.ctx, func() { _ = leg.Reset() })
	return t
}

// Connect shakes hands with the holder of the key id, and with no other. It returns the control stream.
func (t *Tunnel) Connect(ctx context.Context, security sec.SecureTransport, id peer.ID) (io.ReadWriter, error) {
	secure, err := security.SecureOutbound(ctx, t.leg, id)
	if err != nil {
		return nil, err
	}
	t.session, err = yamux.Client(secure, yamuxConfig(), nil)
	if err != nil {
		return nil, err
	}
	t.streams = p2pyamux.NewMuxedConn(t.session)
	t.control, err = t.streams.OpenStream(ctx)
	return t.control, err
}

// Accept is the far end of [Tunnel.Connect]. It returns the control stream, and the key that the caller proved.
func (t *Tunnel) Accept(security sec.SecureTransport) (io.ReadWriter, peer.ID, error) {
	secure, err := security.SecureInbound(t.ctx, t.leg, "")
	if err != nil {
		return nil, "", err
	}
	t.session, err = yamux.Server(secure, yamuxConfig(), nil)
	if err != nil {
		return nil, "", err
	}
	t.streams = p2pyamux.NewMuxedConn(t.session)
	t.control, err = t.streams.AcceptStream()
	return t.control, secure.RemotePeer(), err
}

// ID is not zero, and differs for each tunnel.
func (t *Tunnel) ID() uint64 { return t.id }

// Via returns the relay's name.
func (t *Tunnel) Via() string { return t.via }

// Peer returns the far end's certificate.
func (t *Tunnel) Peer() pki.Certificate { return *t.peer.Load() }

// Hop returns the connection to the relay.
func (t *Tunnel) Hop() Hop { return t.leg.Hop() }

// Silence returns the time since anything arrived.
func (t *Tunnel) Silence() time.Duration { return time.Since(*t.leg.lastRead.Load()) }

// Close ends the tunnel and its streams. It does not wait.
func (t *Tunnel) Close() { t.cancel() }

// Closed reports whether the tunnel has ended.
func (t *Tunnel) Closed() bool { return t.ctx.Err() != nil || t.session.IsClosed() }

// Done is closed by [Tunnel.Close].
func (t *Tunnel) Done() <-chan struct{} { return t.ctx.Done() }

// Open returns a new stream to the far end. It costs no round trip.
func (t *Tunnel) Open(ctx context.Context) (network.MuxedStream, error) {
	raw, err := t.streams.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	t.touch()
	return &stream{MuxedStream: raw, tunnel: t}, nil
}

func (t *Tunnel) touch()              { t.used.Store(int64(time.Since(t.created))) }
func (t *Tunnel) idle() time.Duration { return time.Since(t.created) - time.Duration(t.used.Load()) }

func (t *Tunnel) usable() bool { return !t.Closed() && !t.Hop().Closed() && t.idle() < idleTimeout }

// serve passes each stream that the far end opens to handle, until the tunnel ends.
func (t *Tunnel) serve(handle func(network.MuxedStream)) {
	go t.monitor()
	go t.writeAcks()
	go t.readAcks()
	for {
		raw, err := t.streams.AcceptStream()
		if err != nil {
			return
		}
		t.touch()
		go handle(&stream{MuxedStream: raw, tunnel: t})
	}
}

// monitor sends the heartbeats, and closes a tunnel that is long idle, or silent while
// streams depend on it. Only the relay would notice the far leg die, and perhaps not for
// half a minute. Heartbeats need no answer, since one could be queued behind megabytes.
func (t *Tunnel) monitor() {
	defer t.Close()
	farEnd := Heartbeat.Monitor()
	for Heartbeat.Wait(t.ctx, nil) {
		received, sent := t.leg.received.Swap(0), t.leg.sent.Swap(0)
		busy := t.session.NumStreams() > 1 // One is the control stream.
		if busy {
			t.touch()
		}
		// A stream that we have yet to see may be waiting behind what is arriving.
		if sent == 0 && (busy || received > heartbeatBytes) {
			t.requestAck()
		}
		farEnd.Tick(busy && received == 0)
		if farEnd.Overdue(0) > 0 || t.idle() >= idleTimeout+idleLinger {
			return
		}
	}
}

func (t *Tunnel) requestAck() {
	select {
	case t.ackDue <- struct{}{}:
	default:
	}
}

func (t *Tunnel) writeAcks() {
	var acked int64
	for {
		select {
		case <-t.ackDue:
		case <-t.ctx.Done():
			return
		}
		chunks := min(t.leg.totalReceived.Load()/chunkSize-acked, math.MaxUint8)
		if _, err := t.control.Write([]byte{byte(chunks)}); err != nil {
			return
		}
		acked += chunks
		if chunks == math.MaxUint8 { // There may be more than one byte can count.
			t.requestAck()
		}
	}
}

func (t *Tunnel) readAcks() {
	buffer := make([]byte, 64)
	for {
		n, err := t.control.Read(buffer)
		if err != nil {
			return
		}
		for _, chunks := range buffer[:n] {
			if chunks > 0 {
				t.window.acknowledge(int(chunks) * chunkSize)
			}
		}
	}
}
