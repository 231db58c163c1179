// Package output prints what the commands, the shell and the demo have in common: messages,
// rows, plans, tables and jobs. Results go to standard output, and all else to standard error.
//
// Text may quote another node or a file, so whatever could command a terminal is escaped.
package output

import (
	"fmt"
	"io"
	"strings"

	"github.com/edged/edged/internal/base/render"
)

// warningPrefix begins each warning.
const warningPrefix = "warning: "

// Tell prints a message for a person.
func Tell(w io.Writer, format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintln(w, render.Printable(line))
	}
}

// Warn prints each warning on a line of its own.
func Warn(w io.Writer, warnings ...string) {
	for _, warning := range warnings {
		Tell(w, "%s%s", warningPrefix, warning)
	}
}

// WarningsIn undoes [Warn], for what a command printed in another process.
func WarningsIn(text string) []string {
	return strings.Split("\n"+strings.TrimSuffix(text, "\n"), "\n"+warningPrefix)[1:]
}
