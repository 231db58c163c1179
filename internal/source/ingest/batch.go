package ingest

import (
	"context"
	"time"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
)

const (
	// linger is the longest that an event waits for others to share its write, which spares an SD card.
	linger = time.Second
	// largeBatch is the bytes of lines at which a batch is written, and takes no more.
	largeBatch = 1 << 20
	// A burst is so many events within burstSpan. A pause after one suggests a sender
	// that waits for them to be acknowledged.
	burst      = 10
	burstSpan  = 10 * time.Millisecond
	burstPause = 2 * time.Millisecond
)

// batch is events that become durable together. The queue's lock guards it until it is done.
type batch struct {
	streamlog.Batch
	// watermark is as of after its events. It is set when the batch is taken for writing.
	watermark event.Watermark
	began     time.Time
	// An urgent batch is written at once. So is a sealed one, which also takes no more.
	urgent, sealed bool
	// active says that one of its events was not early.
	active bool

	// done is closed once it is durable, or lost for the reason in err.
	done chan struct{}
	err  error
}

func newBatch(buffer []byte) *batch {
	return &batch{Batch: streamlog.Batch{Lines: buffer[:0]}, done: make(chan struct{})}
}

func (b *batch) finish(err error) {
	b.Lines, b.err = nil, err
	close(b.done)
}

// Done and Err make it an mqtt.Receipt.
func (b *batch) Done() <-chan struct{} { return b.done }
func (b *batch) Err() error            { return b.err }

func (b *batch) wait(ctx context.Context) error {
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// burstDetector knows when the latest events came.
type burstDetector struct {
	times [burst]time.Time
	last  int
	// bursting says that they were a burst.
	bursting bool
}

// observe takes an arrival, and reports whether it begins a burst.
func (d *burstDetector) observe(now time.Time) bool {
	was := d.bursting
	d.last = (d.last + 1) % burst
	d.times[d.last] = now
	d.bursting = now.Sub(d.times[(d.last+1)%burst]) <= burstSpan
	return d.bursting && !was
}

func (d *burstDetector) latest() time.Time { return d.times[d.last] }
