package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
)

func TestAJobOutlivesACutLink(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const units = 30
	dir, content := t.TempDir(), func(i int) string { return strings.Repeat(fmt.Sprintln("line", i), 20_000) }
	for i := range units {
		write(t, dir, fmt.Sprint("in/", i), content(i))
	}
	c := up(t, Topology{Default: Shape{Delay: 10 * time.Millisecond, Rate: 20e6}, Nodes: []Node{
		{Name: "home", Config: "offload.slots = 0"}, {Name: "worker", Config: "offload.slots = 1\ncommands.copy.run = ['cat']"},
	}}, Options{})
	home, err := api.NewClient(c.Dir("home"))
	must(t, err)
	worker, err := api.NewClient(c.Dir("worker"))
	must(t, err)

	// The link is cut with transfers under way, and healed once both ends have given each other up.
	var last job.Status
	cut, healed := false, false
	spec := job.Spec{Input: filepath.Join(dir, "in"), Output: filepath.Join(dir, "out"), Stages: []job.Stage{{Command: "copy"}}}
	must(t, home.RunJob(t.Context(), job.Request{Spec: spec}, func(s job.Status) error {
		status, err := worker.Status(t.Context())
		last = s
		switch {
		case !cut && s.Done > 0:
			cut = true
			return c.Cut("worker")
		case !healed && slices.Contains(s.Warnings, "worker stopped answering") && status.Jobs == 0:
			healed = true
			return c.Heal("worker")
		}
		return err
	}))
	if entries, _ := os.ReadDir(spec.Output); last.State != job.Done || !healed || len(entries) != units || last.Nodes[0].Runs != units {
		t.Fatalf("got %d files, and %+v", len(entries), last)
	}
	for i := range units {
		if got, err := os.ReadFile(filepath.Join(spec.Output, fmt.Sprint(i, ".out"))); err != nil || string(got) != content(i) {
			t.Errorf("output %d has %d bytes, %v", i, len(got), err)
		}
	}
}
