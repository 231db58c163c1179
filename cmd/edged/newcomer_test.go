package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/systemd"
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

func TestItIsPlainHowToStopAndRestart(t *testing.T) {
	t.Parallel()
	help := edged(t, "run", "--help").ok()
	for _, want := range []string{"Ctrl-C", "kill PID", systemd.StopCommand, systemd.RestartCommand} {
		if !strings.Contains(help, want) {
			t.Errorf("the help lacks %q:\n%s", want, help)
		}
	}
	for _, guess := range []string{"start", "stop", "restart"} {
		edged(t, guess).fails(2, "unknown command", "edged run --help")
	}

	a := startCluster(t, spec{name: "a"})[0]
	kill := fmt.Sprint("kill ", a.daemon.cmd.Process.Pid)
	a.daemon.awaitLog(`to_stop="Ctrl-C, or ` + kill + `"`)
	a.run("run").fails(1, "another edged is using", "`"+kill+"`")
	a.stop()

	a.start("NOTIFY_SOCKET=" + filepath.Join(t.TempDir(), "notify"))
	a.daemon.awaitLog(`to_restart="` + systemd.RestartCommand + `"`)
}

func TestStatusSaysThatAnEditNeedsAReload(t *testing.T) {
	t.Parallel()
	a := startCluster(t, spec{name: "a"})[0]
	for _, edit := range []string{"peers = [", "peers = []"} {
		a.configure(edit)
		a.run("status").says("edged.toml has changed", "edged reload")
	}
	a.run("reload").ok()
	if said := a.run("status").stderr; said != "" {
		t.Errorf("after the reload it says %q", said)
	}
}
