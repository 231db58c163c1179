package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/config"
)

// loopback is the first two lines of every test node's config.
const loopback = "listen = \"127.0.0.1:0\"\nmdns = false\n"

// spec describes a node of a test cluster.
type spec struct {
	name  string
	level int
	tags  []string
	// config follows the loopback lines in edged.toml.
	config string
	// files holds contents by path, relative to the node's folder.
	files map[string]string
}

func (s spec) flags() []string {
	flags := []string{"--name", s.name, "--level", strconv.Itoa(s.level)}
	for _, tag := range s.tags {
		flags = append(flags, "--tag", tag)
	}
	return flags
}

// node is a member's folder, and its latest daemon.
type node struct {
	t      testing.TB
	name   string
	dir    string
	daemon *process
}

// startCluster runs a daemon for each spec, and returns them in order once all
// are ready and see each other. The first holds the cluster key.
func startCluster(t testing.TB, specs ...spec) []*node {
	t.Helper()
	first := newNode(t, specs[0])
	first.run("init", specs[0].flags()...).ok()
	first.start()
	nodes := []*node{first}
	for _, s := range specs[1:] {
		n := newNode(t, s)
		n.run("join", first.invite(s)).ok()
		n.start()
		nodes = append(nodes, n)
	}
	for _, n := range nodes {
		for _, other := range nodes {
			n.awaitPeer(other.name, true)
		}
	}
	return nodes
}

// newNode makes a folder with the spec's config and files, and no identity.
func newNode(t testing.TB, s spec) *node {
	t.Helper()
	n := &node{t: t, name: s.name, dir: t.TempDir()}
	n.configure(s.config)
	for path, content := range s.files {
		n.write(path, content)
	}
	return n
}

func (n *node) write(path, content string) {
	n.t.Helper()
	path = filepath.Join(n.dir, path)
	must(n.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(n.t, os.WriteFile(path, []byte(content), 0o600))
}

func (n *node) configure(text string) {
	n.t.Helper()
	n.write(config.FileName, loopback+text)
}

// command prepares a command on this node's folder. Its name may be two words.
func (n *node) command(name string, args ...string) *process {
	n.t.Helper()
	return command(n.t, slices.Concat(strings.Fields(name), []string{"--dir", n.dir}, args)...)
}

// run runs a command on this node's folder, to its end.
func (n *node) run(name string, args ...string) result {
	n.t.Helper()
	return n.command(name, args...).start().wait()
}

func (n *node) invite(s spec, flags ...string) string {
	n.t.Helper()
	return strings.TrimSpace(n.run("invite", append(s.flags(), flags...)...).ok())
}

// client reaches the daemon without the cost of a process.
func (n *node) client() *api.Client {
	n.t.Helper()
	c, err := api.NewClient(n.dir)
	must(n.t, err)
	return c
}

// launch starts a daemon, whose log is shown if the test fails.
func (n *node) launch(env ...string) {
	n.t.Helper()
	daemon := n.command("run").env(env...).start()
	n.daemon = daemon
	n.t.Cleanup(func() {
		if !daemon.running() && strings.Contains(daemon.stderr.String(), "\ngoroutine ") {
			n.t.Errorf("%s crashed", n.name)
		}
		if n.t.Failed() {
			n.t.Logf("the log of %s:\n%s", n.name, &daemon.stderr)
		}
	})
}

// start launches a daemon and waits until it is ready.
func (n *node) start(env ...string) {
	n.t.Helper()
	n.launch(env...)
	n.awaitReady()
}

func (n *node) awaitReady() {
	n.t.Helper()
	eventually(n.t, n.name+" is ready", func() bool {
		if !n.daemon.running() {
			n.t.Fatalf("%s exited with %d", n.name, n.daemon.wait().code)
		}
		_, err := n.client().Status(n.t.Context())
		return err == nil
	})
}

// stop sends SIGTERM and requires a clean exit.
func (n *node) stop() {
	n.t.Helper()
	n.daemon.signal(syscall.SIGTERM).wait().ok()
}

func (n *node) kill() { n.daemon.kill() }

func (n *node) restart() {
	n.t.Helper()
	n.stop()
	n.start()
}

// reload replaces the config, sends SIGHUP, and returns what the daemon logged
// up to its verdict on the file.
func (n *node) reload(text string) (logged string) {
	n.t.Helper()
	n.configure(text)
	before := len(n.daemon.stderr.String())
	n.daemon.signal(syscall.SIGHUP)
	eventually(n.t, n.name+" has read its config", func() bool {
		logged = n.daemon.stderr.String()[before:]
		return strings.Contains(logged, "reloaded the config") || strings.Contains(logged, "keeping the old config")
	})
	return logged
}

func (n *node) status() api.Status {
	n.t.Helper()
	status, err := n.client().Status(n.t.Context())
	must(n.t, err)
	return status
}

// awaitPeer waits until this node sees the named one as alive, or as down.
func (n *node) awaitPeer(name string, alive bool) {
	n.t.Helper()
	eventually(n.t, n.name+" sees "+name+" with alive="+strconv.FormatBool(alive), func() bool {
		peers, err := n.client().Peers(n.t.Context())
		must(n.t, err)
		return slices.ContainsFunc(peers, func(p api.Peer) bool { return p.Name == name && p.Alive == alive })
	})
}
