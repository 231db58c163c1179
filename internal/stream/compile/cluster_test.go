//go:build cgo

package compile

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine/enginetest"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/stream/lookup"
	"github.com/edged/edged/privacy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is a real one, which runs no continuous query.
type node struct {
	*Compiler
	t         testing.TB
	dir       string
	mesh      *mesh.Mesh
	discovery *discovery.Discovery
	files     *tables.Set
	streams   *ingest.Streams
	inventory *inventory.Inventory
	lookup    *lookup.Service
	peers     []*node
}

func newCluster(t testing.TB, members ...privacy.Member) (nodes []*node) {
	for _, m := range meshtest.New(t, members...) {
		nodes = append(nodes, startNode(t, m))
	}
	for _, n := range nodes {
		n.peers = nodes
	}
	return nodes
}

func startNode(t testing.TB, m *mesh.Mesh) *node {
	const memory = 256 << 20
	n, log := &node{t: t, dir: t.TempDir(), mesh: m}, slog.New(slog.DiscardHandler)
	e := enginetest.Open(t, memory)
	var err error
	n.discovery, err = discovery.Start(discovery.Config{Mesh: m, Dir: n.dir, Log: log})
	must(t, err)
	var local *shards.Local
	n.inventory = inventory.New(m, n.discovery, func() inventory.Own {
		return inventory.Own{Offer: discovery.Offer{SQL: true, CPUs: 1, Speed: e.Speed}, Shards: local.Shards(), Configured: true}
	})
	offer := func() { _ = n.inventory.Publish() } // it fails once the node is closed
	n.streams = ingest.New(ingest.Options{Dir: filepath.Join(n.dir, "streams"), Log: log, Changed: offer})
	n.files = tables.Start(tables.Options{Engine: e, Log: log, Changed: offer})
	local = shards.NewLocal(n.files, n.streams, e.Spool)
	audit := exchange.NewAudit(n.dir)
	door := exchange.NewDoor(m, audit)
	querySite := site.Start(site.Config{Mesh: m, Cluster: n.discovery, Engine: e, Shards: local, Door: door, Inventory: n.inventory})
	n.Compiler = New(coordinator.Start(coordinator.Config{
		Mesh: m, Cluster: n.discovery, Engine: e, Door: door, Inventory: n.inventory, Site: querySite, WhyBroken: local.Why,
	}), e)
	n.lookup = lookup.New(lookup.Config{Engine: e, Coordinator: n.coordinator, Node: m.Self().Name, Memory: memory})
	must(t, n.inventory.Change(func() {}))
	t.Cleanup(func() {
		n.lookup.Close()
		m.Close()
		n.coordinator.Close()
		querySite.Close()
		n.streams.Close()
		n.discovery.Close()
		n.files.Close()
		audit.Close()
	})
	return n
}

func (n *node) write(name, text string) {
	must(n.t, os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o600))
}

// configure replaces the node's edged.toml, and waits until the others know of that.
func (n *node) configure(text string) {
	n.t.Helper()
	cfg, err := config.Parse(filepath.Join(n.dir, config.FileName), []byte(text))
	must(n.t, err)
	apply, err := n.files.Prepare(n.t.Context(), cfg.Tables, cfg, n.mesh.Self())
	must(n.t, err)
	apply()
	n.streams.Configure(cfg.Streams, n.mesh.Self())
	n.files.Recheck(n.t.Context())
	must(n.t, n.inventory.Publish())
	for _, other := range n.peers {
		meshtest.Eventually(n.t, "the nodes agree", func() bool {
			own, _ := n.discovery.Snapshot().Node(n.mesh.Self().Name)
			seen, _ := other.discovery.Snapshot().Node(n.mesh.Self().Name)
			return seen.Alive && !seen.Stale && string(seen.Offer.Catalog) == string(own.Offer.Catalog)
		})
	}
}

func (n *node) publish(stream string, count int, event func(i int) string) {
	var lines strings.Builder
	for i := range count {
		lines.WriteString(event(i) + "\n")
	}
	_, err := n.streams.Get(stream).Publish(n.t.Context(), strings.NewReader(lines.String()), func(ingest.Tally) {})
	must(n.t, err)
}

func (n *node) compile(sql string, o Options) (*Compiled, error) {
	return n.Compile(n.t.Context(), sql, exchange.Bearer{}, o)
}

func (n *node) mustCompile(sql string) *Compiled {
	n.t.Helper()
	q, err := n.compile(sql, Options{})
	if err != nil {
		n.t.Fatalf("%s: %v", sql, err)
	}
	return q
}

func wantRefusal(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("no error, and not %q", words)
		return
	}
	e := fault.From(err)
	for _, word := range words {
		if e.Kind != fault.Refused || !strings.Contains(e.Cause+e.Remedy, word) {
			t.Errorf("got %v: %s %s, and not %q", e.Kind, e.Cause, e.Remedy, word)
		}
	}
}

const streamS = `[streams.s]
time = "ts"
schema = { ts = "TIMESTAMP", k = "VARCHAR", v = "INTEGER", x = "DOUBLE", d = "DECIMAL(9,2)", b = "BOOLEAN", j = "JSON" }
`

// world returns a node with the streams and tables of the transcripts, and some events in each.
func world(t testing.TB) *node {
	n := newCluster(t, privacy.Member{Name: "home"})[0]
	n.write("limits.csv", "k,most,label\na,3,x\nb,5,x\nb,7,y\nd,1,z\n")
	n.write("labels.csv", "label,title\nx,low\ny,high\nw,\n")
	n.configure(streamS + `[streams.u]
time = "at"
schema = { at = "TIMESTAMPTZ", k = "VARCHAR", w = "BIGINT", f = "FLOAT", tiny = "UTINYINT" }
[tables.limits]
path = "limits.csv"
[tables.labels]
path = "labels.csv"
`)
	dice := rand.New(rand.NewPCG(1, 2))
	orNull := func(format string, args ...any) string {
		if dice.IntN(8) == 0 {
			return "null"
		}
		return fmt.Sprintf(format, args...)
	}
	key := func() string { return orNull(`"%c"`, 'a'+dice.IntN(3)) }
	n.publish("s", 60, func(i int) string {
		return fmt.Sprintf(`{"ts":"2020-01-01T00:00:%02dZ","k":%s,"v":%s,"x":%s,"d":%s,"b":%s,"j":{"n":%d}}`, i, key(),
			orNull("%d", dice.IntN(10)), orNull("%v", float64(dice.IntN(400))/4), orNull("%.2f", dice.Float64()*9), orNull("%v", dice.IntN(4) > 0), i%4)
	})
	n.publish("u", 12, func(i int) string {
		return fmt.Sprintf(`{"at":"2020-01-01T00:00:%02dZ","k":%s,"w":%s,"f":0.%d,"tiny":%d}`, 5*i, key(), orNull("%d", 2*dice.IntN(4)), i%3, 20*i)
	})
	return n
}
