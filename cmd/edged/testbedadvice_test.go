package main

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/engine"
)

func TestTestbedWarnsOfTables(t *testing.T) {
	if !engine.Available {
		t.Skip("this build has no SQL engine")
	}
	b := newBed(t)
	must(t, os.WriteFile(b.file, []byte("[nodes.a.tables.t]\npath = 'nope.csv'\n[nodes.b.tables.u]\npath = 'nor.csv'\n"), 0o600))
	r := b.run("up", b.file, "--detach")
	r.ok()
	r.says("warning: on node a, table t is unavailable", "nope.csv", "warning: on node b, table u is unavailable")

	// This is how a container is asked.
	got := output.WarningsIn(b.run("run", "a", "edged", "status").stderr)
	if len(got) != 1 || !strings.HasPrefix(got[0], "table t is unavailable") {
		t.Errorf("got %q", got)
	}
	if got := output.WarningsIn(""); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestTestbedHintsKeepTheName(t *testing.T) {
	b := newBed(t)
	rev := func(op string, args ...string) result {
		return b.run(slices.Concat([]string{op, "--name", "rev"}, args)...)
	}
	t.Cleanup(func() { rev("down").ok() })
	rev("nodes").fails(4, "`edged testbed up FILE --name rev`")
	rev("up", b.file, "--detach").says("until `edged testbed down --name rev`")
	rev("up", b.file, "--detach").fails(1, "`edged testbed down --name rev`")
	rev("stop", "b").ok()
	rev("run", "b", "edged", "status").fails(4, "`edged testbed start b --name rev`")
}

func TestTestbedDownSaysWhatItRemoved(t *testing.T) {
	b := newBed(t)
	b.up("process").signal(syscall.SIGKILL).wait()
	b.run("down").says("Removed what it left")
	b.leftNothing()
	b.run("down").says("nothing is left of one")
}

func TestTestbedRunSaysHowToStartANode(t *testing.T) {
	b := newBed(t)
	b.run("up", b.file, "--detach").ok()
	b.run("kill", "b").ok()
	b.run("run", "b", "edged", "status").fails(4, "`edged testbed start b` brings it back")
	if said := b.run("run", "a", "edged", "status").stderr + b.run("run", "b", "true").stderr; said != "" {
		t.Errorf("programs that need no stopped daemon said %q", said)
	}
}

func TestTestbedLinkNamesTheFlag(t *testing.T) {
	b := newBed(t)
	b.run("up", b.file, "--detach").ok()
	b.run("link", "a", "b", "--delay", "11s").fails(2, "edged: --delay 11s is out of range", "0 to 10s")
	b.run("link", "a", "b", "--delay", "1s", "--loss", "101%").fails(2, "edged: --loss 101% is out of range")
}

func TestTestbedWarnsOfCapsOnlyOnceUp(t *testing.T) {
	b := newBed(t)
	must(t, os.WriteFile(b.file, []byte("[nodes.a]\ncpus = 1\n"), 0o600))
	b.run("up", b.file, "--detach").says("does not enforce caps")
	r := b.run("up", b.file, "--detach")
	r.fails(1, "already up")
	if strings.Contains(r.stderr, "caps") {
		t.Errorf("a refused up said %q", r.stderr)
	}
}
