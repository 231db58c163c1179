package shell

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Table is one whose names can be completed.
type Table struct {
	Name    string
	Columns []string
}

// Vocabulary is what can be completed, beside SQL's own words.
type Vocabulary struct {
	Tables []Table
	// Commands has each of the shell's, without its backslash, and the words that may follow it.
	Commands map[string][]string
}

// complete returns the start of the word that ends the text before the cursor, and what it could become.
func (v Vocabulary) complete(before, after string) (word string, choices []string) {
	for {
		_, rest, whole := cutEntry(before)
		if !whole || rest == "" && !strings.HasSuffix(before, ";") && !strings.HasSuffix(before, "\n") {
			break
		}
		before = rest
		if before == "" {
			break
		}
	}
	earlier, word, ok := lastWord(before)
	if !ok {
		return "", nil
	}
	choices = v.choices(earlier, word, after)
	// A name comes from another node, and must not command the terminal.
	choices = slices.DeleteFunc(choices, func(choice string) bool {
		return !strings.HasPrefix(sqltree.Fold(Unquote(choice)), sqltree.Fold(Unquote(word))) || render.Printable(choice) != choice
	})
	slices.SortStableFunc(choices, func(a, b string) int {
		return strings.Compare(sqltree.Fold(Unquote(a)), sqltree.Fold(Unquote(b)))
	})
	return word, slices.CompactFunc(choices, sqltree.Same)
}

// lastWord parts a text into the name that is being typed and the tokens before it.
// It fails within a string or a comment.
func lastWord(text string) (earlier []string, word string, ok bool) {
	// The added letter lengthens a name that is open, or else begins one.
	for at, token := range sqltree.Tokens(text + "x") {
		if at+len(token) <= len(text) {
			earlier = append(earlier, token)
			continue
		}
		word = text[at:]
		// A doubled quote within a name reads as two tokens.
		for len(earlier) > 0 && strings.HasPrefix(word, `"`) && strings.HasSuffix(text, `"`+word) {
			word = earlier[len(earlier)-1] + word
			earlier = earlier[:len(earlier)-1]
		}
		return earlier, word, isBare(token) || token[0] == '"'
	}
	return nil, "", false
}

func (v Vocabulary) choices(earlier []string, word, after string) (choices []string) {
	back := func(n int) string {
		if n > len(earlier) {
			return ""
		}
		return sqltree.Fold(earlier[len(earlier)-n])
	}
	isCommand := len(earlier) > 0 && (earlier[0] == `\` || earlier[0] == ".")
	named := v.named(earlier, after)
	switch {
	case isCommand && len(earlier) == 1:
		for name := range v.Commands {
			choices = append(choices, name)
		}
		return choices
	case isCommand && len(earlier) == 2 && v.Commands[back(1)] != nil:
		return slices.Clone(v.Commands[back(1)])
	case isCommand && len(earlier) == 2, slices.Contains([]string{"from", "join", "describe"}, back(1)), back(1) == "," && inFrom(earlier):
		return v.tableNames()
	case back(1) == ".":
		if t, ok := named[Unquote(back(2))]; ok {
			return columnsOf(t)
		}
	}
	for _, t := range named {
		choices = append(choices, columnsOf(t)...)
	}
	if len(named) == 0 {
		for _, t := range v.Tables {
			choices = append(choices, columnsOf(t)...)
		}
	}
	if word == "" || back(1) == "." {
		return choices
	}
	choices = append(choices, v.tableNames()...)
	for _, keyword := range keywords {
		if word != strings.ToLower(word) {
			keyword = strings.ToUpper(keyword)
		}
		if word[0] != '"' {
			choices = append(choices, keyword)
		}
	}
	return choices
}

func (v Vocabulary) tableNames() (names []string) {
	for _, t := range v.Tables {
		names = append(names, quoteIfNeeded(t.Name))
	}
	return names
}

func columnsOf(t Table) []string {
	names := []string{"_node"}
	for _, c := range t.Columns {
		names = append(names, quoteIfNeeded(c))
	}
	return names
}

// named returns the tables that the statement mentions on either side of the cursor, by their folded names and aliases.
func (v Vocabulary) named(earlier []string, after string) map[string]Table {
	tokens := append(slices.Clone(earlier), ",")
	for _, token := range sqltree.Tokens(after) {
		if token == ";" {
			break
		}
		tokens = append(tokens, token)
	}
	tokens = slices.DeleteFunc(tokens, func(token string) bool { return sqltree.Same(token, "as") })
	named := map[string]Table{}
	for i, token := range tokens {
		for _, t := range v.Tables {
			if !sqltree.Same(t.Name, Unquote(token)) {
				continue
			}
			named[sqltree.Fold(t.Name)] = t
			alias := tokens[i+1:]
			if len(alias) > 0 && alias[0] == "[" { // a stream's window
				alias = alias[slices.Index(alias, "]")+1:]
			}
			if len(alias) > 0 {
				named[sqltree.Fold(Unquote(alias[0]))] = t
			}
		}
	}
	return named
}

// inFrom reports whether the tokens end in the list of a FROM.
func inFrom(tokens []string) bool {
	depth := 0
	for _, token := range slices.Backward(tokens) {
		token = sqltree.Fold(token)
		switch {
		case token == ")":
			depth++
		case token == "(" && depth == 0:
			return false
		case token == "(":
			depth--
		case depth == 0 && slices.Contains([]string{"from", "select", "by", "where", "having"}, token):
			return token == "from"
		}
	}
	return false
}

// extend returns the word with all that its choices share, and whether that gains anything.
func extend(word string, choices []string) (string, bool) {
	if len(choices) == 0 {
		return word, false
	}
	shared := choices[0]
	for _, choice := range choices[1:] {
		for !strings.HasPrefix(sqltree.Fold(choice), sqltree.Fold(shared)) {
			_, size := utf8.DecodeLastRuneInString(shared)
			shared = shared[:len(shared)-size]
		}
	}
	return shared, len(choices) == 1 || len(Unquote(shared)) > len(Unquote(word))
}
