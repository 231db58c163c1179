package faultrun

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/testbed"
)

func TestAWorkerFreesAllThatAVanishedInitiatorHeld(t *testing.T) {
	testenv.Long(t)
	testenv.NeedNamespaces(t)
	edged := program(t)
	t.Parallel()
	// Each unit has a scratch file, an output that has spilled to disk, and a grandchild.
	topology := testbed.Topology{Nodes: []testbed.Node{{Name: "worker", Config: `offload.slots = 3
commands.stay.run = ['sh', '-c', 'touch "$TMPDIR/x"; head -c 9000000 /dev/zero; sleep 1000 & echo $! >> pids; wait']`}}}
	initiators := []string{"killed", "frozen", "cut"}
	for _, name := range initiators {
		topology.Nodes = append(topology.Nodes, testbed.Node{Name: name, Config: "offload.slots = 0"})
	}
	c, err := testbed.Up(t.Context(), topology, testbed.Options{Backend: testbed.Namespaces, Binary: edged})
	must(t, err)
	defer func() { must(t, c.Close()) }()
	for _, name := range initiators {
		input := filepath.Join(c.Dir(name), "edged.toml")
		if out, err := c.Command(t.Context(), name, "edged", "task", "run", "--detach", "--command", "stay", "--input", input, "--output", t.TempDir()).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	var pids []string
	meshtest.Eventually(t, "all three units run", func() bool {
		text, _ := os.ReadFile(filepath.Join(c.Dir("worker"), "pids"))
		pids = strings.Fields(string(text))
		return len(pids) >= len(initiators)
	})
	if heldForJobs(t.Context(), c, "worker") == "" {
		t.Fatal("the worker holds nothing while it works")
	}

	must(t, c.Kill("killed"))
	must(t, c.Freeze("frozen"))
	must(t, c.Cut("cut"))
	meshtest.Eventually(t, "the worker holds nothing", func() bool { return heldForJobs(t.Context(), c, "worker") == "" })
	for _, pid := range pids {
		meshtest.Eventually(t, "a unit's own child has ended", func() bool {
			_, err := os.Stat(fmt.Sprint("/proc/", pid, "/exe"))
			return err != nil
		})
	}
}
