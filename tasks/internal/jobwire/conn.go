package jobwire

import (
	"bytes"
	"io"
	"net"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
)

// Conn joins an initiator to a worker: by a stream, or by a pipe if they are one node.
type Conn struct {
	// Stream is nil for a pipe.
	Stream *mesh.Stream
	pipe   net.Conn
}

// Pipe returns the two ends of a connection within this node.
func Pipe() (Conn, Conn) {
	a, b := net.Pipe()
	return Conn{pipe: a}, Conn{pipe: b}
}

// Read fails once a peer has been silent for the heartbeat's timeout.
func (c Conn) Read(p []byte) (int, error) {
	if c.Stream == nil {
		return c.pipe.Read(p)
	}
	_ = c.Stream.SetReadDeadline(time.Now().Add(Heartbeat.Timeout)) // a dead stream fails the read itself
	return c.Stream.Read(p)
}

// Abort fails all reads and writes, at both ends.
func (c Conn) Abort() {
	if c.Stream == nil {
		c.pipe.Close()
		return
	}
	_ = c.Stream.Reset() // it may have ended already
}

// Send writes a parcel with the bodies after it. What leaves the node passes the door.
func Send[T any](c Conn, door *exchange.Door, pass exchange.Pass, p exchange.Parcel[T], bodies [][]byte) error {
	body := bytes.Join(bodies, nil)
	p.Size = int64(len(body))
	if c.Stream != nil {
		return exchange.Send(door, pass, c.Stream, p, bytes.NewReader(body))
	}
	if err := wire.Write(c.pipe, p); err != nil || len(body) == 0 {
		return err
	}
	_, err := c.pipe.Write(body)
	return err
}

// Receive reads a parcel and its body.
func Receive[T any](c Conn) (p exchange.Parcel[T], body Body, err error) {
	if err := wire.Read(c, &p); err != nil {
		return p, nil, err
	}
	if p.Size < 0 || p.Size > batchSize+InlineSize {
		return p, nil, ErrMalformed
	}
	body = make(Body, p.Size)
	_, err = io.ReadFull(c, body)
	return p, body, err
}

// Body is the unread part of a parcel's inline inputs or outputs.
type Body []byte

// Next takes one of them off the front.
func (b *Body) Next(size int64) ([]byte, error) {
	if size < 0 || size > int64(len(*b)) {
		return nil, ErrMalformed
	}
	part := (*b)[:size:size]
	*b = (*b)[size:]
	return part, nil
}
