package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/joinplan"
)

// A feed is planned for this many events at each source, and so many values in
// each column. It then always pays to aggregate them where they are.
const (
	feedRows   = 1 << 20
	feedValues = 4
)

// Step is one statement of a continuous query. It is planned, checked and run as any query is.
type Step struct {
	SQL          string
	AllowPartial bool
	// Feed says that the SQL reads Cuts of a stream, with its hidden columns, and
	// that the answer is wanted as Parquet. A shard with no cut is left out.
	Feed bool
	// Cuts are those of one node, or of several that reach this one over one link.
	Cuts []Cut
	// Locals are tables that only this step can read.
	Locals []Local
}

// Cut is some events of one node's part of a stream.
type Cut struct {
	Node, Stream string
	shards.Cut
}

// Local is a table at this node, and what it derives from.
type Local struct {
	engine.Input
	Provenance exchange.Provenance
	Rows       int64
}

// Answer is a step's. The caller must close its data.
type Answer struct {
	*engine.Piece
	Provenance exchange.Provenance
	Warnings   []string
}

func (step Step) statement(bearer exchange.Bearer) *statement {
	// What a few events show is no guide to the next, nor to the stream.
	return &statement{Request: Request{SQL: step.SQL, AllowPartial: step.AllowPartial, Bearer: bearer}, step: step, off: switches{split: sqlsplit.Shardwise, learning: step.Feed}}
}

// Run answers a step. A node that is too busy for it counts as unreachable, since that passes.
func (s *Service) Run(ctx context.Context, step Step, bearer exchange.Bearer) (Answer, error) {
	st := step.statement(bearer)
	p, out, err := s.attempt(ctx, st, true)
	if errors.Is(err, errBusy) {
		e := fault.From(err)
		return Answer{}, &fault.Error{Kind: fault.Unreachable, Cause: e.Cause, Remedy: e.Remedy}
	} else if err != nil {
		return Answer{}, s.withProvenance(st, err)
	}
	out.rows.Columns = slices.Clone(out.rows.Columns)
	for i, c := range p.columns {
		out.rows.Columns[i].Name = c.Name
	}
	return Answer{out.rows, out.provenance, p.warnings}, nil
}

// Plan explains a step.
func (s *Service) Plan(ctx context.Context, step Step, bearer exchange.Bearer) (*Explanation, error) {
	p, _, err := s.attempt(ctx, step.statement(bearer), false)
	if err != nil {
		return nil, err
	}
	ex := s.explanation(p, nil)
	ex.Provenance = p.provenance()
	return ex, nil
}

// forStep returns the view as a step sees it.
func (v *view) forStep(step Step, self string) *view {
	if !step.Feed && len(step.Locals) == 0 {
		return v
	}
	var copies []catalog.Copy
	for _, l := range step.Locals {
		shard := catalog.Shard{Table: l.Name(), Policy: catalog.Policy{Label: l.Provenance.Label}, Columns: l.Columns(), Rows: 16}
		// In large steps, so that the query is seldom split anew.
		for shard.Rows < uint64(l.Rows) {
			shard.Rows *= 16
		}
		for i := range shard.Columns {
			shard.Columns[i].Distinct = shard.Rows / 16
		}
		copies = append(copies, catalog.Copy{Node: self, Shard: shard})
	}
	key := fmt.Sprint(v.key, step.Feed, copies)
	if seen, ok := v.forSteps.Get(key); ok {
		return seen
	}
	seen := &view{views: emptyViews(v.known), key: v.key, tables: catalog.Merge(copies, nil)}
	for _, t := range v.tables {
		if step.Feed && t.IsStream() {
			t = withEventColumns(t)
		}
		seen.tables = append(seen.tables, t)
	}
	seen.withCells = seen.tables.WithCells()
	v.forSteps.Add(key, seen)
	return seen
}

// withEventColumns returns a stream with its hidden columns. They tell of its time column, and so does any cut.
func withEventColumns(t *catalog.Table) *catalog.Table {
	widen := func(columns []catalog.Column) []catalog.Column {
		columns = slices.Clone(columns)
		for _, name := range catalog.EventColumns {
			columns = append(columns, catalog.Column{Name: name, Type: "BIGINT"})
		}
		for i := range columns {
			columns[i].Distinct = feedValues
		}
		return columns
	}
	wide := &catalog.Table{Name: t.Name, Columns: widen(t.Columns), Conflicts: t.Conflicts}
	for _, part := range t.Parts {
		cp := part.Copies[0]
		cp.Columns, cp.Rows, cp.Label = widen(cp.Columns), feedRows, cp.Of(cp.Time)
		wide.Parts = append(wide.Parts, &catalog.Part{Name: part.Name, Copies: []catalog.Copy{cp}})
	}
	return wide
}

// keeps drops the reads that a feed leaves out.
func (step Step) keeps(reads []access) []access {
	return slices.DeleteFunc(reads, func(a access) bool {
		return step.Feed && !slices.ContainsFunc(step.Cuts, func(c Cut) bool { return c.Node == a.Part.Name && sqltree.Same(c.Stream, a.Table.Name) })
	})
}

func (step Step) cutsAt(site string) []Cut {
	return slices.DeleteFunc(slices.Clone(step.Cuts), func(c Cut) bool { return c.Node != site })
}

func (step Step) local(table string) (Local, bool) {
	if i := slices.IndexFunc(step.Locals, func(l Local) bool { return l.Name() == table }); i >= 0 {
		return step.Locals[i], true
	}
	return Local{}, false
}

// searchFeed plans a feed from other nodes. One node's is finished before it comes here,
// which spares a statement. Several share a link to this node, which the planner's
// model does not have: either each gets a part of its rate, or they merge their rows
// elsewhere and those get all of it.
func searchFeed(problem joinplan.Problem, sources int, search func(joinplan.Problem) (*search, error)) (*search, error) {
	apart, merged := problem, problem
	apart.Links = nil
	for _, links := range problem.Links {
		links = slices.Clone(links)
		links[problem.Requester].Rate /= float64(sources)
		apart.Links = append(apart.Links, links)
	}
	merged.Sites = slices.Clone(problem.Sites)
	merged.Sites[problem.Requester].Speed = 1
	if sources == 1 {
		return search(merged)
	}
	best, err := search(apart)
	if other, otherErr := search(merged); err == nil && otherErr == nil && other.Time < best.Time {
		best = other
	}
	return best, err
}
