package sqlsplit

import (
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
)

// lifter makes each table and nested block that a top reads an input of its draft, and
// leaves a placeholder for it. That is all that is done to a query which runs whole: one
// with a FULL, ASOF, POSITIONAL or lateral join, a sample, a CTE that is not inlined,
// COLUMNS or a whole-row value.
//
// It is passed by value, so that what it knows of the enclosing queries ends with them.
type lifter struct {
	builder *builder
	draft   *draft
	// blocks says that closed subqueries are inputs too.
	blocks bool
	// lifted holds subqueries by their shape. One that is written twice must get
	// the same placeholders, or GROUP BY would not know it in the select list.
	lifted map[string]*sqltree.Node

	// recursive says that the tree runs once for each step of a recursion.
	recursive bool
	// scans holds the leaves made for the tables of the enclosing SELECT.
	scans map[*sqltree.Node]*leaf
}

func newLifter(b *builder, d *draft, blocks bool) lifter {
	return lifter{builder: b, draft: d, blocks: blocks, lifted: map[string]*sqltree.Node{}}
}

// node lifts a part of the top, or else what is inside it.
func (l lifter) node(n *sqltree.Node) *sqltree.Node {
	binder := l.builder.binder
	switch {
	case !n.Contains(sqltree.IsStored):
		return n
	case n.Class() == "SUBQUERY" && !binder.Calls(n, sqltree.Volatile):
		shape := secret.Shape(n)
		if l.lifted[shape] == nil {
			l.lifted[shape] = l.children(n)
		}
		return l.lifted[shape].As(n.Alias())
	case sqltree.IsStored(n):
		scan := l.scans[n]
		if scan == nil {
			scan = l.builder.tableLeaf(n)
			scan.outputAll()
		}
		return sqltree.RenameTable(n, l.input(scan)).With("column_name_alias", sqltree.List())
	case n.Text("show_type") == "DESCRIBE" && binder.Columns(n.Get("query")) != nil:
		return n.With("query", l.schemaOf(n.Get("query")))
	case n.IsQuery() && l.blocks && (!l.recursive || !binder.Calls(n, sqltree.Volatile)):
		if nested := l.builder.blockLeaf(unnamed, n); nested != nil {
			nested.outputAll()
			return sqltree.Select(sqltree.Table(l.input(nested)), sqltree.Star())
		}
	}
	return l.children(n)
}

// children lifts what is inside a node.
func (l lifter) children(n *sqltree.Node) *sqltree.Node {
	switch n.Type() {
	case "RECURSIVE_CTE_NODE":
		l.recursive = true
	case "SELECT_NODE":
		l.scans = l.narrowScans(n)
	}
	return n.Map(l.node)
}

// input adds a leaf to the draft, and returns its placeholder.
func (l lifter) input(in *leaf) string {
	in.placeholder = l.builder.names.unique(in.name)
	l.draft.inputs = append(l.draft.inputs, in)
	return in.placeholder
}

// schemaOf returns a query with the columns of q and no data.
func (l lifter) schemaOf(q *sqltree.Node) *sqltree.Node {
	var list []*sqltree.Node
	for _, c := range l.builder.binder.Columns(q) {
		placeholder := l.builder.names.unique("schema")
		l.draft.fills = append(l.draft.fills, sqltree.Ident(placeholder), nullOf(c.Type))
		list = append(list, sqltree.Column(placeholder).As(c.Name))
	}
	return sqltree.Select(nil, list...)
}

// narrowScans makes a leaf for each table in the FROM of a SELECT that runs
// whole, with only the columns that it may read and the rows that may matter.
// The SELECT keeps all its conditions; the leaves take copies.
func (l lifter) narrowScans(q *sqltree.Node) map[*sqltree.Node]*leaf {
	scans := map[*sqltree.Node]*leaf{}
	names := namesIn(q.WithCTEs())
	_, natural := sqltree.MergedNames(q.Get("from_table"))
	readsAll := natural || sqltree.ReadsAllColumns(q)
	for _, item := range fromItems(q) {
		if !sqltree.IsStored(item.node) {
			continue
		}
		scan := l.builder.tableLeaf(item.node)
		wholeRow := sqltree.Mentions(q, item.node.Alias())
		for _, c := range scan.columns {
			c.output = readsAll || wholeRow || names[sqltree.Fold(c.Name)]
		}
		for _, term := range l.builder.resolver.filtersOf(item, scan) {
			if l.builder.secrecy.worthCopying(scan, term) {
				scan.filters = append(scan.filters, term)
			}
		}
		scans[item.node] = scan
	}
	return scans
}
