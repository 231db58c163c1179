package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// column is a value that a leaf yields.
type column struct {
	catalog.Column
	// id is its name in fragments, which no other column of the query has.
	id   string
	leaf *leaf
	// index is its place in its table or block, or nodeIndex.
	index int
	// output says that the top reads it, and filtered that the leaf's filters do.
	output, filtered bool
	// unread says that it does not shape the answer, so that NULL will do.
	unread bool
	// readers are the predicates that read it.
	readers []int
	// origin is the table's column that it shows unchanged and on the same node, if
	// the table could be partitioned by that.
	origin *Key
	// baseRows is the rows of the table or block that it first came from.
	baseRows float64
	// inner is the column of a local leaf's own leaves whose id it took over.
	inner *column
}

// nodeIndex is the index of _node, which no shard stores.
const nodeIndex = -1

func (c *column) isNode() bool { return c.index == nodeIndex }

func (c *column) ref() *sqltree.Node { return sqltree.Column(c.id) }

// travels reports whether anything above the leaf reads the column.
func (c *column) travels() bool { return c.output || len(c.readers) > 0 }

// declared returns a table leaf's column as the table has it. It reports false for _node and for a measure of cells.
func (c *column) declared() (catalog.Column, bool) {
	if _, isMeasure := c.leaf.table.Measure(c.index); isMeasure || c.isNode() {
		return catalog.Column{}, false
	}
	return c.leaf.table.Column(c.index), true
}

func refs(columns []*column) (list []*sqltree.Node) {
	for _, c := range columns {
		list = append(list, c.ref())
	}
	return list
}

// portable reports whether every value of the columns can be made apart from its reader
// and sent to another node. Some VARIANT values cannot, and an untyped NULL would take a type.
func portable(columns ...catalog.Column) bool {
	return !slices.ContainsFunc(columns, func(c catalog.Column) bool {
		t := sqltype.Of(c.Type)
		return !t.Storable() || t.Has(sqltype.Null, sqltype.Variant)
	})
}

var signedIntegers = []string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT"}

// alike reports whether a and b are both columns, which IN and = compare in the same way.
func alike(a, b *column) bool {
	if a == nil || b == nil || sqltype.Of(a.Type).Nested() {
		return false
	}
	return a.Type == b.Type || slices.Contains(signedIntegers, a.Type) && slices.Contains(signedIntegers, b.Type)
}

// columnIndex gives a query's columns their ids, and finds them in resolved
// expressions, which name columns by id.
type columnIndex struct {
	binder *dialect.Binder
	names  *namer
	// anonymous keeps a column's name out of its id, for a query with outsiders.
	anonymous bool
	byID      map[string]*column
}

func newColumnIndex(binder *dialect.Binder, names *namer, anonymous bool) *columnIndex {
	return &columnIndex{binder: binder, names: names, anonymous: anonymous, byID: map[string]*column{}}
}

// add gives a leaf a column with a new id.
func (x *columnIndex) add(l *leaf, c catalog.Column, index int) *column {
	name := c.Name
	if x.anonymous {
		name = "column"
	}
	col := &column{Column: c, id: x.names.unique(name), leaf: l, index: index, baseRows: unknownRows}
	if l.table != nil || l.block != nil {
		col.baseRows = l.total()
	}
	x.adopt(col)
	return col
}

// adopt gives a column to its leaf. From then on its id means this column, and no earlier one.
func (x *columnIndex) adopt(c *column) {
	x.byID[c.id] = c
	c.leaf.columns = append(c.leaf.columns, c)
}

// of returns the column that an expression is, or nil.
func (x *columnIndex) of(expr *sqltree.Node) *column {
	if names := expr.Names(); len(names) == 1 {
		return x.byID[names[0]]
	}
	return nil
}

// named returns the column that a node is, or is a path into, or nil.
func (x *columnIndex) named(n *sqltree.Node) *column {
	if !n.IsColumn() {
		return nil
	}
	return x.byID[n.Names()[0]]
}

// in returns the columns that an expression reads, each once.
func (x *columnIndex) in(expr *sqltree.Node) (columns []*column) {
	for n := range expr.All() {
		if c := x.named(n); c != nil && !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	}
	return columns
}

// leavesIn returns the leaves that an expression reads, each once.
func (x *columnIndex) leavesIn(expr *sqltree.Node) (leaves []*leaf) {
	for _, c := range x.in(expr) {
		leaves = including(leaves, c.leaf)
	}
	return leaves
}

// inPredicates returns the columns that some predicates read.
func (x *columnIndex) inPredicates(predicates []*predicate) (columns []*column) {
	for _, p := range predicates {
		columns = append(columns, x.in(p.expr)...)
	}
	return columns
}

// needed returns the columns of some leaves that the top or one of the predicates reads.
func (x *columnIndex) needed(predicates []*predicate, leaves ...*leaf) (columns []*column) {
	read := x.inPredicates(predicates)
	for _, l := range leaves {
		columns = append(columns, l.having(func(c *column) bool { return c.output || slices.Contains(read, c) })...)
	}
	return columns
}

// onlyNode reports whether a condition depends on _node and on nothing else.
func (x *columnIndex) onlyNode(expr *sqltree.Node) bool {
	return len(x.in(expr)) > 0 && !x.binder.Calls(expr, sqltree.Clock) && !expr.Contains(func(n *sqltree.Node) bool {
		return n.IsColumn() && (x.of(n) == nil || !x.of(n).isNode())
	})
}
