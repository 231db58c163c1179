// Package runner runs one unit: in a program that the node's owner declared, or
// in a WASI module. Either reads standard input and writes standard output.
package runner

import (
	"io"
	"time"
)

// Call is one run of a program. A zero Timeout, Memory or MaxOutput adds no bound.
type Call struct {
	Unit string
	Args []string
	// Stdin may be nil for no input, and Stdout to discard the output. Neither is
	// used after the run returns, so a run waits for one that blocks.
	Stdin   io.Reader
	Stdout  io.Writer
	Timeout time.Duration
	// Memory applies to modules only. It and MaxOutput are in bytes.
	Memory, MaxOutput int64
}

// Failure is a run that the program itself brought to a bad end.
type Failure struct {
	// Status is the exit status, or -1 if there is none.
	Status int
	// Why is like "exit status 3" or "timed out after 2m".
	Why string
	// Stderr is the last 2 KiB of standard error, as valid UTF-8.
	Stderr string
}

func (f *Failure) Error() string { return f.Why }
