// Package algebra is one level of a continuous query as relational operators, between its syntax and its plan.
//
// Its constructors move work toward the sources as they go: [Where] pushes conditions down, and
// [Group] rolls events up. [Lower] then keeps only the columns that the result needs, and numbers them.
// There is no operator for a select list, whose items are virtual columns until something has to store them.
package algebra

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

// Context is what is known of a level before it has any operator.
type Context struct {
	*scalar.Env
	Mode   plan.Mode
	Tables catalog.Catalog
	// Streams has each one in FROM, by the offset of its name.
	Streams map[int]Stream
}

// Stream is one in FROM, with its window.
type Stream struct {
	Table  *catalog.Table
	Window plan.Window
	// Bound is the type of the window's bounds.
	Bound vector.Type
	// Results, if it has any, are the columns of the level before, which the stream stands for.
	Results []plan.Column
}

// StreamAt returns the stream that a node names, if it is an item of FROM that names one.
func (c *Context) StreamAt(n *sqltree.Node) (Stream, bool) {
	if !n.IsTable() {
		return Stream{}, false
	}
	s, ok := c.Streams[n.Position()]
	return s, ok
}

// IsSecret reports whether a part of the query has a literal that some member may not see.
func (c *Context) IsSecret(n *sqltree.Node) (found bool) {
	c.Walk(n, func(m *sqltree.Node, _ *scalar.Column) { found = found || secret.Is(m) })
	return found
}

// Rel is a relation.
type Rel interface {
	// Columns lists those that it could store.
	Columns() []*scalar.Column
}

// Def is a stored column, and the expression that it is made from.
type Def struct {
	Column *scalar.Column
	Value  *sqltree.Node
}

// Store returns a new column for each expression.
func Store(c *Context, values ...*sqltree.Node) []Def {
	defs := make([]Def, len(values))
	for i, typ := range c.Types(values...) {
		defs[i] = Def{c.Add(scalar.Column{Origin: values[i], Type: typ}), values[i]}
	}
	return defs
}

func columnsOf(defs []Def) (columns []*scalar.Column) {
	for _, d := range defs {
		columns = append(columns, d.Column)
	}
	return columns
}

// valueOf returns the expression that a column is made from, or else the column.
func valueOf(defs []Def, c *scalar.Column) *sqltree.Node {
	if i := slices.IndexFunc(defs, func(d Def) bool { return d.Column == c }); i >= 0 {
		return defs[i].Value
	}
	return c.Ref()
}

// Table is a part of FROM that reads only tables. The values of its Defs are in the user's own names.
type Table struct {
	From  *sqltree.Node
	Defs  []Def
	where []*sqltree.Node
}

// Product is the inner join of its inputs. With one, it is a filter.
type Product struct {
	inputs []Rel
	where  []*sqltree.Node
}

// Join is one that keeps the rows of its left side apart: a left, semi or anti join.
type Join struct {
	kind        plan.JoinKind
	left, right Rel
	on          []*sqltree.Node
}

// Extend stores more columns.
type Extend struct {
	Input Rel
	Defs  []Def
}

// Aggregate gives a row for each group.
type Aggregate struct {
	input Rel
	keys  []Def
	calls Calls
	// distinct says that there is no group without a row.
	distinct bool
}

// Sort is a term of ORDER BY.
type Sort struct {
	Value                  *sqltree.Node
	Descending, NullsFirst bool
}

// SortOf returns a term of the syntax tree, with its value.
func SortOf(term, value *sqltree.Node) Sort {
	return Sort{value, term.Text("type") == "DESCENDING", term.Text("null_order") == "NULLS FIRST"}
}

// Rank keeps the rows of each partition whose places are above Offset and at most Limit.
type Rank struct {
	Input         Rel
	Partition     []*sqltree.Node
	Order         []Sort
	Offset, Limit int64
	Ties          bool
	// Place, if set, is the column of each row's.
	Place *scalar.Column
}

// NoLimit is the Limit of a rank that no condition has bounded yet.
const NoLimit = 1<<63 - 1

// Union gives the rows of all its inputs. Values has each one's expression for each column of Out.
type Union struct {
	Inputs []Rel
	Values [][]*sqltree.Node
	Out    []*scalar.Column
}

// General is DuckDB's work on some columns of each input.
type General struct {
	plan.General
	Inputs []Rel
	Reads  [][]*scalar.Column
	Out    []*scalar.Column
}

// Columns implements [Rel].
func (t *Table) Columns() []*scalar.Column { return columnsOf(t.Defs) }

// Columns implements [Rel].
func (p *Product) Columns() (columns []*scalar.Column) {
	for _, input := range p.inputs {
		columns = append(columns, input.Columns()...)
	}
	return columns
}

// Columns implements [Rel].
func (j *Join) Columns() []*scalar.Column {
	if j.kind != plan.Left {
		return j.left.Columns()
	}
	return slices.Concat(j.left.Columns(), j.right.Columns())
}

// Columns implements [Rel].
func (e *Extend) Columns() []*scalar.Column {
	return slices.Concat(e.Input.Columns(), columnsOf(e.Defs))
}

// Columns implements [Rel].
func (a *Aggregate) Columns() []*scalar.Column {
	return append(columnsOf(a.keys), a.calls.columns()...)
}

// Columns implements [Rel].
func (r *Rank) Columns() []*scalar.Column {
	if r.Place == nil {
		return r.Input.Columns()
	}
	return append(slices.Clip(r.Input.Columns()), r.Place)
}

// Columns implements [Rel].
func (u *Union) Columns() []*scalar.Column { return u.Out }

// Columns implements [Rel].
func (g *General) Columns() []*scalar.Column { return g.Out }
