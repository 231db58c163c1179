package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
)

// upperUntil turns its input to upper case. It notes each unit in the file "ran", and from u5 on waits for the file "go".
const upperUntil = `offload.slots = 1
commands.upper.run = ['sh', '-c', 'echo $EDGED_UNIT >> ran; touch $TMPDIR/x; until [ -e go ] || [ $EDGED_UNIT \< u5 ]; do sleep 0.02; done; tr a-z A-Z']
`

// task prepares a subcommand of task, which runs in the node's folder.
func (n *node) task(name string, args ...string) *process {
	p := command(n.t, append([]string{"task", name, "--dir", n.dir}, args...)...)
	p.cmd.Dir = n.dir
	return p
}

func (n *node) doTask(name string, args ...string) result {
	return n.task(name, args...).start().wait()
}

func (n *node) read(path string) string {
	text, _ := os.ReadFile(filepath.Join(n.dir, path))
	return string(text)
}

func submitter() spec {
	s := spec{name: "home", config: "offload.slots = 0", files: map[string]string{}}
	for i := range 10 {
		s.files[fmt.Sprint("in/u", i)] = fmt.Sprint("word ", i)
	}
	return s
}

func (n *node) wantOutputs() {
	n.t.Helper()
	entries, err := os.ReadDir(filepath.Join(n.dir, "out"))
	if err != nil || len(entries) != 10 {
		n.t.Errorf("the output folder has %v, %v", entries, err)
	}
	for i := range 10 {
		if got := n.read(fmt.Sprintf("out/u%d.out", i)); got != fmt.Sprint("WORD ", i) {
			n.t.Errorf("output %d is %q", i, got)
		}
	}
}

type jobListed struct {
	ID, State   string
	Units, Done int
}

func (n *node) lastJob() jobListed {
	list := rows[jobListed](n.doTask("list", "--format", "json"))
	return append([]jobListed{{}}, list...)[len(list)]
}

var upperJob = []string{"--command", "upper", "--input", "in", "--output", "out"}

func TestAJobFromFlagsToItsSummary(t *testing.T) {
	t.Parallel()
	home := submitter()
	home.level = 1
	c := startCluster(t, home, spec{name: "able", level: 1, config: upperUntil + `commands.fail.run = ['sh', '-c', 'printf "bad \033[2Jframe" >&2; exit 3']`, files: map[string]string{"go": ""}},
		spec{name: "low", config: upperUntil})
	n := c[0]
	type choice struct{ Node, Verdict, Reason string }
	got := rows[choice](n.doTask("run", append(upperJob, "--dry-run", "--format", "json")...))
	if len(got) != 3 || got[0].Node != "able" || got[0].Verdict != "chosen" || got[2] != (choice{"low", "rejected", "has level 0, below 1"}) || n.lastJob().ID != "" {
		t.Errorf("the dry run gives %+v", got)
	}
	done := n.doTask("run", append(upperJob, "--format", "csv")...)
	done.says("is done: 10 of 10 units")
	n.wantOutputs()
	if !strings.Contains(done.ok(), "\nable,10,0,") {
		t.Errorf("the summary is %q", done.stdout)
	}
	n.doTask("run", upperJob...).fails(2, "already has u0.out", "--overwrite")
	n.doTask("run", "--command", "ocr", "--input", "in", "--output", "other").fails(4, "able has no command ocr", "low has level 0", "[commands.ocr]")

	failed := n.doTask("run", "--command", "fail", "--input", "in/u1", "--output", "other")
	failed.says("unit u1 failed in fail on able: exit status 3", "frame", "1 of 1 units failed")
	if failed.code != 1 || strings.Contains(failed.stderr, "\033") {
		t.Errorf("got exit code %d and %q", failed.code, failed.stderr)
	}
	if status := n.doTask("status").ok(); !strings.Contains(status, "has failed") || !strings.Contains(status, "exit status 3") {
		t.Errorf("the status is %q", status)
	}
	n.doTask("cancel", n.lastJob().ID).ok()
	n.doTask("resume").fails(2, "no job to resume")

	n.write("jobs/wrong.toml", "input = '../in'\n\n[[stages]]\ncomand = 'upper'\n")
	n.doTask("run", "-f", "jobs/wrong.toml").fails(2, "line 4", "command")
	n.write("jobs/staged.toml", "input = '../in'\noutput = '../staged'\n[[stages]]\ncommand = 'upper'\n[gather]\nfile = 'all'\n")
	n.doTask("run", "-f", "jobs/staged.toml").ok()
	if !strings.HasPrefix(n.read("staged/all"), "WORD 0WORD 1") {
		t.Errorf("gathered %q", n.read("staged/all"))
	}
	n.doTask("run", "--input", "in", "--output", "out").fails(2, "command", "wasm")
	n.doTask("run", "--command", "upper", "--input", "absent", "--output", "out").fails(2, "absent")
	n.doTask("run", "--command", "upper", "--input", "in", "--output", "in").fails(2, "same as the input")
}

func TestAJobOutlivesItsInitiator(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for name, end := range map[string]func(home *node, cli *process){
		"Ctrl-C":                func(_ *node, cli *process) { cli.signal(os.Interrupt).wait().fails(1, "edged task resume") },
		"the command is killed": func(_ *node, cli *process) { cli.kill() },
		"the daemon is killed": func(home *node, cli *process) {
			home.kill()
			cli.wait().fails(1, "edged task resume")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, submitter(), spec{name: "worker", config: upperUntil})
			home, worker := c[0], c[1]
			cli := home.task("run", upperJob...).start()
			eventually(t, "half is done", func() bool { return home.read("out/u4.out") != "" && strings.Contains(worker.read("ran"), "u5") })
			end(home, cli)
			eventually(t, "the worker holds nothing", func() bool {
				left, err := os.ReadDir(filepath.Join(worker.dir, "state/work"))
				return worker.status().Jobs == 0 && err == nil && len(left) == 0
			})
			if !home.daemon.running() {
				home.start()
				home.awaitPeer("worker", true)
			}
			eventually(t, "it is listed as interrupted", func() bool { return home.lastJob().State == string(job.Interrupted) })
			worker.write("go", "")
			home.doTask("resume").says("10 of 10 units (5 from before)")
			home.wantOutputs()
			if !strings.HasPrefix(worker.read("ran"), "u0\nu1\nu2\nu3\nu4\n") || strings.ContainsAny(worker.read("ran")[15:], "01234") {
				t.Errorf("the worker ran %q", worker.read("ran"))
			}
		})
	}
}

func TestAJobOutlivesAKilledWorker(t *testing.T) {
	t.Parallel()
	c := startCluster(t, submitter(), spec{name: "doomed", config: upperUntil}, spec{name: "other", config: upperUntil})
	id := strings.TrimSpace(c[0].doTask("run", append(upperJob, "--detach")...).ok())
	eventually(t, "both are held up", func() bool {
		held := func(n *node) bool { return strings.ContainsAny(n.read("ran"), "56789") }
		return held(c[1]) && held(c[2])
	})
	c[1].kill()
	c[2].write("go", "")
	eventually(t, "the job is done", func() bool { return c[0].lastJob() == jobListed{id, "done", 10, 10} })
	c[0].wantOutputs()
}
