package mesh

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/quic-go/quic-go"

	"github.com/edged/edged/internal/cluster/relay"
)

// conn is one direct connection, to a member or a stranger. It is a [relay.Hop].
type conn struct {
	id     uint64
	raw    network.Conn
	quic   *quic.Conn // nil over TCP
	opened time.Time
	evict  *time.Timer // closes a stranger's connection

	// The handshake's result is set once, before handshaken is closed.
	handshaken    chan struct{}
	handshakeOnce sync.Once
	handshakeErr  error

	lastRead  atomic.Int64 // by any stream, as time since opened
	writes    atomic.Uint64
	answerDue atomic.Bool // a stream was opened since the last read
	silent    atomic.Bool

	legsMu sync.Mutex         // guards legs; no other lock is taken under it
	legs   map[relay.Leg]bool // of the tunnels that this node forwards

	// Guarded by Conns.mu.
	member          *member // nil unless admitted
	bootID          uint64
	strangerStreams int
	liveness        liveness
}

// newConn returns a stranger's connection, which is closed unless it is admitted in time.
func newConn(raw network.Conn) *conn {
	c := &conn{
		id: rand.Uint64() | 1, raw: raw, opened: time.Now(),
		handshaken: make(chan struct{}), legs: map[relay.Leg]bool{}, liveness: newLiveness(),
	}
	raw.As(&c.quic)
	c.evict = time.AfterFunc(strangerTimeout, func() { c.close(network.ConnGated) })
	return c
}

// close can wait on the network, so it is never called with a lock held.
func (c *conn) close(why network.ConnErrorCode) { _ = c.raw.CloseWithError(why) }

func (c *conn) outbound() bool { return c.raw.Stat().Direction == network.DirOutbound }

// endHandshake records the first result, which is nil if the connection was admitted.
func (c *conn) endHandshake(err error) {
	c.handshakeOnce.Do(func() {
		c.handshakeErr = err
		close(c.handshaken)
	})
}

func (c *conn) open(ctx context.Context, proto string) (*Stream, error) {
	raw, err := c.raw.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	c.answerDue.Store(true)
	s := &Stream{raw: raw, route: route{conn: c}}
	if err := s.propose(ctx, protocol.ID(proto)); err != nil {
		return nil, err
	}
	return s, nil
}

func (c *conn) noteRead() {
	c.lastRead.Store(int64(time.Since(c.opened)))
	c.answerDue.Store(false)
}

// silence returns the time since any stream read anything.
func (c *conn) silence() time.Duration {
	return time.Since(c.opened) - time.Duration(c.lastRead.Load())
}

// rank puts QUIC before TCP, on which bulk data holds up everything else, and either
// before a connection that is silent.
func (c *conn) rank() int {
	switch {
	case c.Silent():
		return 0
	case c.quic == nil:
		return 1
	}
	return 2
}

func (c *conn) Closed() bool { return c.raw.IsClosed() }
func (c *conn) Silent() bool { return c.silent.Load() }

func (c *conn) RTT() time.Duration {
	if c.quic == nil {
		return 0
	}
	return c.quic.ConnectionStats().SmoothedRTT
}

func (c *conn) ResetIfSilent(leg relay.Leg) (stop func()) {
	c.legsMu.Lock()
	defer c.legsMu.Unlock()
	c.legs[leg] = true
	return func() {
		c.legsMu.Lock()
		defer c.legsMu.Unlock()
		delete(c.legs, leg)
	}
}

func (c *conn) resetLegs() {
	c.legsMu.Lock()
	defer c.legsMu.Unlock()
	for leg := range c.legs {
		go func() { _ = leg.Reset() }()
	}
}
