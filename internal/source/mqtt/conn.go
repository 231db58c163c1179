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
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/edged/edged/internal/base/fault"
)

const (
	// patience is the longest that a broker may be silent, or take no bytes. It is pinged every pingEvery.
	patience  = 10 * time.Second
	pingEvery = 4 * time.Second
	// keepAlive is the seconds for which the broker is asked to bear our silence.
	keepAlive = 60
	// farewell bounds the wait for a broker to take our last packets.
	farewell = 2 * time.Second
	// maxPacket is the most bytes of a packet that are held in memory.
	maxPacket  = 1 << 20
	bufferSize = 32 << 10
	// refusal is the least reason code that is one.
	refusal = 0x80
	// oldConnack is how a broker of MQTT 3 begins its answer.
	oldConnack = "\x20\x02"
)

// conn is one connection to a broker. It uses paho's packets and not its client, which
// queues messages of any size and searches all the unacknowledged ones for each.
type conn struct {
	url     string
	socket  *socket
	in      *bufio.Reader
	welcome *packets.Connack

	mu  sync.Mutex
	out *bufio.Writer

	closing sync.Once
	closed  chan struct{}
	pinging sync.WaitGroup
}

// socket gives each read and write a deadline.
type socket struct {
	net.Conn
	deaf atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	if err := s.SetReadDeadline(time.Now().Add(patience)); err != nil || s.deaf.Load() {
		return 0, net.ErrClosed
	}
	return s.Conn.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	// In pieces, so that a large message over a slow link does not pass the deadline.
	n, err := s.Conn.Write(p[:min(len(p), bufferSize)])
	if err != nil || n == len(p) {
		return n, err
	}
	more, err := s.Write(p[n:])
	return n + more, err
}

// deafen ends the present read and all later ones. Writes go on.
func (s *socket) deafen() {
	s.deaf.Store(true)
	_ = s.SetReadDeadline(time.Now()) // fails only if it is closed
}

func connect(ctx context.Context, b Broker, hello *packets.Connect) (*conn, error) {
	l, err := b.load()
	if err != nil {
		return nil, err
	}
	dial := (&net.Dialer{Timeout: patience}).DialContext
	if l.tls != nil {
		dial = (&tls.Dialer{NetDialer: &net.Dialer{Timeout: patience}, Config: l.tls}).DialContext
	}
	raw, err := dial(ctx, "tcp", l.address)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fault.New(fault.Unreachable, "cannot trust the broker at %s: %v", b.URL, err).Fix("Give the CA that signed its certificate, and use a name that the certificate has.")
	} else if err != nil {
		return nil, fault.New(fault.Unreachable, "cannot reach the broker at %s: %v", b.URL, brief(err)).Fix("Check that it runs, and its address and scheme.")
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	c := &conn{url: b.URL, socket: &socket{Conn: raw}, closed: make(chan struct{})}
	c.in, c.out = bufio.NewReaderSize(c.socket, bufferSize), bufio.NewWriterSize(c.socket, bufferSize)
	hello.ProtocolName, hello.ProtocolVersion, hello.KeepAlive = "MQTT", 5, keepAlive
	hello.Username, hello.UsernameFlag = b.Username, b.Username != ""
	hello.Password, hello.PasswordFlag = l.password, b.PasswordFile != ""
	if err := c.greet(hello); err != nil {
		raw.Close()
		return nil, err
	}
	c.pinging.Go(c.ping)
	return c, nil
}

func (c *conn) greet(hello *packets.Connect) error {
	var reply packets.Packet
	err := c.send(hello)
	var front []byte
	if err == nil {
		front, err = c.in.Peek(len(oldConnack))
	}
	old := string(front) == oldConnack
	if err == nil {
		reply, _, err = c.read()
	}
	welcome, ok := reply.(*packets.Connack)
	switch {
	case old || ok && welcome.ReasonCode == packets.ConnackUnsupportedProtocolVersion:
		return fault.New(fault.Unreachable, "the broker at %s does not speak MQTT 5", c.url).Fix("Upgrade it, or bridge it to one that does, such as Mosquitto 1.6 or later.")
	case !ok:
		if err == nil {
			err = errors.New("it sent another packet first")
		}
		return fault.New(fault.Unreachable, "the broker at %s did not answer in MQTT 5: %v", c.url, brief(err)).
			Fix(`Check that it speaks that version, and whether its URL should start with "tls://".`)
	case welcome.ReasonCode >= refusal:
		return fault.New(fault.Unreachable, "the broker at %s refuses the connection: %s", c.url, reason(welcome.ReasonCode)).Fix("Check the user name and the password, and the broker's log.")
	}
	c.welcome = welcome
	return nil
}

func (c *conn) ping() {
	every := pingEvery
	if asked := c.welcome.Properties.ServerKeepAlive; asked != nil && *asked > 0 {
		every = min(every, time.Duration(*asked)*time.Second)
	}
	for tick := time.Tick(every); ; {
		select {
		case <-c.closed:
			return
		case <-tick:
			_ = c.send(&packets.Pingreq{}) // the reader will notice
		}
	}
}

// queue adds a packet to those that the next flush sends.
func (c *conn) queue(p packets.Packet) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := p.WriteTo(c.out)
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

// read returns the next packet. Of a message that is too large to hold, it skips the payload.
func (c *conn) read() (_ packets.Packet, skipped bool, err error) {
	var front []byte
	var size uint64
	for n := 0; n == 0; size, n = binary.Uvarint(front[1:]) {
		if front, err = c.in.Peek(max(2, len(front)+1)); err != nil {
			return nil, false, err
		}
		if len(front) > 5 {
			return nil, false, errMalformed
		}
	}
	if size > maxPacket {
		message, err := c.skip(front, int(size))
		return message, true, err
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

// disconnected is the reason code with which a broker has ended the connection.
type disconnected byte

func (d disconnected) Error() string { return "it ended the connection: " + reason(byte(d)) }

var errMalformed = errors.New("it sent a malformed packet")

// skip reads of a message only what is needed to acknowledge it.
func (c *conn) skip(front []byte, size int) (packets.Packet, error) {
	message := &packets.Publish{QoS: front[0] >> 1 & 3, Duplicate: front[0]&8 != 0}
	if front[0]>>4 != packets.PUBLISH {
		return nil, errMalformed
	}
	head := make([]byte, len(front)+2+maxText+2)
	if _, err := io.ReadFull(c.in, head); err != nil {
		return nil, err
	}
	head = head[len(front):]
	end := 2 + int(binary.BigEndian.Uint16(head))
	message.Topic, message.PacketID = string(head[2:end]), binary.BigEndian.Uint16(head[end:])
	_, err := c.in.Discard(size - len(head))
	return message, err
}

// leave says goodbye, and reads until the broker hangs up. To close with bytes unread
// would reset the connection, and could lose the last acknowledgements. No read may be under way.
func (c *conn) leave() {
	defer time.AfterFunc(farewell, func() { c.socket.Close() }).Stop()
	if c.send(&packets.Disconnect{}) == nil && c.socket.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.Copy(io.Discard, c.socket.Conn) // however it ends, it is over
	}
}

func (c *conn) close() {
	c.closing.Do(func() {
		close(c.closed)
		c.socket.Close()
	})
	c.pinging.Wait()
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
		return fmt.Sprintf("it was silent for %v", patience)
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
