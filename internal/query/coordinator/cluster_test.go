//go:build cgo

// These tests run whole clusters in one process: real nodes, each with its coordinator and site,
// and clients of them. This file starts one, and export_test.go has what they see of the inside.

package coordinator_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/cellstore"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/joinplan"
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
	*coordinator.Coordinator
	site      *site.Site
	mesh      *mesh.Mesh
	engine    *engine.Engine
	door      *exchange.Door
	inventory *inventory.Inventory
	cells     *cellstore.Store
	local     *shards.Local
	t         testing.TB
	dir       string
	config    string
	tables    *tables.Set
	streams   *ingest.Streams
	audit     *exchange.Audit
	discovery *discovery.Discovery
	stop      func()
	// speedMu guards the engine's speed, which the advert reads at any time.
	speedMu sync.Mutex
	// editAdvert, if set, edits the node's advert.
	editAdvert atomic.Pointer[func(node string, shards []catalog.Shard)]
	// ending, if set, sees each of the node's runs as it ends.
	ending atomic.Pointer[func(protocol.Order, map[int]site.Output)]
	// lastProducer names the site whose piece was the latest to arrive.
	lastProducer atomic.Pointer[string]
}

type cluster struct {
	t      testing.TB
	nodes  []*node
	oracle *oracle.Oracle
}

// newCluster starts nodes with no tables, and an oracle with none.
func newCluster(t testing.TB, members ...privacy.Member) *cluster {
	t.Helper()
	c := &cluster{t: t}
	var err error
	c.oracle, err = oracle.Open()
	must(t, err)
	t.Cleanup(func() { c.oracle.Close() })
	for _, m := range meshtest.New(t, members...) {
		c.nodes = append(c.nodes, startNode(t, m, t.TempDir()))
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

func startNode(t testing.TB, m *mesh.Mesh, dir string) *node {
	n := &node{t: t, dir: dir, mesh: m}
	log := slog.New(slog.DiscardHandler)
	var err error
	n.discovery, err = discovery.Start(discovery.Config{Mesh: m, Dir: n.dir, Log: log, Recheck: func(ctx context.Context) { n.tables.Recheck(ctx); n.publish() }})
	must(t, err)
	n.engine, err = engine.Open(engine.Options{Scratch: filepath.Join(n.dir, "scratch"), Memory: 256e6, Log: log})
	must(t, err)
	n.tables = tables.Start(tables.Options{Engine: n.engine, Log: log, Baselines: state.Folder(dir).Baselines(), Changed: n.publish})
	n.streams = ingest.New(ingest.Options{Dir: filepath.Join(dir, "streams"), Log: log, Changed: n.publish})
	n.local = shards.NewLocal(n.tables, n.streams, n.engine.Spool)
	n.audit = exchange.NewAudit(n.dir)
	n.door = exchange.NewDoor(m, n.audit)
	n.inventory = inventory.New(m, n.discovery, n.own)
	n.cells = cellstore.Start(cellstore.Config{Mesh: m, Door: n.door, Engine: n.engine, Shards: n.local, Inventory: n.inventory, Folder: state.Folder(dir), Log: log, Now: time.Now})
	n.site = site.Start(site.Config{Mesh: m, Cluster: n.discovery, Engine: n.engine, Shards: n.local, Door: n.door, Inventory: n.inventory, Cells: n.cells, Trace: n.trace()})
	n.Coordinator = coordinator.Start(coordinator.Config{Mesh: m, Cluster: n.discovery, Engine: n.engine, Door: n.door, Inventory: n.inventory, Site: n.site, WhyBroken: n.local.Why})
	must(t, n.inventory.Change(func() {}))
	stopFollowing := life.Start(context.Background(), func(ctx context.Context) { n.inventory.Follow(ctx, log) })
	n.stop = sync.OnceFunc(func() {
		stopFollowing()
		m.Close()
		n.Close()
		n.site.Close()
		n.cells.Close()
		n.streams.Close()
		n.discovery.Close()
		n.tables.Close()
		n.engine.Close()
		n.audit.Close()
	})
	t.Cleanup(n.stop)
	return n
}

func (n *node) name() string { return n.mesh.Self().Name }

func (n *node) trace() site.Trace {
	return site.Trace{
		Arrived: func(from string) { n.lastProducer.Store(&from) },
		Ending: func(order protocol.Order, received map[int]site.Output) {
			if ending := n.ending.Load(); ending != nil {
				(*ending)(order, received)
			}
		},
	}
}

func (n *node) onEnding(f func(order protocol.Order, received map[int]site.Output)) {
	n.ending.Store(&f)
}

func (n *node) setSpeed(rowsPerSecond float64) {
	n.speedMu.Lock()
	defer n.speedMu.Unlock()
	n.engine.Speed = rowsPerSecond
}

func (n *node) speed() float64 {
	n.speedMu.Lock()
	defer n.speedMu.Unlock()
	return n.engine.Speed
}

func (n *node) own() inventory.Own {
	own := inventory.Own{Offer: discovery.Offer{SQL: true, CPUs: 1, Speed: n.speed()}, Configured: true}
	for _, shard := range n.local.Shards() {
		own.Shards = append(own.Shards, n.cells.Describe(shard))
	}
	if editAdvert := n.editAdvert.Load(); editAdvert != nil {
		(*editAdvert)(n.name(), own.Shards)
	}
	return own
}

func (n *node) publish() {
	if err := n.inventory.Publish(); err != nil {
		n.t.Log(err)
	}
}

// configure replaces the node's edged.toml, and reloads it.
func (n *node) configure(text string) {
	n.t.Helper()
	n.config = text
	n.write(config.FileName, text)
	cfg, err := config.Load(filepath.Join(n.dir, config.FileName))
	must(n.t, err)
	apply, err := n.tables.Prepare(n.t.Context(), cfg.Tables, cfg, n.mesh.Self())
	must(n.t, err)
	apply()
	n.streams.Configure(cfg.Streams, n.mesh.Self())
	n.tables.Recheck(n.t.Context())
	n.publish()
}

func (n *node) write(name, text string) {
	n.t.Helper()
	must(n.t, os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o600))
}

// csv gives the node a table. The settings are lines of its section.
func (n *node) csv(table, text string, settings ...string) {
	n.t.Helper()
	n.write(table+".csv", text)
	n.configure(fmt.Sprintf("%s[tables.%s]\npath = '%[2]s.csv'\n%s\n", n.config, table, strings.Join(settings, "\n")))
}

func (c *cluster) node(name string) *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.name() == name })]
}

// settle waits until every node has every other's latest offer.
func (c *cluster) settle() {
	c.t.Helper()
	meshtest.Eventually(c.t, "the nodes agree", func() bool {
		for _, n := range c.nodes {
			n.publish()
		}
		for _, a := range c.nodes {
			for _, b := range c.nodes {
				own, _ := b.discovery.Snapshot().Node(b.name())
				seen, _ := a.discovery.Snapshot().Node(b.name())
				if !seen.Alive || seen.Stale || seen.Unsynced || string(seen.Offer.Catalog) != string(own.Offer.Catalog) {
					return false
				}
			}
		}
		return true
	})
}

// spread makes a table in the oracle, and deals its rows out to the nodes as Parquet.
func (c *cluster) spread(table, sql string, nodes ...string) {
	c.t.Helper()
	_, err := c.oracle.Exec(fmt.Sprintf("CREATE TABLE %s AS %s", table, sql))
	must(c.t, err)
	for i, name := range nodes {
		n := c.node(name)
		_, err := c.oracle.Exec(fmt.Sprintf("COPY (FROM %s WHERE rowid %% %d = %d) TO '%s/%[1]s.parquet'", table, len(nodes), i, n.dir))
		must(c.t, err)
		n.configure(fmt.Sprintf("%s[tables.%s]\npath = '%[2]s.parquet'\n", n.config, table))
	}
	c.settle()
}

func collect(result *query.Result) (a oracle.Answer, err error) {
	defer result.Close()
	for _, c := range result.Columns {
		a.Columns = append(a.Columns, c.Name)
	}
	return a, result.Each(func(row []*string) error { a.Add(row); return nil })
}

func (n *node) ask(sql string) (oracle.Answer, error) {
	result, err := n.Query(n.t.Context(), query.Request{SQL: sql})
	if err != nil {
		return oracle.Answer{}, err
	}
	return collect(result)
}

// askSkewed asks under made-up links and speeds, so that each seed gives another
// plan: small tables would otherwise always be shipped whole.
func (n *node) askSkewed(sql string, seed int, without ...string) (oracle.Answer, *coordinator.Plan, error) {
	return n.put(&coordinator.Trial{Request: query.Request{SQL: sql, Without: without}, Adjust: func(p *joinplan.Problem) { skew(p, seed) }})
}

func skew(p *joinplan.Problem, seed int) {
	draw := func(parts ...int) float64 {
		h := fnv.New32a()
		fmt.Fprint(h, seed, parts)
		return float64(uint(1) << (h.Sum32() >> 8 % 12))
	}
	p.Overhead = 0
	for i := range p.Sites {
		p.Sites[i].Speed = 1e5 * draw(i)
		for j := range p.Sites {
			p.Links[i][j] = joinplan.Link{Rate: draw(i, j)}
		}
	}
}

func (n *node) put(st *coordinator.Trial) (oracle.Answer, *coordinator.Plan, error) {
	p, result, err := n.Try(n.t.Context(), st)
	if err != nil {
		return oracle.Answer{}, p, err
	}
	a, err := collect(result)
	return a, p, err
}

// quiesce waits until no node is working on a proof.
func (c *cluster) quiesce() {
	c.t.Helper()
	meshtest.Eventually(c.t, "the proofs are done", func() bool {
		return !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.Proving() })
	})
}

// agree checks that several plans give the wanted answer, the last with one
// rule switched off, and returns the steps that they took.
func (c *cluster) agree(t testing.TB, sql string, want oracle.Answer) (steps []string) {
	t.Helper()
	for seed := range 5 {
		var without []string
		if seed == 4 {
			without = append(without, query.RuleNames()[len(sql)%len(query.RuleNames())])
		}
		got, p, err := c.nodes[seed%len(c.nodes)].askSkewed(sql, seed+len(sql), without...)
		if err != nil {
			t.Errorf("%s\nfailed: %v\n%v", sql, err, p)
			return nil
		}
		if difference := got.Differs(want, oracle.Ordered(sql)); difference != "" {
			t.Errorf("%s\n%s\n%v", sql, difference, p)
			return nil
		}
		steps = append(steps, p.Steps()...)
	}
	return steps
}

// same checks a query against the oracle.
func (c *cluster) same(t testing.TB, sql string) (steps []string) {
	t.Helper()
	want, err := c.oracle.Ask(sql)
	if err != nil {
		t.Errorf("%s\nthe oracle fails: %v", sql, err)
		return nil
	}
	return c.agree(t, sql, want)
}

// flat prints an answer as "a,b|c,NULL".
func flat(a oracle.Answer) string {
	var rows []string
	for _, row := range a.Rows {
		rows = append(rows, strings.ReplaceAll(strings.Join(row, ","), oracle.Null, "NULL"))
	}
	return strings.Join(rows, "|")
}

// gives checks that several plans give rows that flat prints as want.
func (c *cluster) gives(t testing.TB, sql, want string) {
	t.Helper()
	for seed := range 6 {
		got, p, err := c.nodes[seed%len(c.nodes)].askSkewed(sql, seed)
		if err != nil || flat(got) != want {
			t.Errorf("%s\ngives %q, %v\nwant %q\n%v", sql, flat(got), err, want, p)
			return
		}
	}
}

func (n *node) gives(sql, want string) {
	n.t.Helper()
	if got, err := n.ask(sql); err != nil || flat(got) != want {
		n.t.Errorf("%s\nat %s gives %q, %v\nwant %q", sql, n.name(), flat(got), err, want)
	}
}

func wantFault(t testing.TB, err error, kind fault.Kind, texts ...string) {
	t.Helper()
	if err == nil || fault.From(err).Kind != kind || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(err.Error(), s) }) {
		t.Errorf("got %v\nwant exit code %d and %q", err, kind, texts)
	}
}

func (n *node) fails(sql string, kind fault.Kind, texts ...string) {
	n.t.Helper()
	_, err := n.ask(sql)
	wantFault(n.t, err, kind, texts...)
}
