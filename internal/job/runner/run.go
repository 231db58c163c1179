package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"
)

const maxStderr = 2 << 10

// run is what the two runtimes share: a call's streams and its bounds. Whatever
// ends a run early cancels ctx, and the first cause counts.
type run struct {
	ctx    context.Context
	abort  context.CancelCauseFunc
	timer  *time.Timer
	call   Call
	wrote  int64
	stderr tail
	// outputHeld says that the program had exited, and its output was still open.
	outputHeld bool
}

func begin(ctx context.Context, call Call) *run {
	r := &run{call: call}
	r.ctx, r.abort = context.WithCancelCause(ctx)
	if call.Timeout > 0 {
		r.timer = time.AfterFunc(call.Timeout, func() { r.abort(r.timeout()) })
	}
	return r
}

func (r *run) timeout() limitError {
	return limitError("timed out after " + durationText(r.call.Timeout))
}

// limitError is the cause of a run that passed one of its own bounds.
type limitError string

func (o limitError) Error() string { return string(o) }

// end returns the run's outcome, given the program's: nil for success. A program
// may ignore a failed read or write, so the cause of an early end comes before its exit status.
func (r *run) end(f *Failure) error {
	if r.timer != nil {
		r.timer.Stop()
	}
	cause := context.Cause(r.ctx)
	r.abort(nil)
	if o, ok := errors.AsType[limitError](cause); ok {
		f = failure("%s", o)
		if r.outputHeld && o == r.timeout() {
			f.Why += ": it had exited, but a process that it started still held its output. End that process, or redirect it to /dev/null."
		}
	} else if cause != nil {
		return cause
	}
	if f == nil {
		return nil
	}
	f.Stderr = r.stderr.String()
	return f
}

// Read gives the program its input.
func (r *run) Read(p []byte) (int, error) {
	if r.call.Stdin == nil {
		return 0, io.EOF
	}
	n, err := r.call.Stdin.Read(p)
	if err != nil && err != io.EOF {
		r.abort(err)
	}
	return n, err
}

// Write takes the program's output.
func (r *run) Write(p []byte) (n int, err error) {
	r.wrote += int64(len(p))
	if r.call.MaxOutput > 0 && r.wrote > r.call.MaxOutput {
		r.abort(limitError("wrote more than " + sizeText(r.call.MaxOutput)))
	}
	if r.ctx.Err() != nil || r.call.Stdout == nil {
		return len(p), r.ctx.Err()
	}
	n, err = r.call.Stdout.Write(p)
	if err != nil {
		r.abort(err)
	}
	return n, err
}

func failure(format string, args ...any) *Failure {
	return &Failure{Status: -1, Why: fmt.Sprintf(format, args...)}
}

func exited(status int) *Failure {
	if status == 0 {
		return nil
	}
	return &Failure{Status: status, Why: fmt.Sprintf("exit status %d", status)}
}

// tail keeps the last maxStderr bytes that are written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	kept := append(*t, p[max(0, len(p)-maxStderr):]...)
	*t = kept[max(0, len(kept)-maxStderr):]
	return len(p), nil
}

func (t *tail) String() string {
	text := *t
	for i := 1; i < utf8.UTFMax && len(text) > 0 && !utf8.RuneStart(text[0]); i++ {
		text = text[1:]
	}
	return strings.ToValidUTF8(string(text), "?")
}

// lesser returns the lesser of two bounds, of which zero is none.
func lesser[T ~int64](a, b T) T {
	if a <= 0 || b > 0 && b < a {
		return b
	}
	return a
}

// durationText writes 2m for 2m0s.
func durationText(d time.Duration) string {
	text := d.String()
	if d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// sizeText writes n in the largest unit that divides it, as it was likely given.
func sizeText(n int64) string {
	for _, unit := range []struct {
		name string
		size int64
	}{{"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}} {
		if n%unit.size == 0 {
			return fmt.Sprintf("%d %s", n/unit.size, unit.name)
		}
	}
	return fmt.Sprintf("%d bytes", n)
}
