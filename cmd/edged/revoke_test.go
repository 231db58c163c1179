//go:build cgo

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/testenv"
)

func (n *node) sum() result { return n.run("query", "--format", "csv", "SELECT sum(k) AS s FROM t") }

func (n *node) awaitSum(want int) {
	n.t.Helper()
	eventually(n.t, fmt.Sprint("the sum at ", n.name, " is ", want), func() bool { return n.sum().stdout == fmt.Sprintf("s\n%d\n", want) })
}

func TestARevokedNodesShardsAreForgotten(t *testing.T) {
	t.Parallel()
	c := startCluster(t, holder("hub", 0, "", "k\n1\n"), holder("lab", 0, "", "k\n2\n"), holder("van", 0, "", "k\n4\n"))
	hub, lab, van := c[0], c[1], c[2]
	lab.awaitSum(7)
	hub.run("member revoke", "van").says("van is revoked")
	van.awaitOusted("van was revoked")
	van.sum().fails(3, "van was revoked")
	van.run("audit").ok()
	for _, n := range []*node{hub, lab} {
		n.awaitSum(3)
		n.restart()
		if _, err := os.Stat(filepath.Join(n.dir, "state/adverts/van")); err == nil || strings.Contains(n.run("tables").ok(), "van") {
			t.Errorf("%s remembers the van's shard", n.name)
		}
	}
	lab.awaitSum(3)
	hub.run("member revoke", "van").ok()
	hub.run("member set", "van", "--level", "1").fails(2, "van was revoked")
	hub.run("invite", "--name", "Van").fails(2, "retired")
}

func TestReplacingABoard(t *testing.T) {
	t.Parallel()
	c := startCluster(t, holder("hub", 1, "", "k\n1\n"), holder("van", 1, "", "k\n2\n"), spec{name: "lab", level: 1})
	hub, old, lab := c[0], c[1], c[2]
	hub.run("invite", "--name", "van").fails(2, "--replace")
	hub.run("invite", "--name", "nobody", "--replace").fails(2, "no member named")
	hub.run("invite", "--name", "hub", "--replace").fails(2, "cannot replace itself")
	spare := hub.run("invite", "--name", "van", "--replace")
	spare.says("van has level 1", "this token gives level 0")
	terms := holder("van", 1, "", "k\n4\n")
	token := hub.invite(terms, "--replace")
	lab.awaitSum(3)

	heir := newNode(t, terms)
	heir.run("join", token).ok()
	old.awaitOusted("van was replaced")
	lab.awaitPeer("van", false)
	lab.sum().fails(4, "shard van of table t")
	heir.start()
	lab.awaitSum(5)
	lab.restart()
	lab.awaitSum(5)
	newNode(t, terms).run("join", spare.ok()).fails(2, "since the token was made")
}

func TestALoweredMemberLosesItsQuery(t *testing.T) {
	t.Parallel()
	const slow = "SELECT count(*) FROM t WHERE sleep_ms(600000 + k) IS NULL"
	c := startCluster(t, holder("owner", 2, "", "k\n1\n"), spec{name: "asker", level: 2})
	owner, asker := c[0], c[1]
	query := asker.command("query", slow).start()
	eventually(t, "the owner runs the query", func() bool { return owner.status().Queries == 1 })
	owner.run("member set", "asker", "--level", "1").ok()
	// It exits 4 if it sees the connection end before it learns why.
	if ended := query.wait(); ended.stdout != "" || ended.code != 3 && ended.code != 4 {
		t.Errorf("it exited %d: %s%s", ended.code, ended.stdout, ended.stderr)
	}
	eventually(t, "all is quiet", func() bool { return owner.status().Queries == 0 && asker.status().Level == 1 })
	asker.sum().fails(3, "asker has level 1, below 2")

	// Its own tables' default label rises with a node.
	owner.run("member set", "asker", "--level", "2").ok()
	asker.awaitSum(1)
	owner.run("member set", "owner", "--level", "3").ok()
	eventually(t, "the table has level 3", func() bool { return asker.sum().code == 3 })

	query = owner.command("query", slow).start()
	eventually(t, "the owner runs its own query", func() bool { return owner.status().Queries == 1 })
	owner.run("member set", "owner", "--level", "0").ok()
	query.wait().fails(3, "owner lost a level or a tag")
}

func TestALoweredNodeStillStarts(t *testing.T) {
	t.Parallel()
	n := startCluster(t, holder("hub", 2, "level = 2", "k\n1\n"))[0]
	n.run("member set", "hub", "--level", "0").ok()
	n.restart()
	n.sum().fails(3, "hub has level 0, below 2")
}

func TestStateIsPrivateAndACrashLeavesNoIntermediates(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	home := submitter()
	home.level = 1
	// The command leaves a folder that cannot be emptied as it is.
	worker := holder("worker", 1, "", "k\n1\n")
	worker.config = strings.Replace(upperUntil, "touch $TMPDIR/x", "mkdir -p $TMPDIR/d/e; chmod 500 $TMPDIR/d", 1) + worker.config
	c := startCluster(t, home, worker)
	c[0].awaitSum(1)
	c[0].run("member set", "worker", "--tag", "new").ok()
	c[0].doTask("run", append(upperJob, "--detach")...).ok()
	eventually(t, "the worker is held up", func() bool {
		made, _ := filepath.Glob(filepath.Join(c[1].dir, "state/work/*/d/e"))
		return len(made) > 0 && strings.Contains(c[1].read("ran"), "u5")
	})
	c[1].kill()
	c[0].kill()
	journals, _ := filepath.Glob(filepath.Join(c[0].dir, "state/jobs/*"))
	c[0].write("state/jobs/"+filepath.Base(journals[0])+"/.tmp-1", "torn")
	c[1].write("state/scratch/duckdb_temp_storage-0.tmp", "spilled")
	for _, n := range c {
		n.start()
		for _, pattern := range []string{"work/*", "scratch/*", "jobs/*/.tmp-*"} {
			if left, _ := filepath.Glob(filepath.Join(n.dir, "state", pattern)); len(left) > 0 {
				t.Errorf("the crash left %v", left)
			}
		}
	}
	c[1].write("go", "")
	c[0].awaitPeer("worker", true)
	c[0].doTask("resume").ok()
	for _, n := range c {
		wantPrivate(t, filepath.Join(n.dir, "edged.sock"))
		n.stop()
		wantPrivate(t, filepath.Join(n.dir, "state"))
	}
}

func wantPrivate(t *testing.T, root string) {
	t.Helper()
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.IsDir() && info.Mode().Perm() != 0o700 || !info.IsDir() && info.Mode().Perm() != 0o600) {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

// BenchmarkRevocation reports how long it is from the request until every other
// daemon refuses a running node. It asks them in turn, so the time is an upper bound.
func BenchmarkRevocation(b *testing.B) {
	for _, size := range []int{5, 20} {
		b.Run(fmt.Sprint(size, " nodes"), func(b *testing.B) {
			specs := make([]spec, size-1)
			for i := range specs {
				specs[i].name = fmt.Sprint("n", i)
			}
			nodes := startCluster(b, specs...)
			var times []time.Duration
			for b.Loop() {
				times = append(times, timeRevocation(b, nodes, spec{name: fmt.Sprint("doomed", len(times))}))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
		})
	}
}

func timeRevocation(b *testing.B, nodes []*node, s spec) time.Duration {
	doomed := newNode(b, s)
	doomed.run("join", nodes[0].invite(s)).ok()
	doomed.start()
	defer doomed.stop()
	for _, n := range nodes {
		n.awaitPeer(s.name, true)
	}
	start := time.Now()
	_, err := nodes[0].client().Revoke(b.Context(), api.RevokeRequest{Name: s.name})
	must(b, err)
	for _, n := range nodes {
		eventually(b, n.name+" refuses it", func() bool { return n.member(s.name).Revoked })
	}
	return time.Since(start)
}
