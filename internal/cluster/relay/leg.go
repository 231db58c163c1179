package relay

import (
	"io"
	"net"
	"sync/atomic"
	"time"
)

// Leg is a stream on a direct connection between a relay and one end of a tunnel.
type Leg interface {
	io.ReadWriter
	// Reset abandons the stream, so that reads and writes fail at both ends.
	Reset() error
	SetDeadline(time.Time) error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
	// Remote returns the name of the member at the leg's other end.
	Remote() string
	Hop() Hop
}

// Hop is the connection under a leg. None of its methods waits.
type Hop interface {
	Closed() bool
	// Silent reports whether it has stopped answering, though it may yet recover.
	Silent() bool
	// RTT is zero if the transport does not tell.
	RTT() time.Duration
	// ResetIfSilent has the leg reset if the connection stays silent, until stop is called.
	ResetIfSilent(Leg) (stop func())
}

// meteredLeg is a leg as a net.Conn for TLS, which counts its bytes.
type meteredLeg struct {
	Leg
	received, sent atomic.Int64 // in the present heartbeat interval
	totalReceived  atomic.Int64
	lastRead       atomic.Pointer[time.Time]
	// onChunk is called each time that totalReceived passes a multiple of chunkSize.
	onChunk func()
}

func (l *meteredLeg) Read(p []byte) (int, error) {
	n, err := l.Leg.Read(p)
	l.received.Add(int64(n))
	l.lastRead.Store(new(time.Now()))
	total := l.totalReceived.Add(int64(n))
	if total/chunkSize > (total-int64(n))/chunkSize {
		l.onChunk()
	}
	return n, err
}

func (l *meteredLeg) Write(p []byte) (int, error) {
	l.sent.Add(int64(len(p)))
	return l.Leg.Write(p)
}

func (l *meteredLeg) Close() error         { return l.Reset() }
func (l *meteredLeg) LocalAddr() net.Addr  { return legAddr{} }
func (l *meteredLeg) RemoteAddr() net.Addr { return legAddr{} }

type legAddr struct{}

func (legAddr) Network() string { return "tunnel" }
func (legAddr) String() string  { return "tunnel" }
