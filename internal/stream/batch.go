package stream

import "time"

const (
	// The instants that are worked out at once double while that takes under quickBatch, and halve past slowBatch.
	firstBatch = 64
	maxBatch   = 1 << 14
	quickBatch = 100 * time.Millisecond
	slowBatch  = 500 * time.Millisecond
	// aloneFor is how long instants are worked out one by one after a batch has failed.
	aloneFor = time.Minute
)

// batching decides how many instants are worked out at once.
type batching struct {
	batch int
	// overhead is what even the smallest batch takes, as for a table across a slow
	// link. Smaller batches would only pay it more often, and never catch up.
	overhead time.Duration
	// failed is when a batch last did. DuckDB cannot turn every query into one over
	// many instants, but the cause may also be one that passes, such as a full disk.
	failed time.Time
}

// took adapts to the time that a full batch has taken.
func (b *batching) took(d time.Duration) {
	// It fades, so that it is measured again now and then.
	if b.overhead -= b.overhead / 32; b.batch == 1 || d < b.overhead {
		b.overhead = d
	}
	if d < quickBatch+2*b.overhead {
		b.batch = min(2*b.batch, maxBatch)
	} else if d > slowBatch+4*b.overhead {
		b.batch = max(b.batch/2, 1)
	}
}

func (b *batching) oneByOne(now time.Time) bool { return now.Sub(b.failed) < aloneFor }
