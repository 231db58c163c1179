package tasks

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
)

// conduit joins an initiator to a worker: by a stream, or by a pipe if they are one node.
type conduit struct {
	stream *mesh.Stream
	pipe   net.Conn
}

func (c conduit) Read(p []byte) (int, error) {
	if c.stream == nil {
		return c.pipe.Read(p)
	}
	_ = c.stream.SetReadDeadline(time.Now().Add(silence)) // a dead stream fails the read itself
	return c.stream.Read(p)
}

// abandon fails all reads and writes, at both ends.
func (c conduit) abandon() {
	if c.stream == nil {
		c.pipe.Close()
	} else {
		_ = c.stream.Reset() // it may have ended already
	}
}

// put sends a parcel with the bodies after it. What leaves the node passes the door.
func put[T any](c conduit, door *exchange.Door, pass exchange.Pass, p exchange.Parcel[T], bodies [][]byte) error {
	body := bytes.Join(bodies, nil)
	if p.Size = int64(len(body)); c.stream != nil {
		return exchange.Send(door, pass, c.stream, p, bytes.NewReader(body))
	}
	err := wire.Write(c.pipe, p)
	if err == nil && len(body) > 0 {
		_, err = c.pipe.Write(body)
	}
	return err
}

var errMalformed = errors.New("it sent a malformed message")

// take receives a parcel and its body.
func take[T any](c conduit) (p exchange.Parcel[T], body inline, err error) {
	if err := wire.Read(c, &p); err != nil {
		return p, nil, err
	}
	if p.Size < 0 || p.Size > batchSize+inlineSize {
		return p, nil, errMalformed
	}
	body = make(inline, p.Size)
	_, err = io.ReadFull(c, body)
	return p, body, err
}

// inline is what is left of a parcel's body.
type inline []byte

func (b *inline) next(size int64) ([]byte, error) {
	if size < 0 || size > int64(len(*b)) {
		return nil, errMalformed
	}
	part := (*b)[:size:size]
	*b = (*b)[size:]
	return part, nil
}

// outbox holds what is to be sent, so that what gathers during one write leaves in the next.
type outbox[T any] struct {
	mu    sync.Mutex
	items []T
	wake  chan struct{}
}

func newOutbox[T any]() *outbox[T] { return &outbox[T]{wake: make(chan struct{}, 1)} }

func (o *outbox[T]) add(items ...T) {
	o.mu.Lock()
	o.items = append(o.items, items...)
	o.mu.Unlock()
	o.poke()
}

func (o *outbox[T]) poke() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// wait returns when there may be something to send, or a beat is due. It reports whether ctx lives.
func (o *outbox[T]) wait(ctx context.Context) bool {
	select {
	case <-o.wake:
	case <-time.After(beat):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// batch gives the first items to pack, which returns the bytes of each, until a batch is full.
func (o *outbox[T]) batch(pack func(T) int) {
	for n, size := 0, 0; n < batchItems && size < batchSize; n++ {
		o.mu.Lock()
		if len(o.items) == 0 {
			o.items = nil
			o.mu.Unlock()
			return
		}
		first := o.items[0]
		clear(o.items[:1])
		o.items = o.items[1:]
		o.mu.Unlock()
		size += pack(first)
	}
	o.poke()
}

// trimmed returns another node's words, cut to a size that is safe to keep.
func trimmed(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "") }
