package mqtt

import "sync/atomic"

// pendingAck is a message that has yet to be acknowledged.
type pendingAck struct {
	id   uint16
	hash uint64
	// receipt is nil if the message needs no storing.
	receipt Receipt
}

// acker acknowledges a connection's messages in order, each once it is durable.
type acker struct {
	conn *conn
	// stop ends the connection's reading.
	stop    func(error)
	pending chan pendingAck
	// broken says that the connection has failed.
	broken atomic.Bool
	done   chan struct{}
	// count is how many messages it has yet to answer.
	count atomic.Int32

	// Its goroutine has these until done is closed.
	failed bool
	unsent []pendingAck
}

func startAcker(c *conn, stop func(error)) *acker {
	a := &acker{conn: c, stop: stop, pending: make(chan pendingAck, receiveMaximum), done: make(chan struct{})}
	go a.run()
	return a
}

func (a *acker) add(ack pendingAck) {
	a.count.Add(1)
	a.pending <- ack
}

// unacknowledged is never more than the broker counts.
func (a *acker) unacknowledged() int { return int(a.count.Load()) }

// finish waits until each message is durable or lost. It returns those that are durable and were
// not acknowledged, because the connection was broken or an earlier message was lost.
func (a *acker) finish() []pendingAck {
	close(a.pending)
	<-a.done
	return a.unsent
}

func (a *acker) run() {
	defer close(a.done)
	for ack := range a.pending {
		if err := a.awaitDurable(ack.receipt); err != nil {
			a.fail(err)
			continue
		}
		a.count.Add(-1)
		if a.failed || a.broken.Load() {
			a.unsent = append(a.unsent, ack)
		} else if err := a.conn.queueAck(ack.id); err != nil {
			a.unsent = append(a.unsent, ack)
		}
		if len(a.pending) == 0 {
			a.flush()
		}
	}
}

// awaitDurable sends the acknowledgements so far before it blocks.
func (a *acker) awaitDurable(r Receipt) error {
	if r == nil {
		return nil
	}
	select {
	case <-r.Done():
	default:
		a.flush()
		<-r.Done()
	}
	return r.Err()
}

func (a *acker) flush() {
	if err := a.conn.flush(); err != nil {
		a.fail(a.conn.lost(err))
	}
}

func (a *acker) fail(err error) {
	a.failed = true
	a.stop(err)
}
