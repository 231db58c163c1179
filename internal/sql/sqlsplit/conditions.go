package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

var likeOperators = []string{"~~", "!~~", "~~*", "!~~*"}

// rejectsNull reports whether a condition is sure not to hold when all its columns are NULL.
func rejectsNull(term *sqltree.Node) bool {
	isValue := func(n *sqltree.Node) bool {
		return n.IsColumn() && !sqltree.IsValueFunction(n.Names()[0])
	}
	switch term.Type() {
	case "CONJUNCTION_AND":
		return slices.ContainsFunc(term.Items("children"), rejectsNull)
	case "CONJUNCTION_OR":
		return !slices.ContainsFunc(term.Items("children"), func(n *sqltree.Node) bool { return !rejectsNull(n) })
	case "COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_LESSTHAN", "COMPARE_GREATERTHAN", "COMPARE_LESSTHANOREQUALTO", "COMPARE_GREATERTHANOREQUALTO":
		return isValue(term.Get("left")) || isValue(term.Get("right"))
	case "COMPARE_BETWEEN":
		return isValue(term.Get("input"))
	case "COMPARE_IN", "COMPARE_NOT_IN", "OPERATOR_IS_NOT_NULL":
		return isValue(term.Items("children")[0])
	}
	return slices.Contains(likeOperators, term.Function()) && isValue(term.Args()[0])
}

// cannotFail reports whether a condition only compares columns as they are, so
// that it may run on rows that another condition would have kept from it.
func cannotFail(term *sqltree.Node) bool {
	return !term.Contains(func(n *sqltree.Node) bool {
		computes := n.Class() == "CAST" || n.Class() == "FUNCTION" && !slices.Contains(likeOperators, n.Function())
		return computes && !resolve.FromUTC(n).IsColumn() && n.Contains((*sqltree.Node).IsColumn)
	})
}

// fallibleFunctions fail on values that data commonly has.
var fallibleFunctions = []string{"ln", "log", "log10", "log2", "make_date", "make_timestamp", "sqrt", "strptime"}

// isRisky reports whether a condition divides by, casts or parses a column.
func isRisky(term *sqltree.Node) bool {
	return term.Contains(func(n *sqltree.Node) bool {
		switch args := n.Args(); {
		case slices.Contains([]string{"/", "//", "%"}, n.Function()) && len(args) == 2:
			return args[1].Contains((*sqltree.Node).IsColumn)
		case n.Class() == "CAST" && !n.Bool("try_cast"), slices.Contains(fallibleFunctions, n.Function()):
			return n.Contains((*sqltree.Node).IsColumn)
		}
		return false
	})
}

// tolerant returns a condition that drops only the rows for which term is surely not true.
func tolerant(term *sqltree.Node) *sqltree.Node {
	// The inner coalesce tells a NULL from a failure.
	return sqltree.Coalesce(sqltree.Try(sqltree.Coalesce(term, sqltree.Equal(sqltree.Int(0), sqltree.Int(1)))), sqltree.True())
}

// impliedBy returns conditions that follow from an OR and read fewer leaves: the
// terms that all its branches share, and for each leaf the OR of its own terms.
func impliedBy(or *sqltree.Node, columns *columnIndex) (implied []*sqltree.Node) {
	var branches [][]*sqltree.Node
	counts := map[string]int{}
	for _, branch := range sqltree.Disjuncts(or) {
		terms := slices.DeleteFunc(sqltree.Conjuncts(branch), func(n *sqltree.Node) bool { return !cannotFail(n) })
		seen := map[string]bool{}
		for _, term := range terms {
			if shape := sqltree.Shape(term); !seen[shape] {
				seen[shape] = true
				counts[shape]++
			}
		}
		branches = append(branches, terms)
	}
	if len(branches) < 2 {
		return nil
	}
	shared := func(term *sqltree.Node) bool { return counts[sqltree.Shape(term)] == len(branches) }
	for _, term := range branches[0] {
		if shared(term) {
			implied = append(implied, term)
		}
	}
	for _, l := range columns.leavesIn(or) {
		var own []*sqltree.Node
		for _, terms := range branches {
			terms = slices.DeleteFunc(slices.Clone(terms), func(term *sqltree.Node) bool {
				return shared(term) || !slices.Equal(columns.leavesIn(term), []*leaf{l})
			})
			if len(terms) > 0 {
				own = append(own, sqltree.And(terms...))
			}
		}
		if len(own) == len(branches) {
			implied = append(implied, sqltree.Or(own...))
		}
	}
	return implied
}
