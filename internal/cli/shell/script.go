package shell

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
)

// ErrTooLong is the error for an entry that passes a script's limit.
var ErrTooLong = errors.New("the statement is too long")

// Entry is a statement or a command of a script, as by [Split].
type Entry struct {
	Text string
	// Line is the one on which it begins.
	Line int
}

// Script yields each entry as soon as its last line is in, so that a program can await the answer.
// The last needs no semicolon. The limit is in bytes, for an entry and the rest of its last line.
func Script(r io.Reader, limit int) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		line, begins := 1, 1
		entries := bufio.NewScanner(r)
		entries.Buffer(nil, limit+len(";\r\n"))
		entries.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			// Half a statement may be another, so what a failed read leaves is not the last.
			atEOF = atEOF && entries.Err() == nil
			if !atEOF {
				data = data[:bytes.LastIndexByte(data, '\n')+1]
			}
			text := string(data)
			entry, rest, whole := cutEntry(text)
			start := firstToken(text)
			if !whole && atEOF {
				entry = text[start:]
			} else if !whole {
				rest = text[start:]
			}
			taken := text[:len(text)-len(rest)]
			if taken == "" {
				return 0, nil, nil
			}
			begins = line + strings.Count(text[:start], "\n")
			line += strings.Count(taken, "\n")
			return len(taken), []byte(entry), nil
		})
		for entries.Scan() {
			if entry := entries.Text(); entry != "" && !yield(Entry{entry, begins}, nil) {
				return
			}
		}
		if err := entries.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Entry{Line: line}, ErrTooLong)
		} else if err != nil {
			yield(Entry{Line: line}, err)
		}
	}
}

// RunScript stops at the first statement that fails, and returns its error.
func (s *Session) RunScript(ctx context.Context, script io.Reader) error {
	// A read of standard input cannot be interrupted, and one of a pipe can.
	r, w := io.Pipe()
	defer r.Close()
	defer context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })()
	go func() {
		_, err := io.Copy(w, script)
		w.CloseWithError(err)
	}()
	empty := true
	for entry, err := range Script(r, query.MaxSQL) {
		empty = false
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, ErrTooLong):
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
