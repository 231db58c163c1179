//go:build cgo

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/dist/disttest"
	"github.com/edged/edged/internal/job/runner/runnertest"
)

// board runs a release's binary under qemu, as the processor of some Raspberry Pi.
type board []string

func newBoard(t *testing.T, target, qemu string, flags ...string) board {
	return slices.Concat([]string{disttest.Program(t, qemu)}, flags, []string{disttest.Binary(t, target)})
}

func (b board) start(p *process) *process {
	p.cmd.Path, p.cmd.Args = b[0], slices.Concat(b, p.cmd.Args[1:])
	return p.start()
}

// join makes the board a running node of the cluster.
func (b board) join(inviter *node, s spec) *node {
	n := newNode(inviter.t, s)
	b.start(n.command("join", inviter.invite(s))).wait().ok()
	n.daemon = b.start(n.command("run"))
	n.awaitReady()
	inviter.awaitPeer(n.name, true)
	return n
}

func TestArm64ServesAShardOfAJoin(t *testing.T) {
	t.Parallel()
	pi3 := newBoard(t, "arm64", "qemu-aarch64-static", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu")
	results := func(name string, from int) spec {
		rows := "patient,glucose\n"
		for i := from; i < from+1000; i++ {
			rows += fmt.Sprintf("%d,%d.5\n", i%4, i)
		}
		return spec{name: name, config: "tables.results.path = 'results.csv'", files: map[string]string{"results.csv": rows}}
	}
	clinic := startCluster(t, spec{name: "clinic", config: "tables.patients.path = 'patients.csv'",
		files: map[string]string{"patients.csv": "patient,ward\n0,north\n1,south\n2,north\n"}}, results("lab", 0))[0]
	pi := pi3.join(clinic, results("pi", 1000))

	// Over i from 0 to 1999, the north has each even i and the south each 4k+1.
	const (
		join = "SELECT ward, count(*) AS n, sum(glucose) AS total FROM patients JOIN results USING (patient) GROUP BY ward ORDER BY ward"
		want = "ward,n,total\nnorth,1000,999500.0\nsouth,500,499750.0\n"
	)
	if got := clinic.run("query", "--format", "csv", join).ok(); got != want {
		t.Errorf("asked at the clinic, the answer is\n%s", got)
	}
	if got := pi3.start(pi.command("query", "--format", "csv", join)).wait().ok(); got != want {
		t.Errorf("asked at the board, the answer is\n%s", got)
	}
	plan, err := clinic.client().Explain(t.Context(), api.ExplainRequest{QueryRequest: api.QueryRequest{SQL: join}, Analyze: true})
	must(t, err)
	if !slices.ContainsFunc(plan.Fragments, func(f api.Fragment) bool {
		return f.Site == "pi" && slices.Contains(f.Steps, "scan results") && f.Measured.Rows > 0
	}) {
		t.Errorf("the board gave no rows in %+v", plan.Fragments)
	}
}

func TestArm32RunsWASIUnits(t *testing.T) {
	t.Parallel()
	for target, processor := range map[string]string{"armv7": "cortex-a7", "armv6": "arm1176"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			b := newBoard(t, target, "qemu-arm-static", "-cpu", processor)
			home := startCluster(t, submitter())[0]
			pi := b.join(home, spec{name: "pi"})
			home.write("job.toml", fmt.Sprintf("input = 'in'\noutput = 'out'\nwasm = %q\nargs = ['upper']\nrequire.arch = ['arm']", runnertest.Build(t, runnertest.Guest)))
			if got := home.doTask("run", "-f", "job.toml", "--format", "csv").ok(); !strings.Contains(got, "\npi,10,0,") {
				t.Errorf("the board did not run all ten units:\n%s", got)
			}
			home.wantOutputs()
			if got := b.start(pi.command("query", "--format", "csv", "SELECT 6 * 7 AS n")).wait().ok(); got != "n\n42\n" {
				t.Errorf("the query that it handed on gives %q", got)
			}
		})
	}
}
