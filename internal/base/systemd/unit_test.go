package systemd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBothInstallsHaveOneUnit(t *testing.T) {
	local, err := Local(DefaultDir + "/")
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.ReplaceAll(local.Unit(), LocalProgram, PackagedProgram); got != Packaged.Unit() || got == local.Unit() {
		t.Errorf("the units differ in more, or less, than the program:\n%s", got)
	}
}

func TestAFolderCannotBeSyntax(t *testing.T) {
	for _, dir := range []string{"/", "/srv/a b", "/srv/a\nUser=root", "/srv/%h", "/srv/$HOME", "/srv/a;b", "/srv/a\\", "/srv/'a'", "/srv/*", "/tmp", "/var/tmp/edged", "/srv/../tmp/x"} {
		if _, err := Local(dir); err == nil {
			t.Errorf("%q was accepted", dir)
		}
	}
	if s, err := Local("/tmpfs/./node-1.a"); err != nil || s.Dir() != "/tmpfs/node-1.a" {
		t.Errorf("got %v, %v", s, err)
	}
}

func TestPlaceLeavesOnlyTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "edged")
	for _, text := range []string{"the older", "newer"} {
		if err := place(path, strings.NewReader(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	entries, _ := os.ReadDir(filepath.Dir(path))
	text, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); len(entries) != 1 || string(text) != "newer" || info.Mode() != 0o755 {
		t.Errorf("got %v, %q and mode %v", entries, text, info.Mode())
	}
}
