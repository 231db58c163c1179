package agent

import (
	"context"
	"runtime/debug"

	"github.com/edged/edged/internal/base/fault"
)

// errCutShort ends a call that is under way when its node is closed.
var errCutShort = fault.New(fault.Failed, "the node stopped before the call had ended")

// call runs one of the program's own requests on the terms that a listener's has: Close
// cancels it and waits for it, an ousted node refuses it, and a bug fails only the call.
func (n *Node) call(ctx context.Context, request func(context.Context) error) (err error) {
	done, err := n.span.Hold()
	if err != nil {
		return errClosed
	}
	defer done()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := n.service.Ousted(); err != nil {
		return err
	}
	defer func() {
		if bug := recover(); bug != nil {
			n.log.Error("a call met a bug", "panic", bug, "stack", string(debug.Stack()))
			err = fault.New(fault.Failed, "the node met a bug: %v", bug)
		}
	}()
	// The service sees a caller leave as a cancellation, whatever its cause or deadline.
	served, cancel := context.WithCancel(n.span)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	err = request(served)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case n.span.Err() != nil:
		return errCutShort
	}
	return fault.From(err)
}
