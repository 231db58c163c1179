package mqtt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"syscall"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

const (
	// maxWindow is the most messages that a publisher leaves unacknowledged.
	maxWindow = 1024
	// maxPublish is the most bytes in a packet, by the protocol.
	maxPublish = 1<<28 - 1
	// maxHangUps is how often in a row a broker may hang up on one message, and give no reason, before that is passed.
	maxHangUps = 4
	// idProperty names the user property that holds a message's ID.
	idProperty = "id"
)

// flight is a message that has left its queue.
type flight struct {
	Outgoing
	queue    *Queue
	packetID uint16
	// settled says that it needs no more sending.
	settled bool
	// suspect says that a connection ended while it was unanswered. Some brokers refuse a message
	// so, and it is sent again alone to find out.
	suspect bool
	hangUps int
}

// outbox decides what a publisher sends next. It does no I/O.
type outbox struct {
	// ready has the queues with messages to send, which take turns.
	ready []*Queue
	// flights are in the order of sending. The first sent of them have been dealt with on this connection, and the first is not settled.
	flights []flight
	sent    int
	// bytes is the size of all that is queued or in flight.
	bytes int
	// progressed is set whenever a message is settled, and answered is when the broker last had none to answer, or answered one.
	progressed bool
	answered   time.Time

	url               string
	window, maxPacket int
	lastID            uint16
}

func (o *outbox) connected(url string, offer *packets.Properties) {
	o.url, o.window, o.maxPacket = url, maxWindow, maxPublish
	if offer.ReceiveMaximum != nil {
		o.window = max(1, min(maxWindow, int(*offer.ReceiveMaximum)))
	}
	if offer.MaximumPacketSize != nil {
		o.maxPacket = int(min(*offer.MaximumPacketSize, maxPublish))
	}
}

func (o *outbox) hasUnsent() bool { return len(o.ready) > 0 || o.sent < len(o.flights) }

// fill appends the packets that can be sent now, up to about a buffer's worth.
func (o *outbox) fill(buf []byte) []byte {
	if o.sent == 0 {
		o.answered = time.Now()
	}
	for len(buf) < bufferSize && o.sent < o.window && (o.sent < len(o.flights) || o.takeNext()) {
		f := &o.flights[o.sent]
		if o.sent > 0 && (f.suspect || o.flights[0].suspect) {
			break
		}
		o.sent++
		buf = o.send(buf, f)
		o.retire()
	}
	return buf
}

// takeNext makes a flight of the next queue's first message, and reports whether there was one.
func (o *outbox) takeNext() bool {
	for len(o.ready) > 0 {
		q := o.ready[0]
		o.ready[0] = nil
		o.ready = o.ready[1:]
		if len(q.waiting) == 0 {
			continue
		}
		o.flights = append(o.flights, flight{Outgoing: q.pop(), queue: q})
		if len(q.waiting) > 0 {
			o.ready = append(o.ready, q)
		}
		return true
	}
	return false
}

// send appends a flight's packet, or else settles it.
func (o *outbox) send(buf []byte, f *flight) []byte {
	if !f.settled && f.queue.err == nil && f.Permit != nil {
		f.queue.fail(f.Permit())
	}
	if f.settled || f.queue.err != nil {
		f.settled = true
		return buf
	}
	o.lastID = o.lastID%math.MaxUint16 + 1
	f.packetID = o.lastID
	longer := appendPublish(buf, f)
	if size := len(longer) - len(buf); size > o.maxPacket {
		f.pass("the broker at %s takes messages of at most %d bytes, and one has %d", o.url, o.maxPacket, size)
		return buf
	}
	return longer
}

func appendPublish(buf []byte, f *flight) []byte {
	const publishAtLeastOnce = packets.PUBLISH<<4 | 1<<1
	var space [64]byte
	properties := space[:1]
	if len(f.ID) > 0 {
		properties = binary.AppendUvarint(space[:0], uint64(1+2+len(idProperty)+2+len(f.ID)))
		properties = appendText(appendText(append(properties, packets.PropUser), idProperty), f.ID)
	}
	topic := f.queue.topic
	buf = binary.AppendUvarint(append(buf, publishAtLeastOnce), uint64(2+len(topic)+2+len(properties)+len(f.Payload)))
	buf = binary.BigEndian.AppendUint16(appendText(buf, topic), f.packetID)
	return append(append(buf, properties...), f.Payload...)
}

func appendText[T string | []byte](buf []byte, text T) []byte {
	return append(binary.BigEndian.AppendUint16(buf, uint16(len(text))), text...)
}

// pass settles a flight that the broker will never take.
func (f *flight) pass(format string, args ...any) {
	f.settled = true
	f.queue.passed++
	f.queue.why = fmt.Sprintf(format, args...)
}

func (o *outbox) refused(f *flight, why string) {
	f.pass("the broker at %s refuses a message to %q: %s", o.url, f.queue.topic, why)
}

// acknowledge takes the broker's answer, and reports whether a message awaited it.
func (o *outbox) acknowledge(packetID uint16, code byte) bool {
	for i := range o.sent {
		f := &o.flights[i]
		if f.packetID != packetID || f.settled {
			continue
		}
		f.settled = true
		if code >= firstErrorCode {
			o.refused(f, reason(code))
		}
		o.answered = time.Now()
		o.retire()
		return true
	}
	return false
}

// retire removes the first flights while they are settled, so that each queue hears of its own in order.
func (o *outbox) retire() {
	for len(o.flights) > 0 && o.flights[0].settled {
		f := &o.flights[0]
		f.queue.release(f.Outgoing)
		*f = flight{}
		o.flights, o.sent, o.progressed = o.flights[1:], max(o.sent-1, 0), true
	}
}

// disconnected has what is unanswered sent again, unless one message is clearly why the broker hung up.
func (o *outbox) disconnected(why error) {
	code, told := errors.AsType[disconnected](why)
	blames := told && code.blamesMessage()
	if o.sent == 1 && o.flights[0].suspect {
		f := &o.flights[0]
		if isHangUp(why) {
			f.hangUps++
		} else {
			f.hangUps = 0
		}
		if blames {
			o.refused(f, reason(byte(code)))
		} else if f.hangUps >= maxHangUps {
			o.refused(f, "it hangs up whenever that is sent")
		}
	}
	for i := range o.sent {
		o.flights[i].suspect = blames || isHangUp(why)
	}
	o.sent = 0
	o.retire()
}

func (d disconnected) blamesMessage() bool {
	switch byte(d) {
	case packets.DisconnectPacketTooLarge, packets.DisconnectNotAuthorized, packets.DisconnectTopicNameInvalid,
		packets.DisconnectPayloadFormatInvalid, packets.DisconnectMalformedPacket, packets.DisconnectProtocolError:
		return true
	}
	return false
}

// isHangUp reports whether the broker closed the connection, and gave no reason.
func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
