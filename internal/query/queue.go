package query

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/edged/edged/internal/base/fault"
)

const (
	// A node coordinates maxActive queries at once, and maxWaiting more wait their turn.
	maxActive  = 16
	maxWaiting = 128
)

// errBusy marks a refusal that will pass, and that another node might not give.
var errBusy = errors.New("busy")

func busy(node, format string, limit int) error {
	return errors.Join(errBusy, fault.New(fault.Failed, "node %s %s", node, fmt.Sprintf(format, limit)).Fix("Try again when some have finished."))
}

// queue admits the queries that a node coordinates, in the order of their arrival.
// One that waits holds nothing on any node, and no site asks for a place in it.
type queue struct {
	active *semaphore.Weighted
	// length counts those that are active too.
	length atomic.Int64
}

func newQueue() *queue { return &queue{active: semaphore.NewWeighted(maxActive)} }

func (q *queue) enter(ctx context.Context, node string) error {
	if q.length.Add(1) > maxActive+maxWaiting {
		q.length.Add(-1)
		return busy(node, "already has %d queries waiting", maxWaiting)
	}
	if q.active.Acquire(ctx, 1) != nil {
		q.length.Add(-1)
		return context.Cause(ctx)
	}
	return nil
}

func (q *queue) leave() {
	q.active.Release(1)
	q.length.Add(-1)
}
