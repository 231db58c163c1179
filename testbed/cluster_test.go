package testbed

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/cgroup"
	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/sweep"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/engine"
)

var buildDir string

func TestMain(m *testing.M) {
	m.Run()
	os.RemoveAll(buildDir)
}

var build = sync.OnceValue(func() (err error) {
	buildDir, err = os.MkdirTemp("", "edged-build-")
	if err != nil {
		return err
	}
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", buildDir, "../cmd/edged").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

func binary(t *testing.T) string {
	t.Helper()
	must(t, build())
	return filepath.Join(buildDir, "edged")
}

func needSQL(t *testing.T) {
	if !engine.Available {
		t.Skip("this build has no SQL engine")
	}
}

func up(t *testing.T, topology Topology, options Options) *Cluster {
	t.Helper()
	c, err := Up(t.Context(), topology, options)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

// expect runs a command, and checks its exit code and a part of its output.
func expect(t *testing.T, cmd *exec.Cmd, code int, text string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), text) {
		t.Fatalf("%v: want exit %d and %q, got %v:\n%s", cmd.Args, code, text, err, out)
	}
}

func link(t *testing.T, c *Cluster, from, to string) Traffic {
	t.Helper()
	all, err := c.Traffic()
	must(t, err)
	for _, l := range all {
		if l.From == from && l.To == to {
			return l
		}
	}
	t.Fatalf("no link from %s to %s in %+v", from, to, all)
	return Traffic{}
}

// trio has names that mean something to YAML, to Compose, to a shell or to a glob.
func trio(t *testing.T) Topology {
	dir := filepath.Join(t.TempDir(), `a $HOME #'[é]`)
	write(t, dir, "one.csv", "n\n1\n2\n")
	write(t, dir, "more/two.csv", "n\n40\n${NA}\n")
	return Topology{
		Dir: dir, Default: Shape{Delay: 4 * time.Millisecond, Rate: 50e6},
		Links: []Link{{"no", "1.0", Shape{Delay: 10 * time.Millisecond, Rate: 20e6}}},
		Nodes: []Node{
			{Name: "no", Level: 2, Tags: []string{"desk"}},
			{Name: "1.0", Config: `tables."é t".path = "one.csv"`},
			{Name: "links", Level: 1, Config: `tables."é t" = { path = "more/*.csv", nulls = ["${NA}"] }`},
		},
	}
}

func TestEveryBackend(t *testing.T) {
	testenv.Long(t)
	for backend, need := range map[Backend]func(testing.TB){
		InProcess:  func(testing.TB) {},
		Namespaces: testenv.NeedNamespaces,
		Compose:    func(t testing.TB) { testenv.NeedCompose(t) },
	} {
		t.Run(string(backend), func(t *testing.T) {
			needSQL(t)
			need(t)
			edged := binary(t)
			t.Parallel()
			dir := filepath.Join(t.TempDir(), "bed")
			c := up(t, trio(t), Options{Backend: backend, Binary: edged, Dir: dir})
			story(t, c)

			pid := c.PID("no")
			must(t, c.Close())
			if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the folder is left: %v", err)
			}
			if _, err := os.Stat(fmt.Sprint("/proc/", pid)); pid == 0 || backend != InProcess && err == nil {
				t.Errorf("the daemon with PID %d is left", pid)
			}
			wantError(t, c.Start(t.Context()), "is down")
		})
	}
}

func story(t *testing.T, c *Cluster) {
	ask := func(node string) *exec.Cmd {
		return c.Command(t.Context(), node, "edged", "query", "--format", "csv", `SELECT sum(n) AS s FROM "é t"`)
	}
	expect(t, ask("no"), 0, "s\n43\n")
	expect(t, ask("1.0"), 3, "refused")
	if l := link(t, c, "1.0", "no"); l.Bytes == 0 || l.Shape != (Shape{Delay: 10 * time.Millisecond, Rate: 20e6}) {
		t.Errorf("got %+v", l)
	}

	slower := Shape{Delay: 12500 * time.Microsecond, Rate: 9.5e6}
	must(t, c.SetLink("links", "no", slower))
	must(t, c.Cut("links"))
	expect(t, ask("no"), 4, "links")
	if l := link(t, c, "no", "links"); !l.Cut || l.Dropped == 0 || l.Shape != slower || link(t, c, "no", "1.0").Cut {
		t.Errorf("got %+v", l)
	}
	must(t, c.Heal("links"))
	must(t, c.Start(t.Context()))
	expect(t, ask("no"), 0, "s\n43\n")

	if c.backend != InProcess {
		must(t, c.Freeze("1.0"))
		expect(t, ask("no"), 4, "1.0")
		must(t, c.Thaw("1.0"))
		must(t, c.Start(t.Context()))
		expect(t, ask("no"), 0, "s\n43\n")
		must(t, c.Freeze("1.0")) // and killed as it is
	}
	for _, end := range []func(...string) error{c.Kill, c.Stop} {
		must(t, end("1.0"))
		if pid := c.PID("1.0"); pid != 0 {
			t.Errorf("it still has PID %d", pid)
		}
		expect(t, ask("no"), 4, "1.0")
		must(t, c.Start(t.Context(), "1.0"))
		expect(t, ask("no"), 0, "s\n43\n")
	}
}

func TestANodeReturnsAtTheAddressOfAnother(t *testing.T) {
	testenv.Long(t)
	needSQL(t)
	testenv.NeedNamespaces(t)
	edged := binary(t)
	t.Parallel()
	c := up(t, trio(t), Options{Backend: Namespaces, Binary: edged})
	must(t, c.Kill("1.0", "links"))
	inherited := c.Addr("1.0")
	must(t, c.Move("1.0", netip.MustParseAddr("10.77.0.200")))
	must(t, c.Move("links", inherited))
	expect(t, c.Command(t.Context(), "1.0", "cat", "/proc/net/fib_trie"), 0, "10.77.0.200")
	must(t, c.Start(t.Context()))
	expect(t, c.Command(t.Context(), "no", "edged", "query", "--format", "csv", `SELECT _node, sum(n) FROM "é t" GROUP BY ALL ORDER BY ALL`), 0, "1.0,3\nlinks,40\n")
}

func TestWrongUse(t *testing.T) {
	two := Topology{Nodes: []Node{{Name: "a"}, {Name: "b"}}}
	c := up(t, two, Options{NoDaemons: true})
	wantError(t, c.Cut("c"), `no node named "c"`, "a, b")
	wantError(t, c.Kill("a", "c"), `no node named "c"`)
	wantError(t, c.Command(t.Context(), "c", "true").Run(), `no node named "c"`)
	wantError(t, c.SetLink("a", "a", Shape{}), "no link to itself")
	wantError(t, c.SetLink("a", "b", Shape{Loss: 2}), "loss is out of range")
	wantError(t, c.Reload("a"), "a: its daemon is not running")

	// A folder that was there already is not the testbed's to remove.
	kept := write(t, t.TempDir(), "kept", "")
	_, err := Up(t.Context(), two, Options{Dir: filepath.Dir(kept)})
	wantError(t, err, "exists")
	_, err = os.Stat(kept)
	must(t, err)

	two.Nodes[1].Config = "mdns = true"
	dir := filepath.Join(t.TempDir(), "bed")
	_, err = Up(t.Context(), two, Options{Dir: dir})
	wantError(t, err, "the config of b sets mdns")
	if _, err := os.Stat(dir); err == nil {
		t.Error("a failed start left its folder")
	}
}

func TestAMissingProgramNamesAnotherBackend(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for backend, missing := range map[Backend]string{Namespaces: "nsenter", Compose: "Docker"} {
		_, err := Up(t.Context(), Topology{Nodes: []Node{{Name: "a"}}}, Options{Backend: backend, Binary: "/bin/sh"})
		wantError(t, err, "needs "+missing, "use the", "process back end")
	}
}

func TestADaemonThatEndsIsQuoted(t *testing.T) {
	testenv.NeedNamespaces(t)
	c := up(t, Topology{Nodes: []Node{{Name: "a"}}}, Options{Backend: Namespaces, Binary: binary(t), NoDaemons: true})
	write(t, c.Dir("a"), "edged.toml", "colour = 1")
	wantError(t, c.Start(t.Context()), "a: its daemon ended (exit status 2)", "colour is an unknown key")
}

func TestAHostRunsAnyProgramUnderItsCaps(t *testing.T) {
	testenv.NeedNamespaces(t)
	probe, err := cgroup.New(fmt.Sprint("edged-probe-", os.Getpid()), 1, 64<<20)
	testenv.Need(t, "control groups", errors.Join(err, probe.Remove()))
	c := up(t, Topology{Nodes: []Node{{Name: "a", CPUs: 0.5, Memory: 32 << 20}, {Name: "b"}}}, Options{Backend: Namespaces, NoDaemons: true})

	expect(t, c.Command(t.Context(), "b", "cat", "/proc/net/fib_trie"), 0, c.Addr("b").String())
	expect(t, c.Command(t.Context(), "a", "printf", "[%s]", "--", "$HOME; x"), 0, "[--][$HOME; x]")
	greedy := []string{"if=/dev/zero", "of=/dev/null", "bs=64M", "count=1"}
	expect(t, c.Command(t.Context(), "b", "dd", greedy...), 0, "")
	expect(t, c.Command(t.Context(), "a", "dd", greedy...), -1, "")

	// Like a database server, this leaves the process and the session that started it.
	orphan := c.Command(t.Context(), "a", "setsid", "--fork", "sh", "-c", "echo started; exec tail -f /dev/null")
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	orphan.Stdout = w
	must(t, errors.Join(orphan.Run(), w.Close(), r.SetDeadline(time.Now().Add(time.Minute))))
	lines := bufio.NewScanner(r)
	if !lines.Scan() {
		t.Fatal("it did not start")
	}
	caps := manifest(t, c).Groups[0]
	must(t, c.Close())
	if lines.Scan() || lines.Err() != nil {
		t.Errorf("it outlived its host: %v", lines.Err())
	}
	for _, dir := range caps {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s is left", dir)
		}
	}
}

func TestTheImageTakesOtherPrograms(t *testing.T) {
	testenv.Long(t)
	testenv.NeedCompose(t)
	edged := binary(t)
	t.Parallel()
	c := up(t, Topology{Nodes: []Node{{Name: "a"}}}, Options{Backend: Compose, Binary: edged, Programs: []string{"sort"}})
	sort := c.Command(t.Context(), "a", "sort")
	sort.Stdin = strings.NewReader("b\na\n")
	expect(t, sort, 0, "a\nb\n")

	project := manifest(t, c).Project.Name
	must(t, c.Close())
	for _, list := range [][]string{{"ps", "--all"}, {"volume", "ls"}, {"network", "ls"}, {"images"}} {
		if out, err := docker.Run(nil, list...); err != nil || strings.Contains(out, project) {
			t.Errorf("%s is left: %v\n%s", project, err, out)
		}
	}
}

// manifest returns what the cluster has made outside its process.
func manifest(t *testing.T, c *Cluster) sweep.Manifest {
	t.Helper()
	made, err := sweep.Read(c.folders.Root)
	must(t, err)
	return made
}
