// Package client asks queries for a member that has no SQL engine: a user, or a node
// built without one. The nearest node that may see a query's data coordinates it, and
// this member stays its requester, whose clearance every site judges.
//
// If a coordinator is down, busy, silent, or cut off in mid-answer, the next nearest is
// asked. One that falls short of a label names the nodes that do not.
package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/catalog"
)

// Client is safe for concurrent use. Its methods are as those of a coordinator.
type Client struct {
	mesh *mesh.Mesh
	// await returns a snapshot, and may first wait for a wanted node to be alive in it.
	await func(ctx context.Context, want func(discovery.Node) bool) discovery.Snapshot
	entry string
	spool *spool.Pool
}

// New returns a node's client. It keeps large answers on the file system of the
// folder scratch, or of the system's temporary folder if that is empty.
func New(m *mesh.Mesh, snapshot func() discovery.Snapshot, scratch string) *Client {
	await := func(context.Context, func(discovery.Node) bool) discovery.Snapshot { return snapshot() }
	return &Client{mesh: m, await: await, spool: spool.NewPool(scratch)}
}

// NewForUser is [New] for a user, which is still meeting the nodes. If entry names
// one that runs SQL, another is asked only where that one falls short of a label.
func NewForUser(m *mesh.Mesh, cluster *discovery.Client, entry, scratch string) *Client {
	return &Client{mesh: m, await: cluster.AwaitAny, entry: entry, spool: spool.NewPool(scratch)}
}

// Query answers a query. It returns only once it holds all the rows.
func (c *Client) Query(ctx context.Context, req query.Request) (*query.Result, error) {
	r, err := c.ask(ctx, protocol.WantRows, req)
	if err != nil {
		return nil, err
	}
	return &query.Result{Columns: r.Rows.Columns, Warnings: r.Rows.Warnings, Plan: r.Plan, Pass: r.pass, Provenance: r.provenance, Piece: r.piece}, nil
}

// Explain plans a query, and for an analysis also runs it. The plan ends at the coordinator.
func (c *Client) Explain(ctx context.Context, req query.Request, analyze bool) (*query.Explanation, error) {
	want := protocol.WantPlan
	if analyze {
		want = protocol.WantAnalysis
	}
	r, err := c.ask(ctx, want, req)
	if err != nil {
		return nil, err
	}
	if !req.Bearer.IsOwner() {
		r.Plan.Pass, r.Plan.Provenance = r.pass, r.provenance
	}
	return r.Plan, nil
}

// Describe finds the types of a query's parameters, and if asked its columns.
func (c *Client) Describe(ctx context.Context, req query.Request, columns bool) (query.Description, error) {
	want := protocol.WantParams
	if columns {
		want = protocol.WantColumns
	}
	r, err := c.ask(ctx, want, req)
	if err != nil {
		return query.Description{}, err
	}
	return *r.Description, nil
}

// Tables returns the cluster's tables. It asks a coordinator, since it takes an engine to unite the
// shards' types. A node is alive in the snapshot if it is for the coordinator, which is what reads its shards.
func (c *Client) Tables(ctx context.Context, bearer exchange.Bearer) (discovery.Snapshot, catalog.Catalog, error) {
	r, err := c.ask(ctx, protocol.WantTables, query.Request{Bearer: bearer})
	snap := c.await(ctx, func(discovery.Node) bool { return false })
	snap.Nodes = slices.Clone(snap.Nodes)
	for i, n := range snap.Nodes {
		snap.Nodes[i].Alive = !slices.Contains(r.Down, n.Member.Name)
	}
	return snap, r.Tables, err
}

// ask tries each candidate in turn, until one answers or fails as any other would.
func (c *Client) ask(ctx context.Context, want protocol.Want, req query.Request) (response, error) {
	if err := query.CheckSize(req.SQL, req.Params); err != nil {
		return response{}, err
	}
	if _, err := query.ParseRules(req.Without); err != nil {
		return response{}, err
	}
	req.Without = slices.Compact(slices.Sorted(slices.Values(req.Without))) // which bounds the question's size
	nodes := candidates{self: c.mesh.Self().Name, entry: c.entry}
	var moreTables []string
	for {
		name, snap, err := c.choose(ctx, &nodes, want, req)
		if err != nil {
			return response{}, err
		}
		q := protocol.Question{Want: want, Request: req, Follow: req.Tracker != nil, Salt: rand.Text()}
		r, err := c.call(ctx, name, snap.Link(snap.Self, name).RTT, q, ordered.Union(tablesNamed(req.SQL, snap), moreTables))
		// The coordinator may know of a table that this member does not, or find one in other quotes.
		unsigned := slices.DeleteFunc(r.Unsigned, func(table string) bool { return !mayName(req.SQL, table) || slices.Contains(moreTables, table) })
		switch {
		case errors.Is(err, errNoRoom):
			return response{}, err
		case err != nil:
			nodes.skip(name, fmt.Sprintf("stopped answering (%s)", fault.From(err).Cause))
		case r.Failure == nil:
			return r, nil
		case len(unsigned) > 0:
			moreTables = append(moreTables, unsigned...)
		case r.Busy:
			nodes.skip(name, "is busy")
		case len(r.Eligible) > 0:
			nodes.redirect(name, r.Eligible)
		case len(r.Obstacles) > 0:
			return response{}, &query.Refusal{Fault: r.Failure, Obstacles: r.Obstacles}
		case !req.Bearer.IsOwner():
			return response{}, query.LabelledError{Err: r.Failure, Pass: r.pass, Provenance: r.provenance}
		default:
			return response{}, r.Failure
		}
	}
}

// choose returns the next coordinator to ask.
func (c *Client) choose(ctx context.Context, nodes *candidates, want protocol.Want, req query.Request) (string, discovery.Snapshot, error) {
	requester := req.Bearer.Limit(c.mesh.Self())
	// A user knows of the tables once any node has answered.
	snap := c.await(ctx, func(n discovery.Node) bool { return c.entry == "" || n.Member.Name == c.entry })
	nodes.restrict(want, req.SQL, requester, snap)
	snap = c.await(ctx, nodes.includes)
	name, found := nodes.nearest(snap)
	if !found && nodes.canRelax() {
		nodes.relax()
		snap = c.await(ctx, nodes.includes)
		name, found = nodes.nearest(snap)
	}
	switch {
	case ctx.Err() != nil:
		return "", snap, context.Cause(ctx)
	case !found:
		return "", snap, nodes.failure(snap)
	}
	return name, snap, nil
}
