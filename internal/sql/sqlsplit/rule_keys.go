package sqlsplit

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
)

// keyFilter says that a row of to matters only if its terms match a row of from. The
// planner may then send the keys of from ahead, so that only matching rows travel.
type keyFilter struct {
	from, to *leaf
	terms    []*keyTerm
	// source, if set, is a second scan that also has the keys, under a laxer label.
	source *leaf
}

// keyTerm is one equality of a key filter.
type keyTerm struct {
	from, to       *sqltree.Node
	fromSQL, toSQL string
	operator       string
	toColumns      []*column
	// hashAs is the type in which a Bloom filter would hash it, if one can.
	hashAs string
	// fromDistinct and toDistinct count values before any filter, and baseRows the rows of the smaller table.
	fromDistinct, toDistinct, baseRows, width float64
}

func sameWay(a, b *keyFilter) bool { return a.from == b.from && a.to == b.to }

// mergeKeys adds more key filters to some, as further terms of those that go the same way.
func mergeKeys(keys, more []*keyFilter) []*keyFilter {
	for _, k := range more {
		if i := slices.IndexFunc(keys, func(other *keyFilter) bool { return sameWay(k, other) }); i >= 0 {
			keys[i].terms = append(keys[i].terms, k.terms...)
		} else {
			keys = append(keys, k)
		}
	}
	return keys
}

// sameWays reports whether two predicates' key filters go between the same leaves, in the same directions.
func sameWays(a, b []*keyFilter) bool {
	if len(a) == 2 && len(b) == 2 && !sameWay(a[0], b[0]) {
		b = []*keyFilter{b[1], b[0]}
	}
	return len(a) > 0 && slices.EqualFunc(a, b, sameWay)
}

// keyRule finds the key filters that predicates allow. It runs even if the rule
// KeyFilters is off, since estimates and joins within shards rest on them too.
type keyRule struct {
	names     *namer
	columns   *columnIndex
	estimator *estimator
}

// apply returns the predicates with their key filters. Equalities between the
// same two leaves become one predicate, since their columns are seldom
// independent and filter best together.
func (r *keyRule) apply(predicates []*predicate) (merged []*predicate) {
	for _, p := range predicates {
		switch {
		case p.on == nil:
			p.keys = r.ofEquality(p.expr, nil, false)
		case p.on.joinKind() != subqueryJoin:
			p.keys = r.ofEquality(p.expr, p.on, p.on.joinKind() == semiJoin)
		}
		i := slices.IndexFunc(merged, func(q *predicate) bool { return q.on == p.on && sameWays(q.keys, p.keys) })
		if i < 0 {
			merged = append(merged, p)
			continue
		}
		merged[i].expr = sqltree.And(merged[i].expr, p.expr)
		merged[i].boost = max(merged[i].boost, p.boost)
		merged[i].keys = mergeKeys(merged[i].keys, p.keys)
	}
	return merged
}

// ofSubquery returns the key filters of a resolved subquery over the attached leaf l:
// those of its WHERE, and in a semi join that of its IN.
func (r *keyRule) ofSubquery(sub *sqltree.Node, l *leaf, semi bool) (keys []*keyFilter) {
	operand, list := sub.Get("child"), sub.Query().Items("select_list")
	equalities := sqltree.Conjuncts(sub.Query().Get("where_clause"))
	if semi && sub.Text("comparison_type") == "COMPARE_EQUAL" && len(list) == 1 && alike(r.columns.of(operand), r.columns.of(list[0])) {
		equalities = append(equalities, sqltree.Equal(operand, list[0]))
	}
	for _, term := range equalities {
		keys = mergeKeys(keys, r.ofEquality(term, l, semi))
	}
	return keys
}

var keyOperators = map[string]string{"COMPARE_EQUAL": "=", "COMPARE_NOT_DISTINCT_FROM": "IS NOT DISTINCT FROM"}

// ofEquality returns the key filters that a term allows. If it defines the join
// of the attached leaf on, then it may always shrink that leaf, but the kept
// side only in a semi join.
func (r *keyRule) ofEquality(term *sqltree.Node, on *leaf, semi bool) (keys []*keyFilter) {
	operator := keyOperators[term.Type()]
	// Each side would be worked out apart from the join, at a site that may be barred from its literals.
	if operator == "" || term.Contains(secret.Is) {
		return nil
	}
	left, right := term.Get("left"), term.Get("right")
	for _, sides := range [][2]*sqltree.Node{{left, right}, {right, left}} {
		sources, targets := r.columns.leavesIn(sides[0]), r.columns.leavesIn(sides[1])
		if len(sources) != 1 || len(targets) != 1 || sources[0] == targets[0] {
			return nil
		}
		from, to := sources[0], targets[0]
		// A padded leaf's keys are not those of its rows, and a row taken from it comes back padded.
		required := on == nil && from.attach == nil || semi && from == on
		if to == on || required && to.attach == nil {
			keys = append(keys, &keyFilter{from: from, to: to, terms: []*keyTerm{r.newTerm(sides[0], operator, sides[1])}})
		}
	}
	return keys
}

func (r *keyRule) newTerm(from *sqltree.Node, operator string, to *sqltree.Node) *keyTerm {
	t := &keyTerm{from: from, to: to, operator: operator, toColumns: r.columns.in(to), hashAs: hashType(r.columns.of(from), r.columns.of(to))}
	t.fromDistinct, t.toDistinct = r.estimator.matched(from, to)
	t.baseRows = min(r.columns.in(from)[0].baseRows, t.toColumns[0].baseRows)
	t.width = r.estimator.keyWidth(from)
	return t
}

// hashType returns a type in which two columns hash alike whenever they are equal, or "".
func hashType(a, b *column) string {
	switch {
	case !alike(a, b):
		return ""
	case slices.Contains(signedIntegers, a.Type):
		return "BIGINT"
	case slices.Contains([]string{"VARCHAR", "BLOB", "UUID", "DATE", "TIMESTAMP"}, a.Type):
		return a.Type
	}
	return ""
}

// sourceOf returns a second scan of the table that a filter's keys come from, which leaves out
// its labelled columns. Keys carry the label of all the rows that they are taken from, so
// those of this scan can go ahead to a node that may not see the rest.
//
// It has every key that k.from has, and more if it had to leave out a filter. It is nil
// if there is nothing to leave out.
func (r *keyRule) sourceOf(k *keyFilter) *leaf {
	scan, keyIDs := r.scanOf(k)
	if scan == nil {
		return nil
	}
	leftOut := func(c *column) bool {
		return !c.isNode() && scan.table.IsLabelled(scan.table.Column(c.index).Name) && !slices.Contains(keyIDs, c.id)
	}
	if !slices.ContainsFunc(scan.stored(), leftOut) {
		return nil
	}
	l := &leaf{name: scan.name, table: scan.table, parts: scan.parts}
	for _, c := range scan.columns {
		l.columns = append(l.columns, &column{Column: c.Column, id: c.id, leaf: l, index: c.index, unread: c.unread, output: slices.Contains(keyIDs, c.id)})
	}
	for i, f := range scan.filters {
		read := l.having(func(c *column) bool {
			return f.Contains(func(n *sqltree.Node) bool { return n.IsColumn() && n.Names()[0] == c.id })
		})
		// One that is left out may be what keeps another from the rows on which it would fail.
		if !cannotFail(f) || slices.ContainsFunc(read, leftOut) {
			continue
		}
		l.filters = append(l.filters, f)
		l.where = append(l.where, scan.where[i])
		l.barred = append(l.barred, scan.barred[i])
		l.times = append(l.times, scan.times[i])
		for _, c := range read {
			c.filtered = true
		}
	}
	l.selectivity = r.estimator.selectivityOfAll(l.filters)
	l.signature = r.names.signature(scan.signature, "key source", strings.Join(l.where, " "))
	return l
}

// scanOf returns the one table leaf whose columns a filter's keys are, and the ids of those. It returns nil if there is none.
func (r *keyRule) scanOf(k *keyFilter) (scan *leaf, ids []string) {
	for _, t := range k.terms {
		c := r.columns.of(t.from)
		// A padded leaf has keys that none of its rows has.
		for c != nil && c.inner != nil && c.leaf.attach == nil {
			c = c.inner
		}
		if c == nil || c.leaf.attach != nil || c.leaf.table == nil || c.leaf.table.Source != nil || scan != nil && scan != c.leaf {
			return nil, nil
		}
		scan = c.leaf
		ids = append(ids, c.id)
	}
	return scan, ids
}
