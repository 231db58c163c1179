// Package drive has what every benchmark does to its cluster: to wait for quiet links, and to collect an answer.
package drive

import (
	"context"
	"time"
)

const (
	// gossipBytes is more than a small cluster's gossip in a second, and less than any probe.
	gossipBytes = 48 << 10
	// Patience is how long [AwaitQuiet] waits.
	Patience = 30 * time.Second
)

// AwaitQuiet lets daemons finish probing their links, which would slow the next queries
// and count as their traffic. sent counts all bytes so far. It reports whether they did finish.
func AwaitQuiet(ctx context.Context, sent func() (int64, error)) (quiet bool, err error) {
	before, err := sent()
	for waited := time.Duration(0); err == nil && !quiet && waited < Patience; waited += time.Second {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return false, ctx.Err()
		}
		var now int64
		now, err = sent()
		quiet, before = err == nil && now-before < gossipBytes, now
	}
	return quiet, err
}
