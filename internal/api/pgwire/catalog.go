package pgwire

import (
	"context"
	"errors"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire/pgcatalog"
	"github.com/edged/edged/internal/engine"
)

// tablesTTL is how long a connection keeps the list of tables, since one \d is many queries and a list asks every node.
const tablesTTL = time.Second

// maxCatalogBytes bounds the answers that wait for all clients, since they cannot move to disk as the cluster's do.
const maxCatalogBytes = 3 * engine.MaxSealedAnswer

// listing is the cluster's tables, as a connection last saw them.
type listing struct {
	tables []api.Table
	at     time.Time
}

// introspection is the source of a query whose words suggest the catalog. Its syntax may yet send it to the cluster.
type introspection struct{}

func (c *conn) askCatalog(ctx context.Context, req api.QueryRequest, run bool) (pgcatalog.Answer, error) {
	if time.Since(c.listed.at) > tablesTTL {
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
	if errors.Is(err, pgcatalog.ErrNotCatalog) {
		return withoutCatalog(cluster{}.query(ctx, c, req, out))
	}
	if err != nil {
		return err
	}
	size := answer.Size()
	if !c.server.catalogBytes.TryAcquire(size) {
		return failure(outOfMemory, "clients have yet to take %d MiB of the catalog's answers", maxCatalogBytes>>20).hint("Close some cursors, or try again in a moment.")
	}
	defer c.server.catalogBytes.Release(size)
	if err := out.Head(api.Head{Columns: answer.Columns}); err != nil {
		return err
	}
	for _, row := range answer.Rows {
		if err := out.Row(row); err != nil {
			return err
		}
	}
	return nil
}

func (introspection) describe(ctx context.Context, c *conn, req api.DescribeRequest) (api.Description, error) {
	answer, err := c.askCatalog(ctx, req.QueryRequest, false)
	if errors.Is(err, pgcatalog.ErrNotCatalog) {
		d, err := cluster{}.describe(ctx, c, req)
		return d, withoutCatalog(err)
	}
	return answer.Description, err
}

// withoutCatalog explains why a build with no SQL could not find a name of the catalog in the cluster.
func withoutCatalog(err error) error {
	if engine.Available || err == nil {
		return err
	}
	if code := problemOf(err).code; code != noTable && code != noFunction {
		return err
	}
	return failure(unsupported, "this build of edged has no SQL engine, so it has no pg_catalog or information_schema").
		hint("Connect to a node that runs SQL, or list the tables with `edged tables`.")
}
