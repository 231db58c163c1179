package sqltree

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
)

// Size bounds a query's text. DuckDB's parser takes about 4 kB for each token and
// time by the square of the depth, outside memory_limit and past cancelling.
type Size struct {
	Tokens int
	// Depth counts nested brackets.
	Depth int
}

// token matches, at the start of a text, what hides brackets from the parser,
// or else a word, a run of spaces or one character. A block comment and a dollar
// quote only open here, since their ends are not regular.
var token = regexp.MustCompile(`^(?s:\s+|--[^\n\r]*|/\*|[eE]'(?:[^'\\]|\\.|'')*'?|'[^']*'?|"[^"]*"?|\$(?:[A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$|[\w[:^ascii:]][\w$[:^ascii:]]*|.)`)

// Tokens yields the words, signs and quoted texts of a query, each with its offset.
func Tokens(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at, end := 0, 0; at < len(text); at = end {
			t := token.FindString(text[at:])
			end = at + len(t)
			switch {
			case t == "/*":
				end = commentEnd(text, end)
				continue
			case strings.TrimSpace(t) == "" || strings.HasPrefix(t, "--"):
				continue
			case len(t) > 1 && t[0] == '$':
				quoted, _, _ := strings.Cut(text[end:], t)
				end = min(end+len(quoted)+len(t), len(text))
			}
			if !yield(at, text[at:end]) {
				return
			}
		}
	}
}

// Check returns a *Problem if the text is past the size.
func (limit Size) Check(text string) error {
	var size Size
	for at, t := range Tokens(text) {
		switch t {
		case "(", "[", "{":
			size.Depth++
			size.Tokens++
		case ")", "]", "}":
			size.Depth = max(size.Depth-1, 0)
		default:
			size.Tokens++
		}
		if size.Depth > limit.Depth {
			return &Problem{at, fmt.Sprintf("the query nests more than %d brackets", limit.Depth)}
		}
		if size.Tokens > limit.Tokens {
			return &Problem{at, fmt.Sprintf("the query has more than %d words and signs\nPut long lists of values in a table.", limit.Tokens)}
		}
	}
	return nil
}

// commentEnd returns the offset after the block comment that opens before at. They nest.
func commentEnd(text string, at int) int {
	for depth := 1; depth > 0 && at < len(text); at++ {
		if strings.HasPrefix(text[at:], "/*") {
			depth, at = depth+1, at+1
		} else if strings.HasPrefix(text[at:], "*/") {
			depth, at = depth-1, at+1
		}
	}
	return at
}
