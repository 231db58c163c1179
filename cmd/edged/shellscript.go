package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/shell"
	"github.com/edged/edged/internal/query"
)

// runScript stops at the first statement that fails, and returns its error.
func (s *sqlShell) runScript(ctx context.Context, script io.Reader) error {
	// A read of standard input cannot be interrupted, and one of a pipe can.
	r, w := io.Pipe()
	defer r.Close()
	defer context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })()
	go func() {
		_, err := io.Copy(w, decoded(script))
		w.CloseWithError(err)
	}()
	empty := true
	for entry, err := range shell.Script(r, query.MaxSQL) {
		switch empty = false; {
		case ctx.Err() != nil:
		case errors.Is(err, shell.ErrTooLong):
			err = query.ErrTooLong
		case err != nil:
			err = fault.New(fault.Invalid, "cannot read the SQL: %v", err).Fix("Give a text file or a pipe as standard input.")
		default:
			err = s.runEntry(ctx, entry.Text)
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errQuit):
			return nil
		case err != nil && entry.Line == 1:
			return err
		case err != nil:
			e := *fault.From(err)
			e.Cause = fmt.Sprintf("in the statement that begins on line %d: %s", entry.Line, e.Cause)
			return &e
		}
	}
	if empty {
		return fault.New(fault.Invalid, "there is no SQL on standard input").Fix("Give a query as an argument, or run `edged query` at a terminal for a shell.")
	}
	return nil
}
