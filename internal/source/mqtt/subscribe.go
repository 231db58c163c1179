package mqtt

import (
	"context"
	"errors"
	"hash/maphash"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/edged/edged/internal/base/fault"
)

const (
	// receiveMaximum is how many messages the broker may leave unacknowledged. It is
	// large, so that a batch can fill while the one before is written.
	receiveMaximum = 32768
	// sessionExpiry is the seconds for which the broker keeps messages while we are away.
	sessionExpiry = 7 * 24 * 3600
	// retainedIfNew asks for retained messages only where the session lacks the subscription.
	retainedIfNew = 1
)

// Message is one that a subscription has received.
type Message struct {
	Topic   string
	Payload []byte
	// Skipped says that the payload was over 1 MiB, and is left out.
	Skipped bool
}

// Receipt says what became of a message. Once Done is closed, it is durable unless there is an Err.
type Receipt interface {
	Done() <-chan struct{}
	Err() error
}

// Sink takes the messages of one connection. Its methods but Hurry are called one at a time.
type Sink interface {
	// Subscribed says that the broker has granted the subscription.
	Subscribed()
	// Take returns no receipt for a message that needs no storing. Its error ends the connection.
	Take(context.Context, Message) (Receipt, error)
	// Clash says that the session is not this subscription's alone: another client has
	// taken it over, or it has brought a message from outside the filter.
	Clash()
	// Hurry says that no more will come until what was taken is stored, so that should be now. It must not block.
	Hurry()
}

// Subscription is a persistent session with one topic filter, at QoS 1.
type Subscription struct {
	Broker   Broker
	ClientID string
	Filter   string
	// Withhold is how long a connection leaves messages from outside the filter unacknowledged.
	// If another client shares the session, it takes over within that time and is sent them.
	// If none does they are nobody's, and would in the end block the session.
	Withhold time.Duration
	// Gather is for how long messages that follow one another may wait, to be read together.
	Gather time.Duration

	// stored has a hash, by packet ID, of each message that is durable and whose connection
	// ended before it could be acknowledged. The broker will send it again under that ID.
	stored map[uint16]uint64
}

var hashSeed = maphash.MakeSeed()

// Receive connects, and gives the sink each message until the connection or ctx ends. It
// acknowledges them in order, each once it is durable. Call it again to reconnect.
func (s *Subscription) Receive(ctx context.Context, sink Sink) error {
	c, err := connect(ctx, s.Broker, &packets.Connect{ClientID: s.ClientID, Properties: &packets.Properties{
		ReceiveMaximum: new(uint16(receiveMaximum)), SessionExpiryInterval: new(uint32(sessionExpiry)),
	}})
	if err != nil {
		return err
	}
	defer c.close()
	if !c.connack.SessionPresent || s.stored == nil {
		s.stored = map[uint16]uint64{}
	}
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	readsStopped := make(chan struct{})
	context.AfterFunc(reading, func() {
		c.socket.stopReads()
		close(readsStopped)
	})

	acks := startAcker(c, stop)
	err = s.read(reading, c, sink, acks)
	// Unless it was told to stop, the read has failed, and nothing more is sent.
	broken := reading.Err() == nil
	acks.broken.Store(broken)
	stop(err)
	sink.Hurry()
	for _, ack := range acks.finish() {
		s.stored[ack.id] = ack.hash
	}
	<-readsStopped
	if !broken {
		c.disconnect()
	}
	return context.Cause(reading)
}

// read subscribes, and takes each packet until the connection or ctx ends.
func (s *Subscription) read(ctx context.Context, c *conn, sink Sink, acks *acker) error {
	if err := c.send(&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: s.Filter, QoS: 1, RetainHandling: retainedIfNew}}}); err != nil {
		return c.lost(err)
	}
	var withheld []uint16
	window := window{hurry: sink.Hurry}
	defer window.close()
	c.link.spacing = func() time.Duration {
		if window.isFull(acks.unacknowledged()) {
			return 0
		}
		return s.Gather
	}
	connected := time.Now()
	for ctx.Err() == nil {
		// The answers to pings bring it here every few seconds.
		if len(withheld) > 0 && time.Since(connected) >= s.Withhold {
			for _, id := range withheld {
				acks.add(pendingAck{id: id})
			}
			withheld = nil
		}
		p, skipped, err := c.read()
		if errors.Is(err, disconnected(packets.DisconnectSessionTakenOver)) {
			sink.Clash()
		}
		if err != nil {
			return c.lost(err)
		}
		switch p := p.(type) {
		case *packets.Suback:
			if len(p.Reasons) == 1 && p.Reasons[0] >= firstErrorCode {
				return fault.New(fault.Unreachable, "the broker at %s refuses the topic %q: %s", c.url, s.Filter, reason(p.Reasons[0])).Fix("Let this user read it, at the broker.")
			}
			sink.Subscribed()
		case *packets.Publish:
			if !matches(s.Filter, p.Topic) {
				sink.Clash()
				if p.QoS > 0 {
					withheld = append(withheld, p.PacketID)
					window.arrived(acks.unacknowledged() + len(withheld))
				}
				continue
			}
			ack, err := s.deliver(ctx, sink, p, skipped)
			if err != nil {
				return err
			}
			if p.QoS > 0 {
				acks.add(ack)
				window.arrived(acks.unacknowledged() + len(withheld))
			}
		}
	}
	return context.Cause(ctx)
}

// deliver gives a message to the sink, unless it repeats one that is stored already.
func (s *Subscription) deliver(ctx context.Context, sink Sink, p *packets.Publish, skipped bool) (ack pendingAck, err error) {
	ack = pendingAck{id: p.PacketID, hash: maphash.Bytes(hashSeed, p.Payload) ^ maphash.String(hashSeed, p.Topic)}
	hash, isStored := s.stored[ack.id]
	delete(s.stored, ack.id)
	if isStored && p.Duplicate && hash == ack.hash {
		return ack, nil
	}
	ack.receipt, err = sink.Take(ctx, Message{p.Topic, p.Payload, skipped})
	return ack, err
}
