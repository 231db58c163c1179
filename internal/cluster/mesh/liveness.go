package mesh

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/cluster/relay"
)

// A connection is judged only by what is sent on it anyway, so an idle one costs
// nothing, and its failure shows at its next use. One that goes unanswered is pinged, and if
// that times out it is silent: new streams take a relay, and the node stays alive.
const (
	pingProtocol = "/edged/ping/1"
	tick         = 500 * time.Millisecond
	// A connection is pinged once it has sent in unansweredTicks and received nothing.
	// One would not do, since the last thing sent may be an acknowledgement.
	unansweredTicks = 2
	// After graceTicks of silence, the tunnels that it carries for others are ended, and
	// so is the connection itself if another route has worked meanwhile.
	graceTicks = 3
	// After deadTicks it is closed in any case.
	deadTicks = 20
)

// connHeartbeat allows the tick at whose end the first ping leaves, and three more for an answer.
var connHeartbeat = heartbeat.Policy{Interval: tick, Timeout: 4 * tick}

// traffic is two counts that grow while a connection sends and receives.
type traffic struct{ sent, received uint64 }

// liveness follows whether a connection is answered.
type liveness struct {
	last       traffic
	unanswered int               // ticks in which it has sent, since it last received
	monitor    heartbeat.Monitor // counts the ticks from the first ping on
	bypassed   int               // ticks for which it has been silent, and another route has worked
}

func newLiveness() liveness { return liveness{monitor: connHeartbeat.Monitor()} }

// observe ends a tick. answerDue says that the peer owes an answer for certain.
func (l *liveness) observe(now traffic, answerDue bool) {
	received, sent := now.received != l.last.received, now.sent != l.last.sent
	l.last = now
	switch {
	case received:
		l.unanswered = 0
	case sent:
		l.unanswered++
	}
	l.monitor.Tick(!received && (answerDue || l.unanswered >= unansweredTicks || l.suspect()))
}

func (l *liveness) suspect() bool { return l.monitor.Missed() > 0 }

func (l *liveness) pingDue() bool { return l.monitor.Missed()%2 == 1 }

func (l *liveness) suspectFor() time.Duration { return time.Duration(l.monitor.Missed()) * tick }

// traffic counts QUIC's packets, which the peer acknowledges however busy its streams
// are. TCP tells nothing, so there it counts the streams' reads and writes.
func (c *conn) traffic() (_ traffic, answerDue bool) {
	if c.quic == nil {
		return traffic{c.writes.Load(), uint64(c.lastRead.Load())}, c.answerDue.Load()
	}
	stats := c.quic.ConnectionStats()
	return traffic{stats.PacketsSent, stats.PacketsReceived}, false
}

// ping draws an answer from the peer, which the next tick sees as traffic.
func (c *conn) ping(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	s, err := c.open(ctx, pingProtocol)
	if err != nil {
		return
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	_, _ = s.Read(make([]byte, 1))
}

// checkLiveness ends a tick for a node's connections, and reports whether one has fallen
// silent or recovered. They share a path as a rule, so one that is suspect has them all pinged.
func (m *member) checkLiveness(ctx context.Context, tunnels *relay.Table) (changed bool) {
	anySuspect := slices.ContainsFunc(m.conns, func(c *conn) bool { return c.liveness.suspect() })
	for _, c := range m.conns {
		l := &c.liveness
		now, answerDue := c.traffic()
		l.observe(now, answerDue || anySuspect)
		if l.pingDue() {
			go c.ping(ctx)
		}
		silentTicks := l.monitor.Overdue(c.RTT())
		silent := silentTicks > 0
		wasSilent := c.silent.Swap(silent)
		changed = changed || silent != wasSilent
		if silentTicks > graceTicks {
			c.resetLegs()
		}
		// If all routes fail at once, as when the radio drops out, all may return.
		if other := m.route(tunnels); silent && other.healthy() && other.silence() < l.suspectFor() {
			l.bypassed++
		} else {
			l.bypassed = 0
		}
		// Over TCP a ping can be stuck behind bulk data, so that is left to yamux's keepalive, which takes 40 s.
		if c.quic != nil && (l.bypassed >= graceTicks || silentTicks >= deadTicks) {
			go c.close(network.ConnSupplanted)
		}
	}
	return changed
}
