//go:build cgo

package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/dev/testenv"
)

// nobody is the user whom root's tests become, since root may look into any process.
const nobody = 65534

// unprivileged makes a command run as a user who is not root.
func unprivileged(p *process) *process {
	if os.Geteuid() == 0 {
		// The folder of the test's binary is root's alone.
		p.cmd.Path = "/proc/self/exe"
		p.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return p
}

// dumpable goes by the kernel giving root the files of a process that is not.
func (p *process) dumpable() bool {
	info, err := os.Stat(fmt.Sprintf("/proc/%d/environ", p.cmd.Process.Pid))
	must(p.t, err)
	return info.Sys().(*syscall.Stat_t).Uid != 0
}

func TestNoProcessWithKeysOrDataCanBeDumpedAndAllStillWorks(t *testing.T) {
	t.Parallel()
	top, err := os.MkdirTemp("", "edged")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(top)) })
	// So long a path takes the control socket through /proc/self/fd, which a stream's events always are.
	n := &node{t: t, name: "a", dir: filepath.Join(top, strings.Repeat("long", 30))}
	n.configure(httpListener + "commands.score.run = ['sh', '-c', 'cat; until grep 1000 /proc/$$/oom_score_adj; do sleep 0.01; done']\n" + airStream)
	n.write("in/u", "score ")
	if os.Geteuid() == 0 {
		must(t, filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) }))
	}
	run := func(name string, args ...string) string {
		return unprivileged(n.command(name, args...)).start().wait().ok()
	}
	run("init", "--name", "a")
	n.daemon = unprivileged(n.command("run")).start()
	n.awaitReady()

	publish := unprivileged(n.command("publish", "air"))
	events, err := publish.cmd.StdinPipe()
	must(t, err)
	publish.start()
	fmt.Fprintln(events, reading(1, "n", 7))
	eventually(t, "the event is read back", func() bool { return run("query", "--format", "csv", "SELECT pm25 FROM air") == "pm25\n7.0\n" })
	if n.daemon.dumpable() || publish.dumpable() {
		t.Errorf("the daemon is dumpable: %v; the command: %v", n.daemon.dumpable(), publish.dumpable())
	}

	// The daemon can still make a command the first to be killed for memory.
	run("task run", "--command", "score", "--input", filepath.Join(n.dir, "in"), "--output", filepath.Join(n.dir, "out"))
	if got := n.read("out/u.out"); got != "score 1000\n" {
		t.Errorf("the job's output is %q", got)
	}
	metrics, err := io.ReadAll(n.request(n.token(), "GET /metrics", "").Body)
	must(t, err)
	if !strings.Contains(string(metrics), "\nedged_process_open_fds ") {
		t.Errorf("the metrics lack the process's own:\n%s", metrics)
	}
	n.stop()
}

func TestAProgramThatEmbedsANodeStaysDumpable(t *testing.T) {
	testenv.Long(t)
	must(t, copyOf(t, filepath.Join(fixtures, "1")).startUnplugged())
	if dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); err != nil || dumpable != 1 {
		t.Errorf("its setting is %d, %v", dumpable, err)
	}
}
