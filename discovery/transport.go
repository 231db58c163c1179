package discovery

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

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
	ctx     context.Context
	cancel  context.CancelFunc
	packets chan *memberlist.Packet
	streams chan net.Conn

	mu     sync.Mutex
	queues map[string]chan []byte
}

var _ memberlist.NodeAwareTransport = (*transport)(nil)

func newTransport(m *mesh.Mesh) *transport {
	t := &transport{
		mesh: m, self: m.Self().Name,
		packets: make(chan *memberlist.Packet, 256),
		streams: make(chan net.Conn),
		queues:  map[string]chan []byte{},
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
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
	t.cancel()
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
	if t.queues[name] == nil {
		t.queues[name] = make(chan []byte, packetQueue)
		go t.sendPackets(name, t.queues[name])
	}
	return t.queues[name]
}

func (t *transport) sendPackets(name string, queue <-chan []byte) {
	var s *mesh.Stream
	drop := func() {
		if s != nil {
			_ = s.Reset()
			s = nil
		}
	}
	defer drop()
	for {
		select {
		case packet := <-queue:
			if s != nil && t.mesh.Conns.Superseded(s) {
				drop()
			}
			// The second try is for a stream that died with an earlier connection.
			for range 2 {
				if s == nil {
					if s, _ = t.open(name, packetProtocol, packetTimeout); s == nil {
						break
					}
				}
				_ = s.SetWriteDeadline(time.Now().Add(packetTimeout))
				if wire.Write(s, packet) == nil {
					break
				}
				drop()
			}
			// A tunnel sends beats for as long as it has a stream.
			if s != nil && s.Via() != "" {
				_ = s.Close()
				s = nil
			}
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *transport) open(name, proto string, timeout time.Duration) (*mesh.Stream, error) {
	if !t.mesh.Conns.Connected(name) {
		return nil, errors.New("not connected")
	}
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	return t.mesh.Open(ctx, name, proto)
}

func (t *transport) servePackets(s *mesh.Stream) {
	defer s.ResetWith(t.ctx)()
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
	case <-t.ctx.Done():
	}
}

// streamConn is a stream as a net.Conn. It is closed with the transport at the latest.
type streamConn struct {
	*mesh.Stream
	ctx    context.Context
	cancel context.CancelFunc
}

func (t *transport) newConn(s *mesh.Stream) streamConn {
	ctx, cancel := context.WithCancel(t.ctx)
	context.AfterFunc(ctx, func() { s.Close() })
	return streamConn{Stream: s, ctx: ctx, cancel: cancel}
}

func (c streamConn) LocalAddr() net.Addr  { return placeholder }
func (c streamConn) RemoteAddr() net.Addr { return placeholder }

func (c streamConn) Close() error {
	c.cancel()
	return nil
}
