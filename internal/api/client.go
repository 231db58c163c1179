package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/stream"
)

// Client is the [Service] of the daemon in a folder, with a part for each of that
// interface's. It holds no connection between calls, so it needs no closing.
type Client struct {
	dataClient
	jobsClient
	watchesClient
	membersClient
	tokensClient
	conn *socketConn
}

var _ Service = (*Client)(nil)

// NewClient returns a client for the daemon in dir.
func NewClient(dir string) (*Client, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	conn := newSocketConn(dir)
	return &Client{dataClient{conn}, jobsClient{conn}, watchesClient{conn}, membersClient{conn}, tokensClient{conn}, conn}, nil
}

// Dir returns the member's folder, as an absolute path.
func (c *Client) Dir() string { return c.conn.dir }

// Status implements [Service].
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c.conn, http.MethodGet, statusPath, nil)
}

// Peers implements [Service].
func (c *Client) Peers(ctx context.Context) ([]Peer, error) {
	return call[[]Peer](ctx, c.conn, http.MethodGet, peersPath, nil)
}

// Invite implements [Service].
func (c *Client) Invite(ctx context.Context, req InviteRequest) (Invitation, error) {
	return changeMembers[Invitation](ctx, c.conn, invitePath, req)
}

// Reload implements [Reloader]. It takes as long as the tables do.
func (c *Client) Reload(ctx context.Context) (Status, error) {
	return await[Status](ctx, c.conn, http.MethodPost, reloadPath, nil)
}

// Responsive reports whether the daemon gives any answer to a request for its
// status. One that is starting or revoked refuses, and is responsive.
func (c *Client) Responsive(ctx context.Context) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, origin+statusPath, nil)
	if err != nil {
		return false
	}
	resp, err := c.conn.http.Do(req)
	return err == nil && resp.Body.Close() == nil
}

// Forget implements [Forgetter].
func (c *Client) Forget(ctx context.Context, req ForgetRequest) (struct{}, error) {
	return call[struct{}](ctx, c.conn, http.MethodPost, forgetPath, req)
}

// dataClient asks for tables and their rows.
type dataClient struct{ conn *socketConn }

// Query implements [Service].
func (c dataClient) Query(ctx context.Context, req QueryRequest, out Rows) error {
	return readLines(ctx, c.conn, queryPath, req, func(l line) error { return l.giveTo(out) })
}

// Explain implements [Service]. An analysis takes as long as its query.
func (c dataClient) Explain(ctx context.Context, req ExplainRequest) (Plan, error) {
	return await[Plan](ctx, c.conn, http.MethodPost, explainPath, req)
}

// Tables implements [Service].
func (c dataClient) Tables(ctx context.Context) ([]Table, error) {
	return call[[]Table](ctx, c.conn, http.MethodGet, tablesPath, nil)
}

// Audit implements [Service].
func (c dataClient) Audit(ctx context.Context) (Audit, error) {
	return call[Audit](ctx, c.conn, http.MethodGet, auditPath, nil)
}

// jobsClient is the daemon's [Jobs].
type jobsClient struct{ conn *socketConn }

// RunJob implements [Jobs].
func (c jobsClient) RunJob(ctx context.Context, req job.Request, tell func(job.Status) error) error {
	r, err := c.conn.open(ctx, http.MethodPost, jobsPath, req)
	if err != nil {
		return err
	}
	defer r.Close()
	statuses := json.NewDecoder(r)
	id := ""
	for {
		var status job.Status
		if err := statuses.Decode(&status); err != nil {
			if ctx.Err() != nil || id == "" {
				return c.conn.explain(ctx, err)
			}
			return fault.From(c.conn.explain(ctx, io.ErrUnexpectedEOF)).Fix("Once it runs again, go on with `edged task resume %s`.", id)
		}
		id = status.ID
		if err := tell(status); err != nil || req.Detach || status.State != job.Running {
			return err
		}
	}
}

// ForecastJob implements [Jobs]. It takes as long as cutting the input does.
func (c jobsClient) ForecastJob(ctx context.Context, spec job.Spec) (job.Forecast, error) {
	return await[job.Forecast](ctx, c.conn, http.MethodPost, forecastPath, spec)
}

// ListJobs implements [Jobs].
func (c jobsClient) ListJobs(ctx context.Context) (job.List, error) {
	return call[job.List](ctx, c.conn, http.MethodGet, jobsPath, nil)
}

// CancelJob implements [Jobs]. It returns once the job has stopped.
func (c jobsClient) CancelJob(ctx context.Context, req CancelRequest) (job.Status, error) {
	return await[job.Status](ctx, c.conn, http.MethodPost, cancelPath, req)
}

// watchesClient is the daemon's [Watches].
type watchesClient struct{ conn *socketConn }

// Watch implements [Watches].
func (c watchesClient) Watch(ctx context.Context, req WatchRequest, out Results) error {
	reader := resultReader{out: out}
	return readLines(ctx, c.conn, watchPath, req, reader.take)
}

// CreateWatch implements [Watches]. It takes as long as trying the query does.
func (c watchesClient) CreateWatch(ctx context.Context, req CreateWatchRequest) (stream.Status, error) {
	return await[stream.Status](ctx, c.conn, http.MethodPost, watchesPath, req)
}

// ListWatches implements [Watches].
func (c watchesClient) ListWatches(ctx context.Context) ([]stream.Status, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, replyTimeout, c.conn.silent())
	defer cancel()
	return awaitUpTo[[]stream.Status](ctx, c.conn, maxListBytes, http.MethodGet, watchesPath, nil)
}

// DropWatch implements [Watches].
func (c watchesClient) DropWatch(ctx context.Context, req DropWatchRequest) (stream.Status, error) {
	return call[stream.Status](ctx, c.conn, http.MethodPost, dropPath, req)
}

// membersClient is the daemon's [Members].
type membersClient struct{ conn *socketConn }

// Members implements [Members].
func (c membersClient) Members(ctx context.Context) ([]Member, error) {
	return call[[]Member](ctx, c.conn, http.MethodGet, membersPath, nil)
}

// SetMember implements [Members].
func (c membersClient) SetMember(ctx context.Context, req SetRequest) (Outcome, error) {
	return changeMembers[Outcome](ctx, c.conn, membersPath, req)
}

// Revoke implements [Members].
func (c membersClient) Revoke(ctx context.Context, req RevokeRequest) (Outcome, error) {
	return changeMembers[Outcome](ctx, c.conn, revokePath, req)
}

// ImportKey implements [Members].
func (c membersClient) ImportKey(ctx context.Context, req ImportRequest) (Outcome, error) {
	return call[Outcome](ctx, c.conn, http.MethodPost, keyPath, req)
}

// tokensClient is the daemon's [Tokens].
type tokensClient struct{ conn *socketConn }

// CreateToken implements [Tokens].
func (c tokensClient) CreateToken(ctx context.Context, req TokenRequest) (NewToken, error) {
	return call[NewToken](ctx, c.conn, http.MethodPost, tokensPath, req)
}

// ListTokens implements [Tokens].
func (c tokensClient) ListTokens(ctx context.Context) ([]Token, error) {
	return call[[]Token](ctx, c.conn, http.MethodGet, tokensPath, nil)
}

// RevokeToken implements [Tokens].
func (c tokensClient) RevokeToken(ctx context.Context, req RevokeRequest) (Token, error) {
	return call[Token](ctx, c.conn, http.MethodPost, revokeTokenPath, req)
}
