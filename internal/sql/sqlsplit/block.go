package sqlsplit

import (
	"iter"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
)

// block is a SELECT, as a join and the top that finishes it.
type block struct {
	leaves     []*leaf
	predicates []*predicate
	// inputs are what the top reads beside the join. A block that runs whole has only those.
	inputs []*leaf
	// top reads the join as the table placeholder, and each input as its own placeholder.
	top, placeholder string
	// does says in a word or two what the top does.
	does string
	// barred are the members that may not see the top.
	barred  secret.Members
	columns []catalog.Column
	// partial is set if each shard can start on the top.
	partial   *partial
	rows      float64
	signature string
	// origins is set if the block could be a local leaf, and has one for each column.
	origins []*Key
	// proven says that to run it locally relies on a Pair, and ordered that it
	// takes each shard's first rows.
	proven, ordered bool
}

// draft is a block whose SQL is still in trees, and which rules may still change.
type draft struct {
	block
	// tree is the top, and view its FROM if that gives a join's columns the user's names.
	tree *sqltree.Node
	view *view
	// fills pairs placeholders in the tree with SQL that only text can express, and
	// fillColumns has the columns that this reads.
	fills       []string
	fillColumns []*column
	// mergesStates says that the top's aggregates are among the fills.
	mergesStates bool
	// knownRows, if set, is a rule's estimate of the block's rows.
	knownRows float64
}

// predicate is a condition that a join applies.
type predicate struct {
	expr *sqltree.Node
	sql  string
	// barred are the members that may not see it.
	barred secret.Members
	// on is the attached leaf whose join it defines. With none, it filters
	// the join's rows.
	on          *leaf
	leaves      []*leaf
	selectivity float64
	// boost corrects the estimate for a filter that both its sides have.
	boost float64
	// undoes, if set, is a predicate that says nothing new once this one's leaves have joined.
	undoes    *predicate
	keys      []*keyFilter
	signature string
}

// allLeaves returns the leaves of the join, and then the inputs.
func (b *block) allLeaves() []*leaf { return slices.Concat(b.leaves, b.inputs) }

// scans yields the leaves, at any depth, that read a table.
func (b *block) scans() iter.Seq[*leaf] { return scansOf(b.allLeaves()...) }

// joined returns the columns that the top reads from the join.
func (b *block) joined() (columns []*column) {
	for _, l := range b.leaves {
		columns = append(columns, l.having(func(c *column) bool { return c.output })...)
	}
	return columns
}

// indexes returns the positions of some leaves in the join.
func (b *block) indexes(leaves ...*leaf) (list []int) {
	for _, l := range leaves {
		list = append(list, slices.Index(b.leaves, l))
	}
	return list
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
