package mqtt

import (
	"context"
	"fmt"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

const (
	// A queue is full with queueBytes, or with anything once its publisher's queues hold publisherBytes in all.
	queueBytes     = 256 << 10
	publisherBytes = 8 << 20
	// messageOverhead is about what a message takes in memory beside its bytes.
	messageOverhead = 64
)

// Outgoing is a message to publish.
type Outgoing struct {
	// ID, unless it is empty, is sent as the user property "id".
	ID, Payload []byte
	// Permit, if set, is asked just before each sending, and must not block. Its error ends the queue.
	Permit func() error
}

func (m Outgoing) size() int { return len(m.ID) + len(m.Payload) + messageOverhead }

// Queue is one sender's messages to a topic, which go in order. It is safe for concurrent use.
type Queue struct {
	publisher *Publisher
	topic     string

	// The publisher's lock guards the rest.
	waiting []Outgoing
	// bytes is the size of the messages that are waiting or in flight. put and settled count all that there have been.
	bytes        int
	put, settled int64
	// changed, if anyone waits, is closed when there may be room, when settled reaches wanted, or when the queue ends.
	changed chan struct{}
	wanted  int64
	err     error
	passed  int64
	why     string
}

// QueueStatus says how a queue does.
type QueueStatus struct {
	// Stalled is why its messages wait, or "".
	Stalled string
	// Passed counts those that the broker would not take, and Why is the reason for the latest.
	Passed int64
	Why    string
}

// Queue returns a new one. While it is empty it costs only its own few bytes.
func (p *Publisher) Queue(topic string) *Queue {
	q := &Queue{publisher: p, topic: topic}
	if !IsTopic(topic) {
		q.err = fault.New(fault.Invalid, "%.80q is not a topic that can be published to", topic).Fix("Use printable text with no + or #.")
	}
	return q
}

// Put adds some messages, which it keeps, once the queue is not full.
func (q *Queue) Put(ctx context.Context, messages []Outgoing) error {
	p := q.publisher
	p.mu.Lock()
	defer p.mu.Unlock()
	for q.err == nil && (q.bytes >= queueBytes || q.bytes > 0 && p.outbox.bytes >= publisherBytes) {
		// To wake for each message would cost more than to send it.
		if err := q.await(ctx, (q.settled+q.put+1)/2); err != nil {
			return err
		}
	}
	if q.err != nil || len(messages) == 0 {
		return q.err
	}
	if len(q.waiting) == 0 {
		p.outbox.ready = append(p.outbox.ready, q)
	}
	q.waiting = append(q.waiting, messages...)
	q.put += int64(len(messages))
	for _, m := range messages {
		q.bytes += m.size()
		p.outbox.bytes += m.size()
	}
	p.signal()
	return nil
}

// Sync returns once each message so far is acknowledged or passed.
func (q *Queue) Sync(ctx context.Context) error {
	q.publisher.mu.Lock()
	defer q.publisher.mu.Unlock()
	for all := q.put; q.err == nil && q.settled < all; {
		if err := q.await(ctx, all); err != nil {
			return err
		}
	}
	return q.err
}

// await gives up the lock until so many messages are settled. It may return sooner.
func (q *Queue) await(ctx context.Context, settled int64) error {
	if q.changed == nil {
		q.changed, q.wanted = make(chan struct{}), settled
	}
	q.wanted = min(q.wanted, settled)
	changed := q.changed
	q.publisher.mu.Unlock()
	defer q.publisher.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-q.publisher.closed:
		return errPublisherClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Status returns the queue's.
func (q *Queue) Status() QueueStatus {
	p := q.publisher
	p.mu.Lock()
	defer p.mu.Unlock()
	status := QueueStatus{Passed: q.passed, Why: q.why}
	switch {
	case q.bytes == 0:
	case p.outbox.sent > 0 && time.Since(p.outbox.answered) > ioTimeout:
		status.Stalled = fmt.Sprintf("the broker at %s has acknowledged nothing for over %v", p.broker.URL, ioTimeout)
	default:
		status.Stalled = p.problem
	}
	return status
}

// Abort ends the queue with an error. Nothing more of it is sent.
func (q *Queue) Abort(err error) {
	q.publisher.mu.Lock()
	defer q.publisher.mu.Unlock()
	q.fail(err)
}

// Close drops what is unsent.
func (q *Queue) Close() { q.Abort(errPublisherClosed) }

func (q *Queue) fail(err error) {
	if err == nil || q.err != nil {
		return
	}
	q.err = err
	for len(q.waiting) > 0 {
		q.release(q.pop())
	}
	q.notify()
}

func (q *Queue) pop() Outgoing {
	m := q.waiting[0]
	q.waiting[0] = Outgoing{}
	q.waiting = q.waiting[1:]
	if len(q.waiting) == 0 {
		q.waiting = nil
	}
	return m
}

// release notes that a message is settled.
func (q *Queue) release(m Outgoing) {
	q.bytes -= m.size()
	q.publisher.outbox.bytes -= m.size()
	q.settled++
	if q.settled >= q.wanted {
		q.notify()
	}
}

func (q *Queue) notify() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}
