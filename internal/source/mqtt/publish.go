package mqtt

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
)

const (
	// The pause between tries at a broker doubles between these.
	firstRedial = 50 * time.Millisecond
	lastRedial  = 2 * time.Second
	// lastWrite is how long a connection is kept once it is to end.
	lastWrite = 250 * time.Millisecond
)

var errPublisherClosed = fault.New(fault.Unreachable, "the connection to the broker is closed")

// Publisher sends the messages of many queues over one connection, at QoS 1. It connects when it
// has something to send, and tries until the broker has answered each. It is safe for concurrent use.
type Publisher struct {
	broker Broker
	stop   func()
	// closed is closed once it has stopped.
	closed chan struct{}
	// wake tells the writer that there may be something to send.
	wake chan struct{}

	// mu also guards the queues.
	mu     sync.Mutex
	outbox outbox
	// problem is why the broker is out of reach, or "".
	problem string
}

// NewPublisher returns one that has yet to connect.
func NewPublisher(b Broker) *Publisher { return startPublisher(b, nil) }

// Dial is NewPublisher, but connects at once. The context bounds only that.
func Dial(ctx context.Context, b Broker, clientID string) (*Publisher, error) {
	c, err := connectToPublish(ctx, b, clientID)
	if err != nil {
		return nil, err
	}
	return startPublisher(b, c), nil
}

func startPublisher(b Broker, c *conn) *Publisher {
	p := &Publisher{broker: b, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	p.stop = life.Start(context.Background(), func(ctx context.Context) { p.run(ctx, c) })
	return p
}

// Publish sends some payloads in order, and returns once the broker has answered. It fails if any was refused.
func (p *Publisher) Publish(ctx context.Context, topic string, payloads [][]byte) error {
	messages := make([]Outgoing, len(payloads))
	for i, payload := range payloads {
		messages[i].Payload = payload
	}
	q := p.Queue(topic)
	defer q.Close()
	if err := q.Put(ctx, messages); err != nil {
		return err
	}
	if err := q.Sync(ctx); err != nil {
		return err
	}
	if status := q.Status(); status.Passed > 0 {
		return fault.New(fault.Failed, "%s", status.Why).Fix("Change the message, or what the broker allows.")
	}
	return nil
}

// Close ends the connection, and drops what is unsent.
func (p *Publisher) Close() { p.stop() }

func (p *Publisher) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// run serves one connection after another, of which c may be the first.
func (p *Publisher) run(ctx context.Context, c *conn) {
	defer close(p.closed)
	for pause := firstRedial; c != nil || p.awaitWork(ctx); c = nil {
		var err error
		if c == nil {
			c, err = connectToPublish(ctx, p.broker, "edged-"+rand.Text()[:16])
		}
		if err == nil {
			err = p.serve(ctx, c)
		}
		p.mu.Lock()
		p.problem = fault.From(err).Cause
		if p.outbox.progressed {
			pause, p.outbox.progressed = firstRedial, false
		}
		p.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = min(2*pause, lastRedial)
	}
}

// awaitWork reports false if ctx ends before there is a message to send.
func (p *Publisher) awaitWork(ctx context.Context) bool {
	for ctx.Err() == nil {
		p.mu.Lock()
		busy := p.outbox.bytes > 0
		if !busy {
			p.problem = ""
		}
		p.mu.Unlock()
		if busy {
			return true
		}
		select {
		case <-p.wake:
		case <-ctx.Done():
		}
	}
	return false
}

func connectToPublish(ctx context.Context, b Broker, clientID string) (*conn, error) {
	c, err := connect(ctx, b, &packets.Connect{ClientID: clientID, CleanStart: true})
	if err != nil {
		return nil, err
	}
	if most := c.connack.Properties.MaximumQOS; most != nil && *most == 0 {
		c.close()
		return nil, fault.New(fault.Failed, "the broker at %s acknowledges no messages", b.URL).Fix("Let it take QoS 1.")
	}
	return c, nil
}

// serve uses a connection until it fails or ctx ends, and returns why.
func (p *Publisher) serve(ctx context.Context, c *conn) error {
	p.mu.Lock()
	p.problem = ""
	p.outbox.connected(c.url, c.connack.Properties)
	p.mu.Unlock()

	// Once the connection is to end, a write that is stuck gets only a little longer.
	writing, stopWriting := context.WithCancel(ctx)
	defer stopWriting()
	context.AfterFunc(writing, func() { time.AfterFunc(lastWrite, c.close) })
	var readErr error
	var reading sync.WaitGroup
	reading.Go(func() {
		readErr = p.readAcks(c)
		c.close()
		stopWriting()
	})
	err := p.write(writing, c)
	if ctx.Err() != nil {
		_ = c.send(&packets.Disconnect{}) // the connection closes in any case
		c.close()
	}
	// After a failed write, the reader may yet learn why.
	stopWriting()
	reading.Wait()
	if _, told := errors.AsType[disconnected](readErr); told || err == nil || isHangUp(readErr) {
		err = readErr
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outbox.disconnected(err)
	return c.lost(err)
}

// write sends messages as the window lets it. It returns nil once ctx ends.
func (p *Publisher) write(ctx context.Context, c *conn) error {
	var buf []byte
	for ctx.Err() == nil {
		p.mu.Lock()
		buf = p.outbox.fill(buf[:0])
		p.mu.Unlock()
		if len(buf) == 0 {
			select {
			case <-p.wake:
			case <-ctx.Done():
			}
		} else if err := c.write(buf); err != nil {
			return err
		}
		if cap(buf) > 4*bufferSize {
			buf = nil
		}
	}
	return nil
}

func (p *Publisher) readAcks(c *conn) error {
	for {
		packet, _, err := c.read()
		if err != nil {
			return err
		}
		ack, isAck := packet.(*packets.Puback)
		p.mu.Lock()
		known := !isAck || p.outbox.acknowledge(ack.PacketID, ack.ReasonCode)
		more := p.outbox.hasUnsent()
		p.mu.Unlock()
		if !known {
			return errMalformed
		}
		// Acknowledgements that came together open the window together.
		if more && c.in.Buffered() == 0 {
			p.signal()
		}
	}
}
