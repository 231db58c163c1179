package discovery

import (
	"slices"
	"time"
)

// A probe sends bursts until two that the link itself held back agree. On the way
// it opens the congestion window, which quic-go leaves open however long it idles.
// A new QUIC connection may send only 40 kB in a round trip, and quic-go has no setting for
// that, so this is what lets a first transfer run at the link's rate. TCP gets no such help.
//
// After a loss the window grows by one packet in a round trip. A long, wide link then takes
// minutes to regain its rate. Until then the estimate is what the window allows, and each
// check may send the whole of probeBytes.
const (
	firstBurst = 16 << 10
	// Bursts are sized to take burstTime, and count if they take half of it or have ampleBurst bytes.
	burstTime  = 40 * time.Millisecond
	ampleBurst = 512 << 10
	agreement  = 1.12
	maxSamples = 6
	// probeTime is when a probe starts no further burst.
	probeTime = 3 * time.Second
	// The window is open at windowMargin times what the link holds, and windowSlack more for late ACKs.
	windowMargin = 1.25
	windowSlack  = 2 * time.Millisecond
	// checkBursts must all contradict the estimate before the probe proper begins.
	checkBursts = 2
)

// probeReason is why a link is probed. With maybeSlower or maybeFaster the probe is a check,
// which stops at once if the estimate holds.
type probeReason int

const (
	unmeasured probeReason = iota // measure, whatever the estimate is
	maybeSlower
	maybeFaster
)

// prober decides the bursts of one probe.
type prober struct {
	reason   probeReason
	estimate float64

	next    int64 // the size of the next burst
	bursts  int
	sent    int64
	samples []float64
	last    float64
	// confirmed means that a first, small burst has borne the estimate out.
	confirmed bool
}

func newProber(reason probeReason, estimate float64) *prober {
	p := &prober{reason: reason, estimate: min(estimate, fastRate), next: firstBurst}
	switch {
	case estimate == 0:
		p.reason = unmeasured
	case reason == maybeSlower:
		p.next = burstOf(p.estimate * (2 * time.Millisecond).Seconds())
	case reason == maybeFaster:
		p.next = burstOf(p.estimate * (burstTime / 2).Seconds())
	}
	return p
}

func burstOf(bytes float64) int64 { return int64(min(max(bytes, minBurst), maxBurst)) }

// take learns from a burst, and reports whether to send another.
func (p *prober) take(b burst, rtt time.Duration) bool {
	p.bursts++
	p.sent += b.size
	p.last = b.rate
	needed := b.rate * (windowMargin*rtt.Seconds() + windowSlack.Seconds())
	// A window that shrank has met loss, and is as open as it will get.
	lost := b.after < b.before
	open := float64(b.before) >= needed || lost
	if b.before == 0 { // TCP starts slowly after every pause, so only a long burst tells.
		open = float64(b.size) >= min(3*needed, maxBurst)
	}
	if p.bursts <= checkBursts {
		p.confirmed = p.reason == maybeSlower && b.rate >= p.estimate/2 || p.reason == maybeFaster && open && b.rate <= p.estimate*realChange
		if p.confirmed {
			return false
		}
	}
	timed := b.size >= ampleBurst || float64(b.size) >= b.rate*(burstTime/2).Seconds()
	if fast := b.least > fastRate && b.size >= ampleBurst; fast && open {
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
	size := min(b.rate*burstTime.Seconds(), ampleBurst)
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
