package translate

import (
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/cql/shape"
	"github.com/edged/edged/internal/stream/plan"
)

// filter applies the conditions of a clause. One that is EXISTS or IN, or the negation of that, becomes a join.
func (s *selection) filter(conditions []*sqltree.Node) {
	for _, condition := range conditions {
		test, kind := condition, plan.Semi
		if condition.Type() == "OPERATOR_NOT" {
			test, kind = condition.Items("children")[0], plan.Anti
		}
		switch form := test.Text("subquery_type"); {
		case s.failed():
			return
		case form == "EXISTS" || form == "ANY":
			s.semiJoin(kind, test)
		default:
			s.where(condition)
		}
	}
}

func (s *selection) where(condition *sqltree.Node) {
	condition = s.joinSubqueries(condition)
	if !s.failed() {
		s.input = algebra.Where(s.Context, s.input, condition)
	}
}

// semiJoin keeps the rows for which EXISTS or ANY is true, or for an anti join false.
func (s *selection) semiJoin(kind plan.JoinKind, test *sqltree.Node) {
	q, value := test.Query(), s.joinSubqueries(test.Get("child"))
	closed := s.isClosed(q)
	var other relation
	var on []*sqltree.Node
	if closed {
		other = s.translator.from(sqltree.Derived(q))
	} else {
		other, on = s.correlated(q)
	}
	if value != nil && len(other.columns) != 1 {
		s.Reject("IN over several columns")
	}
	if s.failed() {
		return
	}
	if value != nil {
		match := scalar.Compare(test.Text("comparison_type"), value, other.columns[0].value)
		switch {
		case kind == plan.Semi:
		case closed:
			s.where(s.Named("no side of NOT IN is NULL", s.joinSubqueries(isDecided(value, q))))
		default:
			// An unknown comparison keeps NOT IN from being true.
			match = sqltree.Coalesce(match, scalar.True())
		}
		on = append(on, match)
	}
	s.input = algebra.NewJoin(s.Context, kind, s.input, other.Rel, on...)
}

// isDecided returns the condition that no comparison of a value with a query's one column is NULL.
func isDecided(value, q *sqltree.Node) *sqltree.Node {
	rows := sqltree.Derived(q).As("list").With("column_name_alias", sqltree.Strings("item"))
	isNull := func(n *sqltree.Node) *sqltree.Node { return scalar.Operator("OPERATOR_IS_NULL", n) }
	// That is NULL if the query has no rows.
	hasNull := scalar.Subquery(sqltree.Select(rows, sqltree.Call("bool_or", isNull(sqltree.Column("item")))))
	return sqltree.Coalesce(scalar.Compare("COMPARE_LESSTHAN", hasNull, sqltree.IsNotNull(value)), scalar.True())
}

// correlated returns the rows of a subquery's FROM with its select list, and its conditions, which may read this SELECT's columns.
func (s *selection) correlated(q *sqltree.Node) (r relation, on []*sqltree.Node) {
	if !sqltree.IsFlat(q) || shape.CallsItself(s.Binder, q, sqltree.Aggregate|sqltree.Window) {
		s.Reject("a correlated subquery with more than FROM and WHERE")
	}
	from := s.translator.from(q.Get("from_table"))
	if s.failed() {
		return r, nil
	}
	inner := &selection{translator: s.translator, q: q, input: from.Rel, from: from.columns, outer: s.from}
	inner.resolveList()
	on = inner.conditions(q.Get("where_clause"), columnsFirst)
	if sqltree.List(append(inner.list.values(), on...)...).Contains((*sqltree.Node).IsQuery) {
		s.Reject("a subquery inside a correlated one")
	}
	return relation{Rel: from.Rel, columns: inner.list}, on
}

// joinSubqueries joins the one row of each subquery of an expression to the input, and returns the expression over their columns.
func (s *selection) joinSubqueries(n *sqltree.Node) *sqltree.Node {
	if n.Class() != "SUBQUERY" || s.failed() {
		return n.Map(s.joinSubqueries)
	}
	var one relation
	switch q := n.Query(); {
	case n.Text("subquery_type") == "ANY":
		s.Reject("IN or ANY inside an expression")
	case !s.isClosed(q):
		s.Reject("a correlated subquery inside an expression")
	case s.readsOnlyTables(q):
		one = s.table(sqltree.Derived(sqltree.Select(nil, n.As("subquery"))))
	case n.Text("subquery_type") == "SCALAR" && sqltree.IsFlat(q) && shape.CallsItself(s.Binder, q, sqltree.Aggregate):
		one = s.translator.from(sqltree.Derived(q))
	default:
		s.Reject("a subquery of a stream that is not one aggregate")
	}
	if s.failed() {
		return n
	}
	s.input = algebra.NewJoin(s.Context, plan.Inner, s.input, one.Rel)
	return one.columns[0].value.As(n.Alias())
}
