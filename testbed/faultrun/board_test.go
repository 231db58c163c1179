package faultrun

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job/runner/runnertest"
	"github.com/edged/edged/testbed"
)

// BenchmarkModulesBesideQueries has a node of 512 MiB and four slots compile a module
// and run units that take nearly all that they may, while its queries spill.
func BenchmarkModulesBesideQueries(b *testing.B) {
	testenv.NeedNamespaces(b)
	module, input := runnertest.Build(b, runnertest.Guest), b.TempDir()
	for unit := range 40 {
		must(b, os.WriteFile(filepath.Join(input, fmt.Sprint(unit)), nil, 0o600))
	}
	board := testbed.Topology{Nodes: []testbed.Node{{Name: "board", Memory: 512 << 20, Config: "offload.slots = 4"}}}
	c, err := testbed.Up(b.Context(), board, testbed.Options{Backend: testbed.Namespaces, Binary: program(b)})
	must(b, err)
	defer func() { must(b, c.Close()) }()
	edged := func(args ...string) {
		if out, err := c.Command(b.Context(), "board", "edged", args...).CombinedOutput(); err != nil {
			b.Errorf("%v: %s", err, out)
		}
	}
	const hungry = "SELECT count(*) FROM (SELECT md5(range::VARCHAR) FROM range(5000000) GROUP BY ALL)"
	for b.Loop() {
		edged("query", hungry)
		done := make(chan struct{}, 1)
		go func() {
			edged("task", "run", "--wasm", module, "--input", input, "--output", b.TempDir(), "--", "alloc", "110")
			done <- struct{}{}
		}()
		for len(done) == 0 && !b.Failed() {
			edged("query", hungry)
		}
		<-done
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.PID("board")))
	must(b, err)
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	must(b, err)
	b.ReportMetric(peak/1024, "peak-MiB")
}
