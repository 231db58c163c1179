package cql

import (
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/scalar"
)

// markClock returns a tree in which whatever read the clock reads the placeholder of the result's instant.
func markClock(e *scalar.Env, tree *sqltree.Node, tables catalog.Catalog) *sqltree.Node {
	declared := resolve.Declared(tree, tables)
	// An item such as current_date AS current_date does not declare the name to itself.
	isKeyword := func(n *sqltree.Node) bool {
		if len(n.Names()) != 1 {
			return false
		}
		name := sqltree.Fold(n.Names()[0])
		return sqltree.IsValueFunction(name) && (!declared[name] || sqltree.Same(n.Alias(), name))
	}
	return sqltree.Rewrite(tree, func(n *sqltree.Node) *sqltree.Node {
		if !isKeyword(n) && e.KindOf(n)&sqltree.Clock == 0 {
			return n
		}
		now := scalar.Placeholder(scalar.NowName, sqltree.TypeName("TIMESTAMPTZ"), n)
		switch args := n.Args(); {
		case n.Function() == "ago":
			return scalar.Infix(now, "-", sqltree.Cast(args[0], "INTERVAL")).As(n.Alias())
		case len(args) > 0:
			return n // age, of two times
		}
		switch typ := e.Types(n.As(""))[0]; typ {
		case vector.TimestampTZ.Name:
			return now.As(n.Alias())
		case "TIME":
			return scalar.Cast(scalar.Cast(now, vector.Timestamp.Name), typ).As(n.Alias())
		default:
			return scalar.Cast(now, typ).As(n.Alias())
		}
	})
}
