package sqlsplit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// join collects the leaves and predicates of one SELECT from its FROM and WHERE. Its
// methods return nil on meeting what they cannot take apart, and then it must be dropped.
type join struct {
	// builder makes the leaves, and the joins of nested SELECTs.
	builder  *builder
	columns  *columnIndex
	resolver *resolver
	secrecy  *secrecy

	leaves     []*leaf
	predicates []*predicate
	// conditionNames holds the folded names in the SELECT's WHERE, ON and USING.
	conditionNames map[string]bool
}

// takeJoin returns the join of a SELECT, or nil. With it come the scope of the
// SELECT's other clauses, and the terms of WHERE that the join does not apply.
func (b *builder) takeJoin(q *sqltree.Node) (j *join, sc *scope, rest []*sqltree.Node) {
	j = &join{builder: b, columns: b.columns, resolver: b.resolver, secrecy: b.secrecy, conditionNames: conditionNames(q)}
	sc = j.from(q.Get("from_table"))
	if sc == nil {
		return nil, nil, nil
	}
	sc = sc.within(q)
	return j, sc, j.where(q.Get("where_clause"), sc)
}

func conditionNames(q *sqltree.Node) map[string]bool {
	names := namesIn(q.Get("where_clause"))
	q.Get("from_table").Walk(func(item *sqltree.Node) bool {
		if item.Type() != "JOIN" {
			return false
		}
		maps.Copy(names, namesIn(item.With("left", nil).With("right", nil)))
		return true
	})
	return names
}

// from takes an item of FROM, and returns the names that it offers.
func (j *join) from(item *sqltree.Node) *scope {
	if item.Type() == "JOIN" {
		return j.fromJoin(item)
	}
	if sc := j.pullUp(item); sc != nil {
		return sc
	}
	_, sc := j.fromLeaf(item)
	return sc
}

// fromLeaf takes an item of FROM as one leaf.
func (j *join) fromLeaf(item *sqltree.Node) (*leaf, *scope) {
	if item.Get("sample") != nil {
		return nil, nil
	}
	var l *leaf
	switch {
	case sqltree.IsStored(item):
		l = j.builder.tableLeaf(item)
		j.leaves = append(j.leaves, l)
		return l, scopeOf(item.Alias(), fieldsOf(l))
	case item.Type() == "SUBQUERY":
		l = j.builder.blockLeaf(cmp.Or(item.Alias(), unnamed), item.Query())
	case item.Type() == "TABLE_FUNCTION" && !item.Contains(sqltree.IsStored):
		l = j.builder.blockLeaf(item.Get("function").Function(), sqltree.Select(item, sqltree.Star()))
	}
	if l == nil {
		return nil, nil
	}
	fields := j.resolver.nameFields(item, fieldsOf(l))
	if fields == nil {
		return nil, nil
	}
	j.leaves = append(j.leaves, l)
	return l, scopeOf(sqltree.FromName(item), fields)
}

// pullUp merges a derived table that only joins, filters and computes into this join.
// If it returns nil, the join is as it was.
func (j *join) pullUp(item *sqltree.Node) *scope {
	q := item.Query()
	if item.Type() != "SUBQUERY" || item.Get("sample") != nil || !sqltree.IsFlat(q) {
		return nil
	}
	if !q.Get("from_table").Contains(sqltree.IsStored) || j.builder.binder.Columns(q) == nil {
		return nil
	}
	inner, sc, rest := j.builder.takeJoin(q)
	if inner == nil || len(rest) > 0 {
		return nil
	}
	var fields []*field
	for _, expr := range q.Items("select_list") {
		if expr.Class() == "STAR" {
			fields = append(fields, sc.expand(expr)...)
		} else if value := j.resolver.resolve(expr.As(""), sc, 0); value != nil {
			fields = append(fields, &field{expr: value})
		}
	}
	// A select item that did not resolve leaves too few.
	fields = j.resolver.nameFields(item, fields)
	// A condition does not resolve through a computed field, so it would be left to the top.
	blocksCondition := func(f *field) bool { return !f.expr.IsColumn() && j.conditionNames[sqltree.Fold(f.name)] }
	if fields == nil || slices.ContainsFunc(fields, blocksCondition) {
		return nil
	}
	j.leaves = append(j.leaves, inner.leaves...)
	j.predicates = append(j.predicates, inner.predicates...)
	return scopeOf(item.Alias(), fields)
}

func (j *join) fromJoin(item *sqltree.Node) *scope {
	if !sqltree.IsPlainJoin(item) || item.Get("sample") != nil || item.Alias() != "" {
		return nil
	}
	var left, right *scope
	var inner *leaf
	first := len(j.leaves)
	kind := joinKind(item.Text("join_type"))
	switch kind {
	case innerJoin:
		left = j.from(item.Get("left"))
		right = j.from(item.Get("right"))
	case leftJoin, semiJoin, antiJoin:
		left = j.from(item.Get("left"))
		inner, right = j.fromLeaf(item.Get("right"))
	case "RIGHT":
		kind = leftJoin
		right = j.from(item.Get("right"))
		inner, left = j.fromLeaf(item.Get("left"))
	default:
		return nil
	}
	if left == nil || right == nil {
		return nil
	}
	sc, conditions := joinScopes(item, left, right)
	if sc == nil {
		return nil
	}
	for _, term := range sqltree.Conjuncts(item.Get("condition")) {
		resolved := j.resolver.resolve(term, sc, 0)
		if resolved == nil || j.secrecy.isWithheld(resolved) {
			return nil
		}
		conditions = append(conditions, resolved)
	}
	if inner == nil {
		for _, term := range conditions {
			j.filter(term, j.leaves[first])
		}
		return sc
	}
	j.attach(inner, kind, conditions, j.leaves[first])
	if sqltree.HidesRight(item) {
		return left
	}
	return sc
}

// attach makes l the inner side of a join. A condition on l alone filters it
// first. Any other stays in ON, where it removes no row of the kept side.
func (j *join) attach(l *leaf, kind joinKind, conditions []*sqltree.Node, kept *leaf) {
	l.attach = &attachment{kind: kind, exists: kind != leftJoin}
	for _, term := range conditions {
		others := without(j.columns.leavesIn(term), l)
		if len(others) == 0 {
			l.filters = append(l.filters, term)
			continue
		}
		l.attach.needs = including(l.attach.needs, others...)
		j.predicates = append(j.predicates, &predicate{expr: term, on: l, leaves: append(others, l), selectivity: 1})
	}
	if len(l.attach.needs) == 0 {
		l.attach.needs = []*leaf{kept}
	}
}

// where takes the terms of a WHERE that it can, and returns the rest.
func (j *join) where(clause *sqltree.Node, sc *scope) (rest []*sqltree.Node) {
	terms := sqltree.Conjuncts(clause)
	// A join, or a term that stays in the top, may be what keeps another from the rows on which it would fail.
	shielded := len(j.leaves) > 1 || slices.ContainsFunc(terms, func(term *sqltree.Node) bool { return j.resolver.resolve(term, sc, 0) == nil })
	for _, term := range terms {
		switch resolved := j.resolver.resolve(term, sc, 0); {
		case resolved == nil:
			if !j.subquery(term, sc) {
				rest = append(rest, term)
			}
		case shielded && isRisky(resolved) && len(j.columns.leavesIn(resolved)) == 1:
			j.filter(tolerant(resolved), j.leaves[0])
			rest = append(rest, term)
		case j.secrecy.isWithheld(resolved):
			if j.secrecy.worthCopying(j.columns.leavesIn(resolved)[0], resolved) {
				j.filter(resolved, j.leaves[0])
			}
			rest = append(rest, term)
		default:
			j.filter(resolved, j.leaves[0])
		}
	}
	return rest
}

// filter takes a resolved condition on the joined rows. One that reads no
// column goes to the leaf kept, which is never the inner side of a join.
func (j *join) filter(term *sqltree.Node, kept *leaf) {
	leaves := j.columns.leavesIn(term)
	if len(leaves) == 0 {
		leaves = []*leaf{kept}
	}
	if l := leaves[0]; len(leaves) == 1 && (l.attach == nil || rejectsNull(term)) {
		l.filters = append(l.filters, term)
		// On a padded side it must also run after padding.
		if l.attach == nil {
			return
		}
	}
	p := &predicate{expr: term, leaves: leaves, selectivity: j.builder.estimator.selectivity(term)}
	j.predicates = append(j.predicates, p)
	if len(leaves) == 1 {
		return
	}
	implied := impliedBy(term, j.columns)
	if len(implied) > 0 {
		// They have taken most of its share of the estimate.
		p.selectivity = 1 / float64(len(sqltree.Disjuncts(term)))
	}
	for _, weaker := range implied {
		j.filter(weaker, kept)
	}
}
