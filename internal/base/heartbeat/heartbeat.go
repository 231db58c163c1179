// Package heartbeat tells a slow peer from a dead one. A node that dies resets no
// QUIC stream, so only silence tells: the side that works sends something at each
// interval, and the side that waits gives up after a timeout.
package heartbeat

import (
	"context"
	"io"
	"time"

	"github.com/edged/edged/internal/base/life"
)

// roundTrips allows for a beat that is lost and sent again, more than once.
const roundTrips = 4

// Policy is what the two ends of a protocol agree on.
type Policy struct {
	// Interval is the longest that the sender is silent.
	Interval time.Duration
	// Timeout is the silence after which the receiver gives up, on a link with no delay.
	Timeout time.Duration
}

// TimeoutOver returns the timeout on a link with this round-trip time.
func (p Policy) TimeoutOver(rtt time.Duration) time.Duration { return p.Timeout + roundTrips*rtt }

// Send calls beat after each interval, until ctx ends or stop is called. No call is under way once stop has returned.
func (p Policy) Send(ctx context.Context, beat func()) (stop func()) {
	return life.Start(ctx, func(ctx context.Context) {
		for p.Wait(ctx, nil) {
			beat()
		}
	})
}

// Wait is for a sender whose own messages count as beats. It returns when wake
// yields or a beat is due, and reports whether ctx is still live.
func (p Policy) Wait(ctx context.Context, wake <-chan struct{}) bool {
	select {
	case <-wake:
	case <-time.After(p.Interval):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// UntilHangUp returns a context that ends when the peer ends a stream, or sends more on it.
// Calling stop ends the context, closes the stream, and waits for the read to return.
func UntilHangUp(ctx context.Context, stream io.ReadCloser) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopReading := life.Start(ctx, func(context.Context) {
		_, _ = io.Copy(io.Discard, io.LimitReader(stream, 1)) // however the read ends, the peer wants no more
		cancel()
	})
	return ctx, func() {
		cancel()
		stream.Close()
		stopReading()
	}
}
