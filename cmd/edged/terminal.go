package main

import (
	"io"
	"os"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/edged/edged/internal/base/render"
)

func isTerminal(r io.Reader) bool {
	f, ok := r.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// terminalOf returns nil unless a line of w can be redrawn.
func terminalOf(w io.Writer) *os.File {
	if f, ok := w.(*os.File); ok && isTerminal(f) && os.Getenv("TERM") != "dumb" {
		return f
	}
	return nil
}

// guardTerminal keeps rows from commanding a terminal. CSV and JSON carry values exactly, which suits only a file or a pipe.
func guardTerminal(cmd *cobra.Command) {
	if cmd.Flags().Lookup("format") != nil && isTerminal(os.Stdout) {
		cmd.SetOut(&printableWriter{out: os.Stdout})
	}
}

// printableWriter escapes what a table would, but for tabs and the ends of lines.
type printableWriter struct {
	out io.Writer
	// held is the start of a character whose end is yet to come.
	held []byte
}

var betweenBreaks = regexp.MustCompile(`[^\t\n]+`)

func (w *printableWriter) Write(p []byte) (int, error) {
	text := slices.Concat(w.held, p)
	whole := len(text)
	for i := whole - 1; i >= max(whole-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				whole = i
			}
			break
		}
	}
	w.held = text[whole:]
	if _, err := io.WriteString(w.out, betweenBreaks.ReplaceAllStringFunc(string(text[:whole]), render.Printable)); err != nil {
		return 0, err
	}
	return len(p), nil
}
