package dist

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/dist/disttest"
	"github.com/edged/edged/internal/dev/testenv"
)

// testTimeout is a wait that only a fault can explain.
const testTimeout = 3 * time.Minute

// board is a clean Debian 12 root, run in namespaces of its own with no way out.
type board struct {
	t    *testing.T
	root string
	// leader is its first process, while it is on.
	leader string
}

func newBoard(t *testing.T) *board {
	if os.Geteuid() != 0 {
		testenv.Need(t, "root", errors.New("this user is not"))
	}
	for _, program := range []string{"debootstrap", "apt-get", "systemd-nspawn", "nsenter", "unshare", "ip"} {
		disttest.Program(t, program)
	}
	// Whichever mirror this machine's apt uses.
	mirrors := strings.Fields(host(t, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"))
	if len(mirrors) == 0 {
		testenv.Need(t, "a Debian mirror", errors.New("apt knows none"))
	}
	b := &board{t: t, root: filepath.Join(t.TempDir(), "board")}
	host(t, "debootstrap", "--variant=minbase", "--include=systemd", "bookworm", b.root, mirrors[0])
	return b
}

// host runs a program on this machine.
func host(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// on runs steps while the board is on, with init as its first process.
func (b *board) on(steps func(), init ...string) {
	// The container gets control groups and a /run of its own, so that it leaves nothing here.
	script := "mount -t tmpfs tmpfs /run"
	for _, group := range b.newGroups() {
		defer removeGroup(b.t, group)
		script += " && echo $$ > " + group + "/cgroup.procs"
	}
	cmd := exec.Command("unshare", slices.Concat([]string{"--mount", "sh", "-c", script + ` && exec "$@"`, "sh",
		"systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--private-network", "--link-journal=no", "--console=pipe",
		"--kill-signal=SIGKILL", "--directory", b.root}, init)...)
	var log strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	must(b.t, cmd.Start())
	defer func() {
		if b.t.Failed() {
			journal, _ := b.try("journalctl --unit edged --lines 60")
			defer func() { b.t.Logf("the container said:\n%s\nits journal:\n%s", &log, journal) }()
		}
		_ = cmd.Process.Signal(syscall.SIGTERM) // which is a power cut
		_ = cmd.Wait()
	}()
	b.await("the container has started", func() bool {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", cmd.Process.Pid))
		b.leader = strings.TrimSpace(string(children))
		name, _ := os.ReadFile("/proc/" + b.leader + "/comm")
		return strings.TrimSpace(string(name)) == filepath.Base(init[0])
	})
	steps()
}

// booted runs steps under a real systemd, on a network that reaches nothing.
func (b *board) booted(steps func()) {
	b.on(func() {
		for _, args := range []string{"link add lan type veth peer name unplugged", "addr add 192.0.2.1/24 dev lan", "link set lan up", "link set unplugged up"} {
			host(b.t, "nsenter", append([]string{"--target", b.leader, "--net", "ip"}, strings.Fields(args)...)...)
		}
		b.until("systemctl is-active multi-user.target")
		steps()
	}, "/lib/systemd/systemd")
}

// newGroups makes a control group in each hierarchy that systemd tracks processes in.
func (b *board) newGroups() (groups []string) {
	// One name for all, since systemd copies its path from one hierarchy to the other.
	name := "edged-board-" + rand.Text()
	text, err := os.ReadFile("/proc/self/cgroup")
	must(b.t, err)
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for _, mount := range map[string][]string{"": {"unified", ""}, "name=systemd": {"systemd"}}[fields[1]] {
			own := filepath.Join("/sys/fs/cgroup", mount, fields[2])
			if _, err := os.Stat(filepath.Join(own, "cgroup.procs")); err == nil {
				testenv.Need(b.t, "control groups", os.Mkdir(filepath.Join(own, name), 0o755))
				groups = append(groups, filepath.Join(own, name))
			}
		}
	}
	return groups
}

func removeGroup(t *testing.T, group string) {
	var folders []string
	err := filepath.WalkDir(group, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			folders = append(folders, path)
		}
		return err
	})
	for _, folder := range slices.Backward(folders) {
		err = errors.Join(err, os.Remove(folder))
	}
	if err != nil {
		t.Error(err)
	}
}

// try runs shell commands on the board as root.
func (b *board) try(script string) (string, error) {
	cmd := exec.Command("nsenter", "--target", b.leader, "--mount", "--uts", "--ipc", "--net", "--pid", "--root", "--wd",
		"timeout", fmt.Sprint(testTimeout.Seconds()), "sh", "-ec", script)
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// sh requires success, and each of the texts in what was printed.
func (b *board) sh(script string, texts ...string) string {
	b.t.Helper()
	return b.expect(true, script, texts)
}

// fails is sh for commands that must fail.
func (b *board) fails(script string, texts ...string) {
	b.t.Helper()
	b.expect(false, script, texts)
}

func (b *board) expect(success bool, script string, texts []string) string {
	b.t.Helper()
	out, err := b.try(script)
	if (err == nil) != success || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(out, text) }) {
		b.t.Fatalf("%s\nwant success=%t and %q, got %v and:\n%s", script, success, texts, err, out)
	}
	return out
}

// until runs commands until they succeed.
func (b *board) until(script string) {
	b.t.Helper()
	b.await(script, func() bool {
		_, err := b.try(script)
		return err == nil
	})
}

func (b *board) await(what string, condition func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(testTimeout); !condition(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for: %s", what)
		}
	}
}

// write makes a file on the board, which all may read.
func (b *board) write(path, content string) {
	b.t.Helper()
	must(b.t, os.WriteFile(filepath.Join(b.root, path), []byte(content), 0o644))
}

func (b *board) copyIn(source, path string) {
	b.t.Helper()
	host(b.t, "install", "-m", "755", source, filepath.Join(b.root, path))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
