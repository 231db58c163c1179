package mqtt

import (
	"context"
	"math"
	"sync"

	"github.com/eclipse/paho.golang/packets"

	"github.com/edged/edged/internal/base/fault"
)

const (
	// maxWindow is the most messages that a publisher leaves unacknowledged.
	maxWindow = 1024
	// packetOverhead is the most that a message adds to its topic and payload.
	packetOverhead = 10
)

// Publisher is one connection for sending. It is safe for concurrent use.
type Publisher struct {
	conn *conn
	// acks has each acknowledgement's reason code. It is closed, with err set, when the connection ends.
	acks    chan byte
	err     error
	reading sync.WaitGroup

	mu     sync.Mutex
	lastID uint16
}

// Dial connects with a clean session. The context bounds only that.
func Dial(ctx context.Context, b Broker, clientID string) (*Publisher, error) {
	if clientID != "" && !isText(clientID) {
		return nil, fault.New(fault.Invalid, "%.80q cannot be an MQTT client's ID", clientID).Fix("Use printable text.")
	}
	c, err := connect(ctx, b, &packets.Connect{ClientID: clientID, CleanStart: true})
	if err != nil {
		return nil, err
	}
	window, offer := maxWindow, c.connack.Properties
	if offer.MaximumQOS != nil && *offer.MaximumQOS == 0 {
		c.close()
		return nil, fault.New(fault.Failed, "the broker at %s acknowledges no messages", b.URL).Fix("Let it take QoS 1.")
	}
	if offer.ReceiveMaximum != nil {
		window = max(1, min(window, int(*offer.ReceiveMaximum)))
	}
	p := &Publisher{conn: c, acks: make(chan byte, window)}
	p.reading.Go(func() {
		p.err = c.lost(p.read())
		close(p.acks)
		c.close()
	})
	return p, nil
}

func (p *Publisher) read() error {
	for {
		packet, _, err := p.conn.read()
		if err != nil {
			return err
		}
		if ack, ok := packet.(*packets.Puback); ok {
			if len(p.acks) == cap(p.acks) {
				return errMalformed
			}
			p.acks <- ack.ReasonCode
		}
	}
}

// Publish sends the payloads in order at QoS 1, and returns once the broker has acknowledged
// them all. After an error some may have arrived, and the publisher is of no more use.
func (p *Publisher) Publish(ctx context.Context, topic string, payloads [][]byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer context.AfterFunc(ctx, p.conn.close)()
	err := p.publish(topic, payloads)
	if err == nil {
		return nil
	}
	p.conn.close()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (p *Publisher) publish(topic string, payloads [][]byte) error {
	if !IsTopic(topic) {
		return fault.New(fault.Invalid, "%.80q is not a topic that can be published to", topic).Fix("Use printable text with no + or #.")
	}
	for sent, acked := 0, 0; acked < len(payloads); acked++ {
		for ; sent < len(payloads) && sent-acked < cap(p.acks) && len(p.acks) == 0; sent++ {
			if most := p.conn.connack.Properties.MaximumPacketSize; most != nil && uint32(len(topic)+len(payloads[sent])+packetOverhead) > *most {
				return fault.New(fault.Failed, "the broker at %s takes messages of at most %d bytes", p.conn.url, *most).Fix("Select fewer columns, or raise its limit.")
			}
			p.lastID = p.lastID%math.MaxUint16 + 1
			if err := p.conn.queue(&packets.Publish{Topic: topic, Payload: payloads[sent], QoS: 1, PacketID: p.lastID}); err != nil {
				return p.conn.lost(err)
			}
		}
		if err := p.conn.flush(); err != nil {
			return p.conn.lost(err)
		}
		code, ok := <-p.acks
		if !ok {
			return p.err
		}
		if code >= firstErrorCode {
			return fault.New(fault.Failed, "the broker at %s refuses a message to %q: %s", p.conn.url, topic, reason(code)).Fix("Let this user write to that topic, at the broker.")
		}
	}
	return nil
}

// Close ends the connection, and any Publish that is under way.
func (p *Publisher) Close() {
	if p.mu.TryLock() {
		_ = p.conn.send(&packets.Disconnect{}) // the connection closes in any case
		p.mu.Unlock()
	}
	p.conn.close()
	p.reading.Wait()
}
