package pgwire

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// maxLoginMessage bounds a message before the login, and maxMessage one after it.
	maxLoginMessage, maxMessage = 10_000, 1 << 20
	// batch is how much is gathered for one write.
	batch = 64 << 10
	// closeTimeout is how long a client has to take the message that ends its connection.
	closeTimeout = time.Second
)

// errGone says that the client has left, or can be told no more.
var errGone = errors.New("the client has gone")

// wire carries a connection's messages. One goroutine may read while another writes.
// It does the framing itself, as pgproto3's reuses the buffers that reading ahead
// must keep, and cannot negotiate a version.
type wire struct {
	ctx     context.Context
	socket  net.Conn
	in      *bufio.Reader
	stall   time.Duration
	pending []byte
	// err is that of a write, which may have left half a message.
	err error
}

func newWire(ctx context.Context, socket net.Conn, stall time.Duration) *wire {
	context.AfterFunc(ctx, func() {
		// These fail only on a socket that is closed.
		_ = socket.SetReadDeadline(time.Now())
		_ = socket.SetWriteDeadline(time.Now().Add(closeTimeout))
	})
	return &wire{ctx: ctx, socket: socket, in: bufio.NewReader(socket), stall: stall}
}

// secure goes over to TLS.
func (w *wire) secure(config *tls.Config) error {
	// Bytes that came in the clear could be from anyone on the path.
	if w.in.Buffered() > 0 {
		return violation("the client sent more in the clear after it asked for TLS")
	}
	w.pending = append(w.pending, 'S')
	if err := w.flush(); err != nil {
		return err
	}
	config = config.Clone()
	config.NextProtos = []string{"postgresql"}
	socket := tls.Server(w.socket, config)
	if socket.HandshakeContext(w.ctx) != nil {
		return errGone
	}
	w.socket = socket
	w.in.Reset(socket)
	return nil
}

// readBody reads a length, which counts itself, and as many bytes.
func readBody(in io.Reader, limit int) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(in, length[:]); err != nil {
		return nil, errGone
	}
	size := int64(binary.BigEndian.Uint32(length[:])) - 4
	if size < 0 {
		return nil, violation("a message has an impossible length")
	}
	if size > int64(limit) {
		return nil, failure(tooLarge, "a message is longer than %d bytes", limit).hint("Check that the client speaks PostgreSQL's protocol, and put long lists of values in a table.")
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(in, body); err != nil {
		return nil, errGone
	}
	return body, nil
}

// readMessage reads one that follows the startup message, and also returns its size.
func readMessage(in *bufio.Reader, limit int) (pgproto3.FrontendMessage, int, error) {
	kind, err := in.ReadByte()
	if err != nil {
		return nil, 0, errGone
	}
	var msg pgproto3.FrontendMessage
	switch kind {
	case 'B':
		msg = new(pgproto3.Bind)
	case 'C':
		msg = new(pgproto3.Close)
	case 'D':
		msg = new(pgproto3.Describe)
	case 'E':
		msg = new(pgproto3.Execute)
	case 'H':
		msg = new(pgproto3.Flush)
	case 'P':
		msg = new(pgproto3.Parse)
	case 'Q':
		msg = new(pgproto3.Query)
	case 'S':
		msg = new(pgproto3.Sync)
	case 'X':
		msg = new(pgproto3.Terminate)
	case 'p':
		msg = new(pgproto3.PasswordMessage)
	default:
		return nil, 0, violation("edged takes no message of type %q", kind)
	}
	body, err := readBody(in, limit)
	if err == nil && msg.Decode(body) != nil {
		err = violation("a message of type %q is malformed", kind)
	}
	return msg, len(body), err
}

// send queues messages. A failure shows at the next flush, and in w.err.
func (w *wire) send(msgs ...pgproto3.BackendMessage) {
	for _, msg := range msgs {
		if w.err == nil {
			w.pending, w.err = msg.Encode(w.pending)
		}
	}
	if len(w.pending) >= batch {
		_ = w.flush()
	}
}

func (w *wire) flush() error {
	for rest := w.pending; len(rest) > 0 && w.err == nil; rest = rest[min(len(rest), batch):] {
		// In this order, so that the short deadline of a connection that has ended is never overridden.
		_ = w.socket.SetWriteDeadline(time.Now().Add(w.stall))
		if w.ctx.Err() != nil {
			_ = w.socket.SetWriteDeadline(time.Now().Add(closeTimeout))
		}
		if _, err := w.socket.Write(rest[:min(len(rest), batch)]); err != nil {
			w.err = errGone
		}
	}
	w.pending = w.pending[:0]
	if cap(w.pending) > 2*batch {
		w.pending = nil
	}
	return w.err
}

// sendFatal tells the client why its connection ends.
func (w *wire) sendFatal(err error) {
	if err != nil && !errors.Is(err, errGone) {
		w.stall = closeTimeout
		w.send(problemOf(err).response("FATAL"))
		_ = w.flush() // there is nobody else to tell
	}
}

func (w *wire) close() { w.socket.Close() }
