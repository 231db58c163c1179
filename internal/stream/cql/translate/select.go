package translate

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
)

// selection is a SELECT, whose clauses are applied to its input one by one.
type selection struct {
	translator
	q     *sqltree.Node
	input algebra.Rel
	// from has the columns of FROM, and outer those of the SELECT around it, if it may read them.
	from, outer scope
	// aliases are the items of the select list that have one.
	aliases scope

	// The clauses, with their names resolved.
	list                      scope
	keys, having, qualify, on []*sqltree.Node
	order                     []algebra.Sort
	distinct                  bool
}

func (t translator) selectOf(q *sqltree.Node) relation {
	from := t.from(q.Get("from_table"))
	if q.Get("sample") != nil {
		t.Reject("USING SAMPLE")
	}
	if t.failed() {
		return relation{}
	}
	s := &selection{translator: t, q: q, input: from.Rel, from: from.columns}
	s.resolveList()
	s.filter(s.conditions(q.Get("where_clause"), columnsFirst))
	s.resolveKeys()
	s.having, s.qualify = s.conditions(q.Get("having"), keysFirst), s.conditions(q.Get("qualify"), keysFirst)
	s.resolveModifiers()
	switch {
	case t.failed():
		return relation{}
	case s.isGrouped():
		s.group()
		s.filter(s.having)
	case s.order == nil && !s.distinct:
		// DuckDB keeps the order of a subquery.
		s.order = from.order
	}
	s.rank()
	s.filter(s.qualify)
	s.rewrite(s.joinSubqueries)
	return s.modify()
}

// rewrite changes each expression that is worked out after WHERE and GROUP BY.
func (s *selection) rewrite(f func(*sqltree.Node) *sqltree.Node) {
	for i := range s.list {
		s.list[i].value = f(s.list[i].value)
	}
	for i := range s.order {
		s.order[i].Value = f(s.order[i].Value)
	}
	for _, exprs := range [][]*sqltree.Node{s.having, s.qualify, s.on} {
		for i := range exprs {
			exprs[i] = f(exprs[i])
		}
	}
}

// precedence says what a name means that is both a column's and an alias.
type precedence int

const (
	columnsFirst precedence = iota
	// keysFirst takes the alias, unless the column can be read there.
	keysFirst
	// neitherFirst takes such a name only if both mean the same.
	neitherFirst
)

func (s *selection) resolve(n *sqltree.Node, p precedence) *sqltree.Node {
	resolved, why := scalar.Resolver{Env: s.Env, Find: func(names []string, inAggregate bool) *sqltree.Node {
		if inAggregate {
			return s.find(names, columnsFirst)
		}
		return s.find(names, p)
	}}.Resolve(n)
	if why != "" {
		s.Fail(why)
	}
	return resolved
}

func (s *selection) find(names []string, p precedence) *sqltree.Node {
	column, alias := s.from.find(names), s.aliases.find(names)
	switch {
	case column == nil && alias == nil:
		if len(names) > 1 && s.outer.find(names) == nil {
			return s.from.findField(names)
		}
		return s.outer.find(names)
	case column == nil:
		return alias
	case alias == nil || p == columnsFirst || algebra.Same(column, alias):
		return column
	case s.isGrouped() && s.keyOf(column) < 0:
		return alias
	case p == keysFirst:
		return column
	}
	return nil
}

func (s *selection) conditions(clause *sqltree.Node, p precedence) (conditions []*sqltree.Node) {
	for _, term := range sqltree.Conjuncts(clause) {
		conditions = append(conditions, s.resolve(term, p))
	}
	return conditions
}

func (s *selection) resolveList() {
	for _, item := range s.q.Items("select_list") {
		if item.Class() == "STAR" {
			s.list = append(s.list, s.expand(item)...)
			continue
		}
		f := field{name: sqltree.ItemName(item), value: s.resolve(item, columnsFirst)}
		s.list = append(s.list, f)
		if item.Alias() != "" {
			if s.aliases.index(f.name) >= 0 {
				s.Reject("two columns with the alias %s", f.name)
			}
			s.aliases = append(s.aliases, f)
		}
	}
}

func (s *selection) expand(star *sqltree.Node) scope {
	columns := s.from.star(star)
	if !sqltree.IsPlainStar(star.With("replace_list", nil)) || len(columns) == 0 {
		s.Reject("COLUMNS, or a * that renames")
	}
	for _, entry := range star.Items("replace_list") {
		if i := columns.index(entry.Text("key")); i >= 0 {
			columns[i].value = s.resolve(entry.Get("value"), columnsFirst)
		}
	}
	return columns
}

// position returns the select item that an integer stands for, or nil for any other expression.
func (s *selection) position(n *sqltree.Node) *sqltree.Node {
	if i, ok := n.Integer(); ok && i >= 1 && i <= len(s.list) {
		return s.list[i-1].value
	}
	return nil
}

// resolveTerm resolves one of ORDER BY or DISTINCT ON, in which a name by itself is first a select item's.
func (s *selection) resolveTerm(n *sqltree.Node) *sqltree.Node {
	if value := s.position(n); value != nil {
		return value
	}
	var named []*sqltree.Node
	for _, f := range s.list {
		if len(n.Names()) == 1 && sqltree.Same(f.name, n.Names()[0]) {
			named = append(named, f.value)
		}
	}
	if len(slices.CompactFunc(named, algebra.Same)) > 1 {
		s.Reject("sorting by %s, which names two columns", n.Names()[0])
	}
	if len(named) > 0 {
		return named[0]
	}
	return s.resolve(n, neitherFirst)
}

func (s *selection) resolveModifiers() {
	for _, m := range s.q.Items("modifiers") {
		s.distinct = s.distinct || sqltree.IsPlainDistinct(m)
		for _, target := range m.Items("distinct_on_targets") {
			s.on = append(s.on, s.resolveTerm(target))
		}
		for _, term := range m.Items("orders") {
			values := s.list.values()
			if !sqltree.OrdersByAll(m) {
				values = []*sqltree.Node{s.resolveTerm(term.Get("expression"))}
			}
			for _, value := range values {
				s.order = append(s.order, algebra.SortOf(term, value))
			}
		}
	}
}
