package query

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Identifiers returns the words and the quoted names of a text, folded. It is all that
// can be told of a query that does not bind, or by a member that has no parser.
func Identifiers(text string) map[string]bool {
	words := map[string]bool{}
	for _, token := range sqltree.Tokens(text) {
		words[sqltree.Fold(strings.Trim(token, `"`))] = true
	}
	return words
}

// Locate words a [*sqltree.Problem] in a text for the user: where it is, what, and DuckDB's suggestion.
// It returns any other error as it is.
func Locate(err error, text string) error {
	p, ok := errors.AsType[*sqltree.Problem](err)
	if !ok {
		return err
	}
	cause, suggestion, _ := strings.Cut(strings.TrimSpace(p.Message), "\n")
	cause = strings.TrimRight(cause, ".! ")
	remedy := strings.ReplaceAll(strings.TrimSpace(suggestion), "\t", "  ")
	if p.Position >= 0 && p.Position <= len(text) {
		before := text[:p.Position]
		start := strings.LastIndexByte(before, '\n') + 1
		rest, _, _ := strings.Cut(text[p.Position:], "\n")
		cause = fmt.Sprintf("line %d, column %d: %s", strings.Count(before, "\n")+1, utf8.RuneCountInString(before[start:])+1, cause)
		remedy = strings.TrimLeft(remedy+"\n"+excerpt([]rune(before[start:]), []rune(rest)), "\n")
	}
	return &fault.Error{Kind: fault.Invalid, Cause: cause, Remedy: remedy}
}

// excerpt shows the text around a position, with a caret under it.
func excerpt(before, after []rune) string {
	const around = 50
	before, after = before[max(0, len(before)-around):], after[:min(len(after), around)]
	line := strings.NewReplacer("\t", " ", "\r", "").Replace(string(before) + string(after))
	return "  " + line + "\n  " + strings.Repeat(" ", len(before)) + "^"
}
