package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/version"
	"github.com/edged/edged/internal/cli/shell"
)

// namesLife is how long the shell completes from the tables as it last saw them.
const namesLife = 10 * time.Second

// converse returns nil when the person leaves, whatever became of the statements.
func (s *sqlShell) converse(ctx context.Context) error {
	if _, err := s.listTables(ctx); err != nil {
		return err
	}
	s.attended, s.timing = true, true
	// Ignore takes the signal away from main, where it would end the shell.
	signal.Ignore(os.Interrupt)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)

	tell(s.stderr, `edged %s. End a statement with a semicolon. \help lists the commands, and Ctrl-D leaves.`, version.String())
	editor := shell.NewEditor(func() shell.Vocabulary { return s.vocabulary(ctx) }, func(warning string) { warn(s.stderr, []string{warning}) })
	for {
		entries, err := editor.Read(ctx)
		if err == nil {
			err = s.runAll(ctx, entries, interrupts)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// runAll runs entries until one fails or is interrupted. Its error ends the shell.
func (s *sqlShell) runAll(life context.Context, entries []string, interrupts <-chan os.Signal) error {
	select {
	case <-interrupts: // It was meant for an earlier statement.
	default:
	}
	ctx, cancel := context.WithCancel(life)
	defer cancel()
	go func() {
		select {
		case <-interrupts:
			cancel()
		case <-ctx.Done():
		}
	}()
	for i, entry := range entries {
		switch err := s.runTyped(ctx, entry); {
		case life.Err() != nil:
			return context.Cause(life)
		case errors.Is(err, errQuit):
			return io.EOF
		case err == nil && ctx.Err() == nil:
			continue
		case ctx.Err() == nil:
			tell(s.stderr, "error: %v", fault.From(err))
		case err != nil:
			if terminalOf(s.stderr) != nil {
				fmt.Fprint(s.stderr, clearLine) // of the ^C
			}
			tell(s.stderr, "Cancelled.")
		}
		if left := len(entries) - i - 1; left > 0 {
			tell(s.stderr, "Not run: %s after it.", counted(int64(left), "statement"))
		}
		break
	}
	return nil
}

// runTyped refuses what the editor has marked. A literal would otherwise match nothing, with no word of why.
func (s *sqlShell) runTyped(ctx context.Context, entry string) error {
	if strings.ContainsRune(entry, utf8.RuneError) {
		return fault.New(fault.Invalid, "the statement has a control character, or one that is not UTF-8").Fix("Take it out, or write it with chr().")
	}
	return s.runEntry(ctx, entry)
}

func (s *sqlShell) vocabulary(ctx context.Context) shell.Vocabulary {
	if time.Since(s.listed) > namesLife {
		ctx, cancel := context.WithTimeout(ctx, completionTimeout)
		defer cancel()
		_, _ = s.listTables(ctx) // The old names will do.
	}
	v := shell.Vocabulary{Tables: s.tables, Commands: map[string][]string{}}
	for _, c := range s.commands() {
		v.Commands[c.names[0]] = c.choices
	}
	return v
}
