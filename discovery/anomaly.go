package discovery

import (
	"math/rand/v2"
	"sync"
	"time"
)

// A transfer's time includes the CPUs' delays and other transfers, so it never sets
// an estimate. Those that contradict the estimate call for a check, and a probe settles it.
// So two transfers of 30 kB reveal a drop to a tenth, but a drop to a half goes unnoticed.
const (
	minObserved = 4 << 10
	// A transfer is late if its bytes took slowFactor times too long, and lateSlack more.
	slowFactor = 3
	lateSlack  = 10 * time.Millisecond
	// Such transfers in a row call for a check at checkBytes, which is much more than a needless
	// one costs, or once they are checkDelay late in all.
	checkBytes = 48 << 10
	checkDelay = 100 * time.Millisecond
)

const (
	// realChange is a ratio of two rates that is more than noise. Above fastRate none is.
	realChange = 1.4
	fastRate   = 400e6 / 8
	// A link that plans avoid carries no transfers, so only a probe can show that it has recovered.
	// After a drop it is checked at waits that double, for recoveryTime at most.
	minRecovery  = 2 * time.Second
	maxRecovery  = 30 * time.Second
	recoveryTime = time.Hour
	// Otherwise a node checks about one of its links in each routineInterval.
	routineInterval = 10 * time.Minute
)

// anomaly sums the latest transfers on a path, while they contradict its estimate in one direction.
type anomaly struct {
	reason probeReason
	bytes  int64
	late   time.Duration
}

// after returns the anomaly that is left by one more transfer.
func (a anomaly) after(path Link, bytes int64, elapsed time.Duration) anomaly {
	next := anomaly{bytes: bytes}
	late := elapsed - path.RTT - time.Duration(slowFactor*float64(bytes)/path.Rate*float64(time.Second))
	switch {
	case late > lateSlack:
		next.reason, next.late = maybeSlower, late
	case late > 0: // too short to tell
		return a
	case min(provenRate(bytes, elapsed, path.RTT), fastRate) > realChange*path.Rate:
		next.reason = maybeFaster
	default:
		return anomaly{}
	}
	if next.reason == a.reason {
		next.bytes += a.bytes
		next.late += a.late
	}
	return next
}

func (a anomaly) needsCheck() bool { return a.bytes >= checkBytes || a.late >= checkDelay }

// linkHistory is the evidence from which the next check of one link is decided.
type linkHistory struct {
	mu        sync.Mutex         // guards the rest
	anomalies map[string]anomaly // by the far end of each path that starts with this link
	usualRate float64            // before a drop, until it is back
	droppedAt time.Time
}

func newLinkHistory() *linkHistory { return &linkHistory{anomalies: map[string]anomaly{}} }

// addTransfer takes a transfer to a path's far end, and reports whether it calls for a check.
func (h *linkHistory) addTransfer(end string, path Link, bytes int64, elapsed time.Duration) (probeReason, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	a := h.anomalies[end].after(path, bytes, elapsed)
	if a.needsCheck() {
		delete(h.anomalies, end)
	} else {
		h.anomalies[end] = a
	}
	return a.reason, a.needsCheck()
}

// addRate takes a new estimate, and reports whether it is a real change, and a drop.
func (h *linkHistory) addRate(old, now float64) (changed, dropped bool) {
	old, now = min(old, fastRate), min(now, fastRate)
	changed = old > 0 && !within(old, now, realChange)
	dropped = changed && now < old
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.droppedAt) > recoveryTime || now*(1+notableChange) >= h.usualRate {
		h.usualRate = 0
	}
	if dropped {
		h.usualRate, h.droppedAt = max(h.usualRate, old), time.Now()
	}
	return changed, dropped
}

// nextCheck returns how long to wait before asking whether the link has become faster.
func (h *linkHistory) nextCheck(peers int) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if since := time.Since(h.droppedAt); h.usualRate > 0 && since < recoveryTime {
		return min(max(since, minRecovery), maxRecovery)
	}
	round := time.Duration(max(peers, 1)) * routineInterval
	return round/2 + rand.N(round)
}
