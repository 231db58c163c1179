//go:build cgo

package console_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/console/consoletest"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/testbed"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// markup would make an element, and a request, if it were ever parsed.
const markup = "<img src=x onerror=alert(1)>"

const clinicConfig = `
[tables.patients]
path = "patients.csv"
level = 2
release = [{ level = 0, aggregates = ["count(*)"], by = ["ward"], min_rows = 2 }]

[tables.visits]
path = "visits.csv"
level = 0

[commands.work]
run = ["cat"]
`

const labConfig = `
tables.results = { path = "results.csv", level = 0 }
tables.visits = { path = "visits.csv", level = 0 }
tables."` + markup + `" = { path = "odd.csv", level = 1 }
`

const doctorConfig = `
http_listen = "127.0.0.1:0"
offload.slots = 0
streams.air = { level = 0, schema = { ts = "TIMESTAMP", site = "VARCHAR", v = "DOUBLE" }, time = "ts", lateness = "0s" }
streams.alerts.schema = { site = "VARCHAR" }
`

// town is a clinic and a doctor at level 2, a lab at 1 and a kiosk at 0. The console is the doctor's.
type town struct {
	*testbed.Cluster
	t       *testing.T
	doctor  *api.Client
	address string
}

func newTown(t *testing.T) town {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"patients.csv": "id,ward\n1,east\n2,east\n3,west\n",
		"results.csv":  "id,glucose\n1,5.5\n2,6.5\n3,4.25\n",
		"visits.csv":   "day\n1\n",
		"odd.csv":      "name," + markup + "\n" + markup + ",1\nplain,2\n",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return up(t, dir,
		testbed.Node{Name: "clinic", Level: 2, Config: clinicConfig + "[commands.stall]\nrun = [\"sleep\", \"600\"]"},
		testbed.Node{Name: "lab", Level: 1, Config: labConfig},
		testbed.Node{Name: "kiosk"})
}

// up starts the doctor's node, and any others.
func up(t *testing.T, dir string, others ...testbed.Node) town {
	nodes := append([]testbed.Node{{Name: "doctor", Level: 2, Config: doctorConfig}}, others...)
	c, err := testbed.Up(t.Context(), testbed.Topology{Dir: dir, Nodes: nodes}, testbed.Options{Dir: filepath.Join(dir, "town")})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	doctor, err := api.NewClient(c.Dir("doctor"))
	must(t, err)
	status, err := doctor.Status(t.Context())
	must(t, err)
	return town{c, t, doctor, "http://" + status.HTTPListen}
}

func (c town) token(name string, level privacy.Level) string {
	token, err := c.doctor.CreateToken(c.t.Context(), api.TokenRequest{Name: name, Level: &level})
	must(c.t, err)
	return token.Secret
}

// signIn opens the console at an address with a new token.
func (c town) signIn(p *consoletest.Page, address, name string, level privacy.Level) {
	p.Visit(address + "/#token=" + c.token(name, level))
	p.See(".identity", name)
}
