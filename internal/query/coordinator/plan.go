package coordinator

import (
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
)

// plan is the fragments of one attempt at a query, and the cluster for which they were chosen.
type plan struct {
	// physicalPlan may be shared with other attempts and queries.
	*physicalPlan
	snap      discovery.Snapshot
	view      *view
	placement *placement
	facts     requesterFacts
	// off is the rules that it was made without.
	off query.Rules
	// pairs says which of the proofs that could help it hold, and versions for which rows.
	pairs    map[sqlsplit.Pair]bool
	versions []protocol.Version

	columns  []catalog.Column
	warnings []string
}

func (p *plan) network() network { return network{snap: p.snap, label: p.placement.label, off: p.off} }

// estimates returns the facts that the plan may draw on.
func (p *plan) estimates() sqlsplit.Facts {
	if p.off.Learning {
		return noFacts{}
	}
	return p.facts
}

// learn keeps what a run has shown. All of it came under labels that this node and the requester satisfy.
func (p *plan) learn(measured []query.Measurement) {
	if p.off.Learning || p.placement.partial {
		return
	}
	outputs := map[int]sqlsplit.Output{}
	for _, m := range measured {
		outputs[m.Fragment] = sqlsplit.Output{Rows: float64(max(m.Rows, 0)), Bytes: float64(max(m.Bytes, 1))}
	}
	for signature, fact := range p.Learn(outputs, p.facts) {
		p.facts.add(signature, fact)
	}
}

// provenance returns that of the plan itself, whose estimates and proofs derive from data.
func (p *plan) provenance() exchange.Provenance {
	provenance := exchange.Provenance{Label: p.placement.label}
	for _, path := range p.placement.paths {
		provenance = provenance.Join(exchange.Provenance{Tables: []string{path.Table.Name}})
	}
	for pair, held := range p.pairs {
		if held {
			provenance = provenance.Join(keyProvenance(p.view.tables, pair[0])).Join(keyProvenance(p.view.tables, pair[1]))
		}
	}
	return provenance
}

// readAt names the nodes whose copies of a shard the plan reads.
func (p *plan) readAt(path access.Path) (nodes []string) {
	for _, f := range p.Fragments {
		scans := slices.ContainsFunc(f.Scans, func(in sqlsplit.Scan) bool { return sqltree.Same(in.Table, path.Table.Name) })
		if scans && slices.Contains(p.placement.copies(path), p.siteOf(f)) {
			nodes = ordered.Add(nodes, p.siteOf(f))
		}
	}
	return nodes
}
