package mesh

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-yamux/v5"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
)

// ErrBroke is in the chain of each error of a [Stream], but for its end, a deadline and a fault.
var ErrBroke = errors.New("the connection broke")

var (
	errTimeout   = errors.New("it did not answer in time")
	errNoMember  = errors.New("no member has that name")
	errNoAddress = errors.New("no address of it is known")
	errClosed    = errors.New("it closed the connection")
)

// brokenError hides a transport's own words, and leaves its error for errors.Is.
type brokenError struct{ cause error }

func (brokenError) Error() string     { return ErrBroke.Error() }
func (b brokenError) Unwrap() []error { return []error{ErrBroke, b.cause} }

// broken turns a transport's error into a stream's.
func broken(err error) error {
	switch {
	case err == nil, errors.Is(err, os.ErrDeadlineExceeded):
		return err
	case errors.Is(err, yamux.ErrTimeout):
		return os.ErrDeadlineExceeded
	case errors.Is(err, io.EOF):
		// yamux wraps it when a TCP connection is lost, and errors.Is would take a dead node for the end of its data.
		return brokenError{network.ErrReset}
	}
	return brokenError{err}
}

// Plain words a failure to reach a member, or to read its answer, for a user. A stream
// that ended too soon counts as [ErrBroke]. An error that is not the network's stays as it is.
func Plain(err error) error {
	_, dialled := errors.AsType[dialError](err)
	_, worded := errors.AsType[*fault.Error](err)
	switch {
	case dialled || worded:
		return err
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return errTimeout
	case errors.Is(err, wire.ErrMalformed):
		return wire.ErrMalformed // The decoder's words may quote the message, which has a label.
	}
	for _, lost := range []error{ErrBroke, io.EOF, io.ErrUnexpectedEOF, network.ErrReset, net.ErrClosed, swarm.ErrConnClosed, context.Canceled} {
		if errors.Is(err, lost) {
			return ErrBroke
		}
	}
	return err
}

// dialError words libp2p's list of failures, one for each address, as one clause.
type dialError struct {
	addrs []string
	err   error
}

func (e dialError) Unwrap() error { return e.err }

func (e dialError) Error() string {
	at := strings.Join(e.addrs, ", ")
	if _, ok := errors.AsType[sec.ErrPeerIDMismatch](e.err); ok {
		return "another node answers at " + at
	}
	if errors.Is(e.err, syscall.ENETUNREACH) {
		return "there is no route to " + at
	}
	return "nothing answers at " + at
}

func unreachable(who string, err error) error {
	if ousted, ok := errors.AsType[*fault.Error](err); ok && ousted.Kind == fault.Refused {
		return ousted
	}
	return fault.New(fault.Unreachable, "%s is unreachable: %s", who, fault.From(Plain(err)).Cause).
		Fix("Check that the same version of `edged run` is running there, and that its port is open for UDP or TCP.")
}
