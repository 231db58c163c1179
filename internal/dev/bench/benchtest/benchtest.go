// Package benchtest brings up clusters of real daemons for benchmarks, and reads their memory.
package benchtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/bench/drive"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/testbed"
)

// Build returns the path of a fresh build of edged.
func Build(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "edged")
	if out, err := exec.Command("go", "build", "-o", binary, "github.com/edged/edged/cmd/edged").CombinedOutput(); err != nil {
		t.Fatalf("cannot build edged: %v\n%s", err, out)
	}
	return binary
}

// Up starts a cluster, of a fresh build and in namespaces unless the options say otherwise, and lets it measure its links.
func Up(t testing.TB, topology testbed.Topology, options testbed.Options) *testbed.Cluster {
	t.Helper()
	if options.Backend == "" {
		testenv.NeedNamespaces(t)
		options.Backend = testbed.Namespaces
	}
	if options.Binary == "" {
		options.Binary = Build(t)
	}
	c, err := testbed.Up(t.Context(), topology, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	Settle(t, c)
	return c
}

// Settle returns once the links carry only gossip.
func Settle(t testing.TB, c *testbed.Cluster) {
	if quiet, err := drive.AwaitQuiet(t.Context(), func() (int64, error) { return Sent(t, c, ""), nil }); err != nil {
		t.Fatal(err)
	} else if !quiet {
		t.Logf("the links are still busy after %v", drive.QuietTimeout)
	}
}

// Sent returns the bytes that have arrived from a node, or from all if the name is empty.
func Sent(t testing.TB, c *testbed.Cluster, node string) (bytes int64) {
	traffic, err := c.Traffic()
	if err != nil {
		t.Fatal(err)
	}
	for _, link := range traffic {
		if node == "" || link.From == node {
			bytes += link.Bytes
		}
	}
	return bytes
}

// Mebibytes returns a field of a process's status, such as VmRSS or VmHWM.
func Mebibytes(t testing.TB, pid int, field string) (mib float64) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err == nil {
		_, value, _ := strings.Cut(string(status), field+":")
		_, err = fmt.Sscan(value, &mib)
	}
	if err != nil {
		t.Fatalf("cannot read %s of process %d: %v", field, pid, err)
	}
	return mib / 1024
}
