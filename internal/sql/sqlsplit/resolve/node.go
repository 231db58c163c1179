package resolve

import (
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// ExposeNode makes _node a real last column of the tables of each SELECT that
// names it, and keeps it out of everything that means "all columns". It takes a
// query from [Query], and returns that same one if it never names _node.
//
// DuckDB has no hidden column that we could declare, hence the rewrite.
func ExposeNode(query *sqltree.Node, tables catalog.Catalog, d dialect.Dialect) (*sqltree.Node, error) {
	e := exposer{d: d, tables: tables}
	return e.node(query, nil), e.err
}

type exposer struct {
	d      dialect.Dialect
	tables catalog.Catalog
	err    error
}

func namesNode(n *sqltree.Node) bool {
	return n.Contains(func(m *sqltree.Node) bool {
		return slices.ContainsFunc(append(m.Names(), m.Texts("using_columns")...), isNodeColumn)
	})
}

func isNodeColumn(name string) bool { return sqltree.Same(name, catalog.NodeColumn) }

// node rewrites a tree. ctes holds the WITH clauses around it, outermost first.
func (e *exposer) node(n *sqltree.Node, ctes [][]*sqltree.Node) *sqltree.Node {
	if !namesNode(n) {
		return n
	}
	if !n.IsQuery() {
		return n.Map(func(child *sqltree.Node) *sqltree.Node { return e.node(child, ctes) })
	}
	var entries []*sqltree.Node
	for _, entry := range n.CTEs() {
		entries = append(entries, e.node(entry, append(slices.Clip(ctes), entries)))
	}
	ctes = append(slices.Clip(ctes), entries)
	n = n.WithCTEs().Map(func(child *sqltree.Node) *sqltree.Node { return e.node(child, ctes) })
	if n.Type() == "SELECT_NODE" && namesNode(n) {
		n = e.expose(n, ctes)
	}
	return n.WithCTEs(entries...)
}

func (e *exposer) expose(q *sqltree.Node, ctes [][]*sqltree.Node) *sqltree.Node {
	original := q.Get("from_table")
	var exposed []*sqltree.Node
	from := e.from(original, ctes, &exposed)
	if len(exposed) == 0 {
		return q.With("from_table", from)
	}
	var hide func(n *sqltree.Node) *sqltree.Node
	hide = func(n *sqltree.Node) *sqltree.Node {
		switch {
		case n.IsQuery():
			return hideFromOuterStars(n, exposed)
		case n.Type() == "PIVOT":
			return n
		case n.Class() == "POSITIONAL_REFERENCE" && e.err == nil:
			if index, _ := strconv.Atoi(n.Text("index")); original.Type() == "JOIN" || index > len(e.columnsOf(original, ctes)) {
				e.err = n.Errorf("beside _node, a position must be one of a single table's columns\nUse the column's name.")
			}
		case n.Class() == "STAR":
			return hideFromStar(n.Map(hide), exposed)
		}
		return n.Map(hide)
	}
	q = q.With("from_table", from)
	// ORDER BY ALL is a star too, but over the select list.
	modifiers := q.Get("modifiers").Map(func(m *sqltree.Node) *sqltree.Node {
		if sqltree.OrdersByAll(m) {
			return m
		}
		return hide(m)
	})
	q = q.With("modifiers", nil).Map(hide).With("modifiers", sqltree.List(modifiers.Items()...))
	for _, ref := range exposed {
		q = e.packRows(q, ref, original, ctes)
	}
	return q
}

// from gives _node to the tables of a FROM clause, and lists them in exposed.
func (e *exposer) from(item *sqltree.Node, ctes [][]*sqltree.Node, exposed *[]*sqltree.Node) *sqltree.Node {
	switch {
	case sqltree.IsStored(item):
		*exposed = append(*exposed, item)
		return sqltree.RenameTable(item, sqltree.NodeSchema, item.Text("table_name"))
	case item.Type() == "PIVOT" && namesNode(item.With("source", nil)):
		return item.With("source", e.from(item.Get("source"), ctes, new([]*sqltree.Node)))
	case item.Type() != "JOIN":
		return item
	}
	if item.Text("ref_type") == "NATURAL" {
		left, right := e.columnsOf(item.Get("left"), ctes), e.columnsOf(item.Get("right"), ctes)
		common := slices.DeleteFunc(right, func(name string) bool { return !sqltree.ContainsName(left, name) })
		if len(common) == 0 && e.err == nil {
			e.err = item.Errorf("this NATURAL JOIN has no column to join on")
		}
		item = item.With("ref_type", sqltree.String("REGULAR")).With("using_columns", sqltree.Strings(common...))
	}
	item = item.With("left", e.from(item.Get("left"), ctes, exposed))
	if sqltree.HidesRight(item) {
		exposed = new([]*sqltree.Node)
	}
	return item.With("right", e.from(item.Get("right"), ctes, exposed))
}

// columnsOf returns the names in the * of an item of FROM.
func (e *exposer) columnsOf(item *sqltree.Node, ctes [][]*sqltree.Node) (names []string) {
	if item.Type() == "JOIN" && item.Text("ref_type") != "NATURAL" {
		// Its ON may name _node, and would not bind yet.
		names = e.columnsOf(item.Get("left"), ctes)
		if sqltree.HidesRight(item) {
			return names
		}
		return append(names, slices.DeleteFunc(e.columnsOf(item.Get("right"), ctes), func(name string) bool {
			return sqltree.ContainsName(item.Texts("using_columns"), name)
		})...)
	}
	q := sqltree.Select(item, sqltree.Star())
	for _, entries := range slices.Backward(ctes) {
		q = sqltree.Select(sqltree.Derived(q), sqltree.Star()).WithCTEs(entries...)
	}
	columns, err := dialect.Describe(e.d, q)
	if err != nil && e.err == nil {
		e.err = item.Errorf("_node cannot be kept out of a NATURAL JOIN or a whole row here, as part of FROM does not bind on its own; name the columns")
	}
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// hideFromOuterStars deals with a subquery's t.*, where t is a table of the query around it.
func hideFromOuterStars(sub *sqltree.Node, exposed []*sqltree.Node) *sqltree.Node {
	return sqltree.Rewrite(sub, func(n *sqltree.Node) *sqltree.Node {
		alias := n.Text("relation_name")
		if alias == "" || sub.Contains(func(item *sqltree.Node) bool {
			return item.Class() == "" && sqltree.Same(sqltree.FromName(item), alias)
		}) {
			return n
		}
		return hideFromStar(n, exposed)
	})
}

func hideFromStar(star *sqltree.Node, exposed []*sqltree.Node) *sqltree.Node {
	if pattern := star.Get("expr"); pattern != nil {
		if !sqltree.IsText(pattern) {
			return star // a list of names, or a lambda over an inner star
		}
		// A pattern takes no EXCLUDE, but a filter over * does.
		matches := sqltree.Lambda("name", sqltree.Call("regexp_matches", sqltree.Column("name"), pattern))
		return star.With("expr", sqltree.Call("list_filter", hideFromStar(sqltree.Star(), exposed), matches))
	}
	if slices.ContainsFunc(star.Texts("exclude_list"), isNodeColumn) {
		return star
	}
	excluded := star.Items("qualified_exclude_list")
	for _, ref := range exposed {
		if only := star.Text("relation_name"); only == "" || sqltree.Same(only, ref.Alias()) {
			excluded = append(excluded, sqltree.QualifiedColumn(ref.Alias(), catalog.NodeColumn))
		}
	}
	return star.With("qualified_exclude_list", sqltree.List(excluded...))
}

// packRows spells out each whole-row value of a table as a struct of its columns.
func (e *exposer) packRows(q, ref, from *sqltree.Node, ctes [][]*sqltree.Node) *sqltree.Node {
	alias := ref.Alias()
	isRow := func(n *sqltree.Node) bool { return len(n.Names()) == 1 && sqltree.Same(n.Names()[0], alias) }
	if !q.Contains(isRow) || sqltree.ContainsName(e.columnsOf(from, ctes), alias) {
		return q
	}
	var fields []*sqltree.Node
	for _, name := range e.columnsOf(ref, nil) {
		fields = append(fields, sqltree.Column(alias, name).As(name))
	}
	var pack func(n *sqltree.Node) *sqltree.Node
	pack = func(n *sqltree.Node) *sqltree.Node {
		switch {
		case isRow(n):
			return sqltree.Struct(fields...).As(n.Alias())
		case (n.IsQuery() || n.Class() == "LAMBDA") && Declared(n, e.tables)[sqltree.Fold(alias)]:
			return n
		}
		return n.Map(pack)
	}
	list := q.Get("select_list").Map(func(item *sqltree.Node) *sqltree.Node {
		if isRow(item) && item.Alias() == "" {
			item = item.As(item.Names()[0])
		}
		return pack(item)
	})
	// Outside the select list, an alias in it takes the name.
	if !slices.ContainsFunc(q.Items("select_list"), func(item *sqltree.Node) bool { return sqltree.Same(item.Alias(), alias) }) {
		q = q.Map(pack)
	}
	return q.With("select_list", list)
}
