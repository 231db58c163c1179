package resolve

import (
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Expose makes a table's hidden columns real in each SELECT that names one of them, and
// keeps them out of everything that means "all columns". It takes a query from [Query],
// and returns that same one if it names none.
//
// DuckDB has no hidden column that we could declare, hence the rewrite.
func Expose(query *sqltree.Node, tables catalog.Catalog, d dialect.Dialect) (*sqltree.Node, error) {
	e := exposer{d: d, tables: tables}
	exposed := e.node(query, nil)
	return exposed, e.err
}

type exposer struct {
	d      dialect.Dialect
	tables catalog.Catalog
	err    error
}

// namesAny reports whether a tree has one of the names, in an expression or in USING.
func namesAny(n *sqltree.Node, names ...string) bool {
	return n.Contains(func(m *sqltree.Node) bool {
		return slices.ContainsFunc(append(m.Names(), m.Texts("using_columns")...), func(name string) bool { return sqltree.ContainsName(names, name) })
	})
}

// hiddenIn returns the names of the hidden columns of a table in FROM.
func (e *exposer) hiddenIn(ref *sqltree.Node) (names []string) {
	for _, c := range Table(ref, e.tables).HiddenColumns() {
		names = append(names, c.Name)
	}
	return names
}

// node rewrites a tree. ctes holds the WITH clauses around it, outermost first.
func (e *exposer) node(n *sqltree.Node, ctes [][]*sqltree.Node) *sqltree.Node {
	if !namesAny(n, catalog.HiddenNames...) {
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
	if n.Type() == "SELECT_NODE" {
		n = e.expose(n, ctes)
	}
	return n.WithCTEs(entries...)
}

func (e *exposer) expose(q *sqltree.Node, ctes [][]*sqltree.Node) *sqltree.Node {
	original := q.Get("from_table")
	var exposed []*sqltree.Node
	from := e.from(original, q, ctes, &exposed)
	if from == original {
		return q
	}
	if len(exposed) == 0 {
		return q.With("from_table", from)
	}
	var hide func(n *sqltree.Node) *sqltree.Node
	hide = func(n *sqltree.Node) *sqltree.Node {
		switch {
		case n.IsQuery():
			return e.hideFromOuterStars(n, exposed)
		case n.Type() == "PIVOT":
			return n
		case n.Class() == "POSITIONAL_REFERENCE" && e.err == nil:
			if index, _ := strconv.Atoi(n.Text("index")); original.Type() == "JOIN" || index > len(e.columnsOf(original, ctes)) {
				e.err = n.Errorf("beside a hidden column such as _node, a position must be one of a single table's columns\nUse the column's name.")
			}
		case n.Class() == "STAR":
			return e.hideFromStar(n.Map(hide), exposed)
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

// from exposes those tables of a FROM clause of which reader names a hidden column, and lists them in exposed.
func (e *exposer) from(item, reader *sqltree.Node, ctes [][]*sqltree.Node, exposed *[]*sqltree.Node) *sqltree.Node {
	switch {
	case Table(item, e.tables) != nil && namesAny(reader, e.hiddenIn(item)...):
		*exposed = append(*exposed, item)
		return sqltree.RenameTable(item, sqltree.ExposedSchema, item.Text("table_name"))
	case item.Type() == "PIVOT":
		return e.pivot(item, ctes)
	case item.Type() == "JOIN":
		return e.join(item, reader, ctes, exposed)
	}
	return item
}

func (e *exposer) join(item, reader *sqltree.Node, ctes [][]*sqltree.Node, exposed *[]*sqltree.Node) *sqltree.Node {
	left := e.from(item.Get("left"), reader, ctes, exposed)
	if sqltree.HidesRight(item) {
		exposed = new([]*sqltree.Node)
	}
	right := e.from(item.Get("right"), reader, ctes, exposed)
	if left == item.Get("left") && right == item.Get("right") {
		return item
	}
	if item.Text("ref_type") == "NATURAL" {
		ofLeft := e.columnsOf(item.Get("left"), ctes)
		common := slices.DeleteFunc(e.columnsOf(item.Get("right"), ctes), func(name string) bool { return !sqltree.ContainsName(ofLeft, name) })
		if len(common) == 0 && e.err == nil {
			e.err = item.Errorf("this NATURAL JOIN has no column to join on")
		}
		item = item.With("ref_type", sqltree.String("REGULAR")).With("using_columns", sqltree.Strings(common...))
	}
	return item.With("left", left).With("right", right)
}

// pivot gives a PIVOT only the hidden columns that it names, since it groups by all that it does not.
func (e *exposer) pivot(item *sqltree.Node, ctes [][]*sqltree.Node) *sqltree.Node {
	clauses := item.With("source", nil)
	source := e.from(item.Get("source"), clauses, ctes, new([]*sqltree.Node))
	if source == item.Get("source") {
		return item
	}
	var narrow func(n *sqltree.Node) *sqltree.Node
	narrow = func(n *sqltree.Node) *sqltree.Node {
		if n.Type() == "JOIN" {
			return n.With("left", narrow(n.Get("left"))).With("right", narrow(n.Get("right")))
		}
		if n.Text("schema_name") != sqltree.ExposedSchema {
			return n
		}
		unnamed := slices.DeleteFunc(e.hiddenIn(n), func(name string) bool { return namesAny(clauses, name) })
		if len(unnamed) == 0 {
			return n
		}
		return sqltree.Derived(sqltree.Select(n, sqltree.Star().With("exclude_list", sqltree.Strings(unnamed...)))).As(n.Alias())
	}
	return item.With("source", narrow(source))
}

// columnsOf returns the names in the * of an item of FROM.
func (e *exposer) columnsOf(item *sqltree.Node, ctes [][]*sqltree.Node) (names []string) {
	if item.Type() == "JOIN" && item.Text("ref_type") != "NATURAL" {
		// Its ON may name a hidden column, and would not bind yet.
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
		e.err = item.Errorf("a hidden column such as _node cannot be kept out of a NATURAL JOIN or a whole row here, as part of FROM does not bind on its own; name the columns")
	}
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// hideFromOuterStars deals with a subquery's t.*, where t is a table of the query around it.
func (e *exposer) hideFromOuterStars(sub *sqltree.Node, exposed []*sqltree.Node) *sqltree.Node {
	return sqltree.Rewrite(sub, func(n *sqltree.Node) *sqltree.Node {
		alias := n.Text("relation_name")
		if alias == "" || sub.Contains(func(item *sqltree.Node) bool {
			return item.Class() == "" && sqltree.Same(sqltree.FromName(item), alias)
		}) {
			return n
		}
		return e.hideFromStar(n, exposed)
	})
}

func (e *exposer) hideFromStar(star *sqltree.Node, exposed []*sqltree.Node) *sqltree.Node {
	if pattern := star.Get("expr"); pattern != nil {
		if !sqltree.IsText(pattern) {
			return star // a list of names, or a lambda over an inner star
		}
		// A pattern takes no EXCLUDE, but a filter over * does.
		matches := sqltree.Lambda("name", sqltree.Call("regexp_matches", sqltree.Column("name"), pattern))
		return star.With("expr", sqltree.Call("list_filter", e.hideFromStar(sqltree.Star(), exposed), matches))
	}
	excluded := star.Items("qualified_exclude_list")
	for _, ref := range exposed {
		if only := star.Text("relation_name"); only != "" && !sqltree.Same(only, ref.Alias()) {
			continue
		}
		for _, name := range e.hiddenIn(ref) {
			isThis := func(entry *sqltree.Node) bool {
				return sqltree.Same(entry.Text("table"), ref.Alias()) && sqltree.Same(entry.Text("column"), name)
			}
			if !sqltree.ContainsName(star.Texts("exclude_list"), name) && !slices.ContainsFunc(star.Items("qualified_exclude_list"), isThis) {
				excluded = append(excluded, sqltree.QualifiedColumn(ref.Alias(), name))
			}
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
