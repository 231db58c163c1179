//go:build cgo

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

// buildWithoutCgo returns the path of an edged with no SQL engine.
func buildWithoutCgo(t *testing.T) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "edged")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}

func TestABuildWithoutCgoHandsQueriesOn(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	binary := buildWithoutCgo(t)
	owner := startCluster(t, holder("owner", 1, "allow = ['pi', 'low']", "k\n1\n2\n"))[0]
	board := func(s spec) *node {
		n := newNode(t, s)
		n.run("join", owner.invite(s)).ok()
		n.daemon = n.command("run")
		n.daemon.cmd.Path = binary
		n.daemon.start()
		n.awaitReady()
		n.awaitPeer("owner", true)
		return n
	}
	pi, low := board(spec{name: "pi", level: 1}), board(spec{name: "low"})

	low.run("query", "FROM t").fails(3, "low has level 0, below 1")
	if got := pi.run("query", "--format", "csv", "SELECT sum(k) AS n FROM t").ok(); got != "n\n3\n" {
		t.Errorf("the answer is %q", got)
	}
	if got := pi.run("query", "--format", "csv", "SELECT md5(i || '' || k) FROM t, range(150000) r(i)").ok(); strings.Count(got, "\n") != 300_001 {
		t.Errorf("the large answer has %d lines", strings.Count(got, "\n"))
	}
	if got := pi.run("explain", "--analyze", "FROM t").ok(); !strings.Contains(got, "at owner: scan t") {
		t.Errorf("the plan is\n%s", got)
	}
	if got := rows[shardRow](low.run("tables", "--format", "json")); len(got) != 1 || got[0].State != "ready" {
		t.Errorf("the tables are %+v", got)
	}
	if got := owner.run("audit", "--format", "csv").ok(); !strings.Contains(got, ",pi,") || strings.Contains(got, ",low,") {
		t.Errorf("the audit log is\n%s", got)
	}
	pi.run("query", "SELECT kk FROM t").fails(2, "line 1, column 8")

	const endless = "SELECT count(*) FROM t WHERE sleep_ms(600000 + k) IS NULL"
	running := func(want int) {
		eventually(t, "the owner starts or ends the query", func() bool { return owner.status().Queries == want })
	}
	interrupted := pi.command("query", endless).start()
	running(1)
	interrupted.signal(os.Interrupt).wait()
	running(0)

	orphaned := pi.command("query", endless).start()
	running(1)
	owner.kill()
	orphaned.wait().fails(4, "owner stopped answering", "edged peers")
}
