package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// A local leaf is a block that each node runs over its own shards alone. The
// union of the outputs is the leaf, so the planner treats it as a table.

// sharded reports whether the leaf's rows are made where its shards are.
func (l *leaf) sharded() bool { return l.table != nil || l.local }

// localLeaf seals a draft as a local leaf. Its select list is the columns, which
// the leaf takes over under the same ids, and then the extra values.
func (s *splitter) localLeaf(name string, d *draft, columns []*column, extra ...*sqltree.Node) *leaf {
	var list []*sqltree.Node
	wasOutput := make([]bool, len(columns))
	for _, l := range d.leaves {
		for _, c := range l.columns {
			if i := slices.Index(columns, c); i >= 0 {
				wasOutput[i] = c.output
			}
			c.output = slices.Contains(columns, c) || slices.Contains(s.columnsIn(d.tree), c) || slices.Contains(d.reads, c)
		}
	}
	for _, c := range columns {
		list = append(list, c.ref())
	}
	if list = append(list, extra...); len(list) == 0 {
		list = append(list, sqltree.Int(1).As(s.unique("row")))
	}
	d.hole = s.unique("join")
	d.tree = d.tree.With("from_table", sqltree.Table(d.hole)).With("select_list", sqltree.List(list...))
	b, err := s.seal(d, nil)
	if err != nil {
		return nil
	}
	l := &leaf{name: name, block: b, local: true}
	for i, described := range b.columns {
		c := &column{Column: described, id: described.Name, leaf: l, index: i, output: len(extra) > 0}
		if i < len(columns) {
			c.Column, c.output, c.origin, c.base, c.inner = columns[i].Column, wasOutput[i], columns[i].origin, columns[i].base, columns[i]
			// An outer join makes NULLs on every node, so a padded column is no longer confined.
			if columns[i].leaf.attach != nil {
				c.origin = nil
			}
		}
		l.columns, s.columns[c.id] = append(l.columns, c), c
	}
	return l
}

// needed returns the columns of some leaves that the top or one of the predicates reads.
func (s *splitter) needed(leaves []*leaf, predicates []*predicate) (columns []*column) {
	var read []*column
	for _, p := range predicates {
		read = append(read, s.columnsIn(p.expr)...)
	}
	for _, l := range leaves {
		columns = append(columns, l.having(func(c *column) bool { return c.output || slices.Contains(read, c) })...)
	}
	return columns
}

// replace puts one leaf in the place of some others, wherever the block refers to them.
func (b *block) replace(old []*leaf, with *leaf) {
	one := func(l *leaf) *leaf {
		if slices.Contains(old, l) {
			return with
		}
		return l
	}
	all := func(leaves []*leaf) (list []*leaf) {
		for _, l := range leaves {
			list = including(list, one(l))
		}
		return list
	}
	b.leaves = all(b.leaves)
	for _, l := range b.leaves {
		if l.attach != nil {
			l.attach.needs = all(l.attach.needs)
		}
	}
	for _, p := range b.predicates {
		p.leaves, p.on = all(p.leaves), one(p.on)
		for _, k := range p.keys {
			k.from, k.to = one(k.from), one(k.to)
		}
	}
}

// shrink replaces a sharded leaf with a local one that runs a query over it.
// Every column in the query's clauses, or in reads, stays within reach of it.
func (s *splitter) shrink(d *draft, l *leaf, inner *draft, columns []*column, extra ...*sqltree.Node) *leaf {
	attach, hole := l.attach, l.hole
	l.attach, l.hole, inner.leaves = nil, "", []*leaf{l}
	shrunk := s.localLeaf(l.name, inner, columns, extra...)
	if shrunk != nil {
		shrunk.attach, shrunk.hole = attach, hole
		d.replace([]*leaf{l}, shrunk)
	}
	return shrunk
}

// together reports whether equal values of two columns are proven to be on one node.
func (s *splitter) together(a, b *column) bool {
	if !s.uses(Shardwise) || a == nil || b == nil || a.origin == nil || b.origin == nil || !s.alike(a.ref(), b.ref()) {
		return false
	}
	pair := Pair{*a.origin, *b.origin}
	if pair[0].Table+"."+pair[0].Column > pair[1].Table+"."+pair[1].Column {
		pair[0], pair[1] = pair[1], pair[0]
	}
	s.asked[pair] = s.Proven(pair)
	return s.asked[pair]
}

// originOf names a table's column if the table could be partitioned by it. A
// proof covers the copy that it read, so replicas are left out.
func originOf(t *catalog.Table, index int) *Key {
	if len(t.Parts) < 2 || t.Source != nil || t.Conflicts[index] != "" || slices.ContainsFunc(t.Parts, func(p *catalog.Part) bool { return p.Copies[0].Replica != "" }) {
		return nil
	}
	return &Key{t.Name, t.Columns[index].Name}
}

// staysLocal reports whether a row of a key's target can match only rows on its own node.
func (s *splitter) staysLocal(k *key) bool {
	return k.from.sharded() && k.to.sharded() && slices.ContainsFunc(k.terms, func(t *keyTerm) bool {
		return t.operator == "=" && s.together(s.columnOf(t.from), s.columnOf(t.to))
	})
}

// fuse turns each group of leaves that join within their shards into one local leaf.
func (s *splitter) fuse(d *draft) bool {
	for i := 0; i < len(d.leaves); i++ {
		if d.leaves[i].attach != nil {
			continue
		}
		group := s.groupOf(d, d.leaves[i])
		if len(group) < 2 {
			continue
		}
		inner := &draft{block: block{leaves: group, proven: true}, tree: sqltree.Select(nil)}
		var outside []*predicate
		for _, p := range d.predicates {
			if len(including(group, p.leaves...)) == len(group) {
				inner.predicates = append(inner.predicates, p)
			} else {
				outside = append(outside, p)
			}
		}
		if !s.mayFuse(&inner.block) {
			continue
		}
		var name string
		for _, l := range group {
			name += " ⋈ " + l.name
		}
		fused := s.localLeaf(name[len(" ⋈ "):], inner, s.needed(group, outside))
		if fused == nil {
			return false
		}
		d.predicates = outside
		d.replace(group, fused)
	}
	return true
}

// groupOf returns the leaves that can join with first, and each other, within shards.
func (s *splitter) groupOf(d *draft, first *leaf) []*leaf {
	group := []*leaf{first}
	for size := 0; size < len(group); {
		size = len(group)
		for _, p := range d.predicates {
			for _, k := range p.keys {
				if !slices.Contains(group, k.from) || slices.Contains(group, k.to) {
					continue
				}
				inner := p.on == nil && !s.multiplies(k)
				attached := p.on == k.to && len(including(group, k.to.attach.needs...)) == len(group)
				if (inner || attached) && s.staysLocal(k) {
					group = append(group, k.to)
				}
			}
		}
	}
	return group
}

// multiplies reports whether a join would yield many more rows than it reads, so
// that it is better made after they have travelled.
func (s *splitter) multiplies(k *key) bool {
	from, to := k.from.total()*s.selectivityOfAll(k.from.filters), k.to.total()*s.selectivityOfAll(k.to.filters)
	return from*to/k.domain() > 2*(from+to)
}

// runsLocally reports whether a sealed block gives the same rows when each node
// runs it alone. If so, it returns the origin of each of its columns.
func (s *splitter) runsLocally(d *draft) (origins []*Key, ok bool) {
	q := d.tree
	if d.wrap == nil || len(d.leaves) != 1 || !d.leaves[0].sharded() || len(d.inputs) > 0 || len(q.Items("group_sets")) > 1 || !s.mayRunAt(q, d.leaves[0]) ||
		s.binder.Calls(q, sqltree.Window|sqltree.Opaque) || q.Contains(func(n *sqltree.Node) bool { return n.Class() == "SUBQUERY" }) ||
		slices.ContainsFunc(q.Items("modifiers"), func(m *sqltree.Node) bool { return !sqltree.IsPlainDistinct(m) }) {
		return nil, false
	}
	sc := d.wrap.sources(q)
	columnOf := func(expr *sqltree.Node) *column { return s.columnOf(s.resolve(expr, sc, 0)) }
	confined := func(terms []*sqltree.Node) bool {
		return slices.ContainsFunc(terms, func(term *sqltree.Node) bool {
			c := columnOf(selected(q, term, false))
			return s.together(c, c)
		})
	}
	keys := q.Items("group_expressions")
	if sqltree.GroupsByAll(q) {
		keys = q.Items("select_list")
	}
	grouped, distinct := sqltree.IsGrouped(q) || s.binder.Calls(q, sqltree.Aggregate), len(q.Items("modifiers")) > 0
	if grouped && !confined(keys) || distinct && !confined(slices.DeleteFunc(slices.Clone(q.Items("select_list")), func(n *sqltree.Node) bool { return !n.IsColumn() })) {
		return nil, false
	}
	d.proven = grouped || distinct
	for _, item := range q.Items("select_list") {
		var origin *Key
		if c := columnOf(item); c != nil {
			origin = c.origin
		}
		origins = append(origins, origin)
	}
	return origins, len(origins) == len(d.columns)
}
