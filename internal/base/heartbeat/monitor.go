package heartbeat

import "time"

// Monitor is a receiver that looks at its peer once in each interval. It counts
// silence in intervals and not by the clock, so that a process which was frozen
// blames no peer when it resumes. It is not safe for concurrent use.
type Monitor struct {
	policy Policy
	missed int
}

// Monitor returns a receiver that has just heard from its peer.
func (p Policy) Monitor() Monitor { return Monitor{policy: p} }

// Tick ends an interval. missed says that something was due from the peer, and nothing came.
func (m *Monitor) Tick(missed bool) {
	if missed {
		m.missed++
	} else {
		m.missed = 0
	}
}

// Missed counts the latest intervals that were all missed.
func (m *Monitor) Missed() int { return m.missed }

// Overdue is zero until the silence reaches the timeout on a link with this round-trip
// time, rounded down to whole intervals. From then on it counts the intervals, from one.
func (m *Monitor) Overdue(rtt time.Duration) int {
	allowed := int(m.policy.TimeoutOver(rtt) / m.policy.Interval)
	return max(0, m.missed-allowed+1)
}
