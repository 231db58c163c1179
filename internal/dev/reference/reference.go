// Package reference writes the page of commands and the man pages from cobra's tree of
// commands, so that they agree with --help. No release of edged links it.
//
// A command's Long is plain text, in which an indented paragraph is kept as it is laid out.
package reference

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
)

// markdownOf returns a command's description.
func markdownOf(cmd *cobra.Command) string {
	paragraphs := strings.Split(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n")
	for i, p := range paragraphs {
		if strings.HasPrefix(p, "  ") {
			paragraphs[i] = fenced("text", p)
		} else {
			paragraphs[i] = escape(strings.ReplaceAll(p, "\n", " "))
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

var escape = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "|", `\|`, " _", ` \_`).Replace

// fenced returns an indented paragraph as a block of code.
func fenced(language, text string) string {
	text = strings.ReplaceAll("\n"+text, "\n  ", "\n")
	return "```" + language + text + "\n```"
}

// documented returns a command, and those below it that --help lists.
func documented(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			all = append(all, documented(sub)...)
		}
	}
	return all
}
