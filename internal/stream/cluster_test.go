//go:build cgo

package stream

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	stored "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/privacy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is a real node in this process, less its control socket.
type node struct {
	*Service
	t         testing.TB
	discovery *discovery.Discovery
	tables    *tables.Set
	shards    *shards.Local
	audit     *exchange.Audit
	// offering orders the offers.
	inventory *inventory.Inventory
}

type cluster []*node

func newCluster(t testing.TB, members ...privacy.Member) (c cluster) {
	for _, m := range meshtest.New(t, members...) {
		c = append(c, startNode(t, m))
	}
	c.settle()
	return c
}

func plain(names ...string) (members []privacy.Member) {
	for _, name := range names {
		members = append(members, privacy.Member{Name: name})
	}
	return members
}

func startNode(t testing.TB, m *mesh.Mesh) *node {
	n, dir := &node{t: t}, t.TempDir()
	cfg := Config{Mesh: m, Folder: stored.Folder(dir), Memory: 256e6, Log: slog.New(slog.DiscardHandler)}
	var err error
	n.discovery, err = discovery.Start(discovery.Config{Mesh: m, Dir: dir, Log: cfg.Log})
	must(t, err)
	n.inventory = inventory.New(m, n.discovery, func() inventory.Own {
		return inventory.Own{Offer: discovery.Offer{SQL: true, CPUs: 1, Speed: cfg.Engine.Speed}, Shards: n.shards.Shards(), Configured: true}
	})
	offer := func() { _ = n.inventory.Publish() } // it fails once the node is closed
	cfg.Streams = ingest.New(ingest.Options{Dir: cfg.Folder.Path("streams"), Log: cfg.Log, Changed: offer})
	cfg.Engine, err = engine.Open(engine.Options{Scratch: filepath.Join(dir, "scratch"), Memory: cfg.Memory, Log: cfg.Log})
	must(t, err)
	n.tables = tables.Start(tables.Options{Engine: cfg.Engine, Log: cfg.Log, Changed: offer})
	n.shards = shards.NewLocal(n.tables, cfg.Streams, cfg.Engine.Spool)
	n.audit = exchange.NewAudit(dir)
	cfg.Door, cfg.Snapshot = exchange.NewDoor(m, n.audit), n.discovery.Snapshot
	querySite := site.Start(site.Config{Mesh: m, Cluster: n.discovery, Engine: cfg.Engine, Shards: n.shards, Door: cfg.Door, Inventory: n.inventory})
	cfg.Queries = coordinator.Start(coordinator.Config{
		Mesh: m, Cluster: n.discovery, Engine: cfg.Engine, Door: cfg.Door, Inventory: n.inventory, Site: querySite, WhyBroken: n.shards.Why, Unparsed: RejectContinuous,
	})
	n.Service, err = Start(cfg)
	must(t, err)
	must(t, n.inventory.Change(func() {}))
	t.Cleanup(func() {
		n.Close()
		m.Close()
		cfg.Queries.Close()
		querySite.Close()
		cfg.Streams.Close()
		n.discovery.Close()
		n.tables.Close()
		cfg.Engine.Close()
		n.audit.Close()
	})
	return n
}

func (n *node) write(name, text string) {
	must(n.t, os.WriteFile(filepath.Join(string(n.Folder), name), []byte(text), 0o600))
}

// configure replaces the node's edged.toml, and reloads it.
func (n *node) configure(text string) {
	n.t.Helper()
	cfg, err := config.Parse(filepath.Join(string(n.Folder), config.FileName), []byte(text))
	must(n.t, err)
	apply, err := n.tables.Prepare(n.t.Context(), cfg.Tables, cfg, n.Mesh.Self())
	must(n.t, err)
	apply()
	n.Streams.Configure(cfg.Streams, n.Mesh.Self())
	n.tables.Recheck(n.t.Context())
	must(n.t, n.inventory.Publish())
}

// settle waits until every node has every other's latest offer.
func (c cluster) settle() {
	meshtest.Eventually(c[0].t, "the nodes agree", func() bool {
		for _, a := range c {
			for _, b := range c {
				own, _ := b.Snapshot().Node(b.name())
				if seen, _ := a.Snapshot().Node(b.name()); !seen.Alive || seen.Stale || string(seen.Offer.Catalog) != string(own.Offer.Catalog) {
					return false
				}
			}
		}
		return true
	})
}

// publish stores events as one batch.
func (n *node) publish(stream string, events ...string) {
	n.t.Helper()
	var batch [][]byte
	for _, e := range events {
		batch = append(batch, []byte(e))
	}
	must(n.t, n.Streams.Get(stream).Append(n.t.Context(), batch, "test", ingest.Tag{}))
}

// ask answers a one-off query as flat prints it.
func (n *node) ask(sql string) string {
	n.t.Helper()
	result, err := n.Queries.Query(n.t.Context(), query.Request{SQL: sql})
	must(n.t, err)
	defer result.Close()
	var rows []string
	must(n.t, result.Each(func(row []*string) error { rows = append(rows, flat(row)); return nil }))
	return strings.Join(rows, "|")
}

// flat prints a row as "a,NULL".
func flat(row cql.Row) string {
	var a oracle.Answer
	a.Add(row)
	return strings.ReplaceAll(strings.Join(a.Rows[0], ","), oracle.Null, "NULL")
}

// watcher is a sink that keeps all that it is given.
type watcher struct {
	t    testing.TB
	stop func()

	mu       sync.Mutex
	results  []result
	warnings []string
	at       standpoint
	single   bool
	err      error
}

func (*watcher) admit([]catalog.Column, exchange.Provenance) error { return nil }
func (*watcher) stalled(string)                                    {}

func (w *watcher) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *watcher) put(_ context.Context, results []result, _ exchange.Provenance) error {
	w.locked(func() { w.results = append(w.results, results...) })
	return nil
}

func (w *watcher) warn(warning string) { w.locked(func() { w.warnings = append(w.warnings, warning) }) }

func (w *watcher) rest(r *runner, o outlook) error {
	w.locked(func() {
		if w.single = !r.failed.IsZero(); r.resting && !o.worth {
			w.at = r.standpoint
			w.at.Frontier = o.target
		}
	})
	return nil
}

// watch starts a query over the retained events and those to come.
func (n *node) watch(t testing.TB, sql string, adjust ...func(*runner)) *watcher {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	w := &watcher{t: t, at: standpoint{Frontier: cql.Dawn}}
	r := n.newRunner(Request{SQL: sql, FromStart: true}, w)
	if err := r.begin(ctx); err != nil {
		cancel()
		r.close()
		t.Fatalf("%s\n%v", sql, err)
	}
	for _, f := range adjust {
		f(r)
	}
	var running sync.WaitGroup
	running.Go(func() {
		defer r.close()
		err := r.run(ctx)
		w.locked(func() { w.err = err })
	})
	w.stop = func() { cancel(); running.Wait() }
	t.Cleanup(w.stop)
	return w
}

func (w *watcher) await(what string, condition func() bool) {
	w.t.Helper()
	meshtest.Eventually(w.t, what, func() (met bool) {
		w.locked(func() {
			if met = condition(); !met && w.err != nil {
				w.t.Fatalf("before %s: %v", what, w.err)
			}
		})
		return met
	})
}

// upTo waits until no more can come before a time, and returns the rows so far.
func (w *watcher) upTo(frontier time.Time) (rows string) {
	w.t.Helper()
	w.await("the frontier is reached", func() bool { return w.at.Frontier >= frontier.UnixMicro() })
	return w.rows()
}

func (w *watcher) rows() string {
	var rows []string
	w.locked(func() {
		for _, r := range w.results {
			rows = append(rows, flat(r.row))
		}
	})
	return strings.Join(rows, "|")
}

// gives waits for as many rows as are wanted, and checks them.
func (w *watcher) gives(want string) {
	w.t.Helper()
	w.await("it gives "+want, func() bool { return len(w.results) > strings.Count(want, "|") })
	if got := w.rows(); got != want {
		w.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func (w *watcher) warns(text string) {
	w.t.Helper()
	w.await("it warns of "+text, func() bool {
		return slices.ContainsFunc(w.warnings, func(s string) bool { return strings.Contains(s, text) })
	})
}

func (w *watcher) fails(kind fault.Kind, texts ...string) {
	w.t.Helper()
	w.await("it fails", func() bool { return w.err != nil })
	wantFault(w.t, w.err, kind, texts...)
}

func wantFault(t testing.TB, err error, kind fault.Kind, texts ...string) {
	t.Helper()
	if err == nil || fault.From(err).Kind != kind || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(err.Error(), s) }) {
		t.Errorf("got %v\nwant exit code %d and %q", err, kind, texts)
	}
}

// refuses checks that a query cannot begin.
func (n *node) refuses(sql string, kind fault.Kind, texts ...string) {
	n.t.Helper()
	r := n.newRunner(Request{SQL: sql}, &watcher{})
	defer r.close()
	wantFault(n.t, r.begin(n.t.Context()), kind, texts...)
}

// section declares a stream of times, keys and values.
func section(name string, settings ...string) string {
	return fmt.Sprintf("[streams.%s]\ntime = 'ts'\nschema = { ts = 'TIMESTAMP', k = 'VARCHAR', v = 'INTEGER' }\n%s\n", name, strings.Join(settings, "\n"))
}

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func second(s int) time.Time { return epoch.Add(time.Duration(s) * time.Second) }

func eventAt(ts time.Time, k string, v int) string {
	return fmt.Sprintf(`{"ts":%q,"k":%q,"v":%d}`, ts.Format(time.RFC3339Nano), k, v)
}

func event(s int, k string, v int) string { return eventAt(second(s), k, v) }
