package query

import (
	"context"
	"errors"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// supposition is a requester who is not asking, and the node that would coordinate for it.
type supposition struct {
	requester, coordinator privacy.Member
	// asker is the member that wants the plan.
	asker privacy.Member
}

// explainAs plans a query as if the member that it names had asked it. The plan
// draws on nothing but what the asker may see of the adverts, and never runs.
func (s *Service) explainAs(ctx context.Context, asked *statement, analyze bool) (*Explanation, error) {
	req := asked.Request
	if analyze {
		return nil, fault.New(fault.Invalid, "a query cannot be run in another member's name").Fix("Leave out --analyze or --as.")
	}
	snap := s.cluster.Snapshot()
	members := snap.Members()
	i := slices.IndexFunc(members, func(c pki.Certificate) bool { return c.Name() == req.As })
	if i < 0 {
		return nil, fault.New(fault.Invalid, "the cluster has no member %.80q", req.As).Fix("`edged member list` names them; one that is revoked is never answered.")
	}
	asker, _ := s.parties(asked)
	as := &supposition{members[i].Member(), s.mesh.Self(), asker}
	if n, _ := snap.Node(req.As); n.Offer.SQL {
		as.coordinator = n.Member
	}
	req.Bearer = exchange.Bearer{} // the member asks for itself
	st := &statement{Request: req, as: as, off: switches{split: sqlsplit.Shardwise, learning: true}}
	p, _, err := s.attempt(ctx, st, false)
	if u, ok := errors.AsType[*unfit](err); ok && len(u.able) > 0 {
		as.coordinator = firstAlive(snap, u.able)
		p, _, err = s.attempt(ctx, st, false)
	}
	if err != nil {
		return nil, err
	}
	return s.explanation(p, nil), nil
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
