package scalar

import (
	"math"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// The fields in which a node has its place in the query's text. Two nodes that differ only in them have one shape.
const (
	startField  = "query_location"
	lengthField = "query_location_length"
)

// place returns the bytes of the query's text that a node was parsed from. It reports false for one that the compiler has made.
func place(n *sqltree.Node) (from, to int, ok bool) {
	length, _ := strconv.Atoi(n.Text(lengthField)) // a node that has no place has no length
	return n.Position(), n.Position() + length, n.Position() >= 0
}

// placed returns an expression at the place of the tree that it was made from, with all that tree's operands.
// The place holds nothing else of the query, since the words may go where only this expression may.
func placed(n, tree *sqltree.Node) *sqltree.Node {
	if n.Class() == "" || n.Class() == "CONSTANT" {
		return n
	}
	first, last := math.MaxInt, 0
	tree.Walk(func(m *sqltree.Node) bool {
		if from, to, ok := place(m); ok {
			first, last = min(first, from), max(last, to)
		}
		return !m.IsQuery()
	})
	if last == 0 {
		return n
	}
	return n.With(startField, sqltree.Number(first)).With(lengthField, sqltree.Number(last-first))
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
	if from, to, ok := place(n); ok && to <= len(e.text) {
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
