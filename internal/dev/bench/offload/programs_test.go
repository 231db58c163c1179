package offload

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job/runner/runnertest"
	"github.com/edged/edged/testbed"
)

func logText(r *rand.Rand) (text []byte) {
	for i := 0; len(text) < 500e3; i++ {
		text = fmt.Appendf(text, "%d,sensor-%d,%.2f,%.1f\n", 1700000000+i, r.IntN(40), 20+r.NormFloat64(), 60*r.Float64())
	}
	return text
}

func photograph(r *rand.Rand) []byte {
	picture := image.NewYCbCr(image.Rect(0, 0, 1600, 1200), image.YCbCrSubsampleRatio420)
	for _, plane := range [][]byte{picture.Y, picture.Cb, picture.Cr} {
		for i, shade := 0, r.IntN(100); i < len(plane); i++ {
			plane[i] = byte(shade + i%800/8 + r.IntN(12))
		}
	}
	var file bytes.Buffer
	_ = jpeg.Encode(&file, picture, nil) // a buffer takes every write
	return file.Bytes()
}

// Four nodes with a third of a core each leave this machine's two enough for the links.
func BenchmarkRealPrograms(b *testing.B) {
	need(b, "xz", "tar")
	testenv.NeedCompose(b)
	var nodes []testbed.Node
	for _, name := range append([]string{"home"}, workers...) {
		nodes = append(nodes, testbed.Node{Name: name, CPUs: 1.0 / 3, Memory: 512 << 20, Config: "offload.slots = 1\ncommands.xz.run = ['xz', '-6']"})
	}
	cluster := up(b, wifi, nodes, testbed.Options{Backend: testbed.Compose, Programs: []string{"xz", "tar"}})
	native := filepath.Join(b.TempDir(), "thumbnail")
	timed(b, exec.Command("go", "build", "-o", native, runnertest.Thumbnail))
	module := runnertest.Build(b, runnertest.Thumbnail)
	// pass moves a folder's files between this machine and the container of home.
	pass := func(from, to *exec.Cmd) {
		var archive bytes.Buffer
		from.Stdout, to.Stdin = &archive, &archive
		timed(b, from)
		timed(b, to)
	}
	pass(exec.Command("tar", "-c", "-C", filepath.Dir(module), "."), cluster.on("home", "tar", "-x", "-C", "/tmp"))

	for _, c := range []struct {
		name  string
		make  func(*rand.Rand) []byte
		flags []string
		local []string
	}{
		{"xz", logText, []string{"--command", "xz"}, []string{"xz", "-6"}},
		{"thumbnail", photograph, []string{"--wasm", "/tmp/" + filepath.Base(module)}, []string{native}},
	} {
		b.Run(c.name, func(b *testing.B) {
			cluster.b = b
			input, r := filepath.Join(b.TempDir(), c.name), rand.New(rand.NewPCG(1, 2))
			must(b, os.Mkdir(input, 0o700))
			for i := range 48 {
				must(b, os.WriteFile(filepath.Join(input, fmt.Sprint(i)), c.make(r), 0o600))
			}
			pass(exec.Command("tar", "-c", "-C", filepath.Dir(input), "."), cluster.on("home", "tar", "-x", "-C", "/tmp"))
			run := func(flags ...string) time.Duration {
				output, copied := fmt.Sprint("/tmp/out", rand.Uint64()), b.TempDir()
				took := cluster.job("/tmp/"+c.name, output, append(flags, c.flags...)...)
				pass(cluster.on("home", "tar", "-c", "-C", output, "."), exec.Command("tar", "-x", "-C", copied))
				check(b, input, copied, func(in []byte) []byte {
					local := exec.Command(c.local[0], c.local[1:]...)
					local.Stdin = bytes.NewReader(in)
					out, err := local.Output()
					must(b, err)
					return out
				})
				return took
			}
			// The first run sends and compiles the module.
			first := run()
			var alone, together time.Duration
			for b.Loop() {
				alone, together = alone+run("--allow", "home"), together+run()
			}
			b.ReportMetric(first.Seconds(), "first-s")
			b.ReportMetric(alone.Seconds()/float64(b.N), "alone-s")
			b.ReportMetric(together.Seconds()/float64(b.N), "together-s")
			b.ReportMetric(alone.Seconds()/together.Seconds(), "speed-up")
		})
	}
}
