package stream

import (
	"context"
	"slices"
	"strings"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/stream/cql"
)

// explaining is the Output of a query that only begins.
type explaining struct {
	Output
	warnings []string
}

func (e *explaining) Warn(warning string) { e.warnings = append(e.warnings, warning) }

// Explain plans one step of a continuous query, in which every source has events.
func (s *Service) Explain(ctx context.Context, req Request, bearer exchange.Bearer) (*query.Explanation, error) {
	out := &explaining{}
	r := s.newWatcher(req, bearer, out)
	defer r.close()
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	var cuts []query.LogRange
	for _, shard := range r.compiled.shards {
		cuts = append(cuts, query.LogRange{Node: shard.Node, Stream: shard.Stream})
	}
	all := &query.Explanation{Exact: true, Pass: s.Door.IssueFor(bearer)}
	windows := map[string]int{}
	for _, source := range r.Query.Sources {
		window := query.Explained{Node: s.name(), Fragment: &sqlsplit.Fragment{SQL: source.Deal, Does: []string{"keep " + source.Stream + " " + source.Window.Text}}}
		for _, step := range feeds(source, cuts, s.Snapshot(), bearer) {
			step.AllowPartial = req.AllowPartial
			plan, err := s.Queries.Plan(ctx, step)
			if err != nil {
				return nil, err
			}
			last := graft(all, plan, func(f *sqlsplit.Fragment) { describeFeed(f, source) })
			from := all.Fragments[last]
			window.Pieces, window.RuledOut = append(window.Pieces, sqlsplit.Piece{Fragment: last}), slices.Concat(window.RuledOut, from.RuledOut)
			window.Rows, window.Bytes, window.Ready, window.Label = window.Rows+from.Rows, window.Bytes+from.Bytes, max(window.Ready, from.Ready), window.Label.Join(from.Label)
		}
		window.RuledOut = slices.CompactFunc(slices.SortedStableFunc(slices.Values(window.RuledOut), byNode), func(a, b query.RuledOut) bool { return a.Node == b.Node })
		windows[source.Table], all.Fragments, all.Estimated = len(all.Fragments), append(all.Fragments, window), max(all.Estimated, window.Ready)
		r.Provenance = r.Provenance.Join(exchange.Provenance{Label: window.Label})
	}
	step, err := r.evaluation(ctx, []int64{cql.Dawn}, 0, 1)
	if err != nil {
		return nil, err
	}
	plan, err := s.Queries.Plan(ctx, step)
	if err != nil {
		return nil, err
	}
	last := graft(all, plan, func(f *sqlsplit.Fragment) {
		f.Ready += all.Estimated
		for _, scan := range f.Scans {
			if window, ok := windows[scan.Table]; ok {
				f.Pieces = append(f.Pieces, sqlsplit.Piece{Fragment: window})
			}
		}
	})
	all.Provenance.Tables = slices.DeleteFunc(all.Provenance.Tables, func(name string) bool { _, ours := windows[name]; return ours })
	emit := r.Query.Emit.String()
	if r.Query.Sources[0].Window.Closes() {
		emit = "emit as each window closes"
	}
	all.Fragments[last].Does = append(all.Fragments[last].Does, emit)
	all.Estimated, all.Warnings = all.Estimated+plan.Estimated, append(all.Warnings, out.warnings...)
	return all, nil
}

func byNode(a, b query.RuledOut) int { return strings.Compare(a.Node, b.Node) }

// graft adds edited copies of a plan's fragments to another, and returns the index of the last.
func graft(all, plan *query.Explanation, edit func(*sqlsplit.Fragment)) int {
	base := len(all.Fragments)
	for _, e := range plan.Fragments {
		f := *e.Fragment
		f.Does, f.Pieces = slices.Clone(f.Does), slices.Clone(f.Pieces)
		for i := range f.Pieces {
			f.Pieces[i].Fragment += base
		}
		e.Fragment = &f
		edit(&f)
		all.Fragments = append(all.Fragments, e)
	}
	all.Exact, all.Warnings, all.Provenance = all.Exact && plan.Exact, append(all.Warnings, plan.Warnings...), all.Provenance.Join(plan.Provenance)
	return len(all.Fragments) - 1
}

// describeFeed words a feed's steps by what they mean for the user's query.
func describeFeed(f *sqlsplit.Fragment, source cql.Source) {
	var does []string
	for _, step := range f.Does {
		switch {
		case strings.HasPrefix(step, "scan "):
			does = append(append(does, "read new events of "+source.Stream), source.Does...)
		case step == "aggregate" && len(f.Pieces) > 0:
			does = append(does, "merge")
		case !strings.HasSuffix(step, "aggregate"):
			does = append(does, step)
		}
	}
	f.Does = does
}
