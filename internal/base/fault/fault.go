// Package fault gives each error a kind, a cause and a remedy. The kind crosses
// the wire with the text, and becomes the command's exit code.
package fault

import (
	"errors"
	"fmt"
	"strings"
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
	return &Error{Kind: kind, Cause: clip(fmt.Sprintf(format, args...))}
}

// Fix returns e with a remedy, which is a whole sentence.
func (e *Error) Fix(format string, args ...any) *Error {
	return &Error{Kind: e.Kind, Cause: e.Cause, Remedy: clip(fmt.Sprintf(format, args...))}
}

func (e *Error) Error() string {
	if e.Remedy == "" {
		return e.Cause
	}
	return e.Cause + ".\n" + e.Remedy
}

// Wrap returns an error that reads as e, and in whose chain [errors.Is] also finds behind.
func (e *Error) Wrap(behind error) error { return wrapped{e, behind} }

type wrapped struct {
	fault  *Error
	behind error
}

func (w wrapped) Error() string   { return w.fault.Error() }
func (w wrapped) Unwrap() []error { return []error{w.fault, w.behind} }

// OfKind is a target for [errors.Is] that every Error of the kind matches.
type OfKind Kind

func (k OfKind) Error() string {
	return [...]string{Failed: "failed", Invalid: "invalid", Refused: "refused", Unreachable: "unreachable"}[k]
}

// Is reports whether target is the [OfKind] of e.
func (e *Error) Is(target error) bool { return target == OfKind(e.Kind) }

// From returns the Error in err's chain, or err as a failure while running.
func From(err error) *Error {
	switch e, ok := errors.AsType[*Error](err); {
	case !ok:
		return &Error{Kind: Failed, Cause: clip(err.Error())}
	case max(len(e.Cause), len(e.Remedy)) > maxText:
		return &Error{Kind: e.Kind, Cause: clip(e.Cause), Remedy: clip(e.Remedy)}
	default:
		return e
	}
}

// Reason returns the innermost error, without the operations and paths around it,
// which the caller words itself. Of joined errors it follows the first.
func Reason(err error) error {
	inner := errors.Unwrap(err)
	if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) > 0 {
		inner = joined.Unwrap()[0]
	}
	if inner == nil {
		return err
	}
	return Reason(inner)
}

// maxText bounds a cause and a remedy, either of which may quote a huge input.
const maxText = 8 << 10

// clip keeps both ends, since what is wrong often follows the quotation.
func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText/4]+" … "+text[len(text)-maxText/4:], "")
}
