package offload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/testbed"
)

var (
	wifi    = testbed.Shape{Delay: 20 * time.Millisecond, Rate: 20e6}
	workers = []string{"w1", "w2", "w3"}
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func need(b *testing.B, programs ...string) {
	b.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		testenv.Need(b, program, err)
	}
}

// timed runs a command, and returns how long it took.
func timed(b *testing.B, cmd *exec.Cmd) time.Duration {
	b.Helper()
	var said bytes.Buffer
	cmd.Stderr = &said
	if cmd.Stdout == nil {
		cmd.Stdout = &said
	}
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%v: %v\n%s", cmd.Args, err, &said)
	}
	return time.Since(start)
}

// worker is a node of one slot, whose command "work" is the script.
func worker(name, script string) testbed.Node {
	return testbed.Node{Name: name, Config: fmt.Sprintf("offload.slots = 1\ncommands.work.run = ['sh', '-c', %q]", script)}
}

// staffed is a node "home" that takes no work, and three workers.
func staffed(script string) []testbed.Node {
	nodes := []testbed.Node{{Name: "home", Config: "offload.slots = 0"}}
	for _, name := range workers {
		nodes = append(nodes, worker(name, script))
	}
	return nodes
}

type bed struct {
	*testbed.Cluster
	b *testing.B
}

func up(b *testing.B, link testbed.Shape, nodes []testbed.Node, options testbed.Options) bed {
	return bed{benchtest.Up(b, testbed.Topology{Nodes: nodes, Default: link}, options), b}
}

func (c bed) on(node, program string, args ...string) *exec.Cmd {
	return c.Command(c.b.Context(), node, program, args...)
}

// job times a job at home, from the command's start.
func (c bed) job(input, output string, flags ...string) time.Duration {
	c.b.Helper()
	return timed(c.b, c.on("home", "edged", append([]string{"task", "run", "--input", input, "--output", output}, flags...)...))
}

// noise returns a folder of files that do not compress.
func noise(b *testing.B, count, size int) string {
	dir, random, data := b.TempDir(), rand.NewChaCha8([32]byte{}), make([]byte, size)
	for i := range count {
		_, _ = random.Read(data)
		must(b, os.WriteFile(filepath.Join(dir, fmt.Sprintf("u%06d", i)), data, 0o600))
	}
	return dir
}

// check requires that the output folder has what want makes of each input, and nothing else.
func check(b *testing.B, input, output string, want func(in []byte) []byte) {
	b.Helper()
	inputs, err := os.ReadDir(input)
	must(b, err)
	if outputs, err := os.ReadDir(output); err != nil || len(outputs) != len(inputs) {
		b.Fatalf("%d outputs of %d inputs, %v", len(outputs), len(inputs), err)
	}
	for _, e := range inputs {
		in, err := os.ReadFile(filepath.Join(input, e.Name()))
		must(b, err)
		if out, err := os.ReadFile(filepath.Join(output, e.Name()+".out")); err != nil || !bytes.Equal(out, want(in)) {
			b.Fatalf("the output of %s is wrong: %.40q, %v", e.Name(), out, err)
		}
	}
}

func same(in []byte) []byte { return in }
