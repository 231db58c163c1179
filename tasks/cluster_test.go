package tasks

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFault(t testing.TB, err error, kind fault.Kind, texts ...string) {
	t.Helper()
	if err == nil || fault.From(err).Kind != kind || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(err.Error(), s) }) {
		t.Errorf("got %v\nwant exit code %d and %q", err, kind, texts)
	}
}

// member is a node to start, with its edged.toml.
type member struct {
	privacy.Member
	config string
}

func plain(name, config string) member { return member{privacy.Member{Name: name}, config} }

const idle = "offload.slots = 0\n"

// shell declares a command on a node of one slot. Scripts run in the node's folder.
func shell(name, script string) string {
	return fmt.Sprintf("commands.%s.run = ['sh', '-c', '''%s''', 'sh', '{args}']\n", name, script)
}

const oneSlot = "offload.slots = 1\n"

// node is a real node in this process, less its tables and its control socket.
type node struct {
	*Service
	t      *testing.T
	dir    string
	gossip *discovery.Discovery
	audit  *exchange.Audit
	stop   func()
}

func startCluster(t *testing.T, members ...member) []*node {
	t.Helper()
	t.Parallel()
	var identities []privacy.Member
	for _, m := range members {
		identities = append(identities, m.Member)
	}
	var nodes []*node
	for i, m := range meshtest.New(t, identities...) {
		nodes = append(nodes, startNode(t, m, members[i].config))
	}
	return nodes
}

func startNode(t *testing.T, m *mesh.Mesh, text string) *node {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "state"), 0o700))
	found, err := discovery.Start(discovery.Config{Mesh: m, Dir: dir, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	n := &node{t: t, dir: dir, gossip: found, audit: exchange.NewAudit(dir)}
	n.Service, err = Start(m, found, exchange.NewDoor(m, n.audit), dir)
	must(t, err)
	n.stop = sync.OnceFunc(func() {
		m.Close()
		n.Close()
		found.Close()
		n.audit.Close()
	})
	t.Cleanup(n.stop)
	n.configure(text)
	return n
}

func (n *node) name() string { return n.mesh.Self().Name }

func (n *node) scratch() string { return filepath.Join(n.dir, "state", "work") }

func (n *node) configure(text string) {
	n.t.Helper()
	n.touch(config.FileName, text)
	cfg, err := config.Load(filepath.Join(n.dir, config.FileName))
	must(n.t, err)
	n.Configure(cfg.Worker())
}

func (n *node) touch(name, text string) {
	must(n.t, os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o600))
}

// ran returns the units that the node's scripts have noted.
func (n *node) ran() []string {
	text, _ := os.ReadFile(filepath.Join(n.dir, "ran"))
	return strings.Fields(string(text))
}

func (n *node) await(what string, condition func() bool) {
	n.t.Helper()
	meshtest.Eventually(n.t, what, condition)
}

// awaitIdle waits until the node holds nothing for any job.
func (n *node) awaitIdle() {
	n.t.Helper()
	n.await(n.name()+" holds nothing", func() bool {
		left, err := os.ReadDir(n.scratch())
		return n.worker.Idle() && err == nil && len(left) == 0
	})
}

type tree map[string]string

func numbered(count int, content func(i int) string) tree {
	f := tree{}
	for i := range count {
		f[fmt.Sprintf("u%04d", i)] = content(i)
	}
	return f
}

func words(count int) tree {
	return numbered(count, func(i int) string { return fmt.Sprintf("word %d\n", i) })
}

// after returns the outputs that a function makes of the inputs.
func (f tree) after(change func(string) string) tree {
	out := tree{}
	for name, content := range f {
		out[name+".out"] = change(content)
	}
	return out
}

func (f tree) write(t *testing.T, dir string) {
	t.Helper()
	for name, content := range f {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}

// wantIn checks that the folder has these files and nothing else.
func (f tree) wantIn(t *testing.T, dir string) {
	t.Helper()
	got := tree{}
	must(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if name, _ := filepath.Rel(dir, path); err == nil && !e.IsDir() {
			content, err := os.ReadFile(path)
			got[name] = string(content)
			return err
		} else if strings.HasPrefix(name, ".edged") {
			t.Errorf("%s is left", name)
		}
		return err
	}))
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if content, ok := got[name]; !ok || content != f[name] {
			t.Fatalf("%q (there: %v) has %.80q, want %.80q", name, ok, content, f[name])
		}
	}
	if len(got) != len(f) {
		t.Errorf("got the files %q", slices.Sorted(maps.Keys(got)))
	}
}

// newJob returns a job of the stages over a folder of the inputs.
func newJob(t *testing.T, inputs tree, stages ...job.Stage) job.Spec {
	spec := job.Spec{Input: t.TempDir(), Output: filepath.Join(t.TempDir(), "out"), Stages: stages}
	inputs.write(t, spec.Input)
	return spec
}

func (n *node) try(ctx context.Context, req job.Request) (last job.Status, err error) {
	err = n.Run(ctx, req, func(s job.Status) error {
		last = s
		return nil
	})
	return last, err
}

// finish runs a job, and requires that it ends in the state.
func (n *node) finish(req job.Request, state job.State) job.Status {
	n.t.Helper()
	s, err := n.try(n.t.Context(), req)
	if err != nil || s.State != state {
		n.t.Fatalf("got %+v, %v, %v", s, s.Problem, err)
	}
	return s
}

func (n *node) do(spec job.Spec) job.Status {
	n.t.Helper()
	return n.finish(job.Request{Spec: spec}, job.Done)
}

// detach starts a job, and returns a function that gives its status.
func (n *node) detach(spec job.Spec) func() job.Status {
	n.t.Helper()
	id := n.finish(job.Request{Spec: spec, Detach: true}, job.Running).ID
	return func() job.Status {
		all := n.Jobs().Jobs
		return all[slices.IndexFunc(all, func(s job.Status) bool { return s.ID == id })]
	}
}

func (n *node) awaitEnd(status func() job.Status, state job.State) job.Status {
	n.t.Helper()
	n.await("the job stops", func() bool { return status().State != job.Running && n.jobs.running(status().ID) == nil })
	s := status()
	if s.State != state {
		n.t.Fatalf("got %+v, %v", s, s.Problem)
	}
	return s
}

func runsOn(s job.Status, node string) int {
	if i := slices.IndexFunc(s.Nodes, func(n job.Share) bool { return n.Node == node }); i >= 0 {
		return s.Nodes[i].Runs
	}
	return 0
}
