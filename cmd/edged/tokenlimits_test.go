//go:build cgo

package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/edged/edged/internal/dev/testenv"
)

const bothListeners = httpListener + "pg_listen = '127.0.0.1:0'\n"

func (n *node) connectPG(secret string) (*pgconn.PgConn, error) {
	return pgconn.Connect(n.t.Context(), fmt.Sprintf("postgres://me:%s@%s/edged?sslmode=disable", secret, n.status().PGListen))
}

func (n *node) request(secret, route, body string) *http.Response {
	n.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(n.t.Context(), method, "http://"+n.status().HTTPListen+path, strings.NewReader(body))
	must(n.t, err)
	req.Header.Set("Authorization", "Bearer "+secret)
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	must(n.t, err)
	n.t.Cleanup(func() { reply.Body.Close() })
	return reply
}

func TestAPublishOnlyTokenFeedsItsStreamsAndReadsNothing(t *testing.T) {
	t.Parallel()
	n := startCluster(t, spec{name: "a", level: 2, config: bothListeners + airStream + "\n[streams.open]\nlevel = 0\nschema = { n = 'INT' }\n"})[0]
	n.run("token", "--publish", "aire").fails(2, `no stream "aire"`, "air, open")
	n.run("token", "--publish", "air", "--read-only").fails(2, "read-only and publish")
	sensor := n.token("--name", "sensor", "--publish", "air")
	n.restart()
	wantPrinted(t, "the tokens", rows[struct{ Publish []string }](n.run("token list", "--format", "json")), "[{[air]}]")

	n.wantReply(sensor, "/v1/streams/AIR", reading(1, "n", 7), 200, `"stored":1`)
	n.wantAnswer("SELECT pm25 FROM air", "7.0")
	n.wantReply(sensor, "/v1/streams/open", "{}", 403, "may publish only to air")
	n.wantReply(sensor, "/v1/streams/none", "{}", 403, "may publish only to air")
	for _, route := range []string{
		"POST /v1/query", "POST /v1/explain", "POST /v1/watch", "GET /v1/watch", "GET /v1/watches", "GET /v1/session", "GET /v1/peers", "GET /v1/links",
		"GET /v1/tables", "GET /v1/jobs", "GET /v1/jobs/x", "POST /v1/jobs/x/cancel", "GET /v1/audit", "GET /metrics",
	} {
		if reply := n.request(sensor, route, ""); reply.StatusCode != http.StatusForbidden {
			t.Errorf("%s gives %d", route, reply.StatusCode)
		}
	}
	if _, err := n.connectPG(sensor); !strings.Contains(fmt.Sprint(err), "can only publish") {
		t.Errorf("to log in gives %v", err)
	}
}

func TestAnExpiredTokensSessionsEnd(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	n := startCluster(t, spec{name: "a", config: bothListeners + airStream})[0]
	n.run("token", "--ttl", "0s").fails(2, "--ttl")
	n.run("token", "--ttl", "4000d").fails(2, "up to 3650d")
	long := n.token("--name", "long", "--ttl", "7d")
	n.wantReply(long, "/v1/query", "FROM air", 200, "")

	brief := n.token("--ttl", "3s")
	conn, err := n.connectPG(brief)
	must(t, err)
	defer conn.Close(t.Context())
	watch := n.request(brief, "POST /v1/watch", "SELECT * FROM air [NOW]")
	if text, _ := io.ReadAll(watch.Body); !strings.Contains(string(text), "has expired") {
		t.Errorf("the watch ends with %s", text)
	}
	if _, err := conn.ReceiveMessage(t.Context()); !strings.Contains(fmt.Sprint(err), "has expired") {
		t.Errorf("the connection ends with %v", err)
	}
	n.restart()
	n.wantReply(brief, "/v1/query", "SELECT 1", 401, "has expired")
	n.wantReply(long, "/v1/query", "SELECT 1", 200, "")
	wantPrinted(t, "the tokens", n.tokens(), "[{long 0 false}]")
}
