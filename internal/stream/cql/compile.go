// Package cql turns a continuous query into a plan.
//
// The model is CQL's (Arasu, Babu and Widom, 2006): a window makes a relation of a stream at each
// instant, SQL runs on relations, and an operator makes a stream of the results. The phases are:
//
//  1. [Parse] takes the windows and operators out of the text, and leaves SQL for DuckDB's parser.
//  2. [Statement.Levels] cuts the tree wherever a window is over another query's results.
//  3. [Level.Match] gives each stream its window. The caller then has DuckDB bind the level.
//  4. [Draft.Compile] adds it to the plan as a stage. Package translate makes operators of it if it can, and else
//     package general leaves it to DuckDB. Package algebra moves work to the sources, and lowers either to nodes.
//
// DuckDB gives every type and value throughout, by way of package scalar.
package cql

import (
	"errors"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/general"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/cql/shape"
	"github.com/edged/edged/internal/stream/cql/translate"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

// Dialect is a DuckDB that holds a stub of each of [Draft.Tables].
type Dialect interface {
	dialect.Dialect
	// Reparse returns the tree of a text, or nil if it is no query that a node would run.
	Reparse(sql string) *sqltree.Node
}

// Binding is what is known of a draft that binds.
type Binding struct {
	Dialect   Dialect
	Evaluator vector.Evaluator
	// Zone is the session's time zone.
	Zone string
	// Tree is the draft's as package resolve leaves it, and Columns are those of its result.
	Tree    *sqltree.Node
	Columns []catalog.Column
	// Members are all that a table's query could reach.
	Members []privacy.Member
	// Reads returns, by the name of each stream, the columns that shape the result. It is dear.
	Reads func() (map[string][]string, error)
	// General, unless it is empty, says why all of the level is to be left to DuckDB.
	General string
}

// compilation is a level on its way to being a stage.
type compilation struct {
	*Draft
	Binding Binding
	mode    plan.Mode
	// tree gives the stage's columns, and inlined is the same with no CTE.
	tree, inlined *sqltree.Node
	columns       []catalog.Column
}

// Compile adds the level to a query as a stage, and gives the query its columns. The last level gives it its Output.
func (d *Draft) Compile(b Binding, q *plan.Query) error {
	c := &compilation{Draft: d, Binding: b, columns: b.Columns}
	ctx := c.context()
	c.tree, _ = secret.Find(markClock(ctx.Env, b.Tree, d.Tables), d.Tables, b.Members)
	c.tree = withPlainTables(c.tree, d.Tables)
	c.inlined = shape.InlineCTEs(c.tree)
	c.mode = c.findMode(ctx)
	ctx.Mode = c.mode

	out := &output{Context: ctx}
	if d.level.isLast {
		c.tree, out = takeOutput(ctx, c.tree)
	}
	if len(out.items) > 0 && ctx.Err() == nil {
		var err error
		c.inlined = shape.InlineCTEs(c.tree)
		c.columns, err = dialect.Describe(ctx, c.tree)
		ctx.Fail(err)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	stage, err := c.stage()
	if err != nil {
		return err
	}
	q.Stages, q.Columns = append(q.Stages, stage), c.columns
	if d.level.isLast {
		out.build(q, c.columns, stage.Nodes[len(stage.Nodes)-1].Types, b.Columns)
		return refusal(ctx.Err())
	}
	for i, column := range c.columns {
		if _, held := vector.TypeOf(column.Type); !held {
			return c.tree.Errorf("a window cannot be over the column %s of a query, whose type is %s\nCast it to VARCHAR or JSON there.", sqltree.Ident(column.Name), column.Type)
		}
		if i < len(b.Columns) {
			q.Columns[i].Name = b.Columns[i].Name
		}
	}
	return nil
}

// context returns a new one, which has no columns and has not failed.
func (c *compilation) context() *algebra.Context {
	d := oneOff{c.Binding.Dialect, c.Tables}
	return &algebra.Context{
		Env: scalar.NewEnv(d, c.Binding.Evaluator, c.level.text, c.Binding.Zone), Mode: c.mode, Tables: c.Tables, Streams: c.streams,
	}
}

// findMode says how the level's instants relate to each other.
func (c *compilation) findMode(ctx *algebra.Context) plan.Mode {
	w, emit := c.first.Window, c.level.word.emit
	if w.Closes() {
		return plan.Closing
	}
	var refs []*sqltree.Node
	for n := range c.inlined.All() {
		if _, ok := ctx.StreamAt(n); ok {
			refs = append(refs, n)
		}
	}
	passes := w.Kind == plan.Sliding && w.Size == 1 && emit != plan.Dstream
	// A row that stays could meet a condition on now() later.
	stays := w.Kind == plan.Unbounded && emit == plan.Istream && !c.inlined.With("select_list", nil).Contains(scalar.IsNow)
	if len(refs) == 1 && (passes || stays) && shape.IsLinear(ctx.Binder, c.inlined, refs[0]) {
		return plan.EachEvent
	}
	return plan.Continuous
}

// stage makes operators of the level, or else leaves it to DuckDB.
func (c *compilation) stage() (plan.Stage, error) {
	why := c.Binding.General
	if why == "" {
		stage, err := c.incremental(c.context())
		unsupported, ok := errors.AsType[scalar.Unsupported](err)
		if !ok {
			return stage, err
		}
		why = string(unsupported)
	}
	stage, err := c.general(c.context(), why)
	return stage, refusal(err)
}

// refusal words what not even DuckDB can be given.
func refusal(err error) error {
	if unsupported, ok := errors.AsType[scalar.Unsupported](err); ok {
		return &sqltree.Problem{Position: -1, Message: "a continuous query cannot have " + string(unsupported)}
	}
	return err
}

func (c *compilation) incremental(ctx *algebra.Context) (stage plan.Stage, err error) {
	for _, s := range c.streams {
		if s.Window.Percent > 0 && ctx.Calls(c.tree, sqltree.Aggregate) {
			return stage, scalar.Unsupported("the aggregates of a sample")
		}
	}
	result, names := translate.Query(ctx, c.inlined)
	if ctx.Err() != nil {
		return stage, ctx.Err()
	}
	// DuckDB's own reading of the query is the check on ours.
	types := ctx.Types(result.Values...)
	for i := range max(len(types), len(c.columns)) {
		if len(types) != len(c.columns) || types[i] != c.columns[i].Type || names[i] != "" && !sqltree.Same(names[i], c.columns[i].Name) && catalog.Find(c.columns[:i], names[i]) < 0 {
			ctx.Reject("a select list that DuckDB reads in a way of its own")
			return stage, ctx.Err()
		}
	}
	stage = c.lower(ctx, result)
	if len(stage.Sources) > maxSources || len(stage.Sources) > 1 && (c.first.Window.Kind == plan.Session || c.first.Results != nil) {
		ctx.Reject("a window that is read in several ways")
	}
	if ctx.Err() != nil {
		return stage, ctx.Err()
	}
	full, err := givesRowsForNothing(&stage, c.Binding.Evaluator)
	keepRejected(&stage, full)
	return stage, err
}

func (c *compilation) general(ctx *algebra.Context, why string) (stage plan.Stage, err error) {
	reads, err := c.Binding.Reads()
	if err != nil {
		return stage, err
	}
	result, columns := general.Build(ctx, general.Query{Tree: c.tree, Columns: c.columns, Why: why, Shapes: func(t *catalog.Table, column string) bool {
		return sqltree.ContainsName(reads[t.Name], column)
	}})
	if ctx.Err() != nil {
		return stage, ctx.Err()
	}
	c.columns = columns
	stage = c.lower(ctx, result)
	keepRejected(&stage, !shape.NeedsEvents(ctx.Binder, c.inlined, func(n *sqltree.Node) bool {
		_, is := ctx.StreamAt(n)
		return is
	}))
	return stage, ctx.Err()
}

// lower returns the stage that gives a result. A value that no vector holds is given as VARCHAR.
func (c *compilation) lower(ctx *algebra.Context, r algebra.Result) plan.Stage {
	types := make([]vector.Type, len(c.columns))
	for i, column := range c.columns {
		types[i] = vector.HeldAs(column.Type)
	}
	stage := algebra.Lower(ctx, r, types)
	stage.Emit = plan.Rstream
	if c.mode == plan.Continuous {
		stage.Emit = c.level.word.emit
	}
	if r.Sorted || c.mode == plan.EachEvent || stage.Emit != plan.Rstream {
		return stage
	}
	// A whole result is sorted, so that it does not depend on the order in which its events arrived.
	for i, typ := range types {
		if typ.Ordered() && !slices.ContainsFunc(stage.Order, func(key plan.SortKey) bool { return key.Column == i }) {
			stage.Order = append(stage.Order, plan.SortKey{Column: i})
		}
	}
	return stage
}
