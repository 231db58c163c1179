//go:build cgo

package streams

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/agent"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/cgroup"
	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/testbed"
)

// node is a running daemon.
type node struct {
	process
	binary string
	client *api.Client
}

// loneNode is one on loopback, with no peers.
type loneNode struct {
	node
	daemon *child
	caps   cgroup.Group
}

// newNode returns one that has yet to start.
func newNode(t testing.TB, binary, config string) *loneNode {
	client, err := api.NewClient(t.TempDir())
	must(t, err)
	n := &loneNode{node: node{process: process{t: t}, binary: binary, client: client}}
	n.configure(config)
	must(t, agent.Init(client.Dir(), privacy.Member{Name: "roof"}))
	return n
}

func startNode(t testing.TB, binary, config string) *loneNode {
	n := newNode(t, binary, config)
	n.start()
	return n
}

func (n *loneNode) configure(config string) {
	must(n.t, os.WriteFile(filepath.Join(n.client.Dir(), "edged.toml"), []byte("listen = '127.0.0.1:0'\nmdns = false\n"+config), 0o600))
}

// start returns once the daemon answers, and its streams have their brokers.
func (n *loneNode) start() {
	line := n.caps.Wrap(n.command("run").Args)
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env = append(os.Environ(), "TZ=UTC")
	n.daemon = spawn(n.t, cmd)
	n.process = n.daemon.process
	n.awaitReady()
}

func (n *loneNode) reload(config string) {
	n.configure(config)
	_, err := n.client.Reload(n.t.Context())
	must(n.t, err)
	n.awaitReady()
}

func (n *loneNode) awaitReady() {
	eventually(n.t, func() error {
		n.daemon.mustRun()
		status, err := n.client.Status(n.t.Context())
		if problems := slices.Concat(status.StreamProblems, status.TableProblems); len(problems) > 0 {
			return errors.New(strings.Join(problems, "\n"))
		}
		return err
	})
}

// startCluster gives each node a network of its own, and returns the nodes in their order.
func startCluster(t testing.TB, binary string, topology testbed.Topology) (*testbed.Cluster, []node) {
	cluster := benchtest.Up(t, topology, testbed.Options{Binary: binary})
	var nodes []node
	for _, n := range topology.Nodes {
		client, err := api.NewClient(cluster.Dir(n.Name))
		must(t, err)
		nodes = append(nodes, node{process{t, cluster.PID(n.Name)}, binary, client})
	}
	return cluster, nodes
}

func (n node) command(args ...string) *exec.Cmd {
	return exec.Command(n.binary, append(args, "--dir", n.client.Dir())...)
}

// publish runs `edged publish`, and returns its processor time. Any goroutine may call it.
func (n node) publish(stream string, events io.Reader) time.Duration {
	cmd := n.command("publish", stream)
	cmd.Stdin = events
	if out, err := cmd.CombinedOutput(); err != nil {
		n.t.Errorf("cannot publish to %s: %v\n%s", stream, err, out)
		return 0
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// ask runs `edged query`, and reads the numbers in its one row into values.
func (n node) ask(sql string, values ...any) {
	n.t.Helper()
	var said strings.Builder
	cmd := n.command("query", "--format", "csv", sql)
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err == nil {
		_, row, _ := strings.Cut(string(out), "\n")
		_, err = fmt.Sscan(strings.ReplaceAll(row, ",", " "), values...)
	}
	if err != nil {
		n.t.Fatalf("%s: %v\n%s%s", sql, err, out, &said)
	}
}

// startWatch runs `edged watch --from start` for the rest of a test, and gives out the CSV that it prints.
func (n node) startWatch(t testing.TB, cql string, out io.Writer) *child {
	cmd := n.command("watch", "--from", "start", "--format", "csv", cql)
	cmd.Stdout = out
	return spawn(t, cmd)
}

// awaitStart returns once a watch has begun. It prints nothing until its first row, so rest is the only sign.
func (n node) awaitStart(client *child) {
	client.settle()
	n.settle()
	client.mustRun()
}

// follow calls each with a watch's rows as they are printed, and returns once it has begun. No value may have a comma.
func (n node) follow(cql string, each func(row []string) error) {
	n.awaitStart(n.startWatch(n.t, cql, &rowWriter{t: n.t, each: each}))
}

type rowWriter struct {
	t        testing.TB
	each     func(row []string) error
	partial  string
	pastHead bool
}

func (w *rowWriter) Write(text []byte) (int, error) {
	lines := strings.Split(w.partial+string(text), "\n")
	w.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		if !w.pastHead {
			w.pastHead = true
		} else if err := w.each(strings.Split(line, ",")); err != nil {
			w.t.Errorf("the row %s: %v", line, err)
		}
	}
	return len(text), nil
}
