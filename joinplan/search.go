package joinplan

import (
	"cmp"
	"fmt"
)

// planner holds what the blocks of one search share.
type planner struct {
	net          *network
	budget       int64
	noKeyFilters bool
	// iterated says that some block went past the budget.
	iterated bool

	gather   gather
	results  slab[result]
	cells    slab[cell]
	arrivals slab[arrival]
}

// Search returns the plan of least estimated response time that the labels
// permit. The same problem gives the same plan, whose steps point into it.
//
// If the labels permit none, the error is a [*Refusal]. If the links allow
// none, it wraps [ErrUnreachable]. Any other error is a malformed problem.
func Search(p Problem) (*Plan, error) {
	if err := validate(&p); err != nil {
		return nil, fmt.Errorf("malformed planning problem: %w", err)
	}
	net := newNetwork(&p)
	if err := obstacle(&p, net); err != nil {
		return nil, err
	}
	pl := &planner{net: net, budget: int64(cmp.Or(p.Budget, defaultBudget)), noKeyFilters: p.NoKeyFilters}
	pl.gather.net = net
	query := pl.solve(p.Query)

	site, best := 0, cost{time: never}
	for s := range query.out.at.all() {
		if c := query.out.sentTo(net, s, p.Requester); c.less(best) {
			site, best = s, c
		}
	}
	if best.time == never {
		return nil, fmt.Errorf("%w: the links do not bring it together at a permitted site and on to %s",
			ErrUnreachable, p.Sites[p.Requester].Member.Name)
	}
	return &Plan{Root: query.buildFinish(site).Step, Time: duration(best.time), Exact: !pl.iterated && !pl.gather.truncated}, nil
}
