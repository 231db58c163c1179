package shaper

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/edged/edged/internal/base/life"
)

const (
	udpHeaders = ipv4Header + 8
	// socketQueue is in packets, and near the 7 MiB that QUIC asks of a real socket.
	socketQueue = 4096
	// firstFreePort starts the ports that a socket gets if it asks for none.
	firstFreePort = 49152
)

// Switch carries datagrams between sockets in this process, over [Links]. Nothing
// reaches the kernel, so it needs no privilege.
type Switch struct {
	links *Links
	wake  chan struct{}
	stop  func()

	mu      sync.Mutex
	sockets map[netip.AddrPort]*socket
}

// NewSwitch starts a switch with no sockets.
func NewSwitch(links *Links) *Switch {
	s := &Switch{links: links, sockets: map[netip.AddrPort]*socket{}, wake: make(chan struct{}, 1)}
	s.stop = life.Start(context.Background(), s.run)
	return s
}

// Close stops the switch.
func (s *Switch) Close() { s.stop() }

func (s *Switch) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var arrived []*packet
	for {
		select {
		case <-timer.C:
		case <-s.wake:
		case <-ctx.Done():
			return
		}
		var next time.Time
		arrived, next = s.links.arrive(time.Now(), arrived[:0])
		if !next.IsZero() {
			timer.Reset(time.Until(next))
		}
		for _, p := range arrived {
			s.deliver(p)
		}
	}
}

func (s *Switch) deliver(p *packet) {
	if to := s.socketAt(netip.AddrPortFrom(Addr(p.link.to), p.toPort)); to != nil {
		select {
		case to.queue <- p:
			return
		default:
		}
	}
	packets.Put(p)
}

func (s *Switch) socketAt(addr netip.AddrPort) *socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sockets[addr]
}

// Listen opens a socket on a host. Port 0 is any free one.
func (s *Switch) Listen(host int, port uint16) (net.PacketConn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	addr := netip.AddrPortFrom(Addr(host), port)
	if port == 0 {
		for port = firstFreePort; port != 0; port++ {
			addr = netip.AddrPortFrom(Addr(host), port)
			if s.sockets[addr] == nil {
				break
			}
		}
	}
	if s.sockets[addr] != nil {
		return nil, syscall.EADDRINUSE
	}
	c := &socket{via: s, host: host, addr: addr, queue: make(chan *packet, socketQueue), changed: make(chan struct{})}
	s.sockets[addr] = c
	return c, nil
}

// Unplug silences a host's open sockets for good, as a power cut would.
func (s *Switch) Unplug(host int) {
	s.unplug(func(c *socket) bool { return c.host == host })
}

func (s *Switch) unplug(match func(*socket) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.sockets, func(_ netip.AddrPort, c *socket) bool { return match(c) })
}

// socket is a UDP socket on a Switch.
type socket struct {
	via   *Switch
	host  int
	addr  netip.AddrPort
	queue chan *packet

	mu       sync.Mutex
	closed   bool
	deadline time.Time
	changed  chan struct{} // closed to make readers look at the two above again
}

func (c *socket) state() (closed bool, deadline time.Time, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed, c.deadline, c.changed
}

func (c *socket) change(apply func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	apply()
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *socket) ReadFrom(b []byte) (int, net.Addr, error) {
	for {
		closed, deadline, changed := c.state()
		var expired <-chan time.Time
		switch {
		case closed:
			return 0, nil, net.ErrClosed
		case deadline.IsZero():
		case time.Until(deadline) <= 0:
			return 0, nil, os.ErrDeadlineExceeded
		default:
			expired = time.After(time.Until(deadline))
		}
		select {
		case p := <-c.queue:
			defer packets.Put(p)
			return copy(b, p.data), net.UDPAddrFromAddrPort(netip.AddrPortFrom(Addr(p.link.from), p.fromPort)), nil
		case <-changed:
		case <-expired:
		}
	}
}

func (c *socket) WriteTo(b []byte, addr net.Addr) (int, error) {
	udp, ok := addr.(*net.UDPAddr)
	switch closed, _, _ := c.state(); {
	case closed:
		return 0, net.ErrClosed
	case !ok:
		return 0, syscall.EINVAL
	case len(b)+udpHeaders > MTU:
		return 0, syscall.EMSGSIZE
	}
	to, ok := c.via.links.hostAt(udp.AddrPort().Addr().Unmap())
	if !ok || c.via.socketAt(c.addr) != c {
		return len(b), nil
	}
	p := packets.Get().(*packet)
	p.data, p.size = append(p.buffer[:0], b...), len(b)+udpHeaders
	p.fromPort, p.toPort = c.addr.Port(), uint16(udp.Port)
	if c.via.links.send(time.Now(), c.host, to, p) {
		select {
		case c.via.wake <- struct{}{}:
		default:
		}
	}
	return len(b), nil
}

func (c *socket) Close() error {
	c.via.unplug(func(other *socket) bool { return other == c })
	c.change(func() { c.closed = true })
	return nil
}

func (c *socket) SetReadDeadline(t time.Time) error {
	c.change(func() { c.deadline = t })
	return nil
}

func (c *socket) LocalAddr() net.Addr           { return net.UDPAddrFromAddrPort(c.addr) }
func (c *socket) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// SetWriteDeadline has nothing to do, since a write never blocks.
func (*socket) SetWriteDeadline(time.Time) error { return nil }

// Without these two, quic-go logs a warning that the buffers are too small.
func (*socket) SetReadBuffer(int) error  { return nil }
func (*socket) SetWriteBuffer(int) error { return nil }
