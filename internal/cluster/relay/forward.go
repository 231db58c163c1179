package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/wire"
)

const (
	// ForwardProtocol is the first leg, from the caller to the relay. It starts with a
	// request that names the far end, and the relay's status in one byte.
	ForwardProtocol = "/edged/relay/1"
	// TunnelProtocol is the second leg, from the relay to the far end.
	TunnelProtocol = "/edged/tunnel/1"
)

const (
	maxRequest     = 256
	requestTimeout = 10 * time.Second
	// maxForwarded is how many tunnels a node carries for others. The only node of 50
	// that all can reach has 1,176 pairs to serve.
	maxForwarded = 2048
	copyBuffer   = 8 << 10 // each way
)

type request struct{ To string }

type status byte

const (
	statusReady status = iota
	statusFull
	statusUnreachable
)

// Extend asks the relay at the other end of a leg to join it to the named member. Only
// the tunnel's handshake proves that it has. The leg is reset on failure.
func Extend(ctx context.Context, leg Leg, to string) error {
	defer context.AfterFunc(ctx, func() { _ = leg.Reset() })()
	answer, err := ask(leg, to)
	switch {
	case err != nil:
		err = fmt.Errorf("the relay did not answer: %w", err)
	case answer == statusReady:
		return nil
	case answer == statusFull:
		err = fmt.Errorf("the relay is at its limit of %d tunnels", maxForwarded)
	default:
		err = errors.New("the relay cannot reach it")
	}
	_ = leg.Reset()
	return err
}

func ask(leg Leg, to string) (status, error) {
	if err := wire.Write(leg, request{To: to}); err != nil {
		return 0, err
	}
	var answer [1]byte
	_, err := io.ReadFull(leg, answer[:])
	return status(answer[0]), err
}

// Forwarder is the middle of other members' tunnels. It is safe for concurrent use.
type Forwarder struct {
	open   func(to string) (Leg, error)
	active atomic.Int32
}

// NewForwarder returns a forwarder that gets each second leg, a stream of [TunnelProtocol],
// from open. That must not dial, or each node that misses another would have all the rest dial it too.
func NewForwarder(open func(to string) (Leg, error)) *Forwarder { return &Forwarder{open: open} }

// Len counts the tunnels that pass through.
func (f *Forwarder) Len() int { return int(f.active.Load()) }

// Serve answers a stream of [ForwardProtocol], and copies between the two legs until either breaks.
func (f *Forwarder) Serve(in Leg) {
	_ = in.SetDeadline(time.Now().Add(requestTimeout))
	var req request
	if wire.ReadMax(in, &req, maxRequest) != nil {
		return
	}
	answer := func(s status) { _, _ = in.Write([]byte{byte(s)}) } // a dead stream fails the copy
	active := f.active.Add(1)
	defer f.active.Add(-1)
	if active > maxForwarded {
		answer(statusFull)
		return
	}
	out, err := f.open(req.To)
	if err != nil {
		answer(statusUnreachable)
		return
	}
	defer in.Hop().ResetIfSilent(in)()
	defer out.Hop().ResetIfSilent(out)()
	answer(statusReady)
	_ = in.SetDeadline(time.Time{})
	go pipe(in, out)
	pipe(out, in)
}

// pipe resets both legs when it ends, since a tunnel has no use for one direction.
func pipe(to, from Leg) {
	_, _ = io.CopyBuffer(to, from, make([]byte, copyBuffer))
	_ = to.Reset()
	_ = from.Reset()
}
