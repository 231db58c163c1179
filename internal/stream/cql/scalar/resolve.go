package scalar

import (
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Resolver replaces the names in an expression of a syntax tree. It leaves the queries inside it alone.
type Resolver struct {
	*Env
	// Find returns what a dotted name stands for, or nil. inAggregate says that it is in an aggregate's call.
	Find func(names []string, inAggregate bool) *sqltree.Node
}

// Resolve returns the expression, or else why no program can work it out.
func (r Resolver) Resolve(n *sqltree.Node) (resolved *sqltree.Node, why Unsupported) {
	var visit func(n *sqltree.Node, parameters []string, inAggregate bool) *sqltree.Node
	visit = func(n *sqltree.Node, parameters []string, inAggregate bool) *sqltree.Node {
		if why == "" {
			why = r.obstacle(n)
		}
		switch {
		case why != "" || n.IsQuery() || n.Class() == "TYPE":
			return n
		case IsNow(n):
			return r.NowAt(n)
		case n.IsColumn() && sqltree.ContainsName(parameters, n.Names()[0]):
			return n
		case n.IsColumn():
			found := r.Find(n.Names(), inAggregate)
			if found == nil {
				why = Unsupported("the name " + strings.Join(n.Names(), ".") + ", which is no column of its own SELECT")
				return n
			}
			return found.As(n.Alias())
		case isLambda(n):
			parameters = slices.Concat(parameters, sqltree.LambdaParameters(n))
		}
		inAggregate = inAggregate || r.KindOf(n) == sqltree.Aggregate
		return placed(n.Map(func(child *sqltree.Node) *sqltree.Node { return visit(child, parameters, inAggregate) }), n)
	}
	return visit(n.As(""), nil, false), why
}

// isLambda tells one from JSON's arrow, which parses alike.
func isLambda(n *sqltree.Node) bool {
	return n.Class() == "LAMBDA" && n.Text("syntax_type") == "LAMBDA_KEYWORD"
}

var (
	isInputName = regexp.MustCompile(`(?i)^(c\d+|` + Prefix + `.*)$`).MatchString
	// namingFunctions make use of the name of a column that they are given.
	namingFunctions = []string{"alias", "struct_pack", "struct_insert", "struct_update", "union_value"}
)

// obstacle says why no program can have a node, or is "".
func (r Resolver) obstacle(n *sqltree.Node) Unsupported {
	isUnnamed := func(arg *sqltree.Node) bool { return arg.Text("name") == "" && arg.Get("expression").IsColumn() }
	switch {
	case n.Class() == "STAR":
		return "a * or COLUMNS inside an expression"
	case n.Class() == "POSITIONAL_REFERENCE":
		return "a column's position"
	case n.Class() == "COLLATE":
		return "COLLATE"
	case isLambda(n) && slices.ContainsFunc(sqltree.LambdaParameters(n), isInputName):
		return "a lambda's parameter that is named like a program's input"
	case r.KindOf(n)&(sqltree.Unnest|sqltree.Volatile|sqltree.Opaque) != 0,
		slices.Contains(namingFunctions, n.Function()) && slices.ContainsFunc(n.Items("arguments"), isUnnamed):
		return Unsupported(n.Function() + "()")
	}
	return ""
}

// Field returns the expression that reads a path of fields from a value, or nil if that is no column.
func Field(value *sqltree.Node, path []string) *sqltree.Node {
	switch {
	case len(path) == 0:
		return value
	case !value.IsColumn():
		return nil
	}
	return sqltree.Column(append(value.Names(), path...)...)
}
