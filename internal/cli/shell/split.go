package shell

import (
	"slices"
	"strings"
	"unicode"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Split returns the statements and commands in a text, and whether nothing in it is left open.
// A statement ends at a semicolon outside quotes and comments. A command is a line that
// stands where a statement could, and it is returned with a backslash before it.
func Split(text string) (entries []string, whole bool) {
	for {
		entry, rest, ok := cutEntry(text)
		if entry != "" {
			entries = append(entries, entry)
		}
		if !ok || rest == "" {
			return entries, ok
		}
		text = rest
	}
}

// cutEntry takes the first entry off a text.
func cutEntry(text string) (entry, rest string, ok bool) {
	first := -1
	// The added semicolon is a token only if no quote or comment is open.
	for at, token := range sqltree.Tokens(text + "\n;") {
		switch {
		case at > len(text):
			return "", "", first < 0
		case token == ";" && first < 0:
			return "", text[at+1:], true
		case token == ";":
			return text[first:at], text[at+1:], true
		case first < 0:
			line, rest, _ := strings.Cut(text[at:], "\n")
			if command, ok := commandIn(line); ok {
				return command, rest, true
			}
			first = at
		}
	}
	return "", "", false
}

// firstToken returns where it begins, or with none, where any comment does.
func firstToken(text string) int {
	for at := range sqltree.Tokens(text) {
		return at
	}
	return len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
}

// commandIn takes psql's backslash, DuckDB's dot, and the words that someone who knows neither would try.
func commandIn(line string) (string, bool) {
	line = strings.TrimRight(line, "; \t\r")
	if slices.Contains([]string{"help", "quit", "exit"}, sqltree.Fold(line)) {
		return `\` + sqltree.Fold(line), true
	}
	if strings.HasPrefix(line, `\`) || strings.HasPrefix(line, ".") {
		return `\` + line[1:], true
	}
	return "", false
}

// Unquote returns the name that a word of SQL stands for. Its closing quote may be missing.
func Unquote(word string) string {
	name, quoted := strings.CutPrefix(word, `"`)
	if !quoted {
		return word
	}
	if strings.Count(name, `"`)%2 == 1 {
		name = strings.TrimSuffix(name, `"`)
	}
	return strings.ReplaceAll(name, `""`, `"`)
}
