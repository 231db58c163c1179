package mesh

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
)

// A connection is judged only by what is sent on it anyway, so an idle one costs
// nothing. All is counted in ticks, so that a node which was frozen blames no peer.
const (
	pingProtocol = "/edged/ping/1"
	tick         = 500 * time.Millisecond
	// A connection is pinged once it has sent in unansweredTicks and received nothing.
	// One would not do, since the last thing sent may be an acknowledgement.
	unansweredTicks = 2
	// It is silent when pingTicks, and four round trips, bring nothing either.
	pingTicks = 3
	// After graceTicks of that, the tunnels that it carries for others are ended, and
	// so is the connection itself if another way has worked meanwhile.
	graceTicks = 3
	// After deadTicks it is closed in any case.
	deadTicks = 20
)

// traffic is two counts that grow while a connection sends and receives.
type traffic struct{ sent, received uint64 }

// pulse follows whether a connection is answered.
type pulse struct {
	last       traffic
	unanswered int // ticks in which it has sent, since it last received
	waited     int // ticks since it was first pinged
}

// after returns the pulse one tick later. owed says that an answer is due for certain.
func (p pulse) after(now traffic, owed bool) pulse {
	next := pulse{last: now}
	if now.received != p.last.received {
		return next
	}
	if next.unanswered = p.unanswered; now.sent != p.last.sent {
		next.unanswered++
	}
	if owed || next.unanswered >= unansweredTicks || p.waited > 0 {
		next.waited = p.waited + 1
	}
	return next
}

func (p pulse) wantsPing() bool { return p.waited%2 == 1 }

// silentFor counts the ticks for which the connection has been silent.
func (p pulse) silentFor(rtt time.Duration) int { return max(0, p.waited-pingTicks-int(4*rtt/tick)) }

// traffic counts QUIC's packets, which the peer acknowledges however busy its streams
// are. TCP tells nothing, so there it counts the streams' reads and writes.
func (s *session) traffic() (_ traffic, owed bool) {
	if s.quic == nil {
		return traffic{s.writes.Load(), uint64(s.heard.Load())}, s.owed.Load()
	}
	stats := s.quic.ConnectionStats()
	return traffic{stats.PacketsSent, stats.PacketsReceived}, false
}

func (s *session) rtt() time.Duration {
	if s.quic == nil {
		return 0
	}
	return s.quic.ConnectionStats().SmoothedRTT
}

// ping draws an answer from the peer, which the pulse then sees.
func (m *Mesh) ping(s *session) {
	ctx, cancel := context.WithTimeout(m.ctx, dialTimeout)
	defer cancel()
	stream, err := openStream(ctx, s, pingProtocol)
	if err != nil {
		return
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	_, _ = stream.Read(make([]byte, 1))
}

// feelLocked takes the pulse of a node's connections. They share a route as a rule, so
// doubt about one has them all pinged.
func (m *Mesh) feelLocked(e *member) {
	doubt := slices.ContainsFunc(e.sessions, func(s *session) bool { return s.pulse.waited > 0 })
	for _, s := range e.sessions {
		now, owed := s.traffic()
		if s.pulse = s.pulse.after(now, owed || doubt); s.pulse.wantsPing() {
			go m.ping(s)
		}
		ticks := s.pulse.silentFor(s.rtt())
		if silent := ticks > 0; s.silent.Swap(silent) != silent {
			m.notifyLocked()
		}
		if ticks > graceTicks {
			for leg := range s.legs {
				go func() { _ = leg.Reset() }()
			}
		}
		// If all ways fail at once, as when the radio drops out, all may return.
		if w := m.wayLocked(e); ticks > 0 && w.sound() && w.silence() < time.Duration(s.pulse.waited)*tick {
			s.bypassed++
		} else {
			s.bypassed = 0
		}
		// Over TCP a ping can be stuck behind bulk data, so that is left to its own timeout.
		if s.quic != nil && (s.bypassed >= graceTicks || ticks >= deadTicks) {
			go s.close(network.ConnSupplanted)
		}
	}
}
