package offload

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/testbed"
)

// growth runs a job, and reports by how much the initiator's peak RSS exceeds what it had before.
func growth(b *testing.B, script, input string, flags ...string) (output string) {
	nodes := staffed(script)
	for i := range workers {
		nodes[1+i].Config += "\ncommands.copy.run = ['cat']"
	}
	cluster := up(b, testbed.Shape{Delay: 20 * time.Millisecond, Rate: 200e6}, nodes, testbed.Options{})
	pid := cluster.PID("home")
	before := benchtest.Mebibytes(b, pid, "VmRSS")
	for b.Loop() {
		output = b.TempDir()
		cluster.job(input, output, flags...)
	}
	b.ReportMetric(benchtest.Mebibytes(b, pid, "VmHWM")-before, "MiB-added")
	return output
}

func BenchmarkInitiatorMemory(b *testing.B) {
	b.Run("100000units", func(b *testing.B) {
		input := noise(b, 100_000, 20)
		check(b, input, growth(b, "", input, "--command", "copy"), same)
	})
	b.Run("1GB", func(b *testing.B) {
		const rows, width = 10_000_000, 100
		dir := b.TempDir()
		f, err := os.Create(filepath.Join(dir, "big.csv"))
		must(b, err)
		w := bufio.NewWriter(f)
		fmt.Fprintln(w, "id,text")
		for i := range rows {
			fmt.Fprintf(w, "%09d,%*s\n", i, width-11, "x")
		}
		must(b, w.Flush())
		must(b, f.Close())
		file := filepath.Join(dir, "job.toml")
		must(b, os.WriteFile(file, []byte("command = 'work'\nsplit.by = 'csv'\ngather.file = 'counts'"), 0o600))
		counts, err := os.ReadFile(filepath.Join(growth(b, "tail -n +2 | wc -l", f.Name(), "-f", file), "counts"))
		must(b, err)
		total := 0
		for _, count := range strings.Fields(string(counts)) {
			n, _ := strconv.Atoi(count)
			total += n
		}
		if total != rows {
			b.Errorf("the chunks have %d rows", total)
		}
	})
}
