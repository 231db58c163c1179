// Package coordinator plans the queries that are asked at a node, and directs the sites that run them.
//
// A query waits its turn in the queue, and then takes these steps:
//
//  1. Compile. The text is bound to the tables as its requester may see them (view.go), and
//     split into blocks (compile.go).
//  2. Check. The requester and this node must satisfy the label of all that it reads, and each
//     shard must have a copy in reach (placement.go). No data has moved yet.
//  3. Plan. The planner chooses the order of the joins and the site of each step, over a
//     snapshot of the cluster (planner.go, physical.go).
//  4. Execute. Each site gets all its fragments in one order, and the last fragment runs
//     here (execute.go). So a query costs one wave of orders out, and its data flowing back.
//
// If a site is lost, or is not as its advert said, the query goes round again with what
// the failure has shown (driver.go, retry.go). Steps 1 and 3 are cached. Results, and other
// nodes' rows, are never kept.
//
// A member with no SQL engine has a node do all this for it (server.go). Another service
// can have statements of its own run in the same way (statement.go).
package coordinator

import (
	"context"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// Cluster is what a coordinator needs of discovery.
type Cluster interface {
	Snapshot() discovery.Snapshot
	Refresh(ctx context.Context, names ...string) error
}

// Config is what a coordinator works with.
type Config struct {
	Mesh      *mesh.Mesh
	Cluster   Cluster
	Engine    *engine.Engine
	Door      *exchange.Door
	Inventory *inventory.Inventory
	// Site is this node's. It must be closed after the coordinator.
	Site *site.Site
	// WhyBroken says why one of this node's tables cannot be read, in words that only its owner may see.
	WhyBroken func(table string) string
	// Unparsed, if set, is shown each text that does not parse. It may return a better error, or else nil.
	Unparsed func(text string) error
}

// Coordinator is safe for concurrent use.
type Coordinator struct {
	mesh *mesh.Mesh
	door *exchange.Door
	life *life.Span

	queue    *queue
	views    *viewCache
	compiler *compiler
	driver   *driver
	server   *server
}

// Start returns a coordinator, which also serves other members' questions on the mesh.
func Start(cfg Config) *Coordinator {
	c := newCoordinator(cfg)
	c.mesh.Handle(protocol.Coordinate, c.server.serve)
	return c
}

func newCoordinator(cfg Config) *Coordinator {
	node := cfg.Mesh.Self().Name
	c := &Coordinator{
		mesh: cfg.Mesh, door: cfg.Door, life: life.New(), queue: newQueue(node),
		views:    &viewCache{self: cfg.Mesh.Self, cluster: cfg.Cluster, inventory: cfg.Inventory, binder: cfg.Engine.Binder},
		compiler: &compiler{binder: cfg.Engine.Binder, members: func() []privacy.Member { return members(cfg.Mesh) }, unparsed: cfg.Unparsed},
	}
	c.driver = &driver{
		node: node, door: cfg.Door, cluster: cfg.Cluster, whyBroken: cfg.WhyBroken, life: c.life, queue: c.queue,
		planner:  &planner{mesh: cfg.Mesh, views: c.views, compiler: c.compiler, facts: newFactCache(), suspects: newSuspects(), zone: cfg.Engine.Zone},
		executor: &executor{node: node, mesh: cfg.Mesh, door: cfg.Door, engine: cfg.Engine, site: cfg.Site},
		replicas: &replicaChecker{node: node, mesh: cfg.Mesh, site: cfg.Site},
	}
	c.driver.prover = &prover{life: c.life, policy: defaultProofPolicy, run: c.driver.run}
	c.server = &server{node: node, door: cfg.Door, life: c.life, backend: c, revisedLabel: c.views.revisedLabel}
	return c
}

// Close cancels all queries, and returns when none is using the engine.
func (c *Coordinator) Close() {
	c.mesh.Unhandle(protocol.Coordinate)
	c.life.End(query.Stopping(c.mesh.Self().Name))
}

// Worked reports whether the node has finished with a query since the last call.
func (c *Coordinator) Worked() bool { return c.life.Worked() }

// Query answers a query in full, or not at all.
func (c *Coordinator) Query(ctx context.Context, req query.Request) (*query.Result, error) {
	q := newQuery(req)
	result, err := c.result(ctx, q)
	return result, q.labelled(c.door, err)
}

func (c *Coordinator) result(ctx context.Context, q *queryState) (*query.Result, error) {
	out, err := c.driver.run(ctx, q)
	if err != nil {
		return nil, err
	}
	p := q.plan
	result := &query.Result{Columns: p.columns, Warnings: p.warnings, Pass: q.pass, Provenance: out.Provenance, Piece: out.Piece}
	if q.WithPlan {
		result.Plan = explain(p, out)
		result.Provenance = result.Provenance.Join(p.provenance())
	}
	return result, nil
}

// Explain plans a query. For an analysis it also runs it, and drops the rows.
func (c *Coordinator) Explain(ctx context.Context, req query.Request, analyze bool) (*query.Explanation, error) {
	q := newQuery(req)
	if req.As != "" {
		return c.explainAs(ctx, q, analyze)
	}
	ex, provenance, err := c.explain(ctx, q, analyze)
	if err != nil {
		return nil, q.labelled(c.door, err)
	}
	if !req.Bearer.IsOwner() {
		ex.Pass, ex.Provenance = q.lastPass(c.door), provenance
	}
	return ex, nil
}

func (c *Coordinator) explain(ctx context.Context, q *queryState, analyze bool) (*query.Explanation, exchange.Provenance, error) {
	if !analyze {
		if err := c.driver.plan(ctx, q); err != nil {
			return nil, exchange.Provenance{}, err
		}
		return explain(q.plan, nil), q.plan.provenance(), nil
	}
	out, err := c.driver.run(ctx, q)
	if err != nil {
		return nil, exchange.Provenance{}, err
	}
	defer out.Piece.Data.Close()
	return explain(q.plan, out), q.plan.provenance().Join(out.Provenance), nil
}

// Describe finds the types of a query's parameters, which need no values, and if asked its columns.
func (c *Coordinator) Describe(ctx context.Context, req query.Request, columns bool) (query.Description, error) {
	return c.describe(ctx, newQuery(req), columns)
}

func (c *Coordinator) describe(ctx context.Context, q *queryState, columns bool) (d query.Description, err error) {
	ctx, done, err := c.life.Begin(ctx)
	if err != nil {
		return d, err
	}
	defer done()
	if err := c.queue.enter(ctx); err != nil {
		return d, err
	}
	defer c.queue.leave()
	err = retryOnce(ctx, c.views.cluster, func() (err error) {
		who := q.parties(c.mesh)
		snap, v := c.views.get(ctx, who)
		d, err = c.compiler.describe(ctx, v, q.Request, who.Requester, columns)
		return c.compiler.blameLabel(ctx, err, q.SQL, who, v, snap)
	})
	if ctx.Err() != nil {
		return d, context.Cause(ctx)
	}
	return d, err
}

// Tables returns the cluster's tables as the adverts now have them, and as far as the bearer may see them.
func (c *Coordinator) Tables(ctx context.Context, bearer exchange.Bearer) (discovery.Snapshot, catalog.Catalog, error) {
	return c.tables(ctx, newQuery(query.Request{Bearer: bearer}))
}

func (c *Coordinator) tables(ctx context.Context, q *queryState) (discovery.Snapshot, catalog.Catalog, error) {
	ctx, done, err := c.life.Begin(ctx)
	if err != nil {
		return discovery.Snapshot{}, nil, err
	}
	defer done()
	refresh(ctx, c.views.cluster, isAlive)
	snap, v := c.views.get(ctx, q.parties(c.mesh))
	return snap, v.tables, nil
}
