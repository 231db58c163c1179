package coordinator

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/edged/edged/internal/query"
)

const (
	// A node coordinates maxActive queries at once, and maxWaiting more wait their turn.
	maxActive  = 16
	maxWaiting = 128
)

// queue admits the queries that a node coordinates, in the order of their arrival. One that
// waits holds nothing on any node, and no site asks for a place in it, so it cannot deadlock.
type queue struct {
	node   string
	active *semaphore.Weighted
	// length counts those that are active too.
	length atomic.Int64
}

func newQueue(node string) *queue {
	return &queue{node: node, active: semaphore.NewWeighted(maxActive)}
}

func (q *queue) enter(ctx context.Context) error {
	length := q.length.Add(1)
	if length > maxActive+maxWaiting {
		q.length.Add(-1)
		return query.Busy(q.node, "already has %d queries waiting", maxWaiting)
	}
	if err := q.active.Acquire(ctx, 1); err != nil {
		q.length.Add(-1)
		return context.Cause(ctx)
	}
	return nil
}

func (q *queue) leave() {
	q.active.Release(1)
	q.length.Add(-1)
}
