// Package drive has what every benchmark does to its cluster: to wait for quiet links, and to collect an answer.
package drive

import (
	"context"
	"time"
)

const (
	// gossipBytes is more than a small cluster's gossip in a second, and less than any probe.
	gossipBytes = 48 << 10
	// QuietTimeout is how long [AwaitQuiet] waits.
	QuietTimeout = 30 * time.Second
)

// AwaitQuiet lets daemons finish probing their links, which would slow the next queries
// and count as their traffic. sent counts all bytes so far. It reports whether they did finish.
func AwaitQuiet(ctx context.Context, sent func() (int64, error)) (quiet bool, err error) {
	before, err := sent()
	if err != nil {
		return false, err
	}
	for range QuietTimeout / time.Second {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return false, ctx.Err()
		}
		now, err := sent()
		if err != nil {
			return false, err
		}
		if now-before < gossipBytes {
			return true, nil
		}
		before = now
	}
	return false, nil
}
