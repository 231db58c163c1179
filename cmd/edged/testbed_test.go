package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

// bed runs the testbed's commands with a temporary folder of their own.
type bed struct {
	t         *testing.T
	tmp, file string
}

func newBed(t *testing.T) bed {
	b := bed{t, t.TempDir(), filepath.Join(t.TempDir(), "topology.toml")}
	must(t, os.WriteFile(b.file, []byte(twoNodes), 0o600))
	t.Cleanup(func() { b.run("down").ok() })
	return b
}

const twoNodes = "[nodes.a]\ndisk = '8MiB'\n[nodes.b]\n[links]\na.b = { delay = '2ms', rate = '50Mbit' }\n"

func (b bed) command(args ...string) *process {
	return command(b.t, append([]string{"testbed"}, args...)...).env("TMPDIR=" + b.tmp)
}

func (b bed) run(args ...string) result { return b.command(args...).start().wait() }

func (b bed) shows(text string, args ...string) {
	b.t.Helper()
	if got := b.run(args...).ok(); !strings.Contains(got, text) {
		b.t.Errorf("%v: want %q in\n%s", args, text, got)
	}
}

func (b bed) up(backend string) *process {
	p := b.command("up", b.file, "--backend", backend).start()
	eventually(b.t, "the testbed is up", func() bool { return strings.Contains(p.stderr.String(), "is up") || !p.running() })
	return p
}

func (b bed) leftNothing() {
	b.t.Helper()
	if left, err := os.ReadDir(b.tmp); len(left) > 0 || err != nil {
		b.t.Errorf("left %v: %v", left, err)
	}
}

func TestTestbedCommands(t *testing.T) {
	b := newBed(t)
	b.run("links").fails(4, "no testbed named default", "edged testbed up")
	b.shows("10.77.0.2", "up", b.file, "--detach")
	b.run("up", b.file, "--detach").fails(1, "already up", "--name")
	b.shows("b,alive", "run", "a", "edged", "peers", "--format", "csv")
	b.run("run", "a", "--", "sh", "-c", `echo "$1" >&2; exit 7`, "sh", "$x; y").fails(7, "$x; y")

	b.run("link", "b", "a", "--loss", "1.5%").ok()
	b.run("cut", "a").ok()
	b.shows("a,b,2ms,50Mbit,1.5%,true,", "links", "--format", "csv")
	b.run("heal", "a", "b").ok()
	b.run("kill", "b").ok()
	b.shows("b,stopped", "nodes", "--format", "csv")
	b.run("start", "b").ok()
	b.shows("a,alive", "run", "b", "edged", "peers", "--format", "csv")

	b.run("link", "a", "b", "--rate", "5").fails(2, "not a rate", "5Mbit")
	b.run("link", "a", "b").fails(2, "delay rate loss")
	b.run("kill", "c").fails(2, "no node named", "a, b")
	b.run("freeze", "a").fails(2, "cannot freeze", "namespaces")
	b.run("move", "a", "10.77.0.9").fails(2, "cannot change an address", "namespaces")
	b.run("fill", "a").fails(2, "cannot fill", "namespaces")
	b.run("cutt", "a").fails(2, "Did you mean cut?")
	b.run("nodes", "--name", "../x").fails(2, "not a valid name")
	b.run("down").ok()
	b.leftNothing()
}

func TestTestbedFaultCommands(t *testing.T) {
	testenv.NeedNamespaces(t)
	b := newBed(t)
	b.run("up", b.file, "--backend", "namespaces", "--detach").ok()
	b.run("freeze", "b").ok()
	b.shows("b,frozen", "nodes", "--format", "csv")
	b.run("thaw", "b").ok()
	b.run("move", "b", "10.77.0.99").ok()
	b.shows("b,running,10.77.0.99", "nodes", "--format", "csv")
	b.run("move", "a", "10.77.0.99").fails(2, "b has the address")
	b.run("move", "a", "10.77.0.255").fails(2, "10.77.0.254")
	b.run("move", "a", "barn").fails(2, "not an address")

	write := []string{"run", "a", "sh", "-c", `head -c 5000 /dev/zero > "$EDGED_DIR/x"`}
	b.run("fill", "a").ok()
	b.run(write...).fails(1, "No space left")
	b.run("free", "a").ok()
	b.run(write...).ok()
	b.run("fill", "b").fails(2, "no disk of its own", "disk =")
	b.run("down").ok()
	b.leftNothing()
}

func TestTestbedEndsOnASignal(t *testing.T) {
	for _, backend := range []string{"process", "namespaces"} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGKILL} {
			t.Run(backend+"/"+signal.String(), func(t *testing.T) {
				if backend == "namespaces" {
					testenv.NeedNamespaces(t)
				}
				b := newBed(t)
				up := b.up(backend)
				pid := strings.Split(strings.Fields(b.run("nodes", "--format", "csv").ok())[1], ",")[3]
				if r := up.signal(signal).wait(); signal == syscall.SIGKILL {
					b.run("down").ok()
				} else {
					r.ok()
				}
				b.leftNothing()
				eventually(t, "the daemon has ended", func() bool {
					_, err := os.Stat("/proc/" + pid + "/exe")
					return err != nil
				})
			})
		}
	}
}

func TestTestbedNamesAMissingPrivilege(t *testing.T) {
	testenv.NeedNamespaces(t)
	setpriv, err := exec.LookPath("setpriv")
	testenv.Need(t, "setpriv", err)
	b := newBed(t)
	p := b.command("up", b.file, "--backend", "namespaces", "--detach")
	p.cmd.Path, p.cmd.Args = setpriv, append([]string{"setpriv", "--bounding-set=-sys_admin", "--inh-caps=-all", "--"}, p.cmd.Args...)
	p.start().wait().fails(1, "needs root", "process back end")
	b.leftNothing()
}

func TestTestbedRefusesAFolderOpenToOthers(t *testing.T) {
	b := newBed(t)
	home := filepath.Join(b.tmp, fmt.Sprintf("edged-testbed-%d-open", os.Geteuid()))
	must(t, os.Mkdir(home, 0o700))
	must(t, os.Chmod(home, 0o777))
	b.run("up", b.file, "--name", "open").fails(1, "this user's alone")
	b.run("run", "--name", "open", "a", "true").fails(1, "this user's alone")
}

func TestTestbedComposeOverwritesOnlyItsOwnFile(t *testing.T) {
	b := newBed(t)
	b.run("compose", b.file).ok()
	b.run("compose", b.file).ok()
	b.run("compose", b.file, "--output", b.file).fails(2, "did not write it", "--output")
}
