// Package runnertest builds WASI modules for tests.
package runnertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// The packages that tests build. The modes of Guest are in its own comment.
const (
	Guest     = "github.com/edged/edged/internal/job/runner/runnertest/guest"
	Thumbnail = "github.com/edged/edged/examples/thumbnail"
)

var (
	mu    sync.Mutex
	built = map[string][]byte{}
)

// Build returns the path of a .wasm file of the main package pkg, which lasts as
// long as the test. A package is compiled once in each process.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	mu.Lock()
	defer mu.Unlock()
	path := filepath.Join(t.TempDir(), filepath.Base(pkg)+".wasm")
	if code, ok := built[pkg]; ok {
		if err := os.WriteFile(path, code, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", path, pkg)
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	code, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	built[pkg] = code
	return path
}
