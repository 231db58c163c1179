package translate

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/cql/shape"
)

func (s *selection) isGrouped() bool {
	return sqltree.IsGrouped(s.q) || shape.CallsItself(s.Binder, s.q, sqltree.Aggregate)
}

func (s *selection) keyOf(n *sqltree.Node) int {
	return slices.IndexFunc(s.keys, func(key *sqltree.Node) bool { return key.Type() == n.Type() && algebra.Same(key, n) })
}

// has reports whether an expression has a node for which a test holds, other than in its subqueries.
func has(expr *sqltree.Node, test func(*sqltree.Node) bool) (found bool) {
	expr.Walk(func(n *sqltree.Node) bool {
		found = found || test(n)
		return !n.IsQuery()
	})
	return found
}

func (s *selection) resolveKeys() {
	add := func(key *sqltree.Node) {
		if s.keyOf(key) < 0 {
			s.keys = append(s.keys, key)
		}
	}
	if len(s.q.Items("group_sets")) > 1 {
		s.Reject("ROLLUP, CUBE or GROUPING SETS")
	}
	for _, n := range s.q.Items("group_expressions") {
		if value := s.position(n); value != nil {
			add(value)
		} else {
			add(s.resolve(n, columnsFirst))
		}
	}
	if !sqltree.GroupsByAll(s.q) {
		return
	}
	for _, f := range s.list {
		if !has(f.value, func(n *sqltree.Node) bool { return s.KindOf(n)&(sqltree.Aggregate|sqltree.Window) != 0 }) &&
			has(f.value, func(n *sqltree.Node) bool { return n.IsColumn() && s.Bare(n) != s.Now }) {
			add(f.value)
		}
	}
	if len(s.keys) == 0 && !shape.CallsItself(s.Binder, s.q, sqltree.Aggregate) {
		s.Reject("GROUP BY ALL with nothing to group")
	}
}

// group applies GROUP BY, and has the later clauses read its columns.
func (s *selection) group() {
	values := make([]*sqltree.Node, len(s.keys))
	for i, key := range s.keys {
		values[i] = s.joinSubqueries(key)
	}
	keys := algebra.Store(s.Context, values...)
	var calls algebra.Calls
	var over func(n *sqltree.Node) *sqltree.Node
	over = func(n *sqltree.Node) *sqltree.Node {
		switch i := s.keyOf(n); {
		case n.IsQuery() || s.failed():
			return n
		case i >= 0 && n.Class() != "CONSTANT":
			return keys[i].Column.Ref().As(n.Alias())
		case s.KindOf(n) == sqltree.Aggregate:
			return s.aggregate(&calls, n).As(n.Alias())
		case n.Type() == "GROUPING_FUNCTION":
			s.Reject("GROUPING()")
		case n.IsColumn() && !s.Within(n, []*scalar.Column{s.Now}):
			s.Reject("%s, which is neither grouped nor aggregated", s.Words(n))
		}
		return n.Map(over)
	}
	s.rewrite(over)
	if !s.failed() {
		s.input = algebra.Group(s.Context, s.input, keys, calls, false)
	}
}

// aggregate adds the calls that make up one, and returns its value.
func (s *selection) aggregate(calls *algebra.Calls, call *sqltree.Node) *sqltree.Node {
	call = s.joinSubqueries(call.As(""))
	parts, ok := calls.Build(s.Context, call)
	if !ok {
		s.Reject("%s", s.Words(call))
		return call
	}
	return s.Define(s.Add(scalar.Column{Origin: call}), parts.Finish(scalar.Refs(parts.Columns()))).Ref()
}
