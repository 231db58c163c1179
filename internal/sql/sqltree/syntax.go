package sqltree

import (
	"strconv"
	"strings"
)

// Class returns the class of an expression, such as "FUNCTION", and "" for any
// other node.
func (n *Node) Class() string { return n.Text("class") }

// Type returns the type of an expression, a query or an item of FROM.
func (n *Node) Type() string { return n.Text("type") }

// Alias returns the name that AS gives to an expression or an item of FROM.
func (n *Node) Alias() string { return n.Text("alias") }

// As returns the node under an alias.
func (n *Node) As(alias string) *Node { return n.With("alias", String(alias)) }

// IsQuery reports whether n is a whole query: a SELECT, a set operation and so on.
func (n *Node) IsQuery() bool { return n.Get("cte_map") != nil }

// IsTable reports whether n names a table or a CTE in FROM.
func (n *Node) IsTable() bool { return n.Type() == "BASE_TABLE" }

// IsColumn reports whether n is a name in an expression.
func (n *Node) IsColumn() bool { return n.Class() == "COLUMN_REF" }

// Names returns the dotted parts of a name in an expression.
func (n *Node) Names() []string { return n.Texts("column_names") }

// Function returns the folded name of a called function, and "" for any other node.
func (n *Node) Function() string {
	if n.Class() != "FUNCTION" {
		return ""
	}
	return Fold(n.Text("function_name"))
}

// Args returns the arguments of a call.
func (n *Node) Args() []*Node {
	var args []*Node
	for _, arg := range n.Items("arguments") {
		args = append(args, arg.Get("expression"))
	}
	return args
}

// WithArgs returns the call with other arguments, none of them named.
func (n *Node) WithArgs(args ...*Node) *Node {
	list := List()
	for _, arg := range args {
		list.vals = append(list.vals, object().With("name", String("")).With("expression", arg))
	}
	return n.With("arguments", list)
}

// Integer returns the value of an integer literal.
func (n *Node) Integer() (int, bool) {
	i, err := strconv.Atoi(n.Text("literal", "text"))
	return i, err == nil && n.Text("literal", "kind") == "INTEGER"
}

// Position returns the byte offset of the node in its query's text, or -1.
func (n *Node) Position() int {
	if i, err := strconv.Atoi(n.Text("query_location")); err == nil {
		return i
	}
	return -1
}

// Conjuncts returns the terms of an AND, or a condition that is none by itself.
func Conjuncts(n *Node) []*Node { return terms(n, "CONJUNCTION_AND") }

// Disjuncts returns the terms of an OR, or a condition that is none by itself.
func Disjuncts(n *Node) []*Node { return terms(n, "CONJUNCTION_OR") }

func terms(n *Node, typ string) []*Node {
	if n == nil {
		return nil
	}
	if n.Type() != typ {
		return []*Node{n}
	}
	var out []*Node
	for _, child := range n.Items("children") {
		out = append(out, terms(child, typ)...)
	}
	return out
}

// Shape returns a key that two expressions share if they are written alike,
// wherever they stand and whatever they are called.
func Shape(n *Node) string {
	var strip func(*Node) *Node
	strip = func(n *Node) *Node {
		if n.IsColumn() {
			return String(Fold(Strings(n.Names()...).JSON()))
		}
		if n.Class() != "" || n.Get("query_location") != nil {
			n = n.With("query_location", nil).With("query_location_length", nil)
		}
		return n.Map(strip)
	}
	return strip(n.As("")).JSON()
}

// Fold returns a name as DuckDB compares it: with ASCII letters in lower case.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// Same reports whether two names are the same to DuckDB.
func Same(a, b string) bool { return len(a) == len(b) && Fold(a) == Fold(b) }

// Ident returns a name as SQL text.
func Ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal returns a string as SQL text.
func Literal(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
