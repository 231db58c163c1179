package pgwire

import (
	"context"
	"errors"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire/pgcatalog"
	"github.com/edged/edged/internal/engine"
)

// tablesLast is how long a connection keeps the list of tables, since one \d is many queries and a list asks every node.
const tablesLast = time.Second

// maxHeld bounds the answers that wait for all clients, since they cannot move to disk as the cluster's do.
const maxHeld = 3 * engine.MaxSealedAnswer

// listing is the cluster's tables, as a connection last saw them.
type listing struct {
	tables []api.Table
	at     time.Time
}

// introspection is the source of a query whose words suggest the catalog. Its syntax may yet send it to the cluster.
type introspection struct{}

func (c *conn) askCatalog(ctx context.Context, req api.QueryRequest, run bool) (pgcatalog.Answer, error) {
	if time.Since(c.listed.at) > tablesLast {
		tables, err := c.session.Tables(ctx)
		if err != nil {
			return pgcatalog.Answer{}, err
		}
		c.listed = listing{tables, time.Now()}
	}
	return c.server.catalog.Ask(ctx, pgcatalog.Facts{Tables: c.listed.tables, Settings: c.txn.now}, req, run)
}

func (introspection) query(ctx context.Context, c *conn, req api.QueryRequest, out api.Rows) error {
	answer, err := c.askCatalog(ctx, req, true)
	if errors.Is(err, pgcatalog.ErrNotOurs) {
		return withoutCatalog(cluster{}.query(ctx, c, req, out))
	} else if err != nil {
		return err
	}
	size := answer.Size()
	if !c.server.held.TryAcquire(size) {
		return failure(outOfMemory, "clients have yet to take %d MiB of the catalog's answers", maxHeld>>20).hint("Close some cursors, or try again in a moment.")
	}
	defer c.server.held.Release(size)
	err = out.Head(api.Head{Columns: answer.Columns})
	for i := 0; i < len(answer.Rows) && err == nil; i++ {
		err = out.Row(answer.Rows[i])
	}
	return err
}

func (introspection) describe(ctx context.Context, c *conn, req api.DescribeRequest) (api.Description, error) {
	answer, err := c.askCatalog(ctx, req.QueryRequest, false)
	if errors.Is(err, pgcatalog.ErrNotOurs) {
		d, err := cluster{}.describe(ctx, c, req)
		return d, withoutCatalog(err)
	}
	return answer.Description, err
}

// withoutCatalog explains why a build with no SQL could not find a name of the catalog in the cluster.
func withoutCatalog(err error) error {
	if engine.Available || err == nil {
		return err
	} else if code := problemOf(err).code; code != noTable && code != noFunction {
		return err
	}
	return failure(unsupported, "this build of edged has no SQL engine, so it has no pg_catalog or information_schema").
		hint("Connect to a node that runs SQL, or list the tables with `edged tables`.")
}
