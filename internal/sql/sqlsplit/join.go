package sqlsplit

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/joinplan"
)

// join collects the leaves and predicates of one block. Its methods return nil
// or false on meeting what they cannot take apart, and then it must be dropped.
type join struct {
	*splitter
	leaves     []*leaf
	predicates []*predicate
	// conditions holds the folded names in the block's WHERE, ON and USING.
	conditions map[string]bool
}

func (s *splitter) newJoin(q *sqltree.Node) *join {
	j := &join{splitter: s, conditions: namesIn(q.Get("where_clause"))}
	q.Get("from_table").Walk(func(item *sqltree.Node) bool {
		if item.Type() == "JOIN" {
			for name := range namesIn(item.With("left", nil).With("right", nil)) {
				j.conditions[name] = true
			}
		}
		return item.Type() == "JOIN"
	})
	return j
}

// namesIn returns every folded word of the names in a tree's expressions and USING lists.
func namesIn(root *sqltree.Node) map[string]bool {
	names := map[string]bool{}
	for n := range root.All() {
		for _, name := range append(n.Names(), n.Texts("using_columns")...) {
			names[sqltree.Fold(name)] = true
		}
	}
	return names
}

// asRewrittenJoin is asJoin, with as much of the work as can be moved to the shards.
func (s *splitter) asRewrittenJoin(q *sqltree.Node) *draft {
	if d := s.asJoin(q); d != nil && s.fuse(d) && s.early(d) {
		return d
	}
	return nil
}

// asJoin splits a SELECT into leaves that may be joined in any order, and a top.
func (s *splitter) asJoin(q *sqltree.Node) *draft {
	if q.Type() != "SELECT_NODE" || len(q.CTEs()) > 0 || q.Get("sample") != nil || !q.Get("from_table").Contains(sqltree.IsStored) {
		return nil
	}
	j := s.newJoin(q)
	sc := j.from(q.Get("from_table"))
	if sc == nil {
		return nil
	}
	sc = sc.within(q)
	rest := j.where(q.Get("where_clause"), sc)
	return j.finish(q.With("where_clause", sqltree.And(rest...)), sc)
}

// draft returns the block so far, or nil if it is too large to plan.
func (j *join) draft() *draft {
	if len(j.leaves) > joinplan.MaxRelations {
		return nil
	}
	j.deduce()
	return &draft{block: block{leaves: j.leaves, predicates: j.withKeys(), hole: j.unique("join")}}
}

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

func (j *join) fromLeaf(item *sqltree.Node) (*leaf, *scope) {
	if item.Get("sample") != nil {
		return nil, nil
	}
	var l *leaf
	switch {
	case sqltree.IsStored(item):
		l = j.tableLeaf(item)
		j.leaves = append(j.leaves, l)
		return l, scopeOf(item.Alias(), fieldsOf(l))
	case item.Type() == "SUBQUERY":
		l = j.blockLeaf(cmp.Or(item.Alias(), "subquery"), item.Query())
	case item.Type() == "TABLE_FUNCTION" && !item.Contains(sqltree.IsStored):
		l = j.blockLeaf(item.Get("function").Function(), sqltree.Select(item, sqltree.Star()))
	}
	if l == nil {
		return nil, nil
	}
	fields := j.nameFields(item, fieldsOf(l))
	if fields == nil {
		return nil, nil
	}
	j.leaves = append(j.leaves, l)
	return l, scopeOf(sqltree.FromName(item), fields)
}

// nameFields names an item's fields as DuckDB does, with its aliases and no duplicate.
func (j *join) nameFields(item *sqltree.Node, fields []*field) []*field {
	names := j.binder.Columns(sqltree.Select(item, sqltree.Star()))
	if len(names) != len(fields) {
		return nil
	}
	for i, f := range fields {
		fields[i] = &field{names[i].Name, f.expr}
	}
	return fields
}

// pullUp merges a derived table that only joins, filters and computes into this block.
func (j *join) pullUp(item *sqltree.Node) *scope {
	q := item.Query()
	if item.Type() != "SUBQUERY" || item.Get("sample") != nil || !sqltree.IsFlat(q) || !q.Get("from_table").Contains(sqltree.IsStored) || j.binder.Columns(q) == nil {
		return nil
	}
	inner := j.newJoin(q)
	sc := inner.from(q.Get("from_table"))
	if sc == nil {
		return nil
	}
	sc = sc.within(q)
	if rest := inner.where(q.Get("where_clause"), sc); len(rest) > 0 {
		return nil
	}
	var fields []*field
	for _, expr := range q.Items("select_list") {
		if expr.Class() == "STAR" {
			fields = append(fields, sc.expand(expr)...)
		} else if value := j.resolve(expr.As(""), sc, 0); value != nil {
			fields = append(fields, &field{expr: value})
		}
	}
	// A select item that did not resolve leaves too few.
	fields = j.nameFields(item, fields)
	if fields == nil || slices.ContainsFunc(fields, func(f *field) bool { return !f.expr.IsColumn() && j.conditions[sqltree.Fold(f.name)] }) {
		return nil
	}
	j.leaves, j.predicates = append(j.leaves, inner.leaves...), append(j.predicates, inner.predicates...)
	return scopeOf(item.Alias(), fields)
}

func (j *join) fromJoin(item *sqltree.Node) *scope {
	kind, form := item.Text("join_type"), item.Text("ref_type")
	if !slices.Contains([]string{"REGULAR", "CROSS", "NATURAL"}, form) || item.Get("sample") != nil || item.Alias() != "" {
		return nil
	}
	var left, right *scope
	var inner *leaf
	first := len(j.leaves)
	switch kind {
	case "INNER":
		left, right = j.from(item.Get("left")), j.from(item.Get("right"))
	case "LEFT", "SEMI", "ANTI":
		left = j.from(item.Get("left"))
		inner, right = j.fromLeaf(item.Get("right"))
	case "RIGHT":
		right = j.from(item.Get("right"))
		inner, left = j.fromLeaf(item.Get("left"))
	}
	if left == nil || right == nil {
		return nil
	}
	sc, conditions := merge(item, left, right)
	if sc == nil {
		return nil
	}
	for _, term := range sqltree.Conjuncts(item.Get("condition")) {
		if term = j.resolve(term, sc, 0); term == nil || j.isWithheld(term) {
			return nil
		}
		conditions = append(conditions, term)
	}
	if inner == nil {
		for _, term := range conditions {
			j.filter(term, j.leaves[first])
		}
		return sc
	}
	if kind == "RIGHT" {
		kind = "LEFT"
	}
	j.attach(inner, kind, conditions, j.leaves[first])
	if sqltree.HidesRight(item) {
		return left
	}
	return sc
}

// merge returns the scope of a join, and the conditions that its USING or NATURAL stands for.
func merge(item *sqltree.Node, left, right *scope) (*scope, []*sqltree.Node) {
	if slices.ContainsFunc(right.sources, func(src *source) bool { return src.alias != "" && left.source(src.alias) != nil }) {
		return nil, nil
	}
	using := item.Texts("using_columns")
	if item.Text("ref_type") == "NATURAL" {
		for _, f := range right.star {
			if len(named(left.star, f.name)) > 0 {
				using = append(using, f.name)
			}
		}
	}
	sc := &scope{
		sources: slices.Concat(left.sources, right.sources),
		star:    slices.Concat(left.star, right.star),
		using:   slices.Concat(left.using, right.using, using),
	}
	var conditions []*sqltree.Node
	for _, name := range using {
		l, r := named(left.star, name), named(right.star, name)
		if len(l) != 1 || len(r) != 1 || !l[0].expr.IsColumn() || !r[0].expr.IsColumn() {
			return nil, nil
		}
		conditions = append(conditions, sqltree.Equal(l[0].expr, r[0].expr))
		sc.star = slices.DeleteFunc(sc.star, func(f *field) bool { return f == r[0] })
		if i := slices.Index(sc.star, l[0]); i >= 0 && item.Text("join_type") == "RIGHT" {
			sc.star[i] = r[0]
		}
	}
	return sc, conditions
}

// attach makes l the inner side of a join. A condition on l alone filters it
// first. Any other stays in ON, where it removes no row of the kept side.
func (j *join) attach(l *leaf, kind string, conditions []*sqltree.Node, kept *leaf) {
	l.attach = &attachment{join: kind, exists: kind != "LEFT"}
	for _, term := range conditions {
		others := without(j.leavesIn(term), l)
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
	guarded := len(j.leaves) > 1 || slices.ContainsFunc(terms, func(term *sqltree.Node) bool { return j.resolve(term, sc, 0) == nil })
	for _, term := range terms {
		switch resolved := j.resolve(term, sc, 0); {
		case resolved == nil:
			if !j.subquery(term, sc) {
				rest = append(rest, term)
			}
		case guarded && isRisky(resolved) && len(j.leavesIn(resolved)) == 1:
			// A join or another term may be what keeps it from the rows on which it would fail.
			j.filter(tolerant(resolved), j.leaves[0])
			rest = append(rest, term)
		case j.isWithheld(resolved):
			if j.worthCopying(j.leavesIn(resolved)[0], resolved) {
				j.filter(resolved, j.leaves[0])
			}
			rest = append(rest, term)
		default:
			j.filter(resolved, j.leaves[0])
		}
	}
	return rest
}

// isWithheld reports whether a resolved condition reads one leaf, some of whose holders may not see it.
func (j *join) isWithheld(term *sqltree.Node) bool {
	leaves := j.leavesIn(term)
	return len(leaves) == 1 && !j.mayFilter(leaves[0], term)
}

// filter takes a resolved condition on the joined rows. One that reads no
// column goes to the leaf kept, which is never the inner side of a join.
func (j *join) filter(term *sqltree.Node, kept *leaf) {
	leaves := j.leavesIn(term)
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
	p := &predicate{expr: term, leaves: leaves, selectivity: j.selectivity(term)}
	j.predicates = append(j.predicates, p)
	if len(leaves) > 1 {
		if implied := j.implied(term); len(implied) > 0 {
			p.selectivity = 1 / float64(len(sqltree.Disjuncts(term)))
			for _, weaker := range implied {
				j.filter(weaker, kept)
			}
		}
	}
}
