package discovery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
)

// A probe sends bursts until two that the link itself held back agree. On the way
// it opens the congestion window, which quic-go leaves open however long it idles.
const (
	firstBurst = 16 << 10
	// Bursts are sized to take burstTime, and count if they take half of it or have amplyTimed bytes.
	burstTime  = 40 * time.Millisecond
	amplyTimed = 512 << 10
	agreement  = 1.12
	maxSamples = 6
	// probeTime is when a probe starts no further burst.
	probeTime = 3 * time.Second
	// The window is open at windowMargin times what the link holds, and windowSlack more for late ACKs.
	windowMargin = 1.25
	windowSlack  = 2 * time.Millisecond
	// checkBursts must all bear a suspicion out before the probe proper begins.
	checkBursts = 2
)

// suspicion is a reason to probe.
type suspicion int

const (
	unknown suspicion = iota // measure, whatever the estimate is
	slower
	faster
)

// prober decides the bursts of one probe.
type prober struct {
	why      suspicion
	estimate float64

	next    int64 // the size of the next burst
	bursts  int
	sent    int64
	samples []float64
	last    float64
	// cleared means that a first, small burst has shown the suspicion to be false.
	cleared bool
}

func newProber(why suspicion, estimate float64) *prober {
	p := &prober{why: why, estimate: min(estimate, fastRate), next: firstBurst}
	switch {
	case estimate == 0:
		p.why = unknown
	case why == slower:
		p.next = burstOf(p.estimate * (2 * time.Millisecond).Seconds())
	case why == faster:
		p.next = burstOf(p.estimate * (burstTime / 2).Seconds())
	}
	return p
}

func burstOf(bytes float64) int64 { return int64(min(max(bytes, minBurst), maxBurst)) }

// take learns from a burst, and reports whether to send another.
func (p *prober) take(b burst, rtt time.Duration) bool {
	p.bursts, p.sent, p.last = p.bursts+1, p.sent+b.size, b.rate
	needed := b.rate * (windowMargin*rtt.Seconds() + windowSlack.Seconds())
	// A window that shrank has met loss, and is as open as it will get.
	lost := b.after < b.before
	open := float64(b.before) >= needed || lost
	if b.before == 0 { // TCP starts slowly after every pause, so only a long burst tells.
		open = float64(b.size) >= min(3*needed, maxBurst)
	}
	if p.bursts <= checkBursts {
		p.cleared = p.why == slower && b.rate >= p.estimate/2 || p.why == faster && open && b.rate <= p.estimate*realChange
		if p.cleared {
			return false
		}
	}
	timed := b.size >= amplyTimed || float64(b.size) >= b.rate*(burstTime/2).Seconds()
	if fast := b.least > fastRate && b.size >= amplyTimed; fast && open {
		p.samples = []float64{b.rate}
		return false
	}
	if open && timed {
		if i := slices.IndexFunc(p.samples, func(r float64) bool { return within(r, b.rate, agreement) }); i >= 0 {
			p.samples = []float64{max(p.samples[i], b.rate)}
			return false
		}
		p.samples = append(p.samples, b.rate)
	}
	size := min(b.rate*burstTime.Seconds(), amplyTimed)
	switch {
	case b.before == 0:
		size = max(size, 4*needed)
	case float64(b.after) < needed && !lost: // It grows only while it is full.
		size = max(size, 4*float64(b.after))
	}
	// One burst that arrived in a clump must not flood a narrow link.
	p.next = burstOf(min(size, 8*float64(b.size), b.least*(probeTime/4).Seconds()))
	return len(p.samples) < maxSamples && p.sent+p.next <= probeBytes
}

// rate is the median sample. If there is none, it is what the last burst achieved.
func (p *prober) rate() float64 {
	if len(p.samples) == 0 {
		return p.last
	}
	return slices.Sorted(slices.Values(p.samples))[len(p.samples)/2]
}

func within(a, b, factor float64) bool { return a <= b*factor && b <= a*factor }

// probe returns the rate to a peer, or zero if the suspicion proved false.
func (d *Discovery) probe(peer *tended, why suspicion) (float64, error) {
	name := peer.name
	ctx, cancel := context.WithTimeout(d.ctx, probeTimeout)
	defer cancel()
	s, err := d.mesh.Open(ctx, name, probeProtocol)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	if s.Via() != "" {
		return 0, errors.New("the direct link has gone")
	}
	p := newProber(why, d.links.own(name).Rate)
	for spent, more := time.Duration(0), true; more && spent < probeTime; {
		// Bursts the other way delay our ACKs, which QUIC takes for a full link, and its
		// window then all but stops growing. So the greater name gives way.
		if d.self > name {
			select {
			case peer.watch.serving <- struct{}{}:
				<-peer.watch.serving
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
		start := time.Now()
		b, err := sendBurst(s, p.next, d.links.own(name).RTT)
		if err != nil {
			return 0, err
		}
		d.links.sampleRTT(name, b.rtt, time.Now())
		spent, more = spent+time.Since(start), p.take(b, d.links.own(name).RTT)
	}
	d.log.Debug("probed a link", "node", name, "bursts", p.bursts, "bytes", p.sent, "rate", p.rate(), "false_alarm", p.cleared)
	if p.cleared {
		return 0, nil
	}
	return p.rate(), nil
}

func (d *Discovery) serveProbe(s *mesh.Stream) {
	if p := d.tendedPeer(s.Peer().Name); p != nil {
		select {
		case p.watch.serving <- struct{}{}:
			defer func() { <-p.watch.serving }()
		default:
		}
	}
	serveBursts(s)
}
