//go:build cgo

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/dev/testenv"
)

const (
	shardOfT = "[tables.t]\npath = 't.csv'\n"
	sumOfT   = "SELECT sum(n) FROM t"
)

func holding(name, csv string, settings ...string) spec {
	return spec{name: name, config: shardOfT + strings.Join(settings, "\n"), files: map[string]string{"t.csv": csv}}
}

// awaitTotal waits until the node's answer is the sum, or is exit 4 if that is empty.
func (n *node) awaitTotal(want string) {
	n.t.Helper()
	eventually(n.t, n.name+" finds a sum of "+want, func() bool {
		r := n.run("query", "--format", "csv", sumOfT)
		return want == "" && r.code == 4 || r.code == 0 && strings.HasSuffix(r.stdout, "\n"+want+"\n")
	})
}

func TestAShardIsGivenUpOnlyOnPurpose(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, holding("a", "n\n1\n"), holding("b", "n\n100\n"), spec{name: "c"})
	a, b, c := nodes[0], nodes[1], nodes[2]
	a.answers(sumOfT, "101")
	a.run("tables forget", "t", "--node", "b").fails(2, "node b is running", "Remove the table from its edged.toml")
	a.run("tables forget", "t", "--node", "c").fails(2, "has no shard")

	must(t, os.Remove(filepath.Join(b.dir, config.FileName)))
	b.run("reload").says("table t is missing from this node's config")
	for _, n := range nodes {
		n.run("query", sumOfT).fails(4, "that node has no edged.toml", "edged tables forget t --node b")
	}
	a.answers(sumOfT, "1", "--allow-partial")
	b.reload("")
	a.awaitTotal("1")
	b.reload(shardOfT)
	a.awaitTotal("101")

	// Its replacement runs before its tables are declared, and restarts.
	b.kill()
	heir := newNode(t, spec{name: "b", files: map[string]string{"t.csv": "n\n100\n"}})
	heir.run("join", a.invite(spec{name: "b"}, "--replace")).ok()
	heir.start()
	heir.restart()
	a.awaitPeer("b", true)
	for _, n := range []*node{a, heir} {
		n.run("query", sumOfT).fails(4, "replaces the one that had it")
	}
	c.awaitPeer("b", true)
	c.run("tables forget", "t", "--node", "b").ok()
	a.awaitTotal("1")
	heir.reload(shardOfT)
	a.awaitTotal("101")

	// One that is forgotten while it is down counts again when it returns, and is then missed again.
	heir.stop()
	c.awaitPeer("b", false)
	c.run("tables forget", "t", "--node", "b").ok()
	a.awaitTotal("1")
	heir.start()
	a.awaitTotal("101")
	heir.run("reload").ok()
	a.run("tables").ok()
	heir.stop()
	a.awaitTotal("")
}

func TestOnlyAReaderForgetsAShard(t *testing.T) {
	t.Parallel()
	secret := holding("b", "n\n100\n")
	secret.level = 2
	nodes := startCluster(t, holding("a", "n\n1\n"), secret)
	nodes[1].stop()
	nodes[0].awaitPeer("b", false)
	nodes[0].run("tables forget", "t", "--node", "b").fails(3, "labelled level 2", "revoke b")
}

func TestANodeNamesThoseThatItHasHadNoNewsOf(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, holding("a", "n\n1\n"), spec{name: "b", files: map[string]string{"t.csv": "n\n100\n"}})
	a, b := nodes[0], nodes[1]
	a.stop()
	b.reload(shardOfT)
	b.stop()
	a.start()
	a.answers(sumOfT, "1")
	a.run("query", sumOfT).says("the answer may be partial: node b is down, and a has had no news of it since starting")
	b.start()
	a.awaitTotal("101")
	b.reload("")
	a.awaitTotal("1")
	b.stop()
	a.awaitPeer("b", false)
	if r := a.run("query", sumOfT); r.code != 0 || r.stderr != "" {
		t.Errorf("with news of b, a says %q", r.stderr)
	}
}

func TestTheAskerIsToldThatReplicasDiffer(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, holding("a", "n,note\n1,x\n", "replica = 'r'"), holding("b", "n,note\n1,x\n100,y\n", "replica = 'r'"))
	a, b := nodes[0], nodes[1]
	for _, n := range nodes {
		r := n.run("query", "--format", "csv", sumOfT)
		read := map[string]string{"sum(n)\n1\n": "a", "sum(n)\n101\n": "b"}[r.ok()]
		r.says("the copies of replica r of table t differ between nodes a and b, and the one on " + read + " was read")
	}
	// The order of the rows does not count, nor does a column that is not read.
	a.write("t.csv", "note,n\nz,100\nx,1\n")
	if r := b.run("query", sumOfT); r.code != 0 || r.stderr != "" {
		t.Errorf("copies with the same numbers give %q", r.stderr)
	}
	b.run("query", "SELECT max(note) FROM t").says("differ")
}

func TestTheAskerIsToldOfAColumnThatAShardLacks(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, holding("a", "n,cost\n1,5\n"), holding("b", "n,costs\n100,7\n"))
	nodes[0].answers("SELECT sum(cost) FROM t", "5")
	nodes[0].run("query", "SELECT sum(cost) FROM t").says("warning: table t has no column cost on node b, so it is NULL in those rows")
	if r := nodes[0].run("query", sumOfT); r.code != 0 || r.stderr != "" {
		t.Errorf("a query of other columns gives %q", r.stderr)
	}
}
