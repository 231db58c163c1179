package sqltree

import "strconv"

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

// Query returns the query inside a subquery expression or a derived table.
func (n *Node) Query() *Node { return n.Get("subquery", "node") }

// WithQuery returns the subquery expression or derived table around another query.
func (n *Node) WithQuery(query *Node) *Node {
	return n.With("subquery", object().With("node", query))
}

// CTEs returns the entries of a query's WITH, each a "key" and a "value".
func (n *Node) CTEs() []*Node { return n.Items("cte_map", "map") }

// WithCTEs returns the query with other entries in its WITH.
func (n *Node) WithCTEs(entries ...*Node) *Node {
	return n.With("cte_map", object().With("map", List(entries...)))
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
