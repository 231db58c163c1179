package tasks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
)

func TestAWorkerWithAFullDiskCostsAUnitNoAttempt(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	// Too large to stay in memory.
	const large = "head -c 9000000 /dev/zero"
	c := startCluster(t, plain("home", idle), plain("full", shell("large", large)), plain("roomy", shell("large", "until [ -e go ]; do sleep 0.02; done; "+large)))
	must(t, os.Remove(c[1].scratch()))
	must(t, os.Symlink(disk.Dir, c[1].scratch()))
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
