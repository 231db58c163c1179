package general

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/cql/shape"
	"github.com/edged/edged/internal/stream/plan"
)

// source is one stream in FROM, and the work on it that is done before DuckDB's.
type source struct {
	*builder
	index int
	ref   *sqltree.Node
	scan  *algebra.Scan
	// input is the scan under its timers, and reads are the columns of it that DuckDB is given.
	input algebra.Rel
	reads []*scalar.Column

	// rolled says that the query reads groups of events, and not each one.
	rolled bool
	// aggregated says that it has aggregates, and weighted that it scales them by each sampled event's weight.
	aggregated, weighted bool
	// shown are the columns that the query sees, each under its name.
	shown []*sqltree.Node
	// expand, if set, returns the query that makes of the input the rows from which those are taken.
	expand func(many bool) string
}

func newSource(b *builder, ref *sqltree.Node) *source {
	scan := algebra.NewScan(b.Context, ref)
	return &source{builder: b, index: len(b.sources), ref: ref, scan: scan, input: scan}
}

func (s *source) tableName() string {
	return fmt.Sprintf("window %d of %s", s.index+1, s.scan.Table.Name)
}

// isUse reports whether a node is the stream in FROM, or a copy that inlining a CTE has made of it.
func (s *source) isUse(n *sqltree.Node) bool { return n.IsTable() && n.Position() == s.ref.Position() }

func (s *source) rowsName() string { return "rows of " + s.tableName() }

// read returns the name under which DuckDB is given a column of the input.
func (s *source) read(column *scalar.Column) string {
	if !slices.Contains(s.reads, column) {
		s.reads = append(s.reads, column)
	}
	return fmt.Sprint("c", slices.Index(s.reads, column))
}

// push moves the stream's filters, timers and aggregates out of the tree.
func (s *source) push() {
	before := shape.SelectOver(s.Tree, s.ref)
	if before == nil || len(s.ref.Items("column_name_alias")) > 0 {
		return
	}
	var kept []*sqltree.Node
	for _, term := range sqltree.Conjuncts(before.Get("where_clause")) {
		own := s.own(before, term)
		if own != nil && (s.scan.Owns(s.Context, own) || s.Mode == plan.Continuous) {
			s.input = algebra.Where(s.Context, s.input, own)
		} else {
			kept = append(kept, term)
		}
	}
	q := before.With("where_clause", sqltree.And(kept...))
	s.aggregated = shape.CallsItself(s.Binder, q, sqltree.Aggregate)
	switch {
	case s.scan.Window.Percent > 0:
		q = s.weigh(q, len(s.sources) == 1 && before == s.Tree)
	case s.scan.MayRoll(s.Context):
		q = s.roll(q)
	}
	s.Tree = sqltree.Replace(s.Tree, before, q)
}

// own returns an expression of a SELECT over the scan's columns and the instant, or nil if it reads anything else.
func (s *source) own(q, expr *sqltree.Node) *sqltree.Node { return s.ownOf(q, s.ref, s.column, expr) }

// column returns the scan's that the query sees under a name, or nil.
func (s *source) column(name string) *sqltree.Node {
	if catalog.Find(resolve.Columns(s.ref, s.Tables), name) < 0 || s.scan.Column(name) == nil {
		return nil
	}
	return s.scan.Column(name).Ref()
}

// ownOf is own for any item of the SELECT's FROM, given what its columns are of the scan's.
func (s *source) ownOf(q, item *sqltree.Node, column func(name string) *sqltree.Node, expr *sqltree.Node) *sqltree.Node {
	if s.Calls(expr, sqltree.Aggregate|sqltree.Window) || expr.Contains((*sqltree.Node).IsQuery) {
		return nil
	}
	merged, natural := sqltree.MergedNames(q.Get("from_table"))
	resolved, why := scalar.Resolver{Env: s.Env, Find: func(names []string, _ bool) *sqltree.Node {
		if len(names) == 2 && sqltree.Same(names[0], item.Alias()) {
			names = names[1:]
		} else if natural || sqltree.ContainsName(merged, names[0]) {
			return nil // it may be the other side's
		}
		if len(names) > 1 {
			return nil
		}
		return column(names[0])
	}}.Resolve(expr)
	if why != "" {
		return nil
	}
	return resolved
}

// named lists the columns of the stream that the tree still reads, once all have been pushed.
func (s *source) named() (columns []*scalar.Column) {
	var names []string
	for n := range s.Tree.All() {
		names = slices.Concat(names, n.Names(), n.Texts("using_columns"))
	}
	// A star reaches the stream only from its own SELECT, and there is none in one that is rolled.
	all := !s.rolled && (shape.ReadsAll(s.Tree, s.ref.Alias()) || len(s.ref.Items("column_name_alias")) > 0)
	for i, c := range resolve.Columns(s.ref, s.Tables) {
		isNamed, hidden := sqltree.ContainsName(names, c.Name), i >= len(s.scan.Table.Columns)
		if hidden && isNamed || !hidden && (all || isNamed) && (algebra.IsBound(s.scan.Window, c.Name) || s.Shapes(s.scan.Table, c.Name)) {
			columns = append(columns, s.scan.Column(c.Name))
		}
	}
	return columns
}

// finish settles what the input is, and what the query sees of it.
func (s *source) finish() {
	named := s.named()
	// stands has what DuckDB is given for each column that the query reads.
	stands := slices.Clone(named)
	switch {
	case s.scan.Window.Percent > 0:
		s.sample(stands)
	case !s.rolled && s.aggregated && s.scan.Window.Closes() && s.areKeys(named):
		s.countAlike()
	}
	var shown []*sqltree.Node
	for _, c := range resolve.Columns(s.ref, s.Tables) {
		value := scalar.Cast(sqltree.Null(), c.Type)
		if i := slices.Index(named, s.scan.Column(c.Name)); i >= 0 {
			value = sqltree.Column(s.read(stands[i]))
		}
		shown = append(shown, value.As(c.Name))
	}
	s.shown = append(shown, s.shown...)
}

// areKeys reports whether events can be grouped by some columns.
func (s *source) areKeys(columns []*scalar.Column) bool {
	return !slices.ContainsFunc(columns, func(c *scalar.Column) bool {
		t, held := vector.TypeOf(c.Type)
		return !held || !t.Ordered()
	})
}

// countAlike has events that are alike travel once, with their number.
func (s *source) countAlike() {
	var calls algebra.Calls
	count := s.read(calls.Add(s.Context, algebra.Call{Func: plan.Count}, vector.Bigint.Name).Out[0])
	s.scan.Roll(nil, calls)
	s.expand = func(bool) string {
		return fmt.Sprintf("SELECT *, unnest(range(%s)) AS copy FROM %s", count, sqltree.Ident(s.tableName()))
	}
}

// relation returns what stands for the stream in FROM.
func (s *source) relation(many bool) *sqltree.Node {
	name := s.tableName()
	if s.expand != nil {
		name = s.rowsName()
	}
	const alias = scalar.Prefix + "rows"
	q := sqltree.Select(sqltree.Table(name).As(alias), s.shown...)
	if many {
		q = q.With("where_clause", sqltree.Equal(sqltree.Column(alias, plan.InstantColumn), sqltree.Column(plan.InstantsTable, plan.InstantColumn)))
	}
	return sqltree.Derived(q).As(s.ref.Alias()).With("column_name_alias", sqltree.Strings(s.ref.Texts("column_name_alias")...)).With("sample", s.ref.Get("sample"))
}

// groupKeys returns the columns of the input by which the stream's own SELECT groups.
func (s *source) groupKeys() (keys []int) {
	q := shape.SelectOver(s.Tree, s.ref)
	if q == nil {
		return nil
	}
	list, terms := q.Items("select_list"), q.Items("group_expressions")
	if sqltree.GroupsByAll(q) {
		terms = list
	}
	for _, term := range terms {
		if place, ok := term.Integer(); ok && place >= 1 && place <= len(list) {
			term = list[place-1]
		}
		if own := s.own(q, term); own != nil && slices.Contains(s.reads, s.Bare(own)) {
			keys = append(keys, slices.Index(s.reads, s.Bare(own)))
		}
	}
	return keys
}
