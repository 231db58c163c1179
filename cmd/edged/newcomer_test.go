package main

import (
	"strings"
	"testing"
)

func TestTheVersionFlagIsTheCommand(t *testing.T) {
	if flag, command := edged(t, "--version").ok(), edged(t, "version").ok(); flag != command {
		t.Errorf("--version prints %q, and version %q", flag, command)
	}
}

func TestCommandsBeforeInitSayToInitOrJoin(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"status"}, {"peers"}, {"tables"}, {"reload"}, {"audit"}, {"token"}, {"query"}, {"query", "SELECT 1"}, {"explain", "SELECT 1"}, {"invite", "--name", "b"},
		{"member", "list"}, {"task", "list"}, {"watch", "list"}, {"watch", "FROM s [NOW]"}, {"publish", "s"}, {"key", "export"}, {"tls"}, {"run"},
	} {
		p := command(t, args...)
		p.cmd.Stdin = strings.NewReader("SELECT 1;\n")
		r := p.start().wait()
		r.says("holds no member of a cluster", "`edged init --name NAME`", "`edged join TOKEN`")
		if r.code == 0 || strings.Contains(r.stderr, "edged run") {
			t.Errorf("edged %q exited %d:\n%s", args, r.code, r.stderr)
		}
	}
}
