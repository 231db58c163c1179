package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

func TestAFailedExportLeavesNoFile(t *testing.T) {
	t.Parallel()
	prlimit, err := exec.LookPath("prlimit")
	testenv.Need(t, "prlimit", err)
	n, file := newNode(t, spec{name: "a"}), filepath.Join(t.TempDir(), "cluster.key")
	n.run("init", "--name", "a").ok()
	p := n.command("key export", file)
	p.cmd.Path, p.cmd.Args = prlimit, append([]string{prlimit, "--fsize=10"}, p.cmd.Args...)
	p.start().wait().fails(1, "cannot write the key")
	if _, err := os.Stat(file); err == nil {
		t.Error("part of a key was left")
	}
}
