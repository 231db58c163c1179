package output

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/edged/edged/internal/base/render"
)

// IsTerminal reports whether r is one.
func IsTerminal(r io.Reader) bool {
	f, ok := r.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// TerminalOf returns nil unless a line of w can be redrawn.
func TerminalOf(w io.Writer) *os.File {
	if f, ok := w.(*os.File); ok && IsTerminal(f) && os.Getenv("TERM") != "dumb" {
		return f
	}
	return nil
}

// clearLine returns to the start of the line, and erases it.
const clearLine = "\r\x1b[K"

// ClearLine erases the current line, if w is a terminal.
func ClearLine(w io.Writer) {
	if TerminalOf(w) != nil {
		fmt.Fprint(w, clearLine)
	}
}

// Printable returns a writer that escapes what a table would, but for tabs and the ends of lines.
func Printable(w io.Writer) io.Writer { return &printableWriter{out: w} }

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
