package discovery

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
)

// A backoff starts at minBackoff and doubles. A node with no connection at all keeps
// to aloneBackoff, since it has nothing else to do and nobody else to hear from.
const (
	minBackoff   = 100 * time.Millisecond
	aloneBackoff = 2 * time.Second
	maxBackoff   = 15 * time.Second
)

func nextBackoff(last time.Duration, peers []mesh.Peer) time.Duration {
	if countConnected(peers) == 0 {
		return min(2*last, aloneBackoff)
	}
	return min(2*last, maxBackoff)
}

func countConnected(peers []mesh.Peer) (connected int) {
	for _, p := range peers {
		if p.Connection != 0 {
			connected++
		}
	}
	return connected
}

// sleep waits for about d, or until wake, which may be nil, is ready. It reports
// whether ctx is still live. The jitter keeps nodes that lost power together from
// acting together for ever after.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d*3/4 + rand.N(d/2+1))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// signal wakes one waiter. Notifications that nobody has yet taken count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// semaphore has as many slots as its capacity.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) tryAcquire() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s semaphore) release() { <-s }
