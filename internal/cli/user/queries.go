package user

import (
	"context"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/client"
	"github.com/edged/edged/internal/sql/catalog"
)

// querier has left the cluster by the time that it gives an answer, so a slow reader
// of the rows holds no connection and no slot.
type querier struct{ user *Service }

func (q querier) ask(ctx context.Context, work func(context.Context, *client.Client) error) error {
	return q.user.withSession(ctx, func(ctx context.Context, c *session) error {
		entry := q.user.entry
		if n, _ := c.discovery.Snapshot().Node(entry); !n.Offer.SQL {
			entry = "" // Such a node would hand its own queries on too.
		}
		return work(ctx, client.NewForUser(c.mesh, c.discovery, entry, q.user.folder.Path()))
	})
}

func (q querier) Query(ctx context.Context, req query.Request) (result *query.Result, err error) {
	err = q.ask(ctx, func(ctx context.Context, c *client.Client) (err error) {
		result, err = c.Query(ctx, req)
		return err
	})
	return result, err
}

func (q querier) Explain(ctx context.Context, req query.Request, analyze bool) (plan *query.Explanation, err error) {
	err = q.ask(ctx, func(ctx context.Context, c *client.Client) (err error) {
		plan, err = c.Explain(ctx, req, analyze)
		return err
	})
	return plan, err
}

func (q querier) Describe(ctx context.Context, req query.Request, columns bool) (d query.Description, err error) {
	err = q.ask(ctx, func(ctx context.Context, c *client.Client) (err error) {
		d, err = c.Describe(ctx, req, columns)
		return err
	})
	return d, err
}

func (q querier) Tables(ctx context.Context, bearer exchange.Bearer) (snap discovery.Snapshot, tables catalog.Catalog, err error) {
	err = q.ask(ctx, func(ctx context.Context, c *client.Client) (err error) {
		snap, tables, err = c.Tables(ctx, bearer)
		return err
	})
	return snap, tables, err
}
