//go:build cgo

package stream

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/plan"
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
	cluster   cluster
	stopped   bool
}

type cluster []*node

func newCluster(t testing.TB, members ...privacy.Member) (c cluster) {
	for _, m := range meshtest.New(t, members...) {
		c = append(c, startNode(t, m))
	}
	for _, n := range c {
		n.cluster = c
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
		n.stop()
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
	writer := n.Streams.Get(stream).Writer("test")
	must(n.t, writer.Append(n.t.Context(), ingest.Results{Events: batch}))
	must(n.t, writer.Sync(n.t.Context()))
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
func flat(row plan.Row) string {
	var a oracle.Answer
	a.Add(row)
	return strings.ReplaceAll(strings.Join(a.Rows[0], ","), oracle.Null, "NULL")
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
	w, err := n.newWatch(n.t.Context(), Request{SQL: sql}, exchange.Bearer{}, &watcher{}, compile.Options{})
	if err == nil {
		w.runner.close()
	}
	wantFault(n.t, err, kind, texts...)
}

// stop ends the node's part in continuous queries, which to other homes is as if it were cut off. start resumes it.
func (n *node) stop() {
	if !n.stopped {
		n.stopped = true
		n.Close()
	}
}

func (n *node) start() {
	var err error
	n.Service, err = Start(n.Config)
	must(n.t, err)
	n.stopped = false
}

// head returns the offset after the last event of one of its streams.
func (n *node) head(stream string) int64 {
	p, err := n.Streams.Get(stream).Await(n.t.Context(), ingest.Wait{})
	must(n.t, err)
	return p.Head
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
