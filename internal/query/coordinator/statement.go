package coordinator

import (
	"context"
	"errors"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/sql/catalog"
)

// Statement is a query that another service of the node has written. It is checked, planned
// and run as a user's is, but does not queue, as that service bounds its own work and must not
// fall behind a burst of others. Its errors may be shown to anyone who may see its answer.
type Statement struct {
	query.Request
	// Off is the rules to do without, beside those that the request names.
	Off query.Rules
	// AsPiece asks for the answer in the form in which rows travel between sites, and not as text.
	AsPiece bool
	// Overlay, if set, changes the tables to which it binds.
	Overlay *Overlay
	// Locals are the rows of tables that the overlay adds.
	Locals []query.LocalTable
}

// Overlay is a change to the cluster's tables, for some statements alone.
type Overlay struct {
	// Key is the same for overlays that make the same change, whose statements then share a cache.
	Key string
	// Apply returns the changed tables, and leaves those that it is given alone.
	Apply func(catalog.Catalog) catalog.Catalog
}

// Run answers a statement. The piece has the names of the statement's columns.
func (c *Coordinator) Run(ctx context.Context, st Statement) (*query.Result, error) {
	q := &queryState{Statement: st, internal: true}
	result, err := c.result(ctx, q)
	if err != nil {
		return nil, q.labelled(c.door, err)
	}
	result.Piece.Columns = slices.Clone(result.Piece.Columns)
	for i, column := range result.Columns {
		result.Piece.Columns[i].Name = column.Name
	}
	return result, nil
}

// Plan explains a statement.
func (c *Coordinator) Plan(ctx context.Context, st Statement) (*query.Explanation, error) {
	ex, provenance, err := c.explain(ctx, &queryState{Statement: st, internal: true}, false)
	if err != nil {
		return nil, err
	}
	ex.Provenance = provenance
	return ex, nil
}

// Scope is the cluster as one requester may see it.
type Scope struct {
	Tables   catalog.Catalog
	Snapshot discovery.Snapshot
	Parties  access.Parties
	// Key stays the same until the requester's clearance or a node's tables change, other than by a log's growth.
	Key ScopeKey
}

// ScopeKey is for a cache of what is compiled in a scope.
type ScopeKey struct {
	viewers string
	version uint64
}

// BindError is a failure of some SQL to bind in a scope. Fresher adverts may cure it, or a label may be behind it.
type BindError struct {
	SQL string
	Err error
}

func (e *BindError) Error() string { return e.Err.Error() }

// Compile calls another language's compiler with the bearer's scope. If that returns a
// [*BindError], it is dealt with as a query's would be, and compile may be called once more.
func (c *Coordinator) Compile(ctx context.Context, bearer exchange.Bearer, compile func(context.Context, Scope) error) error {
	ctx, done, err := c.life.Begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	return retryOnce(ctx, c.views.cluster, func() error {
		who := ownParties(c.mesh.Self(), bearer)
		snap, v := c.views.get(ctx, who)
		err := compile(ctx, Scope{Tables: v.tables, Snapshot: snap, Parties: who, Key: ScopeKey{v.viewers, v.version}})
		if unbound, ok := errors.AsType[*BindError](err); ok {
			return c.compiler.blameLabel(ctx, &retryable{err: unbound.Err}, unbound.SQL, who, v, snap)
		}
		return err
	})
}
