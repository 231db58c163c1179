package coordinator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// What the whole-cluster tests see of a coordinator's inside.

const (
	MaxActive  = maxActive
	MaxWaiting = maxWaiting
	MaxRemote  = maxRemote
)

// New returns a coordinator that serves no other member.
var New = newCoordinator

// Trial is a query whose planning a test steers.
type Trial struct {
	query.Request
	// Adjust, if set, changes what the planner is told of the cluster.
	Adjust func(*joinplan.Problem)
	// Pass, if set, is that of another member, for whom the query is planned.
	Pass *exchange.Pass
	// Lost is set to the sites that the query did without.
	Lost map[string]error
}

func (t *Trial) state() *queryState {
	q := newQuery(t.Request)
	q.adjust = t.Adjust
	if t.Pass != nil {
		q.remote = &remoteRequester{name: t.Pass.Ticket().Requester, passes: []exchange.Pass{*t.Pass}}
	}
	return q
}

// Try runs a trial, and returns its last plan even if that failed.
func (c *Coordinator) Try(ctx context.Context, t *Trial) (*Plan, *query.Result, error) {
	q := t.state()
	result, err := c.result(ctx, q)
	t.Lost = q.lost
	return q.plan, result, err
}

// TryPlan only plans a trial.
func (c *Coordinator) TryPlan(ctx context.Context, t *Trial) (*Plan, error) {
	q := t.state()
	err := c.driver.plan(ctx, q)
	return q.plan, err
}

// Forge returns a plan that no planner has checked. The fragments' sites index the named nodes.
func Forge(snap discovery.Snapshot, sites []string, fragments []*sqlsplit.Fragment) (*Plan, error) {
	p := &plan{physicalPlan: &physicalPlan{Plan: &sqlsplit.Plan{Fragments: fragments}}, snap: snap, placement: &placement{}}
	for _, name := range sites {
		n, _ := snap.Node(name)
		p.problem.Sites = append(p.problem.Sites, joinplan.Site{Member: n.Member})
	}
	return p, p.pack()
}

// Execute runs a plan once, under any pass.
func (c *Coordinator) Execute(ctx context.Context, p *Plan, pass exchange.Pass) (*query.Result, error) {
	out, err := c.driver.executor.execute(ctx, &queryState{plan: p, pass: pass})
	if failure, ok := errors.AsType[*retryable](err); ok {
		return nil, failure.err
	}
	if err != nil {
		return nil, err
	}
	return &query.Result{Columns: p.columns, Piece: out.Piece}, nil
}

func (c *Coordinator) SetCluster(cluster Cluster) {
	c.views.cluster, c.driver.cluster = cluster, cluster
}

func (c *Coordinator) ServeQuestion(stream *mesh.Stream) { c.server.serve(stream) }
func (c *Coordinator) Remote() *atomic.Int32             { return &c.server.active }

// Admit checks a question's tickets, and returns the first.
func (c *Coordinator) Admit(question protocol.Question, from privacy.Member) (exchange.Pass, error) {
	q, err := c.server.admit(question, from)
	if err != nil {
		return exchange.Pass{}, err
	}
	return q.remote.pass(), nil
}

func (c *Coordinator) EnterQueue(ctx context.Context) error { return c.queue.enter(ctx) }
func (c *Coordinator) LeaveQueue()                          { c.queue.leave() }
func (c *Coordinator) QueueLength() int64                   { return c.queue.length.Load() }

func (c *Coordinator) ForgetFacts()        { c.driver.planner.facts.cache.Purge() }
func (c *Coordinator) FactKeys() []string  { return c.driver.planner.facts.cache.Keys() }
func (c *Coordinator) Suspect(site string) { c.driver.planner.suspects.add(site) }

func (c *Coordinator) ClearSuspects() {
	s := c.driver.planner.suspects
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.since)
}

// ProveEagerly has proofs tried for tables of any size, and with no backoff.
func (c *Coordinator) ProveEagerly() { c.driver.prover.policy = proofPolicy{} }
func (c *Coordinator) Proving() bool { return c.driver.prover.pending.Load() > 0 }

func (c *Coordinator) ProofsVisibleTo(ctx context.Context, m privacy.Member) []sqlsplit.Pair {
	_, v := c.views.get(ctx, ownParties(c.mesh.Self(), exchange.Bearer{}))
	return v.proofs.get().visibleTo(m, v.tables).pairs
}

type Plan = plan

func (p *Plan) SiteOf(f *sqlsplit.Fragment) string { return p.siteOf(f) }
func (p *Plan) Sites() []joinplan.Site             { return p.problem.Sites }
func (p *Plan) Packed(site string) []byte          { return p.packed[site] }
func (p *Plan) Label() privacy.Label               { return p.placement.label }
func (p *Plan) Provenance() exchange.Provenance    { return p.provenance() }

// Physical is the same for two plans if the second reused the first.
func (p *Plan) Physical() *sqlsplit.Plan { return p.Plan }

func (p *Plan) Warnings() []string {
	if p == nil {
		return nil
	}
	return p.warnings
}

func (p *Plan) String() string {
	if p == nil {
		return "no plan"
	}
	var b strings.Builder
	for id, f := range p.Fragments {
		fmt.Fprintf(&b, "piece%d at %s: %s\n", id+1, p.siteOf(f), f.SQL)
	}
	return b.String()
}

func (p *Plan) Steps() (steps []string) {
	for _, f := range p.Fragments {
		steps = append(steps, f.Does...)
	}
	return steps
}

// NewlyProven reports whether a pair that the plan did without has been proven since.
func (p *Plan) NewlyProven() bool {
	for pair, held := range p.pairs {
		if !held && p.view.proofs.get().holds(pair) {
			return true
		}
	}
	return false
}

// HasLargeProof reports whether the plan has a pair with too many keys to be proven by one trial.
func (p *Plan) HasLargeProof() bool {
	for pair, held := range p.pairs {
		if _, values := pair.Size(p.view.tables); held && len(pair.Trials(values)) > 1 {
			return true
		}
	}
	return false
}
