package coordinator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/joinplan"
)

// planner makes the plan for one attempt at a query.
type planner struct {
	mesh     *mesh.Mesh
	views    *viewCache
	compiler *compiler
	facts    *factCache
	suspects *suspects
	// zone is the node's.
	zone string
}

func (pr *planner) plan(ctx context.Context, q *queryState) (*plan, error) {
	who := q.parties(pr.mesh)
	snap, v := pr.views.get(ctx, who)
	snap.Self = who.Coordinator.Name // another node, for a plan that is only shown
	v = v.with(q.Overlay)
	proven := v.proofs.get().visibleTo(who.Requester, v.tables)
	c, paths, err := pr.compiler.compileFor(ctx, v, q.Request, q.disabled.Split, who.Requester, proven)
	if err != nil {
		return nil, pr.compiler.blameLabel(ctx, err, q.SQL, who, v, snap)
	}
	if err := checkLabels(who, paths, c.Wide, snap); err != nil {
		return nil, retryIfRefused(err)
	}
	if err := c.doubt.Check(cmp.Or(q.Zone, pr.zone)); err != nil {
		return nil, query.Locate(err, q.SQL)
	}
	if q.remote != nil {
		if err := q.remote.checkSigned(paths); err != nil {
			return nil, err
		}
	}

	nodes := availability{snap: snap, lost: q.lost, suspects: pr.suspects.list()}
	placed, err := place(paths, who, nodes, q.AllowPartial)
	if err != nil {
		return nil, err
	}
	if err := placed.checkAdverts(snap, v.known, &q.history); err != nil {
		return nil, err
	}
	if placed.lacksRestrictedTable() && q.disabled.Split&sqlsplit.Blocks == 0 {
		return nil, retryWithout(query.Placement, fault.New(fault.Unreachable, "a table has no shard in reach"))
	}

	p := &plan{snap: snap, view: v, off: q.disabled, columns: c.columns, placement: placed, facts: pr.facts.of(who.Requester), pairs: c.Asked}
	if slices.Contains(slices.Collect(maps.Values(c.Asked)), true) {
		p.versions = proven.versions
	}
	problem := p.network().problem(nodes.chooseSites(placed.shards), q.brokenLinks)
	if q.adjust != nil {
		q.adjust(&problem)
	}
	p.physicalPlan, err = c.planFor(problem, placed.shards, p.estimates())
	if err != nil {
		return nil, explainNoPlan(err, q.brokenLinks)
	}
	p.warnings = ordered.Union(placed.warnings, missingColumnWarnings(p), releaseWarnings(placed, nil))
	return p, nil
}

func checkLabels(who access.Parties, paths []access.Path, wide bool, snap discovery.Snapshot) error {
	if err := who.CheckSchemas(paths, snap); err != nil {
		return err
	}
	if err := who.CheckRequester(paths, wide, snap); err != nil {
		return err
	}
	return who.CheckCoordinator(paths, snap)
}

// explainNoPlan words the failure of the search for a plan.
func explainNoPlan(err error, brokenLinks map[protocol.Route]bool) error {
	if refused, ok := errors.AsType[*joinplan.Refusal](err); ok {
		return fault.New(fault.Refused, "refused: %v", refused).Fix("Add that node to the allow list of each table named.")
	}
	if !errors.Is(err, joinplan.ErrUnreachable) {
		return err
	}
	var links []string
	for link := range brokenLinks {
		links = append(links, link.From+" cannot send to "+link.To)
	}
	slices.Sort(links)
	return fault.New(fault.Unreachable, "%v: %s", err, strings.Join(links, ", ")).Fix("Check the network between those nodes.")
}
