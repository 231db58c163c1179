package api

import (
	"context"
	"errors"
	"testing"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
)

var errUntracked = errors.New("the query is not tracked")

// endless runs a tracked query until it is cancelled.
type endless struct{ Querier }

func (endless) Query(ctx context.Context, req query.Request) (*query.Result, error) {
	if req.Tracker == nil {
		return nil, errUntracked
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

// canceller cancels its query at the first word of progress.
type canceller struct {
	Rows
	cancel func()
}

func (c canceller) Progress(query.Progress) { c.cancel() }

func TestProgressGoesOnlyToTheOwnerWhoAsksForIt(t *testing.T) {
	for _, tc := range []struct {
		bearer exchange.Bearer
		asks   bool
		want   error
	}{
		{exchange.Bearer{}, true, context.Canceled},
		{exchange.Bearer{}, false, errUntracked},
		{exchange.Bearer{Token: "grafana", Level: 9}, true, errUntracked},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		err := Data{Queries: endless{}}.For(tc.bearer, "http").Query(ctx, QueryRequest{Progress: tc.asks}, canceller{cancel: cancel})
		cancel()
		if !errors.Is(err, tc.want) {
			t.Errorf("%+v gives %v", tc, err)
		}
	}
}
