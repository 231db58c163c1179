// Package translate turns a SELECT into relational operators that work row by row.
//
// The query binds, so each name has one meaning. Wherever DuckDB's rules for finding that are
// subtle, and for any construct with no operator, it fails with [scalar.Unsupported].
package translate

import (
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
)

// relation is a query, or an item of FROM. Its Rel is nil once the translation has failed.
type relation struct {
	algebra.Rel
	columns scope
	order   []algebra.Sort
}

type translator struct{ *algebra.Context }

// Query returns the result of one that has no CTE, and the name of each column, which is "" if it is named after its text.
func Query(c *algebra.Context, q *sqltree.Node) (algebra.Result, []string) {
	r := translator{c}.query(q)
	var names []string
	for _, f := range r.columns {
		names = append(names, f.name)
	}
	return algebra.Result{Rel: r.Rel, Values: r.columns.values(), Order: r.order}, names
}

func (t translator) failed() bool { return t.Err() != nil }

func (t translator) query(q *sqltree.Node) relation {
	switch {
	case t.failed():
	case t.readsOnlyTables(q) && t.isClosed(q):
		return t.table(sqltree.Derived(q))
	case len(q.CTEs()) > 0:
		t.Reject("a recursive CTE")
	case q.Type() == "SELECT_NODE":
		return t.selectOf(q)
	case q.Text("setop_type") == "UNION":
		return t.union(q)
	default:
		t.Reject("%s", strings.ReplaceAll(q.Text("setop_type"), "_", " "))
	}
	return relation{}
}

func (t translator) union(q *sqltree.Node) relation {
	u := &algebra.Union{}
	var first relation
	for i, child := range q.Items("children") {
		r := t.query(child)
		if i == 0 {
			first = r
		}
		u.Inputs, u.Values = append(u.Inputs, r.Rel), append(u.Values, r.columns.values())
	}
	if t.failed() {
		return relation{}
	}
	s := &selection{translator: t, q: q, input: u}
	for i, typ := range t.Common(u.Values...) {
		u.Out = append(u.Out, t.Add(scalar.Column{Name: first.columns[i].name, Origin: u.Values[0][i], Type: typ}))
		s.list = append(s.list, field{name: first.columns[i].name, value: u.Out[i].Ref()})
	}
	s.from = s.list
	s.resolveModifiers()
	s.distinct = !q.Bool("setop_all")
	return s.modify()
}

// readsOnlyTables reports whether a part of the query is the same at every instant, while its tables are.
func (t translator) readsOnlyTables(n *sqltree.Node) bool {
	return !n.Contains(func(m *sqltree.Node) bool {
		_, isStream := t.StreamAt(m)
		return isStream || scalar.IsNow(m) || t.KindOf(m)&sqltree.Volatile != 0
	})
}

// isClosed reports whether a query reads no column of one around it.
func (t translator) isClosed(q *sqltree.Node) bool { return t.Columns(q) != nil }
