package query

import (
	"context"
	"slices"
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

// Explanation is a plan, and for an analysis what became of it.
type Explanation struct {
	// Fragments come each after those that it reads. The last yields the answer.
	Fragments []Explained
	Estimated time.Duration
	// Measured is zero unless the query was run.
	Measured time.Duration
	// Exact says that the search left no plan out.
	Exact    bool
	Warnings []string
	// Pass and Provenance are as in a [Result], for a bearer.
	Pass       exchange.Pass       `msgpack:"-"`
	Provenance exchange.Provenance `msgpack:"-"`
}

// Explained is one fragment.
type Explained struct {
	*sqlsplit.Fragment
	Node     string
	RuledOut []RuledOut
	// Detours are the transfers of its output that are expected to pass through a third node.
	Detours  []Detour
	Measured *Measurement
}

// Detour is a transfer to one node through another.
type Detour struct {
	To, Via string
}

// RuledOut is a node that may not see a fragment's output, and so could not have run it.
type RuledOut struct {
	Node, Why string
}

// Explain plans a query. For an analysis it also runs it, and drops the rows.
func (s *Service) Explain(ctx context.Context, req Request, analyze bool) (*Explanation, error) {
	st := &statement{Request: req}
	if req.As != "" {
		return s.explainAs(ctx, st, analyze)
	}
	p, out, err := s.attempt(ctx, st, analyze)
	if err != nil {
		return nil, s.withProvenance(st, err)
	}
	defer out.close()
	ex := s.explanation(p, out)
	if !req.Bearer.IsOwner() {
		ex.Pass, ex.Provenance = s.lastPass(st), p.provenanceWith(out)
	}
	return ex, nil
}

// explanation describes a plan, and its outcome if it has one.
func (s *Service) explanation(p *plan, out *outcome) *Explanation {
	ex := &Explanation{Estimated: p.Time, Exact: p.Exact, Warnings: p.warnings}
	for _, f := range p.Fragments {
		e := Explained{Fragment: f, Node: p.site(f)}
		for _, n := range p.snap.Nodes {
			if why := f.Label.Shortfall(n.Member); why != "" && n.Member.Name != e.Node {
				e.RuledOut = append(e.RuledOut, RuledOut{n.Member.Name, why})
			}
		}
		for _, in := range f.Pieces {
			from := &ex.Fragments[in.Fragment]
			via, _ := p.snap.Route(from.Node, e.Node, from.Bytes, relays(p.snap, from.Label))
			if d := (Detour{e.Node, via}); via != "" && !p.off.detours && !slices.Contains(from.Detours, d) {
				from.Detours = append(from.Detours, d)
			}
		}
		ex.Fragments = append(ex.Fragments, e)
	}
	if out != nil {
		ex.Measured = out.time
		for _, m := range out.Measured {
			if m.Fragment >= 0 && m.Fragment < len(ex.Fragments) {
				f := &ex.Fragments[m.Fragment]
				// A site's clock starts when its order arrives.
				m.Ready += p.link(s.name(), f.Node).RTT / 2
				f.Measured = &m
			}
		}
	}
	return ex
}
