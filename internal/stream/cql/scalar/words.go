package scalar

import (
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// The fields in which a node has its place in the query's text. Two nodes that differ only in them have one shape.
const (
	startField  = "query_location"
	lengthField = "query_location_length"
)

// extent returns the bytes of the query's text that a tree was parsed from. It reports false for one that the compiler has made.
func extent(tree *sqltree.Node) (from, to int, ok bool) {
	for n := range tree.All() {
		at := n.Position()
		length, _ := strconv.Atoi(n.Text(lengthField)) // a node that has no place has no length
		if at < 0 {
			continue
		}
		if !ok {
			from, ok = at, true
		}
		from, to = min(from, at), max(to, at+length)
	}
	return from, to, ok
}

// placed returns an expression at the place of the tree that it was made from, with all that tree's operands.
func placed(n, tree *sqltree.Node) *sqltree.Node {
	from, to, ok := extent(tree)
	if !ok || n.Class() == "" || n.Class() == "CONSTANT" {
		return n
	}
	return n.With(startField, sqltree.Number(from)).With(lengthField, sqltree.Number(to-from))
}

// Named returns an expression that is called by some words.
func (e *Env) Named(words string, value *sqltree.Node) *sqltree.Node {
	return e.Define(e.Add(Column{Name: words}), value).Ref()
}

// Words returns an expression as the user wrote it, or would write it.
func (e *Env) Words(n *sqltree.Node) string {
	switch c := e.named(n); {
	case c != nil && c.Name != "":
		return strings.Join(append([]string{c.Name}, n.Names()[1:]...), ".")
	case c != nil:
		return e.Words(c.Origin)
	case n.Class() == "CAST" && IsOurs(n):
		return e.Words(n.Get("child"))
	}
	if from, to, ok := extent(n); ok && n.Position() >= 0 && to <= len(e.text) {
		return tidy(e.text[from:to])
	}
	e.print(n)
	return e.spell(n, func(c *Column) string { return e.Words(c.Ref()) })
}

// tidy returns a part of a query on one line, without its comments, and with any brackets that its ends have cut off.
func tidy(text string) string {
	var b strings.Builder
	depth, missing, end := 0, 0, 0
	for at, token := range sqltree.Tokens(text) {
		if at > end {
			b.WriteByte(' ')
		}
		b.WriteString(token)
		end = at + len(token)
		switch {
		case token == "(":
			depth++
		case token == ")" && depth == 0:
			missing++
		case token == ")":
			depth--
		}
	}
	return strings.Repeat("(", missing) + b.String() + strings.Repeat(")", depth)
}
