package api

import (
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/edged/edged/internal/base/fault"
)

// MaxConnections is the most that one listener serves at once. As many again are
// told so, and any beyond those are closed without a word.
const MaxConnections = 256

// ErrTooManyConnections is what a connection past [MaxConnections] is told.
var ErrTooManyConnections = fault.New(fault.Unreachable, "the listener already has %d connections", MaxConnections).Fix("Close some, or try again in a moment.")

// Listener accepts clients on one address, and counts them.
type Listener struct {
	net.Listener
	// TLS is nil for a listener in the clear, which is then on loopback.
	TLS  *tls.Config
	open atomic.Int32
}

// ListenOn opens the listener of the name, which is that of its metrics.
func ListenOn(name string, address netip.AddrPort, secure *tls.Config, metrics *Metrics) (*Listener, error) {
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	l := &Listener{Listener: socket, TLS: secure}
	metrics.countConnections(name, &l.open)
	return l, nil
}

// Conn is a connection from a [Listener].
type Conn struct {
	net.Conn
	// Excess says that it is to be told [ErrTooManyConnections], and no more.
	Excess bool
	// From is the client's address.
	From netip.Addr
	gone func()
}

// Accept returns a *[Conn], on which TLS has yet to begin.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		open := l.open.Add(1)
		c := &Conn{conn, open > MaxConnections, conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr(), sync.OnceFunc(func() { l.open.Add(-1) })}
		if open <= 2*MaxConnections {
			return c, nil
		}
		c.Close()
	}
}

// Close frees the connection's place.
func (c *Conn) Close() error {
	c.gone()
	return c.Conn.Close()
}

// CloseWrite lets net/http finish a reply before it closes on an unread body.
func (c *Conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
