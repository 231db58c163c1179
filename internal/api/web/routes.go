package web

import (
	_ "embed"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/version"
	"github.com/edged/edged/internal/source/ingest"
)

// route is one that needs a token. An error from handle becomes the reply.
type route struct {
	pattern string
	handle  func(*call) error
	options []string
}

const publishPattern = "POST /v1/streams/{name}"

var routes = []route{
	{"GET /v1/openapi.yaml", serveOpenAPI, nil},
	{"GET /v1/session", serveSession, nil},
	{"POST /v1/query", serveQuery, []string{"format", "allow_partial", "param", "plan", "limit"}},
	{"POST /v1/explain", serveExplain, []string{"analyze", "allow_partial", "param"}},
	{"GET /v1/peers", servePeers, nil},
	{"GET /v1/links", serveLinks, nil},
	{"GET /v1/tables", serveTables, nil},
	{"GET /v1/jobs", serveJobs, nil},
	{"GET /v1/jobs/{id}", serveJob, nil},
	{"POST /v1/jobs/{id}/cancel", serveCancel, nil},
	{publishPattern, servePublish, nil},
	{"POST /v1/watch", serveWatch, []string{"format", "from", "final", "allow_partial"}},
	{"GET /v1/watch", serveWatch, []string{"sql", "format", "from", "final", "allow_partial"}},
	{"GET /v1/watches", serveWatches, []string{"limit"}},
	{"GET /v1/audit", serveAudit, []string{"limit"}},
	{"GET /metrics", serveMetrics, nil},
}

//go:embed openapi.yaml
var openAPI []byte

func serveOpenAPI(c *call) error {
	c.Header().Set("Content-Type", "application/yaml")
	_, err := c.Write(openAPI)
	return err
}

type session struct {
	Node    string    `json:"node"`
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Token   api.Token `json:"token"`
}

func serveSession(c *call) error {
	return reply(c, session{c.session.Member().Name, version.String(), time.Now().UTC(), c.session.Token()}, nil)
}

func serveExplain(c *call) (err error) {
	req := api.ExplainRequest{Analyze: c.flag("analyze"), QueryRequest: api.QueryRequest{Params: c.params(), AllowPartial: c.flag("allow_partial")}}
	req.SQL, err = c.sql()
	if err != nil {
		return err
	}
	plan, err := c.session.Explain(c.context(), req)
	return reply(c, plan, err)
}

func serveTables(c *call) error {
	tables, err := c.session.Tables(c.context())
	return reply(c, orEmpty(tables), err)
}

// shownEntries is how many of the latest are given unless more are asked for.
const shownEntries = 1000

func serveAudit(c *call) error {
	limit := c.count("limit", shownEntries)
	if c.badOption != nil {
		return c.badOption
	}
	audit, err := c.session.Audit(c.context())
	if audit.Damage != "" {
		return errors.New(audit.Damage)
	}
	all := int64(len(audit.Entries))
	return reply(c, orEmpty(audit.Entries[all-min(all, limit):]), err)
}

type published struct {
	ingest.Tally
	Error *problem `json:"error,omitempty"`
}

// servePublish tells how far it got after a failure too, so that the client can go on from there.
func servePublish(c *call) error {
	tally, err := c.session.Publish(c.context(), c.request.PathValue("name"), c.client)
	if err != nil && c.session.Context().Err() != nil {
		err = api.ErrToken
	} else if err == nil && tally.Rejected > 0 {
		err = fault.New(fault.Invalid, "%d of the lines were left out, and any others are stored", tally.Rejected).Fix("Mend those lines, and send only them again.")
	}
	if err != nil && tally.Lines > 0 {
		api.WriteJSON(c, statusOf(err), published{tally, new(problemOf(err))})
		return nil
	}
	return reply(c, published{Tally: tally}, err)
}

func serveMetrics(c *call) error {
	metrics, err := c.session.Metrics(c.context())
	if err == nil {
		promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(c, c.request)
	}
	return err
}
