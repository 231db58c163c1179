package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/testbed"
)

// The results far outweigh the patients, so that the best site for their join is clear.
const (
	patientCount = 5_000
	resultCount  = 400_000
)

// The doctor is far from both holders of data, so that no plan gains by going there.
var townLinks = []testbed.Link{
	{A: "clinic", B: "lab", Shape: testbed.Shape{Delay: 20 * time.Millisecond, Rate: 20e6}},
	{A: "doctor", B: "clinic", Shape: testbed.Shape{Delay: 40 * time.Millisecond, Rate: 2e6}},
	{A: "doctor", B: "lab", Shape: testbed.Shape{Delay: 60 * time.Millisecond, Rate: 1e6}},
}

var kioskLink = testbed.Shape{Delay: 80 * time.Millisecond, Rate: 1e6}

// town is the demo's cluster.
type town struct {
	root    string
	cluster *testbed.Cluster
	clients map[string]*api.Client
}

func startTown(ctx context.Context) (*town, error) {
	root, err := os.MkdirTemp("", "edged-demo-")
	if err != nil {
		return nil, err
	}
	t := &town{root: root, clients: map[string]*api.Client{}}
	if err := t.start(ctx); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

func (t *town) start(ctx context.Context) (err error) {
	if err := t.generate(); err != nil {
		return err
	}
	topology := testbed.Topology{Dir: t.root, Links: townLinks, Default: kioskLink, Nodes: []testbed.Node{
		{Name: "clinic", Level: 2, Config: nodeConfig("clinic", "patients") + fridgesConfig},
		{Name: "lab", Level: 1, Config: nodeConfig("lab", "results") + fridgesConfig + "offload.slots = 0\n"},
		{Name: "doctor", Level: 2, Config: nodeConfig("doctor") + consoleConfig},
		{Name: "kiosk", Config: nodeConfig("kiosk") + consoleConfig},
	}}
	t.cluster, err = testbed.Up(ctx, topology, testbed.Options{Dir: filepath.Join(t.root, "town")})
	if err != nil {
		return err
	}
	for _, n := range topology.Nodes {
		t.clients[n.Name], err = api.NewClient(t.dir(n.Name))
		if err != nil {
			return err
		}
	}
	return nil
}

// nodeConfig declares the rates of a node's links, since the first query comes
// before they have all been measured.
func nodeConfig(node string, tables ...string) string {
	text := "memory_limit = \"256MB\"\ncommands.gzip = { run = [\"gzip\", \"-9\"], level = 0 }\n" + slowCommandConfig
	for _, l := range townLinks {
		if l.A == node {
			text += fmt.Sprintf("links.%s.rate = \"%.0fbit\"\n", l.B, l.Rate)
		}
	}
	for _, table := range tables {
		text += fmt.Sprintf("tables.%s = { path = \"%[1]s.csv\", level = 0 }\n", table)
	}
	return text
}

func (t *town) dir(node string) string     { return t.cluster.Dir(node) }
func (t *town) at(node string) *api.Client { return t.clients[node] }

func (t *town) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(t.root, name), data, 0o600)
}

func (t *town) generate() error {
	random := rand.New(rand.NewPCG(1, 2))
	wards := []string{"cardiology", "maternity", "oncology", "surgery"}
	patients, results := []byte("patient,ward,age\n"), []byte("patient,glucose\n")
	for id := range patientCount {
		patients = fmt.Appendf(patients, "%d,%s,%d\n", id, wards[id%len(wards)], 18+random.IntN(70))
	}
	for range resultCount {
		id := random.IntN(patientCount)
		results = fmt.Appendf(results, "%d,%.3f\n", id, 5+0.2*float64(id%len(wards))+0.8*random.NormFloat64())
	}
	return errors.Join(t.write("patients.csv", patients), t.write("results.csv", results))
}

// reconfigure edits a node's config, and has the node reload it.
func (t *town) reconfigure(node string, edit func(string) string) error {
	path := filepath.Join(t.dir(node), config.FileName)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(edit(string(text))), 0o600); err != nil {
		return err
	}
	return t.cluster.Reload(node)
}

func (t *town) restrictPatients() error {
	const heading = "[tables.patients]\n"
	return t.reconfigure("clinic", strings.NewReplacer(heading+"level = 0", heading+"level = 2").Replace)
}

func (t *town) close() (err error) {
	if t.cluster != nil {
		err = t.cluster.Close()
	}
	return errors.Join(err, os.RemoveAll(t.root))
}
