// Package disttest gives tests the files of a release that was built beforehand.
package disttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

// File returns the release's one file whose name ends so.
func File(t testing.TB, ending string) string {
	t.Helper()
	dir := os.Getenv("EDGED_DIST")
	matches, err := filepath.Glob(filepath.Join(dir, "*"+ending))
	if !filepath.IsAbs(dir) || len(matches) != 1 {
		err = fmt.Errorf("%q is not an absolute path with one *%s in it", dir, ending)
	}
	testenv.Need(t, "a release in EDGED_DIST", err)
	return matches[0]
}

// Binary unpacks a target's tarball, and returns the program in it.
func Binary(t testing.TB, target string) string {
	t.Helper()
	dir := t.TempDir()
	if out, err := exec.Command("tar", "-xzf", File(t, "_linux_"+target+".tar.gz"), "--strip-components=1", "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "edged")
}

// Program returns the path of a program that the test cannot do without.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	testenv.Need(t, name, err)
	return path
}
