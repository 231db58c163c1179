// Package dialect is all that splitting asks of DuckDB. We never work out a type
// or print a tree ourselves, so that DuckDB alone says what SQL means.
package dialect

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Dialect is a DuckDB that holds an empty stub of each table, in
// sqltree.PlainSchema and sqltree.ExposedSchema.
type Dialect interface {
	// Print returns the text of each query.
	Print(queries ...*sqltree.Node) ([]string, error)
	// Describe binds a query and returns its columns.
	Describe(sql string) ([]catalog.Column, error)
	// Plan returns a query's bound plan.
	Plan(sql string) (*sqltree.Node, error)
	// Values runs a query of no table and one text column.
	Values(sql string) ([]string, error)
	// Kind classifies a function by its folded name.
	Kind(function string) sqltree.Kind
}

// Describe binds a tree and returns its columns.
func Describe(d Dialect, query *sqltree.Node) ([]catalog.Column, error) {
	text, err := d.Print(query)
	if err != nil {
		return nil, err
	}
	return d.Describe(text[0])
}

// Binder answers questions about the parts of one query.
type Binder struct {
	Dialect
	// described saves a call when a query falls back to a plainer split, and meets its parts again.
	described map[*sqltree.Node][]catalog.Column
}

// NewBinder returns a binder that is valid for as long as d's stubs stay the same.
func NewBinder(d Dialect) *Binder {
	return &Binder{Dialect: d, described: map[*sqltree.Node][]catalog.Column{}}
}

// Columns returns the columns of a closed query, which is one that binds on its
// own. One that reads an outer column or CTE does not, and gets nil.
func (b *Binder) Columns(query *sqltree.Node) []catalog.Column {
	columns, known := b.described[query]
	if !known && query.Type() != "RECURSIVE_CTE_NODE" {
		columns, _ = Describe(b, query) // failing to bind is the answer
		b.described[query] = columns
	}
	return columns
}

// KindOf classifies a call. Any other node has no kind.
func (b *Binder) KindOf(n *sqltree.Node) sqltree.Kind {
	if n.Class() == "WINDOW" {
		return sqltree.Window
	}
	if name := n.Function(); name != "" {
		return b.Kind(name)
	}
	return 0
}

// Calls reports whether the tree calls a function of any of the kinds.
func (b *Binder) Calls(tree *sqltree.Node, kinds sqltree.Kind) bool {
	return tree.Contains(func(n *sqltree.Node) bool { return b.KindOf(n)&kinds != 0 })
}

// MayNotGroup reports whether a SELECT has GROUP BY ALL, no aggregate, and no item
// that is sure to be a column. With nothing to group by, DuckDB keeps every row.
func (b *Binder) MayNotGroup(q *sqltree.Node) bool {
	if !sqltree.GroupsByAll(q) || b.Calls(q, sqltree.Aggregate) {
		return false
	}
	aliases := sqltree.SelectAliases(q)
	return !slices.ContainsFunc(q.Items("select_list"), func(item *sqltree.Node) bool {
		names := item.Names()
		return len(names) > 1 || item.IsColumn() && !sqltree.IsValueFunction(sqltree.Fold(names[0])) && !sqltree.ContainsName(aliases, names[0])
	})
}
