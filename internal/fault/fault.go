// Package fault classifies errors by whose move it is next. The kind crosses
// the wire with the text, and becomes the command's exit code.
package fault

import (
	"errors"
	"fmt"
)

// Kind is the class of an error. Its value is the exit code.
type Kind int

// The kinds of error.
const (
	Failed      Kind = 1 // failed while running
	Invalid     Kind = 2 // wrong usage, config or SQL
	Refused     Kind = 3 // refused by privacy policy
	Unreachable Kind = 4 // needed data or suitable nodes are unreachable
)

// Error is a sentence of cause and a sentence of remedy.
type Error struct {
	Kind   Kind
	Cause  string
	Remedy string
}

// New returns an error of the kind, whose cause is formatted as by fmt.Sprintf.
// A cause starts in lower case and has no full stop.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Cause: fmt.Sprintf(format, args...)}
}

// Fix returns e with a remedy, which is a whole sentence.
func (e *Error) Fix(format string, args ...any) *Error {
	return &Error{Kind: e.Kind, Cause: e.Cause, Remedy: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Remedy == "" {
		return e.Cause
	}
	return e.Cause + ".\n" + e.Remedy
}

// From returns the Error in err's chain, or err as a failure while running.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Kind: Failed, Cause: err.Error()}
}
