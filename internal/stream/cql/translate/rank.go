package translate

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
)

// rank applies the SELECT's window function, if it has one. A condition on that must later bound its places.
func (s *selection) rank() {
	var call *sqltree.Node
	var place *scalar.Column
	var over func(n *sqltree.Node) *sqltree.Node
	over = func(n *sqltree.Node) *sqltree.Node {
		switch {
		case n.IsQuery():
			return n
		case n.Class() != "WINDOW":
			return n.Map(over)
		case n.Type() != "WINDOW_ROW_NUMBER" && n.Type() != "WINDOW_RANK" || len(n.Items("arg_orders")) > 0:
			s.Reject("the window function %s()", n.Text("function_name"))
			return n
		case call == nil:
			call, place = n.As(""), s.Add(scalar.Column{Origin: n, Type: vector.Bigint.Name})
		case !algebra.Same(call, n):
			s.Reject("two rankings in one SELECT")
		}
		return place.Ref().As(n.Alias())
	}
	s.rewrite(over)
	if call == nil || s.failed() {
		return
	}
	call = s.joinSubqueries(call)
	r := &algebra.Rank{Input: s.input, Partition: call.Items("partitions"), Limit: algebra.NoLimit, Ties: call.Type() == "WINDOW_RANK", Place: place}
	for _, term := range call.Items("orders") {
		r.Order = append(r.Order, algebra.SortOf(term, term.Get("expression")))
	}
	s.input = r
}

// modify applies DISTINCT and LIMIT, and returns the result.
func (s *selection) modify() relation {
	if s.failed() {
		return relation{}
	}
	if s.distinct {
		s.deduplicate()
	}
	if len(s.on) > 0 {
		s.input = &algebra.Rank{Input: s.input, Partition: s.on, Order: s.order, Limit: 1}
	}
	for _, m := range s.q.Items("modifiers") {
		if m.Type() != "DISTINCT_MODIFIER" && m.Type() != "ORDER_MODIFIER" {
			s.limit(m)
		}
	}
	return relation{s.input, s.list, s.order}
}

func (s *selection) deduplicate() {
	values := s.list.values()
	keys := algebra.Store(s.Context, values...)
	s.rewrite(func(n *sqltree.Node) *sqltree.Node {
		if i := slices.IndexFunc(values, func(value *sqltree.Node) bool { return algebra.Same(value, n) }); i >= 0 {
			return keys[i].Column.Ref()
		}
		return n
	})
	for _, term := range s.order {
		if !slices.ContainsFunc(keys, func(key algebra.Def) bool { return key.Column == s.Bare(term.Value) }) {
			s.Reject("DISTINCT with an ORDER BY of something else")
		}
	}
	s.input = algebra.Group(s.Context, s.input, keys, nil, true)
}

func (s *selection) limit(m *sqltree.Node) {
	// number is held to what every board's int has.
	number := func(n *sqltree.Node) int64 {
		i, ok := n.Integer()
		if !ok || i < 0 || int64(i) > 1<<31-1 || m.Text("limit_type") != "ROW_COUNT" {
			s.Reject("a LIMIT that is no plain number")
		}
		return int64(i)
	}
	r := &algebra.Rank{Input: s.input, Order: s.order, Limit: number(m.Get("limit"))}
	if offset := m.Get("offset"); offset != nil {
		r.Offset = number(offset)
		r.Limit += r.Offset
	}
	s.input = r
}
