package coordinator

import (
	"context"
	"errors"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// explain describes a plan, and its outcome if it has one.
func explain(p *plan, out *outcome) *query.Explanation {
	ex := &query.Explanation{Estimated: p.Time, Exact: p.Exact, Warnings: p.warnings}
	for _, f := range p.Fragments {
		e := query.Explained{Fragment: f, Node: p.siteOf(f)}
		e.RuledOut = query.RuleOut(p.snap, f.Label, e.Node)
		for _, in := range f.Pieces {
			from := &ex.Fragments[in.Fragment]
			if via, _ := protocol.BestRoute(p.snap, from.Node, e.Node, from.Bytes, from.Label); via != "" && !p.off.Detours {
				from.Detours = ordered.Add(from.Detours, query.Detour{To: e.Node, Via: via})
			}
		}
		ex.Fragments = append(ex.Fragments, e)
	}
	if out == nil {
		return ex
	}
	ex.Measured = out.elapsed
	for _, m := range out.Metadata.Measured {
		if m.Fragment >= 0 && m.Fragment < len(ex.Fragments) {
			f := &ex.Fragments[m.Fragment]
			// A site's clock starts when its order arrives.
			m.Ready += p.network().link(p.snap.Self, f.Node).RTT / 2
			f.Measured = &m
		}
	}
	return ex
}

// explainAs plans a query as if the member that it names had asked it. The plan
// draws on nothing but what the asker may see of the adverts, and never runs.
func (c *Coordinator) explainAs(ctx context.Context, asked *queryState, analyze bool) (*query.Explanation, error) {
	if analyze {
		return nil, fault.New(fault.Invalid, "a query cannot be run in another member's name").Fix("Leave out --analyze or --as.")
	}
	snap := c.views.cluster.Snapshot()
	members := snap.Members()
	i := slices.IndexFunc(members, func(cert pki.Certificate) bool { return cert.Name() == asked.As })
	if i < 0 {
		return nil, fault.New(fault.Invalid, "the cluster has no member %.80q", asked.As).Fix("`edged member list` names them; one that is revoked is never answered.")
	}
	asker := asked.parties(c.mesh)
	who := &access.Parties{Requester: members[i].Member(), Coordinator: asker.Coordinator, Observers: []privacy.Member{asker.Requester, asker.Coordinator}}
	if n, _ := snap.Node(asked.As); n.Offer.SQL {
		who.Coordinator = n.Member
	}
	q := newQuery(asked.Request)
	q.Bearer = exchange.Bearer{} // the member asks for itself
	q.whatIf = who
	q.Off = query.Rules{Split: sqlsplit.Shardwise, Learning: true} // proofs and facts are data
	err := c.driver.plan(ctx, q)
	if ineligible, ok := errors.AsType[*access.Ineligible](err); ok && len(ineligible.Eligible) > 0 {
		who.Coordinator = firstAlive(snap, ineligible.Eligible)
		err = c.driver.plan(ctx, q)
	}
	if err != nil {
		return nil, err
	}
	return explain(q.plan, nil), nil
}

// firstAlive returns the first of the named nodes that is alive, or else the first.
func firstAlive(snap discovery.Snapshot, names []string) privacy.Member {
	alive := slices.IndexFunc(names, func(name string) bool {
		n, _ := snap.Node(name)
		return n.Alive
	})
	n, _ := snap.Node(names[max(alive, 0)])
	return n.Member
}
