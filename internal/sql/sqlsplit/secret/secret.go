// Package secret finds the literals of a query that some member may not see.
//
// In `patient = 4711`, the number is as telling as the column. So a literal or a
// parameter takes the label of each column that it is compared with: the column's
// own and its table's, on every shard, by the strictest of the replicas. It is a
// secret if some member falls short of that label, and such a member is barred from it.
//
// To compare is to meet in a comparison, in IN or LIKE, or in a function of several
// arguments such as contains. Arithmetic alone, as in sum(cost * 1.2), does not count.
// Literals and columns are followed through aliases, derived tables, CTEs, VALUES,
// set operations and USING. Over a single table, `_node = 'name'` or `_node IN (…)`
// counts only the labels of the shards that it names.
//
// No plan depends on a secret's value. One does depend on the number of literals,
// and on whether two subqueries are written exactly alike.
package secret

import (
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// field numbers a secret in the tree. DuckDB passes over it. No two have the same
// number, so no rule finds two secrets alike, and their values cannot shape a plan.
const field = "edged_secret"

// Literals is the secrets of one query.
type Literals struct {
	// barred has the members that are barred from each, by its number.
	barred []Members
}

// Find returns a query from package resolve with its secrets numbered, and those secrets.
func Find(query *sqltree.Node, tables catalog.Catalog, members []privacy.Member) (*sqltree.Node, Literals) {
	var found Literals
	restricted := func(t *catalog.Table) bool { return t.Guarded() || len(ShortOf(members, t.Parts)) > 0 }
	if !slices.ContainsFunc(resolve.Tables(query, tables), restricted) {
		return query, found
	}
	t := tracer{tables: tables, members: members, barred: map[*sqltree.Node]Members{}}
	t.query(query, nil)
	numbered := sqltree.Rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		if len(t.barred[n]) == 0 {
			return n
		}
		found.barred = append(found.barred, t.barred[n])
		return n.With(field, sqltree.String(strconv.Itoa(len(found.barred)-1)))
	})
	return numbered, found
}

// BarredFrom returns the members that may not see some secret in a part of the query.
func (l Literals) BarredFrom(tree *sqltree.Node) (barred Members) {
	if len(l.barred) == 0 {
		return nil
	}
	for n := range tree.All() {
		if i, err := strconv.Atoi(n.Text(field)); err == nil {
			barred = barred.With(l.barred[i])
		}
	}
	return barred
}

// BarredFromAny returns the members that may not see some secret in the whole query.
func (l Literals) BarredFromAny() (barred Members) {
	for _, more := range l.barred {
		barred = barred.With(more)
	}
	return barred
}

// Is reports whether a node is a secret.
func Is(n *sqltree.Node) bool { return n.Get(field) != nil }

// Shape is [sqltree.Shape], but secrets of one value are alike. It is for the cases in
// which DuckDB needs two subqueries that are written alike to stay so.
func Shape(tree *sqltree.Node) string {
	return sqltree.Shape(sqltree.Rewrite(tree, func(n *sqltree.Node) *sqltree.Node {
		if n.Class() == "CONSTANT" {
			return n.With(field, nil)
		}
		return n
	}))
}
