package offload

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/edged/edged/testbed"
)

// The work is a wait, so that the workers do not compete for this machine's cores.
func BenchmarkSpeedUp(b *testing.B) {
	const units = 60
	for _, c := range []struct {
		name    string
		seconds []float64
	}{{"equal", []float64{0.3, 0.3, 0.3}}, {"1:2:4", []float64{1.2, 0.6, 0.3}}} {
		b.Run(c.name, func(b *testing.B) {
			nodes, rate := staffed(""), 0.0
			for i, s := range c.seconds {
				nodes[1+i], rate = worker(workers[i], fmt.Sprintf("sleep %g; cat", s)), rate+1/s
			}
			cluster, input := up(b, wifi, nodes, testbed.Options{}), noise(b, units, 1000)
			var took time.Duration
			for b.Loop() {
				output := b.TempDir()
				took += cluster.job(input, output, "--command", "work")
				check(b, input, output, same)
			}
			b.ReportMetric(100*units/rate/(took.Seconds()/float64(b.N)), "%ideal")
		})
	}
}

func digest(in []byte) []byte { return fmt.Appendf(nil, "%x  -\n", sha256.Sum256(in)) }

func BenchmarkLargeInputsAndTrivialWork(b *testing.B) {
	nodes := staffed("sha256sum")
	nodes[0] = worker("home", "sha256sum")
	cluster, input := up(b, testbed.Shape{Delay: 40 * time.Millisecond, Rate: 5e6}, nodes, testbed.Options{}), noise(b, 60, 10e6)
	var offered, kept, loop time.Duration
	for b.Loop() {
		outputs := []string{b.TempDir(), b.TempDir(), b.TempDir()}
		offered += cluster.job(input, outputs[0], "--command", "work")
		kept += cluster.job(input, outputs[1], "--command", "work", "--allow", "home")
		loop += timed(b, exec.Command("sh", "-c", `for f in "$0"/*; do sh -c sha256sum < "$f" > "$1/${f##*/}.out"; done`, input, outputs[2]))
		for _, output := range outputs {
			check(b, input, output, digest)
		}
	}
	b.ReportMetric(offered.Seconds()/float64(b.N), "edged-s")
	b.ReportMetric(offered.Seconds()/kept.Seconds(), "x-kept-home")
	b.ReportMetric(offered.Seconds()/loop.Seconds(), "x-shell-loop")
}
