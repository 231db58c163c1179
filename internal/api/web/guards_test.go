//go:build cgo

package web_test

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/web"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

func TestNoRouteButHealthAnswersWithoutAToken(t *testing.T) {
	c := newTown(t)
	good := c.bearer("clinic", api.TokenRequest{Name: "good"})
	nobody := bearer{t, good.base, ""}
	for route := range web.Routes() {
		route = strings.NewReplacer("{id}", "x", "{name}", "air").Replace(route)
		if route == "GET /healthz" {
			nobody.do(route, "").is("ok\n")
		} else if a := nobody.do(route, "SELECT 1").has(401, "edged token"); a.Header.Get("WWW-Authenticate") == "" {
			t.Errorf("%s has the headers %v", route, a.Header)
		}
	}
	nobody.do("GET /v1/peers?token="+good.secret, "", "Cookie", "token="+good.secret).has(401)
	bearer{t, good.base, good.secret + "x"}.do("GET /v1/peers", "").has(401)
	bearer{t, good.base, c.bearer("lab", api.TokenRequest{}).secret}.do("GET /v1/peers", "").has(401)

	good.do("POST /v1/query", "SELECT 1", "Origin", "https://other.example", "Sec-Fetch-Site", "cross-site").has(403, "another site")
	for name := range nobody.do("OPTIONS /v1/query", "", "Origin", "https://other.example", "Access-Control-Request-Method", "POST").has(401).Header {
		if strings.HasPrefix(name, "Access-Control") || name == "Set-Cookie" {
			t.Errorf("a preflight gets %s", name)
		}
	}

	// It outlives a restart, as a hash, and so does its revocation.
	restart := func() {
		must(t, c.Stop("clinic"))
		must(t, c.Start(t.Context(), "clinic"))
		good.base = "http://" + c.status("clinic").HTTPListen
	}
	restart()
	good.do("GET /v1/peers", "").has(200)
	must(t, filepath.WalkDir(c.Dir("clinic"), func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), strings.TrimPrefix(good.secret, "edt_")) {
			t.Errorf("%s has the secret", path)
		}
		return err
	}))
	_, err := c.control("clinic").RevokeToken(t.Context(), api.RevokeRequest{Name: "good"})
	must(t, err)
	good.do("GET /v1/peers", "").has(401)
	restart()
	good.do("GET /v1/peers", "").has(401)
}

func TestALowTokenGetsNothingAboveItsLevel(t *testing.T) {
	testenv.Long(t)
	c := newTown(t)
	low, full := c.bearer("clinic", at(0, "low")), c.bearer("clinic", api.TokenRequest{Name: "full"})
	queries := []string{
		"FROM patients", "SELECT count(*) FROM patients WHERE diagnosis = 'flu'", "SELECT CAST(diagnosis AS INT) FROM patients",
		"SELECT id FROM patients ORDER BY diagnosis", "SELECT note FROM results", "SELECT secret FROM air",
	}
	for _, sql := range queries {
		// First by a token that may, so that its plan is at hand.
		full.do("POST /v1/query", sql)
		for _, route := range []string{"query", "query?format=parquet", "query?format=grid&plan", "explain", "explain?analyze"} {
			low.do("POST /v1/"+route, sql).has(403, `"kind":"refused"`, "clinic's token low has level 0", "edged token --level").lacks("flu", "gout", "fasting")
		}
	}
	low.do("POST /v1/query", "FROM patients").has(403, `"obstacles":[{"node":"clinic","table":"patients","column":"diagnosis","label":{"level":2}`)
	low.do("POST /v1/query", join).has(200, "5.5")
	low.do("GET /v1/audit", "").is("[]\n")
	full.do("GET /v1/audit", "").has(200, `"to":"token:full","requester":"clinic","token":"full","tables":["patients"],"label":{"level":2},"what":"answer","rows":2`)
	sly := c.bearer("clinic", at(2, "sly"))
	sly.do("POST /v1/query", "SELECT error(diagnosis) FROM patients WHERE id = 2").has(500, "gout")
	sly.do("POST /v1/explain?analyze", "SELECT id FROM patients WHERE diagnosis = 'flu'").has(200)
	const entry = `"token":"sly","tables":["patients"],"label":{"level":2},"what":`
	full.do("GET /v1/audit", "").has(200, entry+`"error"`, entry+`"plan"`)
	c.bearer("lab", api.TokenRequest{}).do("GET /v1/audit", "").has(200, `"to":"clinic","requester":"clinic","token":"full","tables":["results"]`)

	// A token falls with its node.
	lab := c.bearer("lab", api.TokenRequest{})
	lab.do("POST /v1/query", "SELECT note FROM results").has(200, "fasting")
	_, err := c.control("clinic").SetMember(t.Context(), api.SetRequest{Name: "lab", Level: new(privacy.Level(0))})
	must(t, err)
	meshtest.Eventually(t, "the lab is lowered", func() bool { return c.status("lab").Level == 0 })
	lab.do("POST /v1/query", "SELECT note FROM results").has(403)
	if _, err := c.control("lab").CreateToken(t.Context(), at(1, "high")); !strings.Contains(fmt.Sprint(err), "cannot have level 1") {
		t.Errorf("got %v", err)
	}
	_, err = c.control("clinic").Revoke(t.Context(), api.RevokeRequest{Name: "lab"})
	must(t, err)
	meshtest.Eventually(t, "the lab is unhealthy", func() bool { return lab.do("GET /healthz", "").StatusCode == 503 })
	lab.do("GET /v1/tables", "").has(403, "revoked")
}

func TestALoweredNodeKeepsNoCountsOfItsStandingQueries(t *testing.T) {
	c := newTown(t)
	lab, low := c.bearer("lab", at(1, "lab")), c.bearer("lab", at(0, "low"))
	_, err := c.control("lab").CreateWatch(t.Context(), api.CreateWatchRequest{Name: "w", Into: "high", WatchRequest: api.WatchRequest{SQL: "SELECT v FROM assays [NOW]"}})
	must(t, err)
	lab.do("POST /v1/streams/assays", `{"v":1}`).has(200)
	meshtest.Eventually(t, "it counts the event", func() bool { return strings.Contains(lab.do("GET /v1/watches", "").text, `"events":1`) })
	_, err = c.control("clinic").SetMember(t.Context(), api.SetRequest{Name: "lab", Level: new(privacy.Level(0))})
	must(t, err)
	meshtest.Eventually(t, "it stops", func() bool { return strings.Contains(low.do("GET /v1/watches", "").text, `"problem"`) })
	low.do("GET /v1/watches", "").has(200, `"events":0,"results":0`)
}

func TestClosingEndsEveryRequest(t *testing.T) {
	c := newTown(t)
	b := c.bearer("lab", api.TokenRequest{})
	const sql = "SELECT count(*) FROM range(1000000000000000) t(i) WHERE hash(i) = 1"
	conn := send(t, strings.TrimPrefix(b.base, "http://"), fmt.Sprintf("POST /v1/query HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", b.secret, len(sql), sql))
	meshtest.Eventually(t, "it runs", func() bool { return c.status("lab").Queries > 0 })
	// After a byte of the next request, net/http no longer watches the connection.
	_, err := io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
	must(t, err)
	b.do("GET /healthz", "").is("ok\n")
	must(t, c.Stop("lab"))
	if got, err := io.ReadAll(conn); os.IsTimeout(err) || strings.Contains(string(got), "count_star") {
		t.Errorf("the client gets %q, %v", got, err)
	}
}

func TestAnErrorComesInlineToThoseWhoAsk(t *testing.T) {
	address, secret := bare(t, time.Hour)
	for _, c := range []struct{ secret, route, status, body string }{
		{"", "GET /v1/peers", "401", `{"error":{"kind":"refused"`},
		{secret, "GET /v1/audit?limit=x", "400", `{"error":{"kind":"invalid"`},
		{secret, "GET /v1/openapi.yaml", "", "openapi: 3"},
	} {
		resp := bearer{t, "http://" + address, c.secret}.open(c.route, nil, "Edged-Errors", "inline")
		if body, _ := io.ReadAll(resp.Body); resp.StatusCode != 200 || resp.Header.Get("Edged-Status") != c.status || !strings.HasPrefix(string(body), c.body) {
			t.Errorf("%s: got %s %v %.80s", c.route, resp.Status, resp.Header, body)
		}
	}
}

// idle is a node that no request gets as far as.
type idle struct{ api.Node }

func (idle) Ousted() error                        { return nil }
func (idle) For(exchange.Bearer, string) api.Data { return api.Data{} }

// bare returns the address of a listener with no node behind it, and a token.
func bare(t *testing.T, timeout time.Duration) (address, secret string) {
	t.Parallel()
	metrics, tokens := api.NewMetrics(), api.OpenTokenStore(state.Folder(t.TempDir()), func() privacy.Member { return privacy.Member{} }, host.Clock)
	token, err := tokens.CreateToken(t.Context(), api.TokenRequest{})
	must(t, err)
	l, err := api.ListenOn(web.Name, netip.MustParseAddrPort("127.0.0.1:0"), nil, metrics)
	must(t, err)
	s := web.ServeWithTimeouts(l, api.NewAuthenticator(idle{}, tokens, metrics), slog.New(slog.DiscardHandler), timeout)
	t.Cleanup(func() { must(t, s.Close()) })
	return l.Addr().String(), token.Secret
}

func send(t *testing.T, address, text string) net.Conn {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, text)
	must(t, err)
	return conn
}

func TestASilentClientIsDropped(t *testing.T) {
	testenv.Long(t)
	address, secret := bare(t, 300*time.Millisecond)
	const post = "POST /v1/query HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n"
	for sent, want := range map[string]string{
		"GET /healthz HTTP/1.1\r\n":                              "",
		"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n":               "200 OK",
		post + "\r\nSEL":                                         "401",
		post + "Authorization: Bearer " + secret + "\r\n\r\nSEL": "the body stopped arriving",
		post + "X: " + strings.Repeat("x", 24<<10) + "\r\n\r\n":  "431",
	} {
		if got, err := io.ReadAll(send(t, address, sent)); os.IsTimeout(err) || !strings.Contains(string(got), want) {
			t.Errorf("%.80q gets %q, %v", sent, got, err)
		}
	}
}

func TestConnectionsAreLimited(t *testing.T) {
	address, _ := bare(t, time.Hour)
	ask := func() (net.Conn, int) {
		conn := send(t, address, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		return conn, resp.StatusCode
	}
	var last net.Conn
	for i := range api.MaxConnections + 1 {
		conn, status := ask()
		if (status == 503) != (i == api.MaxConnections) {
			t.Fatalf("connection %d gets %d", i+1, status)
		} else if status == 200 {
			last = conn
		}
	}
	last.Close()
	meshtest.Eventually(t, "a place is free", func() bool { _, status := ask(); return status == 200 })
}
