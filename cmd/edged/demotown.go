package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/edged/edged/agent"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/privacy"
)

// The results far outweigh the patients, so that the best site for their join is clear.
const (
	demoPatients = 5_000
	demoResults  = 400_000
)

// town is the demo's cluster.
type town struct {
	root    string
	nodes   map[string]*agent.Node
	clients map[string]*api.Client
}

func startTown(ctx context.Context) (*town, error) {
	root, err := os.MkdirTemp("", "edged-demo-")
	if err != nil {
		return nil, err
	}
	t := &town{root: root, nodes: map[string]*agent.Node{}, clients: map[string]*api.Client{}}
	err = errors.Join(t.hold("clinic", "patients", 0), t.hold("lab", "results", 0), t.configure("doctor", ""), t.configure("kiosk", ""), t.generate())
	for _, m := range []privacy.Member{{Name: "clinic", Level: 2}, {Name: "lab", Level: 1}, {Name: "doctor", Level: 2}, {Name: "kiosk"}} {
		if err == nil {
			err = t.start(ctx, m)
		}
	}
	if err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

func (t *town) dir(node string) string     { return filepath.Join(t.root, node) }
func (t *town) at(node string) *api.Client { return t.clients[node] }

func (t *town) write(node, name string, data []byte) error {
	return errors.Join(os.MkdirAll(t.dir(node), 0o700), os.WriteFile(filepath.Join(t.dir(node), name), data, 0o600))
}

func (t *town) configure(node, tables string) error {
	return t.write(node, config.FileName, []byte("listen = \"127.0.0.1:0\"\nmdns = false\nmemory_limit = \"256MB\"\n"+tables))
}

func (t *town) hold(node, table string, level privacy.Level) error {
	return t.configure(node, fmt.Sprintf("\n[tables.%s]\npath = \"%[1]s.csv\"\nlevel = %d\n", table, level))
}

func (t *town) generate() error {
	random := rand.New(rand.NewPCG(1, 2))
	wards := []string{"cardiology", "maternity", "oncology", "surgery"}
	patients, results := []byte("patient,ward,age\n"), []byte("patient,glucose\n")
	for id := range demoPatients {
		patients = fmt.Appendf(patients, "%d,%s,%d\n", id, wards[id%len(wards)], 18+random.IntN(70))
	}
	for range demoResults {
		id := random.IntN(demoPatients)
		results = fmt.Appendf(results, "%d,%.3f\n", id, 5+0.2*float64(id%len(wards))+0.8*random.NormFloat64())
	}
	return errors.Join(t.write("clinic", "patients.csv", patients), t.write("lab", "results.csv", results))
}

// start runs a node. The clinic makes the cluster, and invites the others.
func (t *town) start(ctx context.Context, m privacy.Member) (err error) {
	opts := agent.Options{Log: slog.New(slog.DiscardHandler)}
	if first := t.nodes["clinic"]; first == nil {
		err = agent.Init(t.dir(m.Name), m)
	} else {
		opts.JoinToken, err = first.Invite(m, 0)
	}
	if err != nil {
		return err
	}
	node, err := agent.Start(ctx, t.dir(m.Name), opts)
	if err != nil {
		return err
	}
	t.nodes[m.Name] = node
	t.clients[m.Name], err = api.NewClient(t.dir(m.Name))
	return err
}

func (t *town) restrictPatients() error {
	if err := t.hold("clinic", "patients", 2); err != nil {
		return err
	}
	return t.nodes["clinic"].Reload()
}

func (t *town) close() (err error) {
	for _, node := range t.nodes {
		err = errors.Join(err, node.Close())
	}
	return errors.Join(err, os.RemoveAll(t.root))
}
