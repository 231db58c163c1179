package compile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

// Admission is what a query reads of the cluster as it is now.
type Admission struct {
	// Sources has the shards of each of the first stage's.
	Sources    []Shards
	Provenance exchange.Provenance
	Warnings   []string
	// Outdated, unless it is "", says how a stream's columns differ from those that the query was compiled for.
	Outdated string
}

// Shards are the nodes that a source is read from.
type Shards struct {
	Nodes []string
	// Blind lists those that may not see its feed, for its literals or its names.
	Blind []string
	// Withheld has, for each of those, any columns of the feed whose very names it may not know.
	Withheld map[string][]string
}

// Admit checks a compiled query against the cluster as it is now. Its tables are checked whenever they are read.
func (c *Compiler) Admit(ctx context.Context, q *Compiled, bearer exchange.Bearer) (a Admission, err error) {
	err = c.coordinator.Compile(ctx, bearer, func(_ context.Context, scope coordinator.Scope) (err error) {
		a, err = c.admitIn(scope, q)
		if err != nil {
			// Fresher adverts may cure it, or a label may be what hides the stream.
			return &coordinator.BindError{SQL: "FROM " + sqltree.Ident(lacking(scope, q)), Err: query.Locate(err, "")}
		}
		return nil
	})
	return a, err
}

// lacking returns one of a query's streams, which is one that the scope lacks if there is any.
func lacking(scope coordinator.Scope, q *Compiled) string {
	sources := q.Stages[0].Sources
	return sources[max(0, slices.IndexFunc(sources, func(s plan.Source) bool { return scope.Tables.Table(s.Feed.Stream) == nil }))].Feed.Stream
}

// Key returns what stays the same for as long as [Compiler.Admit] would answer the bearer alike.
func (c *Compiler) Key(ctx context.Context, bearer exchange.Bearer) (key coordinator.ScopeKey) {
	// That fails only as the node closes, and then so does Admit.
	_ = c.coordinator.Compile(ctx, bearer, func(_ context.Context, scope coordinator.Scope) error {
		key = scope.Key
		return nil
	})
	return key
}

func (c *Compiler) admitIn(scope coordinator.Scope, q *Compiled) (a Admission, err error) {
	var paths []access.Path
	for i := range q.Stages[0].Sources {
		source := &q.Stages[0].Sources[i]
		t := scope.Tables.Table(source.Feed.Stream)
		if t == nil {
			return a, fault.New(fault.Invalid, "the cluster has no stream %s", sqltree.Ident(source.Feed.Stream)).Fix("`edged tables` lists the streams.")
		}
		if err := cql.CheckStream(t, -1); err != nil {
			return a, err
		}
		parts, err := c.partsOf(t, source.Shards)
		if err != nil {
			return a, err
		}
		a.Outdated = cmp.Or(a.Outdated, changeIn(t, &source.Feed))
		var shards Shards
		var label privacy.Label
		for _, part := range parts {
			own := part.Copies[0]
			path := access.Path{Read: &sqlsplit.Read{Table: t, Part: part, Columns: append(labelled(&source.Feed), own.Time)}}
			paths, shards.Nodes, label = append(paths, path), append(shards.Nodes, own.Node), label.Join(path.LabelAt(own.Node))
		}
		shards.findBlind(scope, t, parts, &source.Feed)
		a.Sources, a.Provenance = append(a.Sources, shards), a.Provenance.Join(exchange.Provenance{Label: label, Tables: []string{t.Name}})
		if percent := source.Feed.Window.Percent; percent > 0 {
			a.Warnings = append(a.Warnings, fmt.Sprintf("the results are sampled: they come from about %v%% of stream %s", percent, t.Name))
		}
	}
	a.Warnings = slices.Compact(a.Warnings)
	return a, scope.Parties.CheckRequester(paths, q.Wide, scope.Snapshot)
}

// changeIn names a column of a feed that its stream no longer has with that type, or is "".
func changeIn(t *catalog.Table, feed *plan.Feed) string {
	for _, c := range feed.Columns {
		switch i := catalog.Find(t.Columns, c.Name); {
		case i < 0 && !slices.Contains(catalog.HiddenNames, c.Name) && c.Name != algebra.OffsetColumn:
			return fmt.Sprintf("stream %s no longer has the column %s", t.Name, c.Name)
		case i >= 0 && vector.HeldAs(t.Columns[i].Type) != c.Type:
			return fmt.Sprintf("column %s of stream %s has changed from %s to %s", c.Name, t.Name, c.Type.Name, t.Columns[i].Type)
		}
	}
	return ""
}

// labelled lists the columns whose labels a feed takes, but for that of its time.
func labelled(feed *plan.Feed) []string {
	names := slices.Clone(cql.Keys(feed.Window))
	for _, column := range feed.Columns {
		if column.Name != catalog.NodeColumn && !slices.Contains(names, column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}

// partsOf returns the shards of a stream for whose names a program, if there is one, is true.
func (c *Compiler) partsOf(t *catalog.Table, test *vector.Program) (parts []*catalog.Part, err error) {
	if test == nil {
		return t.Parts, nil
	}
	names := vector.NewBatch(test.Inputs)
	for _, part := range t.Parts {
		names.Columns[0].Append(vector.Value{Text: part.Name})
		names.Rows++
	}
	f := c.engine.Evaluator().Prepare(*test)
	out, failed, err := f.Eval(names)
	if err != nil {
		return nil, err
	}
	if failed != nil {
		return nil, fault.New(fault.Invalid, "the condition on %s fails: %s", catalog.NodeColumn, f.Why(names, int(failed[0][0]), 0))
	}
	for i, part := range t.Parts {
		if out.Columns[0].Ints[i] != 0 {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

// findBlind finds the nodes that may not see a feed over some of a stream's shards.
func (s *Shards) findBlind(scope coordinator.Scope, t *catalog.Table, parts []*catalog.Part, feed *plan.Feed) {
	var holders []privacy.Member
	for _, name := range s.Nodes {
		if name != scope.Snapshot.Self {
			node, _ := scope.Snapshot.Node(name) // one that is unknown has no clearance
			node.Member.Name = name
			holders = append(holders, node.Member)
		}
	}
	var blind secret.Members
	if feed.Literals {
		// A literal is as telling as the column that it is compared with.
		blind = secret.ShortOf(holders, parts, labelled(feed)...)
	}
	for _, name := range labelled(feed) {
		i := catalog.Find(t.Columns, name)
		if i < 0 {
			continue
		}
		unaware := secret.UnawareOf(t, t.Columns[i], holders, func(privacy.Member) bool { return true })
		blind = blind.With(unaware)
		for _, node := range unaware {
			if s.Withheld == nil {
				s.Withheld = map[string][]string{}
			}
			s.Withheld[node] = append(s.Withheld[node], name)
		}
	}
	s.Blind = blind
}

// members lists the cluster's nodes.
func members(scope coordinator.Scope) (all []privacy.Member) {
	for _, node := range scope.Snapshot.Nodes {
		all = append(all, node.Member)
	}
	return all
}
