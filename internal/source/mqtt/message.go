package mqtt

import (
	"encoding/binary"
	"io"

	"github.com/eclipse/paho.golang/packets"
)

// readMessage reads a PUBLISH packet that has this fixed header. It passes over the properties, which cost paho more than all the rest.
func (c *conn) readMessage(front []byte, size int) (packets.Packet, error) {
	message, rest, err := c.readMessageHead(front, size)
	if err != nil {
		return nil, err
	}
	properties, n := binary.Uvarint(rest)
	if n <= 0 || properties > uint64(len(rest)-n) {
		return nil, errMalformed
	}
	message.Payload = rest[n+int(properties):]
	return message, nil
}

// skip reads of a message only what is needed to acknowledge it.
func (c *conn) skip(front []byte, size int) (packets.Packet, error) {
	const head = 2 + maxText + 2
	if front[0]>>4 != packets.PUBLISH {
		return nil, errMalformed
	}
	message, _, err := c.readMessageHead(front, head)
	if err != nil {
		return nil, err
	}
	_, err = c.in.Discard(size - head)
	return message, err
}

// readMessageHead reads the fixed header and so many bytes more, and returns those after the topic and the packet's ID.
func (c *conn) readMessageHead(front []byte, size int) (_ *packets.Publish, rest []byte, err error) {
	message := &packets.Publish{QoS: front[0] >> 1 & 3, Duplicate: front[0]&8 != 0}
	data := make([]byte, len(front)+size)
	if _, err := io.ReadFull(c.in, data); err != nil {
		return nil, nil, err
	}
	data = data[len(front):]
	if len(data) < 2 {
		return nil, nil, errMalformed
	}
	topicEnd := 2 + int(binary.BigEndian.Uint16(data))
	end := topicEnd + 2*int(min(message.QoS, 1))
	if end > len(data) {
		return nil, nil, errMalformed
	}
	message.Topic = string(data[2:topicEnd])
	if message.QoS > 0 {
		message.PacketID = binary.BigEndian.Uint16(data[topicEnd:])
	}
	return message, data[end:], nil
}
