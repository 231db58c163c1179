package discovery

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
)

const (
	packetProtocol = "/edged/serf-packet/1"
	streamProtocol = "/edged/serf-stream/1"
	maxPacket      = 4 << 10
	// Past packetQueue waiting packets, or packetTimeout, they are dropped as UDP's would be.
	packetQueue   = 32
	packetTimeout = 5 * time.Second
)

// placeholder is every node's address as far as memberlist knows, so a node that
// moves is never in conflict with itself. Nothing dials it.
var placeholder = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}

var errNeedsName = errors.New("a node is addressed by its name")

// transport carries memberlist over the mesh, with one long-lived stream of
// packets to each direct peer. It uses the connections that exist, and never dials.
type transport struct {
	mesh    *mesh.Mesh
	self    string
	span    *life.Span
	packets chan *memberlist.Packet
	streams chan net.Conn

	mu     sync.Mutex // guards queues
	queues map[string]chan []byte
}

var _ memberlist.NodeAwareTransport = (*transport)(nil)

func newTransport(m *mesh.Mesh) *transport {
	t := &transport{
		mesh: m, self: m.Self().Name, span: life.New(),
		packets: make(chan *memberlist.Packet, 256),
		streams: make(chan net.Conn),
		queues:  map[string]chan []byte{},
	}
	m.Handle(packetProtocol, t.servePackets)
	m.Handle(streamProtocol, t.serveStream)
	return t
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return placeholder.IP, placeholder.Port, nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) WriteTo([]byte, string) (time.Time, error) { return time.Time{}, errNeedsName }

func (t *transport) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errNeedsName }

func (t *transport) Shutdown() error {
	t.mesh.Unhandle(packetProtocol)
	t.mesh.Unhandle(streamProtocol)
	t.span.End(nil)
	return nil
}

// WriteToAddress never blocks, and never fails for a peer that is down: memberlist
// would blame itself, and not suspect the peer.
func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	if to.Name == t.self {
		t.deliver(slices.Clone(packet))
	} else if t.mesh.Trust.IsNode(to.Name) {
		select {
		case t.queue(to.Name) <- slices.Clone(packet):
		default:
		}
	}
	return time.Now(), nil
}

func (t *transport) queue(name string) chan []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queues[name]
	if queue == nil {
		queue = make(chan []byte, packetQueue)
		t.queues[name] = queue
		t.span.Go(func() { t.sendPackets(name, queue) })
	}
	return queue
}

func (t *transport) sendPackets(name string, queue <-chan []byte) {
	var s *mesh.Stream
	for {
		select {
		case packet := <-queue:
			s = t.sendPacket(s, name, packet)
		case <-t.span.Done():
			if s != nil {
				_ = s.Reset()
			}
			return
		}
	}
}

// sendPacket takes the stream of the last packet, and returns the one for the next. Either may be nil.
func (t *transport) sendPacket(s *mesh.Stream, name string, packet []byte) *mesh.Stream {
	if s != nil && t.mesh.Conns.Superseded(s) {
		_ = s.Reset()
		s = nil
	}
	// The second try is for a stream that died with an earlier connection.
	for range 2 {
		if s == nil {
			var err error
			s, err = t.open(name, packetProtocol, packetTimeout)
			if err != nil {
				return nil
			}
		}
		if err := t.writePacket(s, packet); err != nil {
			_ = s.Reset()
			s = nil
			continue
		}
		// A tunnel sends heartbeats for as long as it has a stream.
		if s.Via() != "" {
			_ = s.Close()
			return nil
		}
		break
	}
	return s
}

func (t *transport) writePacket(s *mesh.Stream, packet []byte) error {
	defer s.ResetWith(t.span)() // Shutdown waits for this.
	_ = s.SetWriteDeadline(time.Now().Add(packetTimeout))
	return wire.Write(s, packet)
}

func (t *transport) open(name, proto string, timeout time.Duration) (*mesh.Stream, error) {
	if !t.mesh.Conns.Connected(name) {
		return nil, errors.New("not connected")
	}
	ctx, cancel := context.WithTimeout(t.span, timeout)
	defer cancel()
	return t.mesh.Open(ctx, name, proto)
}

func (t *transport) servePackets(s *mesh.Stream) {
	defer s.ResetWith(t.span)()
	for {
		var packet []byte
		if !t.mesh.Trust.IsNode(s.Peer().Name) || wire.ReadMax(s, &packet, maxPacket) != nil {
			_ = s.Reset() // Over TCP the sender would not notice a close.
			return
		}
		t.deliver(packet)
	}
}

func (t *transport) deliver(packet []byte) {
	if len(packet) == 0 {
		return
	}
	select {
	case t.packets <- &memberlist.Packet{Buf: packet, From: placeholder, Timestamp: time.Now()}:
	default:
	}
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	s, err := t.open(to.Name, streamProtocol, timeout)
	if err != nil {
		return nil, err
	}
	return t.newConn(s), nil
}

func (t *transport) serveStream(s *mesh.Stream) {
	if !t.mesh.Trust.IsNode(s.Peer().Name) {
		return
	}
	conn := t.newConn(s)
	select {
	case t.streams <- conn:
		<-conn.ctx.Done()
	case <-t.span.Done():
	}
}

// streamConn is a stream as a net.Conn. It is closed with the transport at the latest.
type streamConn struct {
	*mesh.Stream
	ctx    context.Context
	cancel context.CancelFunc
}

func (t *transport) newConn(s *mesh.Stream) streamConn {
	ctx, cancel := context.WithCancel(t.span)
	context.AfterFunc(ctx, func() { s.Close() })
	return streamConn{Stream: s, ctx: ctx, cancel: cancel}
}

func (c streamConn) LocalAddr() net.Addr  { return placeholder }
func (c streamConn) RemoteAddr() net.Addr { return placeholder }

func (c streamConn) Close() error {
	c.cancel()
	return nil
}
