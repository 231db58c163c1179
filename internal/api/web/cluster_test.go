//go:build cgo

package web_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/testbed"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const clinicConfig = `
http_listen = "127.0.0.1:0"
commands.copy = { run = ["cat"], level = 0 }
commands.stall.run = ["sleep", "600"]
commands.lookup.run = ["sh", "-c", "echo gout >&2; exit 1"]
tables.patients = { path = "patients.csv", level = 0, columns.diagnosis.level = 2 }
streams.alerts.schema = { v = "DOUBLE" }
streams.air = { level = 0, schema = { ts = "TIMESTAMP", v = "DOUBLE", secret = "VARCHAR" }, time = "ts", lateness = "0s", columns.secret.level = 2 }
`

const labConfig = `
http_listen = "127.0.0.1:0"
tables.results = { path = "results.csv", level = 0, columns.note.level = 1 }
streams.assays.schema = { v = "DOUBLE" }
streams.high.schema = { v = "DOUBLE" }
`

// town is a clinic at level 2 and a lab at level 1.
type town struct {
	*testbed.Cluster
	t *testing.T
}

func newTown(t *testing.T) town {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "patients.csv"), []byte("id,ward,diagnosis\n1,a,flu\n2,\"=b\r\n\ndata: <i>\",gout\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "results.csv"), []byte("id,glucose,note\n1,5.5,fasting\n2,,late\n"), 0o600))
	c, err := testbed.Up(t.Context(), testbed.Topology{Dir: dir, Nodes: []testbed.Node{
		{Name: "clinic", Level: 2, Config: clinicConfig}, {Name: "lab", Level: 1, Config: labConfig},
	}}, testbed.Options{Dir: filepath.Join(dir, "town")})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return town{c, t}
}

func (c town) control(node string) *api.Client {
	client, err := api.NewClient(c.Dir(node))
	must(c.t, err)
	return client
}

func (c town) status(node string) api.Status {
	status, err := c.control(node).Status(c.t.Context())
	must(c.t, err)
	return status
}

// bearer is a client with a token.
type bearer struct {
	t            *testing.T
	base, secret string
}

func (c town) bearer(node string, req api.TokenRequest) bearer {
	token, err := c.control(node).CreateToken(c.t.Context(), req)
	must(c.t, err)
	return bearer{c.t, "http://" + c.status(node).HTTPListen, token.Secret}
}

func at(level privacy.Level, name string) api.TokenRequest {
	return api.TokenRequest{Name: name, Level: &level}
}

// open makes a request such as "GET /v1/peers". Headers come as names and values.
func (b bearer) open(route string, body io.Reader, headers ...string) *http.Response {
	b.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(b.t.Context(), method, b.base+path, body)
	must(b.t, err)
	if b.secret != "" {
		req.Header.Set("Authorization", "Bearer "+b.secret)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	must(b.t, err)
	b.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

type answer struct {
	*http.Response
	t    *testing.T
	text string
}

// do holds every reply to openapi.yaml.
func (b bearer) do(route, body string, headers ...string) answer {
	b.t.Helper()
	resp := b.open(route, strings.NewReader(body), headers...)
	data, err := io.ReadAll(resp.Body)
	must(b.t, err)
	router, err := legacy.NewRouter(description())
	must(b.t, err)
	if found, params, err := router.FindRoute(resp.Request); err == nil {
		err = openapi3filter.ValidateResponse(b.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: resp.Request, PathParams: params, Route: found},
			Status:                 resp.StatusCode, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(data)),
			Options: &openapi3filter.Options{IncludeResponseStatus: true},
		})
		if err != nil {
			b.t.Errorf("%s departs from openapi.yaml: %v", route, err)
		}
	}
	return answer{resp, b.t, string(data)}
}

// description allows no field that the file does not name.
var description = sync.OnceValue(func() *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromFile("openapi.yaml")
	if err != nil {
		panic(err)
	}
	var seal func(*openapi3.SchemaRef)
	seal = func(ref *openapi3.SchemaRef) {
		if s := ref.Value; s.Items != nil {
			seal(s.Items)
		} else if len(s.Properties) > 0 {
			s.AdditionalProperties.Has = new(false)
			for _, p := range s.Properties {
				seal(p)
			}
		}
	}
	for _, s := range doc.Components.Schemas {
		seal(s)
	}
	return doc
})

func (a answer) has(status int, texts ...string) answer {
	a.t.Helper()
	for _, text := range append(texts, "") {
		if a.StatusCode != status || !strings.Contains(a.text, text) {
			a.t.Errorf("%s: got %d %s\nwant %d with %q", a.Request.URL, a.StatusCode, a.text, status, text)
			break
		}
	}
	return a
}

func (a answer) lacks(texts ...string) {
	a.t.Helper()
	for _, text := range texts {
		if strings.Contains(a.text, text) {
			a.t.Errorf("%s: got %s\nwhich has %q", a.Request.URL, a.text, text)
		}
	}
}

func (a answer) is(text string) answer {
	a.t.Helper()
	if a.StatusCode != http.StatusOK || a.text != text {
		a.t.Errorf("%s: got %d %q\nwant %q", a.Request.URL, a.StatusCode, a.text, text)
	}
	return a
}

func decoded[T any](a answer) (value T) {
	a.t.Helper()
	must(a.t, json.Unmarshal([]byte(a.has(http.StatusOK).text), &value))
	return value
}
