package stream

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push"
)

// Explain says where each part of a continuous query would run, and what it would share with the bearer's others.
func (s *Service) Explain(ctx context.Context, req Request, bearer exchange.Bearer) (*query.Explanation, error) {
	compiled, err := s.compiler.Compile(ctx, req.SQL, bearer, compile.Options{Final: req.Final})
	if err != nil {
		return nil, err
	}
	admission, err := s.compiler.Admit(ctx, compiled, bearer)
	if err != nil {
		return nil, err
	}
	e := explainer{home: s.home, spec: &spec{Request: req, Plan: compiled}, admission: admission, bearer: bearer}
	e.all = &query.Explanation{Exact: true, Continuous: true, Pass: s.Door.IssueFor(bearer), Provenance: admission.Provenance, Warnings: admission.Warnings}
	var inputs []int
	for source := range compiled.Stages[0].Sources {
		inputs = append(inputs, e.sources(source)...)
	}
	for i := range compiled.Stages {
		stage := &compiled.Stages[i]
		tables, err := e.tables(ctx, stage)
		if err != nil {
			return nil, err
		}
		steps := append(stage.Steps(), stage.Timing())
		if i > 0 {
			steps = append(stage.Sources[0].Steps(), steps...)
		}
		inputs = []int{e.add(s.name(), steps, append(inputs, tables...))}
	}
	return e.all, nil
}

// explainer puts a continuous query's plan in the form of a one-off query's.
type explainer struct {
	*home
	*spec
	admission compile.Admission
	bearer    exchange.Bearer
	all       *query.Explanation
}

// add adds a fragment with the label of all that is read so far, and returns its index.
func (e *explainer) add(node string, steps []string, inputs []int) int {
	f := &sqlsplit.Fragment{Does: steps, Label: e.all.Provenance.Label}
	for _, input := range inputs {
		f.Pieces = append(f.Pieces, sqlsplit.Piece{Fragment: input})
	}
	e.all.Fragments = append(e.all.Fragments, query.Explained{Fragment: f, Node: node, RuledOut: query.RuleOut(e.Snapshot(), f.Label, node)})
	return len(e.all.Fragments) - 1
}

// sources adds what is done at each of a source's nodes, and returns the fragments that reach the home.
func (e *explainer) sources(source int) (outputs []int) {
	shards, own := e.admission.Sources[source], &e.Plan.Stages[0].Sources[source]
	request := e.request(source, newShards(shards.Nodes), e.admission, e.bearer)
	// It is explained as it would run for a terminal or a topic.
	sharing := e.hub.Shared(live(request, false))
	steps := slices.Concat(own.Steps(), shared(sharing, &own.Feed))
	at := map[string]int{}
	for _, node := range shards.Nodes {
		if slices.Contains(shards.Blind, node) {
			bare := e.add(node, []string{steps[0], "send them all, as it may not know the query's literals"}, nil)
			at[node] = e.add(e.name(), steps[1:], []int{bare})
		} else {
			at[node] = e.add(node, steps, nil)
		}
	}
	for _, group := range sharing.Merges {
		var inputs []int
		for _, node := range group {
			inputs = append(inputs, at[node])
			delete(at, node)
		}
		at[group[0]] = e.add(group[0], []string{"merge"}, inputs)
	}
	return slices.Sorted(maps.Values(at))
}

// shared words what a feed has in common with others.
func shared(s push.Sharing, feed *plan.Feed) (steps []string) {
	var parts []string
	for _, part := range []struct {
		what  string
		count int
	}{{"the scan", s.Scan}, {"the index", s.Index}, {"the panes", s.Panes}} {
		if part.what == "the panes" && feed.Roll == nil {
			part.what = "all of this"
		}
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%s with %d", part.what, part.count))
		}
	}
	if s.Term >= 0 {
		steps = append(steps, "index "+feed.Term(s.Term))
	}
	if len(parts) > 0 {
		steps = append(steps, "share "+strings.Join(parts, ", ")+" of the running queries")
	}
	return steps
}

// tables adds the plans by which a stage reads the cluster's tables, and returns the last fragment of each.
func (e *explainer) tables(ctx context.Context, stage *plan.Stage) (outputs []int, err error) {
	for _, table := range stage.Tables {
		planned, err := e.home.tables.PlanTable(ctx, table, e.lookupOptions(e.bearer, e.all.Provenance))
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, e.graft(planned))
	}
	for _, node := range stage.Nodes {
		if node.General == nil {
			continue
		}
		var types [][]vector.Type
		for _, input := range node.Inputs {
			types = append(types, stage.Nodes[input].Types)
		}
		planned, err := e.home.tables.PlanGeneral(ctx, node.General, types, e.lookupOptions(e.bearer, e.all.Provenance))
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, e.graft(planned))
	}
	return outputs, nil
}

// graft adds copies of a plan's fragments, and returns the index of the last.
func (e *explainer) graft(planned *query.Explanation) int {
	all, base := e.all, len(e.all.Fragments)
	for _, explained := range planned.Fragments {
		f := *explained.Fragment
		f.Pieces = slices.Clone(f.Pieces)
		for i := range f.Pieces {
			f.Pieces[i].Fragment += base
		}
		explained.Fragment = &f
		all.Fragments = append(all.Fragments, explained)
	}
	all.Exact, all.Warnings, all.Provenance = all.Exact && planned.Exact, slices.Concat(all.Warnings, planned.Warnings), all.Provenance.Join(planned.Provenance)
	return len(all.Fragments) - 1
}
