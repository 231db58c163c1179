package api

import (
	"context"
	"net/http"
)

const reloadPath = "/v1/reload"

// Reloader is a [Service] that has a config to read again.
type Reloader interface {
	// Reload returns once the file is in force and its tables are loaded, or says
	// why the old config stays.
	Reload(ctx context.Context) (Status, error)
}

// Reload implements [Reloader]. It takes as long as the tables do.
func (c *Client) Reload(ctx context.Context) (Status, error) {
	return await[Status](ctx, c, http.MethodPost, reloadPath, nil)
}

// Responsive reports whether the daemon gives any answer to a request for its
// status. One that is starting or revoked refuses, and is responsive.
func (c *Client) Responsive(ctx context.Context) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, origin+statusPath, nil)
	if err != nil {
		return false
	}
	resp, err := c.http.Do(req)
	return err == nil && resp.Body.Close() == nil
}
