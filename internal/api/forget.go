package api

import (
	"context"
	"net/http"
)

const forgetPath = "/v1/tables/forget"

// ForgetRequest names a shard that will not return.
type ForgetRequest struct {
	Table string `json:"table"`
	Node  string `json:"node"`
}

// Forgetter is a [Service] that can give a shard up for the whole cluster.
type Forgetter interface {
	Forget(ctx context.Context, req ForgetRequest) (struct{}, error)
}

// Forget implements [Forgetter].
func (c *Client) Forget(ctx context.Context, req ForgetRequest) (struct{}, error) {
	return call[struct{}](ctx, c, http.MethodPost, forgetPath, req)
}
