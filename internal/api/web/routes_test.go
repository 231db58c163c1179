//go:build cgo

package web_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/web"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

func TestTheRoutesAreThoseOfTheOpenAPIFile(t *testing.T) {
	must(t, description().Validate(t.Context()))
	described := map[string][]string{}
	for path, item := range description().Paths.Map() {
		for method, operation := range item.Operations() {
			var options []string
			for _, p := range operation.Parameters {
				if p.Value.In == "query" {
					options = append(options, p.Value.Name)
				}
			}
			described[method+" "+path] = options
		}
	}
	if !maps.EqualFunc(described, web.Routes(), slices.Equal) {
		t.Errorf("the file has %v\nthe server has %v", described, web.Routes())
	}
}

const join = "SELECT id, ward, glucose FROM patients JOIN results USING (id) ORDER BY id"

func TestAnAnswerInEachFormat(t *testing.T) {
	testenv.Long(t)
	c := newTown(t)
	b := c.bearer("lab", api.TokenRequest{})
	const first, second = `{"id":1,"ward":"a","glucose":5.5}`, `{"id":2,"ward":"=b\r\n\ndata: <i>","glucose":null}`
	if a := b.do("POST /v1/query", join, "Content-Type", "application/x-www-form-urlencoded").is("[\n" + first + ",\n" + second + "\n]\n"); a.Header.Get("Edged-Rows") != "2" {
		t.Errorf("the headers are %v", a.Header)
	}
	b.do("POST /v1/query?format=jsonl", "\ufeff"+join+";").is(first + "\n" + second + "\n")
	b.do("POST /v1/query", join, "Accept", "text/csv;q=1, */*").is("id,ward,glucose\n1,a,5.5\n2,\"=b\r\n\ndata: <i>\",\n")
	b.do("POST /v1/query?format=spreadsheet", join).has(200, `'=b`)
	b.do("POST /v1/query", join+" LIMIT 0").is("[]\n")

	grid := decoded[struct {
		api.Head
		Rows [][]string
	}](b.do("POST /v1/query?format=grid&plan&limit=1", join))
	if got := fmt.Sprint(grid.Columns, grid.Count, grid.Rows); got != "[{id BIGINT} {ward VARCHAR} {glucose DOUBLE}] 2 [[1 a 5.5]]" ||
		grid.Plan.MeasuredMS == nil || !slices.ContainsFunc(grid.Plan.Fragments, func(f api.Fragment) bool { return f.Site == "clinic" && f.Measured.Rows == 2 }) {
		t.Errorf("got %s and the plan %+v", got, grid.Plan)
	}

	db, err := oracle.Open()
	must(t, err)
	defer db.Close()
	for sql, want := range map[string]string{
		`SELECT id AS "a ""b", id, id, 170141183460469231731687303715884105::HUGEINT + id AS h, INTERVAL 1 MICROSECOND AS i, 1.50 AS d, glucose
			FROM patients JOIN results USING (id) ORDER BY 1 DESC`: `[a "b id id_1 h i d glucose] [[2 2 2 170141183460469231731687303715884107 00:00:00.000001 1.50 ` + oracle.Null + `] ` +
			`[1 1 1 170141183460469231731687303715884106 00:00:00.000001 1.50 5.5]]`,
		"SELECT ward FROM patients WHERE id > 9": "[ward] []",
	} {
		file := filepath.Join(t.TempDir(), "answer.parquet")
		must(t, os.WriteFile(file, []byte(b.do("POST /v1/query?format=parquet", sql).has(200).text), 0o600))
		got, err := db.Ask("FROM '" + file + "'")
		must(t, err)
		if fmt.Sprint(got.Columns, got.Rows) != want {
			t.Errorf("the file has %v %v", got.Columns, got.Rows)
		}
	}

	b.do("POST /v1/explain?analyze=true", join).has(200, `"measured_ms"`, `"site":"clinic"`)
	b.do("GET /v1/peers", "").has(200, `"name":"clinic","state":"alive","level":2`)
	b.do("GET /v1/links", "").has(200, `"from":"clinic","to":"lab"`, `"from":"lab","to":"clinic"`)
	b.do("GET /v1/tables", "").has(200, `"name":"diagnosis","type":"VARCHAR","label":{"level":2}`, `"stream":true`)
	b.do("GET /v1/session", "").has(200, `"node":"lab"`, `"level":1`)
	b.do("GET /v1/openapi.yaml", "").has(200, "openapi: 3")

	metrics := b.do("GET /metrics", "").has(200, `edged_queries_total{listener="http",outcome="answered"} 8`, `edged_peer_up{peer="clinic"} 1`,
		`edged_shard_ready{peer="clinic",table="patients"} 1`, "edged_process_resident_memory_bytes")
	t.Run("promtool", func(t *testing.T) {
		if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
			t.Skip("promtool is not installed")
		}
		check := exec.Command("promtool", "check", "metrics")
		check.Stdin = strings.NewReader(metrics.text)
		if out, err := check.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})

	must(t, c.Stop("clinic"))
	b.do("POST /v1/query", join).has(503, `"kind":"unreachable"`, "clinic")
	if a := b.do("POST /v1/query?allow_partial", join).is("[]\n"); !strings.HasPrefix(a.Header.Get("Edged-Warning"), `"the answer is partial`) {
		t.Errorf("the headers are %v", a.Header)
	}
}

func TestParameters(t *testing.T) {
	b := newTown(t).bearer("clinic", api.TokenRequest{})
	const sql = "SELECT id, $3 FROM patients JOIN results USING (id) WHERE glucose > $1 AND id = ANY($2)"
	b.do("POST /v1/query?format=csv&param=5.25&param=[1,2]&param='%20OR%20''='", sql).is("id,$3\n1,' OR ''='\n")
	b.do("POST /v1/explain?param=5&param=[]&param=", sql).has(200, "lab")
	b.do("POST /v1/query?param=5&param=[1.5]&param=", sql).has(400, "parameter $2", "not an integer")
	b.do("POST /v1/query?param=5", sql).has(400, "no value")
	b.do("POST /v1/query?param=a", "FROM patients WHERE ward = '$1'").has(400, "the query has no $1")
	b.do("POST /v1/query?param="+url.QueryEscape(`["\u738b\n", null, 1.50]`), "SELECT $1::TEXT[] IS NOT DISTINCT FROM ['王' || chr(10), NULL, '1.50'] AS same").has(200, `"same":true`)
}

func TestBadRequests(t *testing.T) {
	b := newTown(t).bearer("lab", api.TokenRequest{})
	b.do("POST /v1/query", "DELETE FROM results").has(400, "read-only")
	b.do("POST /v1/query", "").has(400, "the query is empty")
	b.do("POST /v1/query", "SELECT '\xe9'").has(400, "not UTF-8")
	b.do("POST /v1/query", "SELECT nosuch FROM results").has(400, "line 1, column 8")
	b.do("POST /v1/query", "SELECT CAST(note AS INT) FROM results").has(500, "Could not convert")
	b.do("POST /v1/query", "SELECT 1"+strings.Repeat(" ", 256<<10)).has(413, "longer than 256 KiB")
	b.do("POST /v1/query?format=xml", "SELECT 1").has(400, "one of json, jsonl, csv")
	b.do("POST /v1/query?allow-partial", "SELECT 1").has(400, "no option", "allow_partial")
	b.do("POST /v1/query?allow_partial=maybe", "SELECT 1").has(400, "true or false")
	b.do("POST /v1/query?limit=1", "SELECT 1").has(400, "only with format=grid")
	b.do("GET /v1/audit?limit=-1", "").has(400, "from 0 up")
	b.do("GET /v1/query", "").has(405, "Use POST")
	b.do("GET /v2/query", "").has(404, "no such route")
	b.do("POST /v1/streams/air", "{}").has(400, "air")
	b.do("POST /v1/watch", "FROM nosuch [NOW]").has(400, "nosuch")
	// The control socket's own routes are not here.
	for _, route := range []string{"POST /v1/tokens", "POST /v1/invitations", "POST /v1/key", "POST /v1/reload", "GET /v1/status"} {
		b.do(route, "{}").has(404)
	}
	b.do("POST /v1/jobs", "{}").has(405)
}

// nextEvent returns the next that is no comment.
func nextEvent(t *testing.T, r *bufio.Reader) (event string) {
	for {
		line, err := r.ReadString('\n')
		must(t, err)
		if line == "\n" && event != "" {
			return event
		} else if line != "\n" && line != ":\n" {
			event += line
		}
	}
}

func TestPublishingAndWatching(t *testing.T) {
	c := newTown(t)
	sensor, full := c.bearer("clinic", at(0, "sensor")), c.bearer("clinic", at(2, "full"))
	objects := bufio.NewReader(sensor.open("POST /v1/watch?from=start", strings.NewReader("SELECT v FROM air [NOW]")).Body)
	lists := bufio.NewReader(full.open("GET /v1/watch?from=start&format=grid&sql="+url.QueryEscape("SELECT v, secret FROM air [NOW]"), nil).Body)
	sensor.do("POST /v1/watch", "SELECT v FROM air [NOW] WHERE secret = 'x'").has(403, `"column":"secret"`, "clinic's token sensor has level 0")
	sensor.do("POST /v1/explain", "SELECT secret FROM air [NOW]").has(403)

	feeder := c.bearer("clinic", api.TokenRequest{Name: "feeder", Publish: []string{"air"}})
	feeder.do("POST /v1/streams/air", `{"ts":"2026-01-01 00:00:01","v":1.5,"secret":"a\n\nb"}`+"\nnonsense\n").has(400, `"stored":1,"rejected":1`, `"line":2`)
	feeder.do("POST /v1/streams/air", `{"ts":"2026-01-01 00:00:02","v":2}`).is(`{"lines":1,"stored":1,"rejected":0}` + "\n")
	c.bearer("clinic", api.TokenRequest{ReadOnly: true}).do("POST /v1/streams/air", "{}").has(403, "read-only")
	for r, want := range map[*bufio.Reader]string{
		objects: "event: columns\ndata: [{\"name\":\"v\",\"type\":\"DOUBLE\"}]\n" + "data: {\"v\":1.5}\n",
		lists:   "\"VARCHAR\"}]\n" + `data: ["1.5","a\n\nb"]` + "\n",
	} {
		if got := nextEvent(t, r) + nextEvent(t, r); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	full.do("GET /v1/audit", "").has(200, `"to":"token:full"`, `"what":"result"`)
	// A plan and an error tell of the events too.
	full.do("POST /v1/explain", "SELECT secret FROM air [NOW]").has(200)
	failing := bufio.NewReader(full.open("POST /v1/watch?from=start", strings.NewReader("SELECT secret::INTEGER FROM air [NOW] WHERE v < 2")).Body)
	if got := nextEvent(t, failing) + nextEvent(t, failing); !strings.Contains(got, "event: warning") || !strings.Contains(got, "Could not convert") {
		t.Errorf("got %q", got)
	}
	const entry = `"token":"full","tables":["air"],"label":{"level":2},"what":`
	full.do("GET /v1/audit", "").has(200, entry+`"plan"`, entry+`"error"`)

	_, err := c.control("clinic").CreateWatch(t.Context(), api.CreateWatchRequest{Name: "w", Into: "alerts", WatchRequest: api.WatchRequest{SQL: "SELECT v FROM air [NOW] WHERE v > 99"}})
	must(t, err)
	full.do("GET /v1/watches", "").has(200, `"name":"w"`)
	sensor.do("GET /v1/watches", "").is("[]\n")

	// To revoke a token ends its watch and its open publishing, and keeps what was stored.
	body, feed := io.Pipe()
	defer feed.Close()
	go func() {
		fmt.Fprintln(feed, `{"ts":"2026-01-01 00:00:09","v":3}`)
		meshtest.Eventually(t, "the event is stored", func() bool {
			return strings.Contains(full.do("POST /v1/query", "SELECT count(*) AS n FROM air").text, `"n":3`)
		})
		_, _ = c.control("clinic").RevokeToken(t.Context(), api.RevokeRequest{Name: "sensor"})
		_, _ = c.control("clinic").RevokeToken(t.Context(), api.RevokeRequest{Name: "feeder"})
	}()
	if text, _ := io.ReadAll(feeder.open("POST /v1/streams/air", body).Body); !strings.Contains(string(text), `"stored":1`) || !strings.Contains(string(text), "revoked") {
		t.Errorf("got %s", text)
	}
	if rest, err := io.ReadAll(objects); err != nil || !strings.Contains(string(rest), "event: error\ndata: {\"kind\":\"refused\",\"cause\":\"the token is") {
		t.Errorf("the watch ends with %q, %v", rest, err)
	}
}

func TestJobsAreShownUpToTheTokensLevel(t *testing.T) {
	c := newTown(t)
	input := t.TempDir()
	must(t, os.WriteFile(filepath.Join(input, "unit"), []byte("text"), 0o600))
	run := func(command string, level privacy.Level, detach bool) (id string) {
		spec := job.Spec{Input: input, Output: t.TempDir(), Level: &level, Stages: []job.Stage{{Command: command}}}
		must(t, c.control("clinic").RunJob(t.Context(), job.Request{Spec: spec, Detach: detach}, func(s job.Status) error { id = s.ID; return nil }))
		return id
	}
	open, secret := run("copy", 0, false), run("stall", 2, true)
	low, full := c.bearer("clinic", at(0, "low")), c.bearer("clinic", at(2, "full"))
	low.do("GET /v1/jobs", "").has(200, open, `"state":"done"`, `"node":"clinic","runs":1`).lacks(secret)
	low.do("GET /v1/jobs/"+secret, "").has(404)
	low.do("POST /v1/jobs/"+secret+"/cancel", "").has(404)
	c.bearer("clinic", api.TokenRequest{ReadOnly: true}).do("POST /v1/jobs/"+secret+"/cancel", "").has(403, "read-only")
	full.do("GET /v1/jobs/"+secret, "").has(200, `"state":"running"`)
	full.do("POST /v1/jobs/"+secret+"/cancel", "").has(200, `"state":"cancelled"`)
}

func TestAClientThatLeavesCancelsItsQuery(t *testing.T) {
	c := newTown(t)
	b := c.bearer("lab", api.TokenRequest{})
	ctx, leave := context.WithCancel(t.Context())
	req, err := http.NewRequestWithContext(ctx, "POST", b.base+"/v1/query", strings.NewReader("SELECT sum(hash(i + id)) FROM patients, range(1000000000000) r(i)"))
	must(t, err)
	req.Header.Set("Authorization", "Bearer "+b.secret)
	go func() {
		meshtest.Eventually(t, "it runs", func() bool { return c.status("lab").Queries > 0 })
		leave()
	}()
	if resp, err := http.DefaultClient.Do(req); err == nil {
		t.Fatalf("got %v", resp.Status)
	}
	meshtest.Eventually(t, "it ends", func() bool { return c.status("lab").Queries+c.status("clinic").Queries == 0 })
}

func TestAFailureAfterTheFirstRowIsNotTheEndOfTheRows(t *testing.T) {
	testenv.Long(t)
	c := newTown(t)
	for _, format := range []string{"json", "jsonl", "csv", "parquet", "grid"} {
		resp := c.bearer("lab", api.TokenRequest{Name: format}).open("POST /v1/query?format="+format, strings.NewReader("SELECT md5(i::TEXT) || sha256(i::TEXT) FROM range(400000) r(i)"))
		_, err := c.control("lab").RevokeToken(t.Context(), api.RevokeRequest{Name: format})
		must(t, err)
		if n, err := io.Copy(io.Discard, resp.Body); resp.StatusCode != 200 || n == 0 || err == nil {
			t.Errorf("%s: status %d, and %d bytes end with %v", format, resp.StatusCode, n, err)
		}
	}
}
