package sqltree

import "slices"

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
		if n.Alias() == "" {
			n = n.without("alias")
		}
		if n.Class() != "" || n.Get("query_location") != nil {
			n = n.With("query_location", nil).With("query_location_length", nil)
		}
		return n.Map(strip)
	}
	return strip(n.As("")).JSON()
}

// IsText reports whether n is a string literal.
func IsText(n *Node) bool { return n.Text("literal", "kind") == "STRING" }

// Mentions reports whether a tree has a name by itself, with no dot before or after it.
func Mentions(tree *Node, name string) bool {
	return tree.Contains(func(n *Node) bool {
		names := n.Names()
		return len(names) == 1 && Same(names[0], name)
	})
}

// IsPlainStar reports whether n is * or t.*, with at most an EXCLUDE.
func IsPlainStar(n *Node) bool {
	return n.Class() == "STAR" && !n.Bool("columns") && n.Get("expr") == nil && n.Alias() == "" &&
		len(n.Items("replace_list"))+len(n.Items("rename_list")) == 0
}

// LambdaParameters returns the names that a lambda defines, and nil for any other node.
func LambdaParameters(n *Node) (names []string) {
	if n.Class() != "LAMBDA" {
		return nil
	}
	for ref := range n.Get("lhs").All() {
		if len(ref.Names()) == 1 {
			names = append(names, ref.Names()[0])
		}
	}
	return names
}

var valueFunctions = []string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}

// IsValueFunction reports whether DuckDB takes a folded word for a call, where no column has that name.
func IsValueFunction(word string) bool { return slices.Contains(valueFunctions, word) }

var idempotentAggregates = []string{"any_value", "bit_and", "bit_or", "bool_and", "bool_or", "max", "min"}

// IgnoresDuplicates reports whether a repeated row adds nothing to an aggregate call, even without DISTINCT.
func IgnoresDuplicates(call *Node) bool {
	return slices.Contains(idempotentAggregates, call.Function()) && len(call.Args()) == 1
}
