package sqlsplit

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// column is a value that a leaf yields.
type column struct {
	catalog.Column
	// id is its name in fragments, which no other column of the query has.
	id   string
	leaf *leaf
	// index is its place in its table or block, or -1 for _node.
	index int
	// output says that the top reads it, and filtered that the leaf's filters do.
	output, filtered bool
	// unread says that it does not shape the answer, so that NULL will do.
	unread bool
	// readers are the predicates that read it.
	readers []int
	// origin is the table's column that it shows unchanged and on the same node, if
	// the table could be partitioned by that. base is that table's rows.
	origin *Key
	base   float64
	// inner is the column of a local leaf's own leaves whose id it took over.
	inner *column
}

func (c *column) ref() *sqltree.Node { return sqltree.Column(c.id) }

// travels reports whether anything above the leaf reads the column.
func (c *column) travels() bool { return c.output || len(c.readers) > 0 }

// leaf is a table or a nested block, with the conditions that read only it.
type leaf struct {
	name string
	// A leaf has a table, and those of its parts that a condition on _node
	// leaves, or else a block.
	table *catalog.Table
	parts []*catalog.Part
	block *block
	// use is the table's number in the query, and reads has one for each of the parts.
	use   int
	reads []*Read
	// local says that each node runs the block over its own shards.
	local bool

	columns []*column
	filters []*sqltree.Node
	where   []string
	// barred has, for each filter, the members that may not see it.
	barred []members
	// selectivity is the estimated share of rows that pass the filters.
	selectivity float64
	// signature is the same for a leaf of another query that has the same rows.
	signature string

	attach *attachment
	// hole names the leaf in the SQL that reads it by name: the top, for an
	// input, or the condition that holds a subquery.
	hole string
}

// attachment is how the inner side of an outer, semi or anti join is joined.
type attachment struct {
	// join is LEFT, SEMI or ANTI, or empty for a subquery in a condition.
	join   string
	needs  []*leaf
	fanout float64
	// exists says that a second copy of one of its rows changes nothing.
	exists bool
}

// predicate is a condition that a join applies.
type predicate struct {
	expr *sqltree.Node
	sql  string
	// barred are the members that may not see it.
	barred members
	// on is the attached leaf whose join it defines. With none, it filters
	// the join's rows.
	on          *leaf
	leaves      []*leaf
	selectivity float64
	// boost undoes the share of filters that both its sides have.
	boost float64
	// undoes, if set, is a predicate that says nothing new once this one's leaves have joined.
	undoes    *predicate
	keys      []*key
	signature string
}

// key says that a row of to matters only if its terms match a row of from.
type key struct {
	from, to *leaf
	terms    []*keyTerm
	// bare, if set, is another source of the keys.
	bare *leaf
}

type keyTerm struct {
	from, to       *sqltree.Node
	fromSQL, toSQL string
	operator       string
	toColumns      []*column
	// hashAs is the type in which a Bloom filter would hash it, if one can.
	hashAs string
	// fromDistinct and toDistinct count values before any filter, and base the rows of the smaller table.
	fromDistinct, toDistinct, base, width float64
}

// block is a SELECT, as a join and the top that finishes it.
type block struct {
	leaves     []*leaf
	predicates []*predicate
	inputs     []*leaf
	// top reads the join as the table hole, and each input as its own hole.
	top, hole string
	// barred are the members that may not see the top.
	barred  members
	columns []catalog.Column
	partial *partial
	rows    float64
	// finish says in a word or two what the top does.
	finish    string
	signature string
	// origins is set if the block could be a local leaf, and has one for each column.
	origins []*Key
	// proven says that to run it locally relies on a Pair, and ordered that it
	// takes each shard's first rows.
	proven, ordered bool
}

// draft is a block whose SQL is still in trees.
type draft struct {
	block
	tree *sqltree.Node
	// constants pairs holes with the text that fills them, and reads has the columns of that text.
	constants []string
	reads     []*column
	// merged says that the constants hide the top's aggregates.
	merged bool
	// known is the block's rows, if its maker has a better estimate.
	known float64
	// wrap, for a block with a join, is the top's FROM.
	wrap *wrap
}

// seal prints a draft, and checks that it yields the wanted types, if any are given.
func (s *splitter) seal(d *draft, want []catalog.Column) (*block, error) {
	b := &d.block
	p := dialect.Printer{}
	p.Query(d.tree, &b.top)
	b.barred = b.barred.with(s.barredFrom(d.tree))
	for _, l := range slices.Concat(b.leaves, b.inputs) {
		l.where = make([]string, len(l.filters))
		l.barred = make([]members, len(l.filters))
		for i, f := range l.filters {
			l.barred[i] = s.barredFrom(f)
			p.Expr(f, &l.where[i])
			for _, c := range s.columnsIn(f) {
				c.filtered = true
			}
		}
	}
	for i, pred := range b.predicates {
		p.Expr(pred.expr, &pred.sql)
		pred.barred = s.barredFrom(pred.expr)
		for _, c := range s.columnsIn(pred.expr) {
			c.readers = append(c.readers, i)
		}
		for _, k := range pred.keys {
			for _, t := range k.terms {
				p.Expr(t.from, &t.fromSQL)
				p.Expr(t.to, &t.toSQL)
			}
		}
	}
	if err := p.Run(s.binder); err != nil {
		return nil, err
	}
	b.top = strings.NewReplacer(d.constants...).Replace(b.top)
	var err error
	if b.columns, err = s.check(b, b.top, stub(b.joined()), want); err != nil {
		return nil, err
	}
	for _, l := range slices.Concat(b.leaves, b.inputs) {
		s.prune(l)
	}
	s.estimate(d)
	s.sign(b)
	for _, pred := range b.predicates {
		for _, k := range pred.keys {
			k.bare = s.bare(k)
		}
	}
	if len(b.leaves) == 1 && b.leaves[0].sharded() && d.wrap != nil && s.uses(Partials) {
		b.partial = s.partialOf(d)
	}
	if origins, ok := s.runsLocally(d); ok {
		b.origins = origins
	}
	return b, nil
}

// check binds a top over stubs of what it reads, and returns its columns.
func (s *splitter) check(b *block, top, joined string, want []catalog.Column) ([]catalog.Column, error) {
	inputs := make([]string, len(b.inputs))
	for i, l := range b.inputs {
		inputs[i] = stub(l.travelling())
	}
	got, err := s.binder.Describe(b.fill(top, joined, inputs))
	if err != nil || want == nil {
		return got, err
	}
	if !slices.EqualFunc(got, want, func(a, b catalog.Column) bool { return a.Type == b.Type }) {
		return nil, errors.New("its types change")
	}
	return slices.Clone(want), nil
}

// fill returns a top with queries in its holes.
func (b *block) fill(top, joined string, inputs []string) string {
	pairs := []string{}
	if b.hole != "" {
		pairs = append(pairs, sqltree.Ident(b.hole), "("+joined+")")
	}
	for i, l := range b.inputs {
		var list []string
		for _, c := range l.travelling() {
			list = append(list, sqltree.Ident(c.id)+" AS "+sqltree.Ident(c.Name))
		}
		pairs = append(pairs, sqltree.Ident(l.hole), fmt.Sprintf("(SELECT %s FROM (%s))", selectList(list), inputs[i]))
	}
	return strings.NewReplacer(pairs...).Replace(top)
}

// selectList joins items. With none, there are still rows to count.
func selectList(items []string) string {
	if len(items) == 0 {
		return "true"
	}
	return strings.Join(items, ", ")
}

// stub returns a query with the columns and no rows.
func stub(columns []*column) string {
	var list []string
	for _, c := range columns {
		list = append(list, fmt.Sprintf("CAST(NULL AS %s) AS %s", c.Type, sqltree.Ident(c.id)))
	}
	return "SELECT " + selectList(list) + " WHERE false"
}

// joined returns the columns that the top reads from the join.
func (b *block) joined() (columns []*column) {
	for _, l := range b.leaves {
		columns = append(columns, l.having(func(c *column) bool { return c.output })...)
	}
	return columns
}

func (l *leaf) travelling() []*column { return l.having((*column).travels) }

// read returns the columns that the leaf takes from its table or block.
func (l *leaf) read() []*column {
	return l.having(func(c *column) bool { return c.travels() || c.filtered })
}

func (l *leaf) having(keep func(*column) bool) []*column {
	return slices.DeleteFunc(slices.Clone(l.columns), func(c *column) bool { return !keep(c) })
}

// scans yields the leaves, at any depth, that read a table.
func (b *block) scans() iter.Seq[*leaf] {
	return func(yield func(*leaf) bool) {
		for _, l := range slices.Concat(b.leaves, b.inputs) {
			if l.table != nil {
				if !yield(l) {
					return
				}
				continue
			}
			for inner := range l.block.scans() {
				if !yield(inner) {
					return
				}
			}
		}
	}
}

// shards returns the shards of a sharded leaf: for each, its part of every table
// that the leaf reads. Tables that are read together are matched by node.
func (l *leaf) shards() (shards [][]*catalog.Part) {
	if !l.sharded() {
		return nil
	}
	for scan := range (&block{leaves: []*leaf{l}}).scans() {
		for _, part := range scan.parts {
			i := slices.IndexFunc(shards, func(parts []*catalog.Part) bool { return parts[0].Copies[0].Node == part.Copies[0].Node })
			if i < 0 {
				shards = append(shards, []*catalog.Part{part})
			} else if !slices.Contains(shards[i], part) {
				shards[i] = append(shards[i], part)
			}
		}
	}
	return shards
}

// conflict reports a column that is read, and whose shards disagree on its type.
func (b *block) conflict() error {
	for l := range b.scans() {
		for _, c := range l.stored() {
			if why := l.table.Conflicts[c.index]; why != "" {
				return fault.New(fault.Invalid, "%s", why).
					Fix("Give it one type, with `type` under [tables.%s.columns.%s] in a node's edged.toml. If a few odd values made it text, `edged status` on that node shows one.", l.name, c.Name)
			}
		}
	}
	return nil
}
