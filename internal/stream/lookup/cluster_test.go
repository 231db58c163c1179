//go:build cgo

package lookup

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine/enginetest"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/privacy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is a real one, with tables and no streams.
type node struct {
	*Service
	t         testing.TB
	dir       string
	mesh      *mesh.Mesh
	discovery *discovery.Discovery
	files     *tables.Set
	inventory *inventory.Inventory
	spy       *spy
}

// spy is a coordinator that notes its statements, and lets a test hold them up or fail them.
type spy struct {
	*coordinator.Coordinator
	mu         sync.Mutex
	statements []string
	before     func(context.Context, coordinator.Statement) error
}

func (s *spy) Run(ctx context.Context, st coordinator.Statement) (*query.Result, error) {
	s.mu.Lock()
	s.statements = append(s.statements, st.SQL)
	before := s.before
	s.mu.Unlock()
	if before != nil {
		if err := before(ctx, st); err != nil {
			return nil, err
		}
	}
	return s.Coordinator.Run(ctx, st)
}

func (s *spy) intercept(before func(context.Context, coordinator.Statement) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = before
}

// taken returns the statements since its last call.
func (s *spy) taken() (statements []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	statements, s.statements = s.statements, nil
	return statements
}

func newCluster(t testing.TB, members ...privacy.Member) (nodes []*node) {
	for _, m := range meshtest.New(t, members...) {
		nodes = append(nodes, startNode(t, m))
	}
	return nodes
}

func startNode(t testing.TB, m *mesh.Mesh) *node {
	const memory = 128 << 20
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
	streams := ingest.New(ingest.Options{Dir: filepath.Join(n.dir, "streams"), Log: log, Changed: offer})
	n.files = tables.Start(tables.Options{Engine: e, Log: log, Changed: offer})
	local = shards.NewLocal(n.files, streams, e.Spool)
	audit := exchange.NewAudit(n.dir)
	door := exchange.NewDoor(m, audit)
	querySite := site.Start(site.Config{Mesh: m, Cluster: n.discovery, Engine: e, Shards: local, Door: door, Inventory: n.inventory})
	n.spy = &spy{Coordinator: coordinator.Start(coordinator.Config{
		Mesh: m, Cluster: n.discovery, Engine: e, Door: door, Inventory: n.inventory, Site: querySite, WhyBroken: local.Why,
	})}
	n.Service = New(Config{Engine: e, Coordinator: n.spy, Node: m.Self().Name, Memory: memory})
	must(t, n.inventory.Change(func() {}))
	t.Cleanup(func() {
		n.Close()
		m.Close()
		n.spy.Close()
		querySite.Close()
		streams.Close()
		n.discovery.Close()
		n.files.Close()
		audit.Close()
	})
	return n
}

// offer gives the node one table, sites, and waits until some others know of it.
func (n *node) offer(csv string, level int, others ...*node) {
	n.t.Helper()
	must(n.t, os.WriteFile(filepath.Join(n.dir, "sites.csv"), []byte(csv), 0o600))
	cfg, err := config.Parse(filepath.Join(n.dir, config.FileName), fmt.Appendf(nil, "[tables.sites]\npath = 'sites.csv'\nlevel = %d", level))
	must(n.t, err)
	apply, err := n.files.Prepare(n.t.Context(), cfg.Tables, cfg, n.mesh.Self())
	must(n.t, err)
	apply()
	n.files.Recheck(n.t.Context())
	must(n.t, n.inventory.Publish())
	for _, other := range others {
		meshtest.Eventually(n.t, "the nodes agree", func() bool {
			own, _ := n.discovery.Snapshot().Node(n.mesh.Self().Name)
			seen, _ := other.discovery.Snapshot().Node(n.mesh.Self().Name)
			return seen.Alive && !seen.Stale && string(seen.Offer.Catalog) == string(own.Offer.Catalog)
		})
	}
}

// shown prints rows of BIGINT and VARCHAR, as "1,a|2,NULL".
func shown(b vector.Batch) string {
	rows := make([]string, b.Rows)
	for i := range rows {
		var cells []string
		for _, v := range b.Columns {
			switch value := v.Value(i); {
			case value.Null:
				cells = append(cells, "NULL")
			case v.Type.Form == vector.Text:
				cells = append(cells, value.Text)
			default:
				cells = append(cells, fmt.Sprint(value.Int))
			}
		}
		rows[i] = strings.Join(cells, ",")
	}
	return strings.Join(rows, "|")
}
