package engine

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine/direct"
	"github.com/edged/edged/internal/sql/sqltree"
)

// DuckDB tells its errors apart only by their text. This file is the one place that reads it.

// ErrMemory is the failure of a statement that does not fit.
var ErrMemory = fault.New(fault.Failed, "the query needs more memory than memory_limit allows").
	Fix("Raise memory_limit in that node's edged.toml, or ask for less at once.")

// ErrCrowded is the failure of a statement that did not fit beside others or on all its threads, and may fit alone.
var ErrCrowded = fault.New(fault.Unreachable, "other queries hold the memory that this one needs").Fix("Try again when some have finished.")

// Class is the kind of an [Error].
type Class uint8

// The classes that callers act on.
const (
	Unclassified Class = iota
	OutOfMemory
	// SpillFailed says that the disk could not take what did not fit in memory.
	SpillFailed
	// InvalidInput is data that DuckDB cannot read, or a call of SQL's error().
	InvalidInput
)

const invalidInputPrefix = "Invalid Input Error"

// Error is a statement's failure. Its text may quote the rows.
type Error struct {
	Class Class
	// Disk says what is wrong with the disk, if the class is SpillFailed.
	Disk  error
	cause error
}

func (e *Error) Error() string { return e.cause.Error() }

func (e *Error) Unwrap() error { return e.cause }

// Raised returns the text that the statement gave to SQL's error(), or "" if that cannot be why it failed.
func (e *Error) Raised() string {
	text, ok := strings.CutPrefix(e.Error(), invalidInputPrefix+": ")
	if !ok {
		return ""
	}
	return text
}

// Message returns an error's text without the statement that DuckDB quotes after it.
func Message(err error) string {
	message, _, _ := strings.Cut(err.Error(), "\nLINE 1:")
	return message
}

// ClassOf returns the class of the [Error] in err's chain, if there is one.
func ClassOf(err error) Class {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	return Unclassified
}

// classify turns the driver's error into an [*Error], and nil into nil.
func classify(err error) error {
	if err == nil {
		return nil
	}
	e, message := &Error{cause: err}, Message(err)
	switch errno := spillErrno(message); {
	case errno != 0:
		e.Class, e.Disk = SpillFailed, disk.CannotWrite("a query's scratch files", errno)
	case isOutOfMemory(message):
		e.Class = OutOfMemory
	case strings.HasPrefix(message, invalidInputPrefix):
		e.Class = InvalidInput
	}
	return e
}

func isOutOfMemory(message string) bool { return strings.HasPrefix(message, "Out of Memory Error") }

// spillErrno returns why a spill failed, or 0 if the message tells of none.
func spillErrno(message string) syscall.Errno {
	if isOutOfMemory(message) && strings.Contains(message, "max_temp_directory_size") {
		return syscall.ENOSPC
	}
	if !strings.HasPrefix(message, "IO Error") {
		return 0
	}
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS} {
		if strings.Contains(strings.ToLower(message), errno.Error()) {
			return errno
		}
	}
	return 0
}

// internals matches what DuckDB's message has that the user never wrote and cannot do:
// the fragment's text, the numbers in generated names, and advice to change a setting.
var internals = regexp.MustCompile(`(?s)\n\n.*|\b#+\d+\b|,? or SET \w+=.*`)

// explain turns the driver's error into one for the user who asked the query.
func explain(err error) error {
	e, _ := errors.AsType[*Error](classify(err))
	switch e.Class {
	case SpillFailed:
		return e.Disk
	case OutOfMemory:
		return ErrMemory
	default:
		return fault.New(fault.Failed, "%s", strings.TrimSuffix(internals.ReplaceAllString(err.Error(), ""), "."))
	}
}

// classPrefix matches the start of DuckDB's message, which names its kind of error.
var classPrefix = regexp.MustCompile(`^[\w ]+ Error: `)

// bindProblem turns the driver's failure to bind a query into what is wrong with its text.
func bindProblem(err error) error {
	return refuse("%s", classPrefix.ReplaceAllString(internals.ReplaceAllString(err.Error(), ""), ""))
}

// NeedsMemory reports whether a query has failed by [ErrMemory], here or at another node.
func NeedsMemory(err error) bool {
	return err != nil && strings.HasSuffix(fault.From(err).Cause, ErrMemory.Cause)
}

// rowError matches the start of a query's failure that values can cause, with the node at which it happened.
var rowError = regexp.MustCompile(`^(on node \S+: )?(Conversion|Invalid Input|Out of Range|Divide by Zero|Decimal|Not implemented|Syntax) Error: `)

// RowProblem words a query's failure for a user who never saw its text, and reports whether some row's values caused it.
func RowProblem(err error) (why string, byRows bool) {
	cause := sourceColumn.ReplaceAllString(fault.From(err).Cause, "")
	why = rowError.ReplaceAllString(cause, "")
	return why, why != cause && !strings.HasPrefix(why, direct.InputFailure)
}

// IsMalformed reports whether a query has failed on a value that it could not convert or parse.
func IsMalformed(err error) bool {
	match := rowError.FindStringSubmatch(fault.From(err).Cause)
	return match != nil && (match[2] == "Conversion" || match[2] == "Invalid Input")
}

// sourceColumn matches where DuckDB's message names a column, as a program's user never did.
var sourceColumn = regexp.MustCompile(` when casting from source column .*`)

// expressionProblem turns the driver's failure on a row into a reason for the user who wrote the expression.
func expressionProblem(err error) string {
	if isOutOfMemory(err.Error()) {
		return "it needs too much memory"
	}
	return strings.TrimSuffix(sourceColumn.ReplaceAllString(bindProblem(err).Error(), ""), ".")
}

func isVolatileInTry(err error) bool {
	return strings.HasPrefix(err.Error(), "Binder Error: TRY can not be used in combination with a volatile function")
}

const tooLargeToBind = "the query is too large for this node's memory\nUse smaller constants and fewer columns, or ask at a node with more memory."

// problemIn returns the error that one of DuckDB's json_serialize functions has answered with.
func problemIn(answer *sqltree.Node) *sqltree.Problem {
	position, err := strconv.Atoi(answer.Text("position"))
	if err != nil {
		position = -1
	}
	message := answer.Text("error_message")
	switch {
	case strings.EqualFold(answer.Text("error_type"), "out of memory"):
		message = tooLargeToBind
	// DuckDB's advice is a setting that no user can change.
	case strings.Contains(message, "max_expression_depth"):
		message = sqltree.TooDeep
	}
	return &sqltree.Problem{Position: position, Message: message}
}

// isNotSelect reports whether a statement was refused for being of another kind.
func isNotSelect(p *sqltree.Problem) bool { return strings.HasPrefix(p.Message, "Only SELECT") }

func isUnknownZone(err error) bool { return strings.Contains(err.Error(), "Unknown TimeZone") }

// wasRaised reports whether a statement failed by giving the text to SQL's error().
func wasRaised(err error, text string) bool { return strings.Contains(err.Error(), text) }

// refuse returns what is wrong with a query as a whole.
func refuse(format string, args ...any) error {
	return &sqltree.Problem{Position: -1, Message: fmt.Sprintf(format, args...)}
}
