package agent

import "github.com/edged/edged/internal/base/fault"

// The kinds of error, for [errors.Is]. They are those of the command's exit codes 2, 3 and 4.
var (
	// ErrInvalid is a mistake in a query, a config or an argument.
	ErrInvalid error = fault.OfKind(fault.Invalid)
	// ErrRefused is a refusal by the data's labels.
	ErrRefused error = fault.OfKind(fault.Refused)
	// ErrUnreachable means that a node that is needed is down. It may be worth another try.
	ErrUnreachable error = fault.OfKind(fault.Unreachable)
)

var errClosed = fault.New(fault.Unreachable, "the node has stopped")
