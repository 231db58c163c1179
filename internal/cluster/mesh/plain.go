package mesh

import (
	"context"
	"errors"
	"io"
	"net"
	"os"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-yamux/v5"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
)

// ErrBroke is in the chain of each error of a [Stream], but for its end, a deadline and a fault.
var ErrBroke = errors.New("the connection broke")

var errSilent = errors.New("it did not answer in time")

// breakage hides a transport's own words, and leaves its error for errors.Is.
type breakage struct{ behind error }

func (breakage) Error() string     { return ErrBroke.Error() }
func (b breakage) Unwrap() []error { return []error{ErrBroke, b.behind} }

// broken returns a stream's error for its transport's.
func broken(err error) error {
	switch {
	case err == nil, errors.Is(err, os.ErrDeadlineExceeded):
		return err
	case errors.Is(err, yamux.ErrTimeout):
		return os.ErrDeadlineExceeded
	case errors.Is(err, io.EOF):
		// yamux wraps it when a TCP connection is lost, and errors.Is would take a dead node for the end of its data.
		return breakage{network.ErrReset}
	}
	return breakage{err}
}

// Plain words a failure to reach a member, or to hear it out, for a user. A stream
// that ended too soon counts as [ErrBroke]. An error that is not the network's stays as it is.
func Plain(err error) error {
	_, dialled := errors.AsType[dialError](err)
	_, worded := errors.AsType[*fault.Error](err)
	switch {
	case dialled || worded:
		return err
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return errSilent
	case errors.Is(err, wire.ErrMalformed):
		return wire.ErrMalformed // The decoder's words may quote the message, which has a label.
	}
	for _, cut := range []error{ErrBroke, io.EOF, io.ErrUnexpectedEOF, network.ErrReset, net.ErrClosed, swarm.ErrConnClosed, context.Canceled} {
		if errors.Is(err, cut) {
			return ErrBroke
		}
	}
	return err
}
