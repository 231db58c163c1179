package algebra

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/scalar"
)

// Checks gathers the expressions over one relation's row that may fail, and that a query works out for every row.
type Checks struct {
	*Context
	// Own returns an expression over that relation's columns, or nil if it reads anything else.
	Own    func(*sqltree.Node) *sqltree.Node
	Values []*sqltree.Node
}

// Visit notes the largest such parts of a tree. sure says that the tree itself is worked out for every row.
func (c *Checks) Visit(n *sqltree.Node, sure bool) {
	if n == nil || n.IsQuery() || n.Class() == "TYPE" || n.Class() == "LAMBDA" {
		return
	}
	if n.Class() != "" {
		if value := c.Own(n); value != nil {
			isNew := !slices.ContainsFunc(c.Values, func(v *sqltree.Node) bool { return sqltree.Shape(v) == sqltree.Shape(value) })
			if sure && isNew && len(c.Reads(value)) > 0 && n.Contains(isUsersCall) {
				c.Values = append(c.Values, value)
			}
			return
		}
	}
	switch {
	case c.KindOf(n)&(sqltree.Aggregate|sqltree.Window) != 0:
		// DuckDB works out their arguments first, even for the rows that a FILTER rejects.
		sure = true
	case n.Class() == "CASE" || n.Class() == "CONJUNCTION" || n.Type() == "OPERATOR_COALESCE" || n.Type() == "OPERATOR_TRY" || c.KindOf(n)&sqltree.Opaque != 0:
		sure = false
	}
	n.Map(func(child *sqltree.Node) *sqltree.Node {
		c.Visit(child, sure)
		return child
	})
}

// isUsersCall reports whether a node is a call or a cast that the user wrote.
func isUsersCall(n *sqltree.Node) bool {
	return (n.Class() == "FUNCTION" || n.Class() == "CAST") && n.Position() >= 0 && !scalar.IsOurs(n)
}

// checked leaves out the rows of a join's left input on which its conditions fail. They would otherwise pass for rows with no match.
func checked(c *Context, left Rel, on []*sqltree.Node) Rel {
	isOwn := func(n *sqltree.Node) bool { return c.Within(n, left.Columns()) }
	checks := Checks{Context: c, Own: func(n *sqltree.Node) *sqltree.Node {
		if !isOwn(n) {
			return nil
		}
		return n
	}}
	for _, condition := range on {
		// A key is worked out before the join in any case.
		if condition.Type() != "COMPARE_EQUAL" && !isOwn(condition) {
			checks.Visit(condition, true)
		}
	}
	own := keep(on, isOwn)
	for _, value := range checks.Values {
		if len(own) > 0 {
			value = c.Named(c.Words(value), scalar.Case(sqltree.And(own...), value, sqltree.Null()))
		}
		left = Where(c, left, scalar.Check(value))
	}
	return left
}
