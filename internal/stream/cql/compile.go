// Package cql turns a continuous query into plain SQL, and holds its rules of time.
//
// The model is CQL's (Arasu, Babu and Widom, 2006): a window makes a relation of a
// stream at each instant, SQL runs on relations, and an operator makes a stream of
// the results. Nothing here evaluates SQL. For
//
//	SELECT station, avg(pm25) FROM air [RANGE 1 HOUR SLIDE 10 MINUTES] WHERE pm25 > 0 GROUP BY ALL
//
// it writes:
//
//   - a feed, which the planner runs over each source's new events. It filters them,
//     and gives a sum and a count for each station and pane of ten minutes.
//   - statements over the state, which is what the feeds gave and a window still
//     needs. They find the next instants, deal panes out to them, and trim.
//   - the user's query over those panes, which the planner runs too.
//
// A row of the state is in the relation from one instant until another, whatever
// the kind of window. So many instants can be worked out in one statement.
package cql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// The columns that a window which closes adds to its stream's.
const (
	startColumn = "window_start"
	endColumn   = "window_end"
)

// maxSources is the most windows in one query.
const maxSources = 8

// Query is a continuous query as plain SQL. It is stored with its state, so that
// a standing query outlives a change in how queries are compiled.
type Query struct {
	Emit Emit
	// Columns are those of the results.
	Columns []catalog.Column
	Sources []Source
	// Shift is what a zone adds to the bounds of hopping windows that follow no local clock.
	Shift int64
	// Linear says that a row which enters a window adds its own rows to the result, whatever else is there.
	Linear bool

	// Survey reads each source's state and Params. It gives the next instants, in order.
	Survey string
	// One reads each source's Table for a single instant, and gives the result.
	// Many does so for all in InstantsTable, with each one's number first. It may be empty.
	One, Many string
	// Bounds tells how the last columns of the results are made from those of the statements.
	Bounds []Bound
}

// Source is one stream in FROM.
type Source struct {
	Stream string
	Window Window
	// Feed reads the stream's new events, with their hidden columns, and gives rows for the state.
	Feed string
	// Does names what the feed does, for a plan.
	Does []string
	// Deal reads the state, Params and Due. It gives the rows of Table.
	Deal, Table string
	// Trim reads the state and Params, and gives the state that later instants need.
	Trim string
}

// Dialect is what the compiler asks of DuckDB, which holds a stub of each table of [Draft.Tables].
type Dialect interface {
	Print(queries ...*sqltree.Node) ([]string, error)
	Describe(sql string) ([]catalog.Column, error)
	Kind(function string) sqltree.Kind
}

// Draft is a statement whose windows have found their streams.
type Draft struct {
	// Tables is the cluster's, as the query sees them.
	Tables catalog.Catalog
	// Needs lists by stream the columns that the windows themselves read.
	Needs map[*catalog.Table][]string

	emit Emit
	// windows holds each stream's by the offset of its name.
	windows map[int]Window
}

// Match gives each stream in the statement's tree its window.
func (s Statement) Match(tree *sqltree.Node, tables catalog.Catalog) (*Draft, error) {
	d := &Draft{Tables: slices.Clone(tables), Needs: map[*catalog.Table][]string{}, emit: s.emit, windows: map[int]Window{}}
	var refs, others []*sqltree.Node
	sqltree.MapTables(tree, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		if t := tables.Table(ref.Text("table_name")); cte == nil && t != nil && t.IsStream() {
			refs, d.windows[ref.Position()] = append(refs, ref), Window{Text: "[UNBOUNDED]"}
		} else {
			others = append(others, ref)
		}
		return ref
	})
	for _, w := range s.windows {
		ref := owner(w, slices.Concat(refs, others))
		if _, ok := d.windows[ref.Position()]; ref == nil {
			return nil, &sqltree.Problem{Position: w.at, Message: "a window must follow the name of a stream"}
		} else if !ok {
			return nil, ref.Errorf("the cluster has no stream %s\n`edged tables` lists the streams; a table or a CTE takes no window.", sqltree.Ident(ref.Text("table_name")))
		}
		d.windows[ref.Position()] = w.Window
	}
	if len(refs) == 0 {
		return nil, &sqltree.Problem{Position: -1, Message: "the query reads no stream\n`edged tables` lists the streams, and `edged query` answers a query once."}
	}
	first := d.windows[refs[0].Position()]
	if first.Closes() && s.emit == Dstream {
		return nil, &sqltree.Problem{Position: s.emitAt, Message: "a window that closes gives its rows once, so none is ever deleted\nLeave DSTREAM out, or take a window with no SLIDE."}
	}
	for i, ref := range refs {
		w := d.windows[ref.Position()]
		if why := mismatch(first, w); i > 0 && why != "" {
			return nil, ref.Errorf("%s", why)
		} else if i == maxSources {
			return nil, ref.Errorf("the query has more than %d windows", maxSources)
		}
		if err := d.admit(ref, w); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// owner returns the item of FROM whose name is the nearest before a window.
func owner(w written, refs []*sqltree.Node) *sqltree.Node {
	for _, at := range w.after {
		if i := slices.IndexFunc(refs, func(ref *sqltree.Node) bool { return ref.Position() == at }); i >= 0 {
			return refs[i]
		}
	}
	return nil
}

// mismatch says why two windows have no instants in common, or is "".
func mismatch(a, b Window) string {
	switch {
	case a.Kind == Session || b.Kind == Session:
		return "a query with a SESSION window can read no second stream\nWrite the sessions to a stream with `edged watch create`, and join that."
	case a.Closes() != b.Closes():
		return "one window has a SLIDE and another does not\nGive a SLIDE to all of them, or to none."
	case a.Closes() && (a.Slide != b.Slide || a.Zone != b.Zone || (a.Size-b.Size)%a.Slide != 0):
		return "these windows do not close together\nGive them the same SLIDE and ZONE, and ranges that differ by whole slides."
	}
	return ""
}

// admit checks a window against its stream, and gives the stream the window's columns.
func (d *Draft) admit(ref *sqltree.Node, w Window) error {
	t := d.Tables.Table(ref.Text("table_name"))
	for _, part := range t.Parts {
		if cp := part.Copies[0]; !cp.Stream {
			return ref.Errorf("%s is a stream on some nodes, and a table on node %s\nRename one of them.", t.Name, cp.Node)
		}
	}
	if _, seen := d.Needs[t]; !seen && w.Closes() {
		wide := *t
		// Queries that wrote a stream often have left these two in it. The new window's take their place.
		wide.Columns = slices.Clone(t.Columns)
		for _, name := range []string{startColumn, endColumn} {
			if i := catalog.Find(wide.Columns, name); i >= 0 {
				wide.Columns[i].Type = boundType(t)
			} else {
				wide.Columns = append(wide.Columns, catalog.Column{Name: name, Type: boundType(t)})
			}
		}
		d.Tables[slices.Index(d.Tables, t)], t = &wide, &wide
	}
	needs := d.Needs[t]
	for _, name := range w.columns() {
		if catalog.Find(t.Columns, name) < 0 && !sqltree.Same(name, catalog.NodeColumn) || w.isBound(name) {
			return ref.Errorf("the window names %s, which is no column of stream %s", sqltree.Ident(name), t.Name)
		}
		needs = append(needs, name)
	}
	d.Needs[t] = needs
	return nil
}

func (w Window) columns() []string {
	if w.Stratum != "" {
		return append(slices.Clip(w.By), w.Stratum)
	}
	return w.By
}

func (w Window) isBound(name string) bool {
	return w.Closes() && (sqltree.Same(name, startColumn) || sqltree.Same(name, endColumn))
}

// Advise gives a remedy to the binder's error for a bound that the query's window does not have.
func Advise(err error) error {
	p, ok := errors.AsType[*sqltree.Problem](err)
	for _, name := range []string{startColumn, endColumn} {
		if ok && strings.HasPrefix(p.Message, `Referenced column "`+name+`" not found`) {
			return &sqltree.Problem{Position: p.Position, Message: "there is no " + name + " here\nOnly a window with a SLIDE, or a SESSION, has one."}
		}
	}
	return err
}

const zonedType = "TIMESTAMP WITH TIME ZONE"

// boundType returns the type of a window's bounds, so that they compare with the stream's own times.
func boundType(t *catalog.Table) string {
	if i := catalog.Find(t.Columns, t.Parts[0].Copies[0].Time); i >= 0 && t.Columns[i].Type == zonedType {
		return zonedType
	}
	return "TIMESTAMP"
}

// IsWindowed reports whether an item of FROM is one of the statement's streams.
func (d *Draft) IsWindowed(n *sqltree.Node) bool {
	_, ok := d.windows[n.Position()]
	return ok && n.IsTable()
}

// Binding is what the binder has found of a draft.
type Binding struct {
	// Tree is resolved, and its streams have _node where the query names it.
	Tree    *sqltree.Node
	Columns []catalog.Column
	// Reads lists by stream the columns that shape the result.
	Reads map[*catalog.Table][]string
	// FindZone finds a zone by its name, and Now is the time.
	FindZone func(name string) (*time.Location, error)
	Now      time.Time
}

// compiler holds a query while its streams are taken out of it one by one.
type compiler struct {
	duck Dialect
	*Draft
	Binding
	query *Query
	err   error
}

// Compile writes the draft's statements.
func (d *Draft) Compile(dialect Dialect, b Binding) (*Query, error) {
	c := &compiler{duck: dialect, Draft: d, Binding: b, query: &Query{Emit: d.emit, Columns: slices.Clone(b.Columns)}}
	var refs []*sqltree.Node
	for n := range b.Tree.All() {
		if d.IsWindowed(n) {
			refs = append(refs, n)
		}
	}
	q, first := c.query, d.windows[refs[0].Position()]
	if first.Closes() {
		q.Emit = Rstream
	}
	if first.Zone != "" {
		zone, err := b.FindZone(first.Zone)
		if err != nil || first.Zone == "Local" {
			return nil, refs[0].Errorf("there is no zone %s\nName one such as 'Asia/Shanghai'.", sqltree.Literal(first.Zone))
		}
		if !first.isLocal() {
			q.Shift = mod(-offset(zone, b.Now.UnixMicro()), first.Slide)
		}
	}
	q.Linear = q.Emit != Rstream && len(refs) == 1 && c.isLinear(b.Tree, refs[0])
	order, sortable := sortOrder(b.Tree)

	cuts := make([]*cut, len(refs))
	for i, ref := range refs {
		cuts[i] = &cut{compiler: c, index: i, ref: ref, table: d.Tables.Table(ref.Text("table_name")), Window: d.windows[ref.Position()]}
		cuts[i].push(len(refs) == 1)
	}
	for _, cut := range cuts {
		cut.findColumns()
		q.Sources = append(q.Sources, cut.source())
	}
	q.Survey = survey(cuts)
	var names []string
	for i := range q.Columns {
		names = append(names, fmt.Sprint("c", i+1))
	}
	result, sorted := "result("+strings.Join(names, ", ")+")", strings.Join(append(order, names...), ", ")
	if q.One = c.over(cuts, false); sortable {
		q.One = fmt.Sprintf("SELECT * FROM (%s) AS %s ORDER BY %s", q.One, result, sorted)
		if c.decorrelates(c.Tree) {
			q.Many = fmt.Sprintf("SELECT * FROM %s, LATERAL (%s) AS %s ORDER BY %s, %s",
				sqltree.Ident(InstantsTable), c.over(cuts, true), result, sqltree.Ident(instantColumn), sorted)
		}
	}
	return q, c.err
}

func (c *compiler) print(query *sqltree.Node) string {
	texts, err := c.duck.Print(query)
	if err != nil {
		c.err = err
		return ""
	}
	return texts[0]
}

func (c *compiler) printExpr(expr *sqltree.Node) string {
	return strings.TrimPrefix(c.print(sqltree.Select(nil, expr.As(""))), "SELECT ")
}

func (c *compiler) calls(n *sqltree.Node, kinds sqltree.Kind) bool {
	return n.Contains(func(m *sqltree.Node) bool {
		return m.Class() == "WINDOW" && kinds&sqltree.Window != 0 || m.Function() != "" && c.duck.Kind(m.Function())&kinds != 0
	})
}

// over prints the query with each stream's Table in its place: all of it, or one instant's part.
func (c *compiler) over(cuts []*cut, many bool) string {
	tree := c.Tree
	for _, cut := range cuts {
		tree = replace(tree, cut.ref, cut.relation(many))
	}
	return c.print(tree)
}

func replace(n, old, with *sqltree.Node) *sqltree.Node {
	if n == old {
		return with
	}
	return n.Map(func(child *sqltree.Node) *sqltree.Node { return replace(child, old, with) })
}
