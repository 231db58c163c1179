package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// locality says which work each node can do over its own shards alone.
type locality struct {
	binder   *dialect.Binder
	columns  *columnIndex
	resolver *resolver
	secrecy  *secrecy

	// proven is nil if the rule Shardwise is off. asked holds its answers.
	proven func(Pair) bool
	asked  map[Pair]bool
}

// originOf names a table's column if the table could be partitioned by it. A
// proof covers the copy that it read, so replicas are left out.
func originOf(t *catalog.Table, index int) *Key {
	replicated := slices.ContainsFunc(t.Parts, func(p *catalog.Part) bool { return p.Copies[0].Replica != "" })
	if len(t.Parts) < 2 || t.Source != nil || index >= len(t.Columns) || t.Conflicts[index] != "" || replicated {
		return nil
	}
	return &Key{t.Name, t.Columns[index].Name}
}

// together reports whether equal values of two columns are proven to be on one node.
func (lo *locality) together(a, b *column) bool {
	if lo.proven == nil || !alike(a, b) || a.origin == nil || b.origin == nil {
		return false
	}
	pair := Pair{*a.origin, *b.origin}
	if pair[0].Table+"."+pair[0].Column > pair[1].Table+"."+pair[1].Column {
		pair[0], pair[1] = pair[1], pair[0]
	}
	lo.asked[pair] = lo.proven(pair)
	return lo.asked[pair]
}

// staysLocal reports whether a row of a key filter's target can match only rows on its own node.
func (lo *locality) staysLocal(k *keyFilter) bool {
	return k.from.sharded() && k.to.sharded() && slices.ContainsFunc(k.terms, func(t *keyTerm) bool {
		return t.operator == "=" && lo.together(lo.columns.of(t.from), lo.columns.of(t.to))
	})
}

// noteOrigins gives an assembled block the origin of each of its columns, if it
// yields the same rows when each node runs it alone.
func (lo *locality) noteOrigins(d *draft) {
	if !lo.readsRowsOrGroups(d) {
		return
	}
	q := d.tree
	list, sc := q.Items("select_list"), d.view.leafScope(q)
	columnOf := func(expr *sqltree.Node) *column { return lo.columns.of(lo.resolver.resolve(expr, sc, 0)) }
	// A group is on one node if any one of its keys is.
	confined := func(key *sqltree.Node) bool {
		c := columnOf(selected(q, key, false))
		return lo.together(c, c)
	}
	keys := q.Items("group_expressions")
	if sqltree.GroupsByAll(q) {
		keys = list
	}
	grouped := sqltree.IsGrouped(q) || lo.binder.Calls(q, sqltree.Aggregate)
	if grouped && !slices.ContainsFunc(keys, confined) {
		return
	}
	distinct := len(q.Items("modifiers")) > 0
	if distinct && !slices.ContainsFunc(list, func(item *sqltree.Node) bool { return item.IsColumn() && confined(item) }) {
		return
	}
	d.proven = grouped || distinct
	if len(list) != len(d.columns) {
		return
	}
	d.origins = make([]*Key, len(list))
	for i, item := range list {
		if c := columnOf(item); c != nil {
			d.origins[i] = c.origin
		}
	}
}

// readsRowsOrGroups reports whether a block is over one sharded leaf, whose holders may
// see its top, and whether each row that it yields comes from one row or one group.
func (lo *locality) readsRowsOrGroups(d *draft) bool {
	q := d.tree
	switch {
	case !d.overOneShardedLeaf() || len(d.inputs) > 0 || !lo.secrecy.mayRunAt(q, d.leaves[0]):
		return false
	case len(q.Items("group_sets")) > 1 || lo.binder.Calls(q, sqltree.Window|sqltree.Opaque):
		return false
	case q.Contains(func(n *sqltree.Node) bool { return n.Class() == "SUBQUERY" }):
		return false
	}
	return !slices.ContainsFunc(q.Items("modifiers"), func(m *sqltree.Node) bool { return !sqltree.IsPlainDistinct(m) })
}

// localizer makes the local leaves that rules put in the place of others.
type localizer struct {
	names     *namer
	columns   *columnIndex
	assembler *assembler
}

// newLeaf assembles a draft as a local leaf, or returns nil. Its select list is the
// columns, which the leaf takes over under the same ids, and then the extra values.
func (z *localizer) newLeaf(name string, d *draft, columns []*column, extra ...*sqltree.Node) *leaf {
	wasOutput := make([]bool, len(columns))
	read := slices.Concat(columns, z.columns.in(d.tree), d.fillColumns)
	for _, l := range d.leaves {
		for _, c := range l.columns {
			if i := slices.Index(columns, c); i >= 0 {
				wasOutput[i] = c.output
			}
			c.output = slices.Contains(read, c)
		}
	}
	list := append(refs(columns), extra...)
	if len(list) == 0 {
		list = append(list, z.names.anyValue())
	}
	d.placeholder = z.names.unique("join")
	d.tree = d.tree.With("from_table", sqltree.Table(d.placeholder)).With("select_list", sqltree.List(list...))
	b, err := z.assembler.assemble(d, nil)
	if err != nil {
		return nil
	}
	l := &leaf{name: name, block: b, local: true}
	for i, described := range b.columns {
		c := &column{Column: described, id: described.Name, leaf: l, index: i, output: len(extra) > 0}
		if i < len(columns) {
			c.inner, c.output = columns[i], wasOutput[i]
			c.Column, c.baseRows = c.inner.Column, c.inner.baseRows
			// An outer join makes NULLs on every node, so a padded column is no longer confined.
			if c.inner.leaf.attach == nil {
				c.origin = c.inner.origin
			}
		}
		z.columns.adopt(c)
	}
	return l
}

// shrink replaces a sharded leaf of d with a local one that runs inner over it.
// If it reports false, d is no longer usable.
func (z *localizer) shrink(d *draft, l *leaf, inner *draft, columns []*column, extra ...*sqltree.Node) bool {
	attach, placeholder := l.attach, l.placeholder
	l.attach, l.placeholder = nil, ""
	inner.leaves = []*leaf{l}
	shrunk := z.newLeaf(l.name, inner, columns, extra...)
	if shrunk == nil {
		return false
	}
	shrunk.attach, shrunk.placeholder = attach, placeholder
	d.replace([]*leaf{l}, shrunk)
	return true
}
