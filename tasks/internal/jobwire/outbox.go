package jobwire

import (
	"context"
	"sync"
)

const (
	// batchSize is the bytes at which a batch is full.
	batchSize = 256 << 10
	// batchItems keeps a batch within a frame, whatever its names and arguments.
	batchItems = 256
)

// Outbox queues what is to be sent, so that what gathers during one write leaves in the next.
// Any goroutine may add to it, and one sends.
type Outbox[T any] struct {
	mu    sync.Mutex
	items []T
	wake  chan struct{}
}

// NewOutbox returns an empty one.
func NewOutbox[T any]() *Outbox[T] { return &Outbox[T]{wake: make(chan struct{}, 1)} }

// Add queues items, and never blocks.
func (o *Outbox[T]) Add(items ...T) {
	o.mu.Lock()
	o.items = append(o.items, items...)
	o.mu.Unlock()
	o.Wake()
}

// Wake ends the sender's wait.
func (o *Outbox[T]) Wake() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// Wait returns when there may be something to send, or a heartbeat is due. It reports whether ctx is live.
func (o *Outbox[T]) Wait(ctx context.Context) bool { return Heartbeat.Wait(ctx, o.wake) }

// Batch gives the first items to pack, which returns the bytes of each, until a batch is full.
func (o *Outbox[T]) Batch(pack func(T) int) {
	for n, size := 0, 0; n < batchItems && size < batchSize; n++ {
		item, ok := o.pop()
		if !ok {
			return
		}
		size += pack(item)
	}
	o.Wake()
}

func (o *Outbox[T]) pop() (first T, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.items) == 0 {
		o.items = nil
		return first, false
	}
	first = o.items[0]
	clear(o.items[:1])
	o.items = o.items[1:]
	return first, true
}
