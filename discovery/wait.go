package discovery

import (
	"context"
	"math/rand/v2"
	"time"
)

// signal wakes one waiter. Raises that nobody has yet taken count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pause waits for about d, or until wake, which may be nil, is ready. It reports
// whether ctx is still live. The jitter keeps nodes that lost power together from
// acting together for ever after.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d*3/4 + rand.N(d/2+1))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
