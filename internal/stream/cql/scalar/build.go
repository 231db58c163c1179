package scalar

import (
	"strconv"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/sql/vector"
)

// ours marks a node that the compiler has made, and not the user. DuckDB passes over the field.
const ours = "edged_ours"

func mark(n *sqltree.Node) *sqltree.Node { return n.With(ours, sqltree.String("true")) }

// IsOurs reports whether the compiler has made a node. Such a constant is no secret, and such a cast cannot fail.
func IsOurs(n *sqltree.Node) bool { return n.Bool(ours) }

// Int returns an integer.
func Int(i int64) *sqltree.Node {
	n := sqltree.Int(0)
	return mark(n.With("literal", n.Get("literal").With("text", sqltree.String(strconv.FormatInt(i, 10)))))
}

// True returns that BOOLEAN.
func True() *sqltree.Node {
	n := sqltree.Null()
	return mark(n.With("literal", n.Get("literal").With("kind", sqltree.String("BOOLEAN")).With("text", sqltree.String("true"))))
}

// Text returns a string.
func Text(s string) *sqltree.Node { return mark(sqltree.Text(s)) }

// Cast returns a value as a type that is not nested.
func Cast(value *sqltree.Node, typ string) *sqltree.Node {
	name := sqltree.TypeName(typ)
	switch t := sqltype.Of(typ); {
	case t.Is(sqltype.Decimal):
		name = sqltree.TypeName(sqltype.Decimal, sqltree.Int(t.Size), sqltree.Int(t.Scale))
	case t.Is(sqltype.Null):
		return value
	case typ == vector.TimestampTZ.Name:
		name = sqltree.TypeName("TIMESTAMPTZ")
	case typ == "TIME WITH TIME ZONE":
		name = sqltree.TypeName("TIMETZ")
	}
	return mark(sqltree.CastTo(value.As(""), name))
}

// Case returns one value if a condition holds, and else another.
func Case(condition, then, otherwise *sqltree.Node) *sqltree.Node {
	check := (*sqltree.Node)(nil).With("when_expr", condition).With("then_expr", then)
	return node("CASE", "CASE_EXPR").With("case_checks", sqltree.List(check)).With("else_expr", otherwise)
}

// Operator returns one of a type such as OPERATOR_NOT.
func Operator(typ string, operands ...*sqltree.Node) *sqltree.Node {
	return node("OPERATOR", typ).With("children", sqltree.List(operands...))
}

// Compare returns a comparison of a type such as COMPARE_LESSTHAN.
func Compare(typ string, left, right *sqltree.Node) *sqltree.Node {
	return node("COMPARISON", typ).With("left", left).With("right", right)
}

// Infix returns the call of an operator such as +.
func Infix(left *sqltree.Node, operator string, right *sqltree.Node) *sqltree.Node {
	return sqltree.Call(operator, left, right).With("is_operator", sqltree.Boolean(true))
}

// Subquery returns the one value of a query.
func Subquery(query *sqltree.Node) *sqltree.Node {
	return node("SUBQUERY", "SUBQUERY").With("subquery_type", sqltree.String("SCALAR")).With("comparison_type", sqltree.String("INVALID")).WithQuery(query)
}

func fieldOf(value *sqltree.Node, field string) *sqltree.Node {
	if value.IsColumn() {
		return sqltree.Column(append(value.Names(), field)...)
	}
	return Operator("STRUCT_EXTRACT", value, sqltree.Text(field))
}

func node(class, typ string) *sqltree.Node {
	return (*sqltree.Node)(nil).With("class", sqltree.String(class)).With("type", sqltree.String(typ))
}

// The fields that mark a value which is known only once a result is. The binder takes it for a NULL of its type.
const placeholderField = "edged_placeholder"

// Placeholder returns what stands in a syntax tree for a named value, such as now(), in the place of a node.
func Placeholder(name string, typ, at *sqltree.Node) *sqltree.Node {
	return sqltree.CastTo(sqltree.Null(), typ).With(placeholderField, sqltree.String(name)).
		With(startField, at.Get(startField)).With(lengthField, at.Get(lengthField))
}

// StandsFor returns the name of a [Placeholder], and "" for any other node.
func StandsFor(n *sqltree.Node) string { return n.Text(placeholderField) }

// IsNow reports whether a node is the placeholder of the result's instant.
func IsNow(n *sqltree.Node) bool { return StandsFor(n) == NowName }

// NowName is the name of that placeholder.
const NowName = "now()"

// NowAt returns the expression that reads the instant, where its placeholder stands.
func (e *Env) NowAt(at *sqltree.Node) *sqltree.Node {
	return e.Now.Ref().With(startField, at.Get(startField)).As(at.Alias())
}
