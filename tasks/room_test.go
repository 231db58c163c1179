package tasks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
)

func TestAWorkerWithAFullDiskCostsAUnitNoAttempt(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	// Too large to stay in memory.
	const large = "head -c 9000000 /dev/zero"
	c := startCluster(t, plain("home", idle), plain("full", shell("large", large)), plain("roomy", shell("large", "until [ -e go ]; do sleep 0.02; done; "+large)))
	c[1].mu.Lock()
	c[1].spool = spool.NewPool(disk.Dir)
	c[1].mu.Unlock()
	spec := newJob(t, words(3), job.Stage{Command: "large"})
	spec.Attempts = 1
	status := c[0].detach(spec)
	c[0].await("a worker leaves", func() bool { return len(status().Warnings) > 0 })
	c[2].touch("go", "")
	if s := c[0].awaitEnd(status, job.Done); !strings.HasSuffix(s.Warnings[0], "the disk is full") {
		t.Errorf("got %+v", s)
	}
	words(3).after(func(string) string { return string(make([]byte, 9e6)) }).wantIn(t, spec.Output)
	c[1].awaitIdle()
}

func TestAWorkerThatCannotAuditSaysSo(t *testing.T) {
	c := startCluster(t, member{level("home", 1), idle}, member{level("a", 1), upper})
	must(t, os.Mkdir(filepath.Join(c[1].dir, "audit.jsonl"), 0o700))
	s := c[0].finish(job.Request{Spec: newJob(t, words(3), upperStage)}, job.Failed)
	if s.Failed != 0 || !strings.Contains(s.Problem.Cause, "audit") {
		t.Errorf("got %+v, %v", s, s.Problem)
	}
}

func TestModulesHaveWhatQueriesAndTheDaemonLeave(t *testing.T) {
	for _, c := range []struct{ machine, queries, want int64 }{
		{128, 42, 64}, {416, 138, 128}, {512, 170, 142}, {1024, 341, 483}, {1024, 800, 128}, {4096, 1365, 2048},
	} {
		if got := moduleMemory(c.machine<<20, c.queries<<20) >> 20; got != c.want {
			t.Errorf("%+v: got %d MiB", c, got)
		}
	}
}

func TestASecondModuleWaitsForMemory(t *testing.T) {
	s, c := &slots{limit: 4, memory: 142}, &claim{}
	release, err := s.acquire(t.Context(), c, 1, 128, func() {})
	must(t, err)
	_, err = s.acquire(t.Context(), c, 2, 128, func() {
		if c.running != 1 {
			t.Error("two modules of 128 run in 142")
		}
		release()
	})
	must(t, err)
}
