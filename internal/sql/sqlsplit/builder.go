package sqlsplit

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqlsplit/rewrite"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/joinplan"
)

// builder makes a block of each SELECT of one query. It chooses how a SELECT is
// drafted, and applies the rules in their order.
type builder struct {
	tables    catalog.Catalog
	binder    *dialect.Binder
	names     *namer
	columns   *columnIndex
	resolver  *resolver
	estimator *estimator
	secrecy   *secrecy
	locality  *locality
	assembler *assembler

	off        Rules
	pushdown   *pushdownRule
	transitive *transitiveRule
	keys       *keyRule
	shardwise  *shardwiseRule
	early      *earlyRule

	// whole forbids nested blocks, as a collation does: a type does not show one, so
	// it would be lost wherever a value was made apart from its reader.
	whole bool
	// blocks keeps those that are built, since a parent that falls back to a plainer draft asks again.
	blocks map[*sqltree.Node]*block
}

// newBuilder wires up the phases for a query whose secrets are numbered.
func newBuilder(query *sqltree.Node, tables catalog.Catalog, binder *dialect.Binder, opts Options, literals secret.Literals, outsiders secret.Members) *builder {
	names := newNamer(query, tables)
	columns := newColumnIndex(binder, names, len(outsiders) > 0)
	resolver := &resolver{binder: binder, columns: columns, declared: resolve.Declared(query, tables)}
	estimator := &estimator{binder: binder, columns: columns}
	secrecy := &secrecy{literals: literals, outsiders: outsiders, columns: columns}
	locality := &locality{binder: binder, columns: columns, resolver: resolver, secrecy: secrecy, asked: map[Pair]bool{}}
	if !opts.Off.has(Shardwise) {
		locality.proven = opts.Proven
	}
	keys := &keyRule{names: names, columns: columns, estimator: estimator}
	assembler := &assembler{binder: binder, names: names, columns: columns, estimator: estimator, secrecy: secrecy, locality: locality, keys: keys}
	if !opts.Off.has(Partials) {
		assembler.partials = &partialsRule{binder: binder, names: names, resolver: resolver, estimator: estimator, secrecy: secrecy}
	}
	localizer := &localizer{names: names, columns: columns, assembler: assembler}
	return &builder{
		tables: tables, binder: binder, names: names, columns: columns, resolver: resolver,
		estimator: estimator, secrecy: secrecy, locality: locality, assembler: assembler,

		off:        opts.Off,
		pushdown:   &pushdownRule{tables: tables, binder: binder, columns: columns, resolver: resolver, secrecy: secrecy},
		transitive: &transitiveRule{columns: columns, estimator: estimator, secrecy: secrecy},
		keys:       keys,
		shardwise:  &shardwiseRule{columns: columns, estimator: estimator, secrecy: secrecy, locality: locality, localizer: localizer},
		early:      &earlyRule{binder: binder, names: names, columns: columns, resolver: resolver, estimator: estimator, secrecy: secrecy, localizer: localizer},

		whole:  opts.Off.has(Blocks) || query.Contains(func(n *sqltree.Node) bool { return n.Class() == "COLLATE" }),
		blocks: map[*sqltree.Node]*block{},
	}
}

// build returns the outermost block of the query.
func (b *builder) build(query *sqltree.Node) (*block, error) {
	if !b.off.has(Pushdown) && !b.whole {
		query = b.pushdown.apply(query)
	}
	return b.block(query)
}

// block splits a closed query in the finest way that keeps its types.
func (b *builder) block(query *sqltree.Node) (*block, error) {
	if built := b.blocks[query]; built != nil {
		return built, nil
	}
	want := b.binder.Columns(query)
	if want == nil {
		_, err := dialect.Describe(b.binder, query)
		return nil, fmt.Errorf("the query does not bind once it is rewritten: %w", err)
	}
	// Each returns nil for a query that it does not suit.
	drafters := []func(*sqltree.Node) *draft{b.asReducedJoin, b.asJoin, b.wholeOverBlocks, b.wholeOverTables}
	if b.whole {
		drafters = drafters[len(drafters)-1:]
	}
	var failure error
	for _, draftOf := range drafters {
		d := draftOf(query)
		if d == nil {
			continue
		}
		built, err := b.assembler.assemble(d, want)
		if err == nil {
			b.blocks[query] = built
			return built, nil
		}
		failure = err
	}
	return nil, fmt.Errorf("the query cannot be split: %w", failure)
}

// asReducedJoin is asJoin, with as much of the work as can be moved to the shards.
func (b *builder) asReducedJoin(q *sqltree.Node) *draft {
	d := b.asJoin(q)
	if d == nil || !b.shardwise.apply(d) {
		return nil
	}
	if !b.off.has(Early) && !b.early.apply(d) {
		return nil
	}
	return d
}

// asJoin drafts a SELECT as leaves that may be joined in any order, and a top.
func (b *builder) asJoin(q *sqltree.Node) *draft {
	if q.Type() != "SELECT_NODE" || len(q.CTEs()) > 0 || q.Get("sample") != nil || !q.Get("from_table").Contains(sqltree.IsStored) {
		return nil
	}
	j, sc, rest := b.takeJoin(q)
	if j == nil {
		return nil
	}
	d := b.draftJoin(j)
	if d == nil {
		return nil
	}
	top, v := overView(q.With("where_clause", sqltree.And(rest...)), sc, b.tables, b.binder, b.names)
	if v == nil {
		return nil
	}
	for _, f := range v.fields {
		for _, c := range b.columns.in(f.expr) {
			c.output = true
		}
	}
	top = top.Map(newLifter(b, d, true).node)
	d.view, d.tree = v, top.With("from_table", v.from(d.placeholder, b.names))
	return d
}

// draftJoin returns a draft with no top yet, or nil if the join is too large to plan.
func (b *builder) draftJoin(j *join) *draft {
	if len(j.leaves) > joinplan.MaxRelations {
		return nil
	}
	predicates := j.predicates
	if !b.off.has(Transitive) {
		predicates = b.transitive.apply(predicates)
	}
	return &draft{block: block{leaves: j.leaves, predicates: b.keys.apply(predicates), placeholder: b.names.unique("join")}}
}

// wholeOverBlocks drafts a query to run whole, over its tables and the results of its closed subqueries.
func (b *builder) wholeOverBlocks(q *sqltree.Node) *draft {
	d := &draft{}
	d.tree = newLifter(b, d, true).children(q)
	return d
}

// wholeOverTables drafts a query to run whole, over its tables alone. It suits any query.
func (b *builder) wholeOverTables(q *sqltree.Node) *draft {
	d := &draft{}
	d.tree = newLifter(b, d, false).children(q)
	return d
}

// tableLeaf returns the leaf for a table in FROM, with columns named as the query sees them.
func (b *builder) tableLeaf(ref *sqltree.Node) *leaf {
	t := resolve.Table(ref, b.tables)
	l := &leaf{name: t.Base().Name, table: t, parts: t.Parts, use: rewrite.UseOf(ref)}
	var renamed []catalog.Column
	if len(ref.Items("column_name_alias")) > 0 {
		renamed = b.binder.Columns(sqltree.Select(ref, sqltree.Star()))
	}
	for i, c := range resolve.Columns(ref, b.tables) {
		if i >= len(t.Columns) && c.Name == catalog.NodeColumn {
			b.columns.add(l, c, nodeIndex)
			continue
		}
		if i < len(renamed) {
			c.Name = renamed[i].Name
		}
		col := b.columns.add(l, c, i)
		col.origin, col.unread = originOf(t, i), rewrite.IsUnread(ref, i)
	}
	return l
}

// unnamed is what a plan calls a nested block that has no alias.
const unnamed = "subquery"

// blockLeaf returns the leaf for a query, or nil if its rows cannot be made
// apart from their reader.
func (b *builder) blockLeaf(name string, query *sqltree.Node) *leaf {
	columns := b.binder.Columns(query)
	if columns == nil || !portable(columns...) {
		return nil
	}
	nested, err := b.block(query)
	if err != nil {
		return nil
	}
	l := &leaf{name: name, block: nested, local: nested.origins != nil && len(nested.leaves[0].shards()) > 1}
	for i, c := range nested.columns {
		col := b.columns.add(l, c, i)
		if l.local {
			col.origin = nested.origins[i]
		}
	}
	return l
}

// joinLeaf returns a join as one leaf, which takes over those of the columns that are the join's.
func (b *builder) joinLeaf(j *join, columns []*column) *leaf {
	if len(j.leaves) == 1 {
		return j.leaves[0]
	}
	d := b.draftJoin(j)
	columns = slices.DeleteFunc(columns, func(c *column) bool { return !slices.Contains(j.leaves, c.leaf) })
	if d == nil || len(columns) == 0 {
		return nil
	}
	var want []catalog.Column
	for _, c := range columns {
		c.output = true
		want = append(want, c.Column)
	}
	if !b.shardwise.apply(d) {
		return nil
	}
	d.tree = sqltree.Select(sqltree.Table(d.placeholder), refs(columns)...)
	nested, err := b.assembler.assemble(d, want)
	if err != nil {
		return nil
	}
	l := &leaf{name: unnamed, block: nested}
	for i, c := range columns {
		b.columns.adopt(&column{Column: c.Column, id: c.id, leaf: l, index: i, baseRows: c.baseRows})
	}
	return l
}
