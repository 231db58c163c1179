//go:build cgo

package main

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

// sharded is a node whose shard of t has one row, with its own name.
func sharded(name string, level int) spec {
	return spec{name: name, level: level, config: "tables.t.path = 't.csv'\n", files: map[string]string{"t.csv": "v\nrow-of-" + name + "\n"}}
}

const allOfT = "SELECT string_agg(v, ' ' ORDER BY v) AS v FROM t"

// awaitShards waits until a query here reads the shards of just those nodes.
func (n *node) awaitShards(owners ...string) {
	n.t.Helper()
	want := "v\nrow-of-" + strings.Join(owners, " row-of-") + "\n"
	eventually(n.t, fmt.Sprint(n.name, " reads the shards of ", owners), func() bool {
		r := n.run("query", "--format", "csv", allOfT)
		if r.code == 0 && r.stdout != want && r.stderr == "" {
			n.t.Fatalf("%s answers %q, with no warning", n.name, r.stdout)
		}
		return r.stdout == want
	})
}

func TestTheClusterOutlivesItsFirstNodeAndEveryPowerCut(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, spec{name: "first"}, sharded("a", 0), sharded("b", 0), sharded("c", 0))
	first, a, b, c := nodes[0], nodes[1], nodes[2], nodes[3]
	// It has joined, but does not run until the node that invited it is gone for good.
	late := newNode(t, spec{name: "late"})
	late.run("join", first.invite(spec{name: "late"})).ok()
	first.kill()
	must(t, os.RemoveAll(first.dir))
	late.start()
	late.awaitShards("a", "b", "c")

	for _, order := range [][]*node{{c, late, b, a}, {late, a, c, b}} {
		for _, n := range order {
			n.kill()
		}
		last := order[len(order)-1]
		for _, n := range order[:len(order)-1] {
			n.launch()
		}
		// No node that runs has met the last since it started.
		order[0].awaitReady()
		eventually(t, "the query names the missing shard's owner", func() bool {
			r := order[0].run("query", allOfT)
			r.fails(4, "table t")
			return strings.Contains(r.stderr, "node "+last.name+" is down")
		})
		last.start()
		order[0].awaitShards("a", "b", "c")
		last.awaitShards("a", "b", "c")
	}
}

// behindNAT has a node advertise an address at which nothing answers.
func behindNAT(t *testing.T, s spec) spec {
	hole, err := net.ListenPacket("udp4", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { hole.Close() })
	s.config = fmt.Sprintf("advertise = [%q]\n", hole.LocalAddr()) + s.config
	return s
}

func TestARelayOfLevel0CarriesLevel3BetweenTwoNATs(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, spec{name: "kiosk"}, behindNAT(t, sharded("north", 3)), behindNAT(t, sharded("south", 3)))
	kiosk, north := nodes[0], nodes[1]
	ana := newNode(t, spec{name: "ana"})
	ana.run("join", kiosk.invite(spec{name: "ana", level: 3}, "--user")).ok()

	type peer struct{ Name, State, Relay string }
	for _, n := range []*node{north, ana} {
		if got := rows[peer](n.run("peers", "--format", "json")); got[0].Relay != "" || got[2] != (peer{"south", "alive", "kiosk"}) {
			t.Errorf("%s sees %+v", n.name, got)
		}
		n.awaitShards("north", "south")
	}

	kiosk.run("query", allOfT).fails(3)
	kiosk.stop()
	must(t, filepath.WalkDir(kiosk.dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data)+kiosk.daemon.stderr.String(), "row-of") {
			t.Errorf("the relay has the data, in its log or in %s", path)
		}
		return err
	}))
	north.awaitPeer("south", false)
	north.run("query", allOfT).fails(4, "south")
}

func TestACloneIsReportedWithItsRemedy(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, spec{name: "hub"}, sharded("pi", 0))
	hub, pi := nodes[0], nodes[1]
	pi.stop()
	twin := &node{t: t, name: "the copy", dir: t.TempDir()}
	must(t, os.CopyFS(twin.dir, os.DirFS(pi.dir)))
	twin.write("t.csv", "v\nrow-of-copy\n")
	pi.start()
	twin.start()

	const words = "two boards have the key of pi"
	for _, n := range []*node{hub, pi, twin} {
		n.daemon.awaitLog(words)
		n.run("peers").says(words, "switch one off")
		n.run("status").says(words, "switch one off")
	}
	// They have started so close together that either may hold.
	holder, other, row := pi, twin, "pi"
	if strings.Contains(pi.run("status").stderr, "this one is shut out") {
		holder, other, row = twin, pi, "copy"
	}
	for range 3 {
		hub.awaitShards(row)
	}
	other.run("query", allOfT).fails(4, words)

	holder.stop()
	eventually(t, "the other takes over", func() bool { return other.run("status").stderr+hub.run("peers").stderr == "" && hub.status().Down == 0 })
}
