package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/joinplan"
)

// A feed is planned for this many events at each source, and so many values in
// each column. It then always pays to aggregate them where they are.
const (
	feedRows   = 1 << 20
	feedValues = 4
)

// feedOverlay lets a feed read the hidden columns of streams.
var feedOverlay = &coordinator.Overlay{Key: "feed", Apply: func(tables catalog.Catalog) catalog.Catalog {
	tables = slices.Clone(tables)
	for i, t := range tables {
		if t.IsStream() {
			tables[i] = withEventColumns(t)
		}
	}
	return tables
}}

// feedStatement returns the statement that reads ranges of a stream's logs, for a query whose home is named.
// The ranges are those of one node, or of several that reach the home over one link.
func feedStatement(sql string, ranges []query.LogRange, home string, bearer exchange.Bearer) coordinator.Statement {
	st := coordinator.Statement{
		Request: query.Request{SQL: sql, Bearer: bearer},
		// What a few events show is no guide to the next, nor to the stream.
		Off:     query.Rules{Split: sqlsplit.Shardwise, Learning: true},
		AsPiece: true, Overlay: feedOverlay, Events: true, Ranges: ranges,
	}
	if len(ranges) > 0 && ranges[0].Node != home {
		st.Variants = func(problem joinplan.Problem) []joinplan.Problem { return feedVariants(problem, len(ranges)) }
	}
	return st
}

// feedVariants returns the problems for which to plan a feed from other nodes. One node's is finished
// before it comes to the home, which spares a statement. Several share a link to the home, which the
// planner's model does not have: either each gets a part of its rate, or they merge their rows
// elsewhere and those get all of it.
func feedVariants(problem joinplan.Problem, sources int) []joinplan.Problem {
	merged := problem
	merged.Sites = slices.Clone(problem.Sites)
	merged.Sites[problem.Requester].Speed = 1
	if sources == 1 {
		return []joinplan.Problem{merged}
	}
	apart := problem
	apart.Links = nil
	for _, links := range problem.Links {
		links = slices.Clone(links)
		links[problem.Requester].Rate /= float64(sources)
		apart.Links = append(apart.Links, links)
	}
	return []joinplan.Problem{apart, merged}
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

// localOverlay adds tables at the home, each of about so many rows.
func localOverlay(locals []query.LocalTable, rows int64, home string) *coordinator.Overlay {
	// In large steps, so that the query is seldom split anew.
	rounded := uint64(16)
	for rounded < uint64(rows) {
		rounded *= 16
	}
	var copies []catalog.Copy
	for _, l := range locals {
		shard := catalog.Shard{Table: l.Name(), Policy: catalog.Policy{Label: l.Provenance.Label}, Columns: l.Columns(), Rows: rounded}
		for i := range shard.Columns {
			shard.Columns[i].Distinct = rounded / 16
		}
		copies = append(copies, catalog.Copy{Node: home, Shard: shard})
	}
	return &coordinator.Overlay{Key: fmt.Sprint(copies), Apply: func(tables catalog.Catalog) catalog.Catalog {
		return append(catalog.Merge(copies, nil), tables...)
	}}
}

// runStatement answers a statement. A node that is too busy for it counts as unreachable, since that passes.
func (s *Service) runStatement(ctx context.Context, st coordinator.Statement) (*query.Result, error) {
	result, err := s.Queries.Run(ctx, st)
	if errors.Is(err, query.ErrBusy) {
		e := fault.From(err)
		return nil, &fault.Error{Kind: fault.Unreachable, Cause: e.Cause, Remedy: e.Remedy}
	}
	return result, err
}
