package shell

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/version"
	"github.com/edged/edged/internal/cli/output"
)

const (
	// namesTTL is how long the shell completes from the tables as it last saw them.
	namesTTL = 10 * time.Second
	// CompletionTimeout bounds the wait for names, since a person has pressed Tab.
	CompletionTimeout = 2 * time.Second
)

// RunInteractive returns nil when the person leaves, whatever became of the statements. Once the
// member has answered it calls catchInterrupts, after which Ctrl-C is to cancel only a statement.
func (s *Session) RunInteractive(ctx context.Context, catchInterrupts func() <-chan os.Signal) error {
	if _, err := s.listTables(ctx); err != nil {
		return err
	}
	s.interactive, s.timing = true, true
	interrupts := catchInterrupts()

	output.Tell(s.stderr, `edged %s. End a statement with a semicolon. \help lists the commands, and Ctrl-D leaves.`, version.String())
	editor := NewEditor(func() Vocabulary { return s.vocabulary(ctx) }, func(warning string) { output.Warn(s.stderr, warning) })
	for {
		entries, err := editor.Read(ctx)
		if err == nil {
			err = s.runAll(ctx, entries, interrupts)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// runAll runs entries until one fails or is interrupted. Its error ends the shell.
func (s *Session) runAll(session context.Context, entries []string, interrupts <-chan os.Signal) error {
	select {
	case <-interrupts: // It was meant for an earlier statement.
	default:
	}
	ctx, cancel := context.WithCancel(session)
	defer cancel()
	go func() {
		select {
		case <-interrupts:
			cancel()
		case <-ctx.Done():
		}
	}()
	for i, entry := range entries {
		err := s.runTyped(ctx, entry)
		switch {
		case session.Err() != nil:
			return context.Cause(session)
		case errors.Is(err, errQuit):
			return io.EOF
		case err == nil && ctx.Err() == nil:
			continue
		case ctx.Err() == nil:
			output.Tell(s.stderr, "error: %v", fault.From(err))
		case err != nil:
			output.ClearLine(s.stderr) // of the ^C
			output.Tell(s.stderr, "Cancelled.")
		}
		if left := len(entries) - i - 1; left > 0 {
			output.Tell(s.stderr, "Not run: %s after it.", output.Counted(int64(left), "statement"))
		}
		break
	}
	return nil
}

// runTyped refuses what the editor has marked. A literal would otherwise match nothing, with no word of why.
func (s *Session) runTyped(ctx context.Context, entry string) error {
	if strings.ContainsRune(entry, utf8.RuneError) {
		return fault.New(fault.Invalid, "the statement has a control character, or one that is not UTF-8").Fix("Take it out, or write it with chr().")
	}
	return s.runEntry(ctx, entry)
}

func (s *Session) vocabulary(ctx context.Context) Vocabulary {
	if time.Since(s.listed) > namesTTL {
		ctx, cancel := context.WithTimeout(ctx, CompletionTimeout)
		defer cancel()
		_, _ = s.listTables(ctx) // The old names will do.
	}
	v := Vocabulary{Tables: s.tables, Commands: map[string][]string{}}
	for _, c := range s.commands() {
		v.Commands[c.names[0]] = c.choices
	}
	return v
}
