package mqtt

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/heartbeat"
)

const (
	// ioTimeout is the longest that a broker may be silent, or take no bytes. It is pinged every pingInterval.
	ioTimeout    = 10 * time.Second
	pingInterval = 4 * time.Second
	// keepAlive is the seconds for which the broker is asked to allow our silence.
	keepAlive = 60
	// disconnectTimeout bounds the wait for a broker to take our last packets.
	disconnectTimeout = 2 * time.Second
	// maxPacket is the most bytes of a packet that are held in memory.
	maxPacket  = 1 << 20
	bufferSize = 32 << 10
	// firstErrorCode is the least reason code that means a failure.
	firstErrorCode = 0x80
	// oldConnack is how a broker of MQTT 3 begins its answer.
	oldConnack = "\x20\x02"
)

// conn is one connection to a broker. It uses paho's packets and not its client, which
// queues messages of any size and searches all the unacknowledged ones for each.
type conn struct {
	url     string
	link    *link
	socket  *socket
	in      *bufio.Reader
	connack *packets.Connack

	mu  sync.Mutex
	out *bufio.Writer

	stopPinging func()
}

func connect(ctx context.Context, b Broker, hello *packets.Connect) (*conn, error) {
	l, err := b.load()
	if err != nil {
		return nil, err
	}
	link, raw, err := dial(ctx, l.address, l.tls)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fault.New(fault.Unreachable, "cannot trust the broker at %s: %v", b.URL, err).Fix("Give the CA that signed its certificate, and use a name that the certificate has.")
	}
	if err != nil {
		return nil, fault.New(fault.Unreachable, "cannot reach the broker at %s: %v", b.URL, brief(err)).Fix("Check that it runs, and its address and scheme.")
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	c := &conn{url: b.URL, link: link, socket: &socket{Conn: raw}}
	c.in, c.out = bufio.NewReaderSize(c.socket, bufferSize), bufio.NewWriterSize(c.socket, bufferSize)
	hello.ProtocolName, hello.ProtocolVersion, hello.KeepAlive = "MQTT", 5, keepAlive
	hello.Username, hello.UsernameFlag = b.Username, b.Username != ""
	hello.Password, hello.PasswordFlag = l.password, b.PasswordFile != ""
	if err := c.handshake(hello); err != nil {
		raw.Close()
		return nil, err
	}
	c.stopPinging = heartbeat.Policy{Interval: c.pingEvery()}.Send(context.Background(), func() {
		_ = c.send(&packets.Pingreq{}) // the reader will notice
	})
	return c, nil
}

func (c *conn) handshake(hello *packets.Connect) error {
	connack, err := c.exchangeConnect(hello)
	switch {
	case errors.Is(err, errOldBroker), err == nil && connack.ReasonCode == packets.ConnackUnsupportedProtocolVersion:
		return fault.New(fault.Unreachable, "the broker at %s does not speak MQTT 5", c.url).Fix("Upgrade it, or bridge it to one that does, such as Mosquitto 1.6 or later.")
	case err != nil:
		return fault.New(fault.Unreachable, "the broker at %s did not answer in MQTT 5: %v", c.url, brief(err)).
			Fix(`Check that it speaks that version, and whether its URL should start with "tls://".`)
	case connack.ReasonCode >= firstErrorCode:
		return fault.New(fault.Unreachable, "the broker at %s refuses the connection: %s", c.url, reason(connack.ReasonCode)).Fix("Check the user name and the password, and the broker's log.")
	}
	c.connack = connack
	return nil
}

var errOldBroker = errors.New("it speaks MQTT 3")

// exchangeConnect sends CONNECT, and returns the answer.
func (c *conn) exchangeConnect(hello *packets.Connect) (*packets.Connack, error) {
	if err := c.send(hello); err != nil {
		return nil, err
	}
	front, err := c.in.Peek(len(oldConnack))
	if err != nil {
		return nil, err
	}
	if string(front) == oldConnack {
		return nil, errOldBroker
	}
	reply, _, err := c.read()
	if err != nil {
		return nil, err
	}
	connack, ok := reply.(*packets.Connack)
	if !ok {
		return nil, errors.New("it sent another packet first")
	}
	return connack, nil
}

// pingEvery is pingInterval, unless the broker asks for less.
func (c *conn) pingEvery() time.Duration {
	if asked := c.connack.Properties.ServerKeepAlive; asked != nil && *asked > 0 {
		return min(pingInterval, time.Duration(*asked)*time.Second)
	}
	return pingInterval
}

// queue adds a packet to those that the next flush sends.
func (c *conn) queue(p packets.Packet) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := p.WriteTo(c.out)
	return err
}

// queueAck is queue for the acknowledgement of a message.
func (c *conn) queueAck(id uint16) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.out.Write(append(c.out.AvailableBuffer(), packets.PUBACK<<4, 2, byte(id>>8), byte(id)))
	return err
}

func (c *conn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.Flush()
}

func (c *conn) send(p packets.Packet) error {
	if err := c.queue(p); err != nil {
		return err
	}
	return c.flush()
}

// write sends packets that are already encoded.
func (c *conn) write(encoded []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.out.Write(encoded); err != nil {
		return err
	}
	return c.out.Flush()
}

// read returns the next packet. Of a message that is too large to hold, it skips the payload.
func (c *conn) read() (_ packets.Packet, skipped bool, err error) {
	front, size, err := c.peekHeader()
	if err != nil {
		return nil, false, err
	}
	if size > maxPacket {
		message, err := c.skip(front, int(size))
		return message, true, err
	}
	if front[0]>>4 == packets.PUBLISH {
		message, err := c.readMessage(front, int(size))
		return message, false, err
	}
	p, err := packets.ReadPacket(c.in)
	if err != nil {
		return nil, false, err
	}
	if bye, ok := p.Content.(*packets.Disconnect); ok {
		return nil, false, disconnected(bye.ReasonCode)
	}
	return p.Content, false, nil
}

// peekHeader returns the next packet's fixed header, and the size of the rest.
func (c *conn) peekHeader() (header []byte, size uint64, err error) {
	const maxHeader = 5
	for length := 2; ; length++ {
		header, err = c.in.Peek(length)
		if err != nil {
			return nil, 0, err
		}
		if length > maxHeader {
			return nil, 0, errMalformed
		}
		if size, n := binary.Uvarint(header[1:]); n != 0 {
			return header, size, nil
		}
	}
}

// disconnected is the reason code with which a broker has ended the connection.
type disconnected byte

func (d disconnected) Error() string { return "it ended the connection: " + reason(byte(d)) }

var errMalformed = errors.New("it sent a malformed packet")

// disconnect sends DISCONNECT, and reads until the broker hangs up. To close with bytes unread
// would reset the connection, and could lose the last acknowledgements. No read may be under way.
func (c *conn) disconnect() {
	defer time.AfterFunc(disconnectTimeout, func() { c.socket.Close() }).Stop()
	if err := c.send(&packets.Disconnect{}); err != nil {
		return
	}
	if err := c.socket.SetReadDeadline(time.Time{}); err != nil {
		return
	}
	_, _ = io.Copy(io.Discard, c.socket.Conn) // an error also means that the broker has gone
}

// close may be called many times, and at once.
func (c *conn) close() {
	c.socket.Close() // first, so that a ping that is under way ends
	c.stopPinging()
}

func (c *conn) lost(err error) error {
	return fault.New(fault.Unreachable, "lost the broker at %s: %v", c.url, brief(err)).Fix("Check that it runs, and see its log.")
}

// brief drops the addresses, since the local one differs at each try.
func brief(err error) string {
	switch e, isOp := errors.AsType[*net.OpError](err); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "it closed the connection"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Sprintf("it was silent for %v", ioTimeout)
	case isOp:
		return e.Err.Error()
	}
	return err.Error()
}

// reason words the codes that a user can act on.
func reason(code byte) string {
	switch code {
	case packets.ConnackBadUsernameOrPassword:
		return "the user name or the password is wrong"
	case packets.ConnackNotAuthorized:
		return "not authorized"
	case packets.DisconnectServerShuttingDown:
		return "it is shutting down"
	case packets.DisconnectSessionTakenOver:
		return "another client has the same ID"
	case packets.DisconnectPacketTooLarge:
		return "a message is too large"
	case packets.ConnackQuotaExceeded:
		return "a quota is used up"
	}
	return fmt.Sprintf("MQTT reason code %#x", code)
}
