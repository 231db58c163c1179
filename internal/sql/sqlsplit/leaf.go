package sqlsplit

import (
	"iter"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
)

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
	// local says that each node runs the block over its own shards alone. The union
	// of their outputs is the leaf, so the planner treats it as a table.
	local bool

	columns []*column
	// where has the text of each filter, and barred the members that may not see it.
	filters []*sqltree.Node
	where   []string
	barred  []secret.Members
	// times has, for each filter of a stream, the ranges of time that follow from it.
	times [][]timeRange
	// selectivity is the estimated share of rows that pass the filters.
	selectivity float64
	// signature is the same for a leaf of another query that has the same rows.
	signature string

	attach *attachment
	// placeholder names the leaf in the SQL that reads it by name: the top, for an
	// input, or the condition that holds a subquery.
	placeholder string
}

// attachment is how the inner side of an outer, semi or anti join is joined.
type attachment struct {
	kind   joinKind
	needs  []*leaf
	fanout float64
	// exists says that a second copy of one of its rows changes nothing.
	exists bool
}

// joinKind is the word before JOIN.
type joinKind string

const (
	innerJoin joinKind = "INNER"
	leftJoin  joinKind = "LEFT"
	semiJoin  joinKind = "SEMI"
	antiJoin  joinKind = "ANTI"
	// subqueryJoin is no JOIN in SQL, but a condition that reads the leaf in a subquery.
	subqueryJoin joinKind = "subquery"
)

// joinKind returns how the leaf joins the others.
func (l *leaf) joinKind() joinKind {
	if l.attach == nil {
		return innerJoin
	}
	return l.attach.kind
}

// sharded reports whether the leaf's rows are made where its shards are.
func (l *leaf) sharded() bool { return l.table != nil || l.local }

func (l *leaf) having(keep func(*column) bool) []*column {
	return slices.DeleteFunc(slices.Clone(l.columns), func(c *column) bool { return !keep(c) })
}

// travelling returns the columns that something above the leaf reads.
func (l *leaf) travelling() []*column { return l.having((*column).travels) }

// read returns the columns that the leaf takes from its table or block.
func (l *leaf) read() []*column {
	return l.having(func(c *column) bool { return c.travels() || c.filtered })
}

// stored returns the columns that a table's leaf takes from the shards.
func (l *leaf) stored() []*column {
	return slices.DeleteFunc(l.read(), func(c *column) bool { return c.isNode() || c.unread })
}

func (l *leaf) outputAll() {
	for _, c := range l.columns {
		c.output = true
	}
}

// shards returns the shards of a sharded leaf: for each, its part of every table
// that the leaf reads. Tables that are read together are matched by node.
func (l *leaf) shards() (shards [][]*catalog.Part) {
	if !l.sharded() {
		return nil
	}
	for scan := range scansOf(l) {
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

// scansOf yields those of the leaves, and of the leaves at any depth beneath them, that read a table.
func scansOf(leaves ...*leaf) iter.Seq[*leaf] {
	return func(yield func(*leaf) bool) { yieldScans(leaves, yield) }
}

func yieldScans(leaves []*leaf, yield func(*leaf) bool) (more bool) {
	for _, l := range leaves {
		if l.table != nil {
			more = yield(l)
		} else {
			more = yieldScans(l.block.allLeaves(), yield)
		}
		if !more {
			return false
		}
	}
	return true
}

// including returns a set of leaves with more in it.
func including(leaves []*leaf, more ...*leaf) []*leaf {
	for _, l := range more {
		if !slices.Contains(leaves, l) {
			leaves = append(slices.Clip(leaves), l)
		}
	}
	return leaves
}

// without returns a set of leaves with one left out.
func without(leaves []*leaf, l *leaf) []*leaf {
	return slices.DeleteFunc(slices.Clone(leaves), func(other *leaf) bool { return other == l })
}

// within reports whether each of the leaves is in the set.
func within(leaves []*leaf, set ...*leaf) bool {
	return !slices.ContainsFunc(leaves, func(l *leaf) bool { return !slices.Contains(set, l) })
}
