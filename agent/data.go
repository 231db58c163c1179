package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/agent/internal/quiet"
	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/cellstore"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/privacy"
)

// senseInterval is how often the load and the temperature are read.
const senseInterval = 3 * time.Second

// startData starts discovery and the parts that hold and send data, and makes
// the first offer once the tables are loaded.
func (n *Node) startData(ctx context.Context, cfg *config.Config) (err error) {
	folder := state.Folder(n.dir)
	n.audit = exchange.NewAudit(folder.Path())
	n.onClose(n.audit.Close)
	n.door = exchange.NewDoor(n.mesh, n.audit)
	// A peer or a broker that comes and goes would write to the journal all day.
	log := quiet.Log(n.log)
	find := discovery.Config{Mesh: n.mesh, Dir: n.dir, Peers: cfg.Peers, MDNS: cfg.MDNS, Rates: cfg.Rates, Recheck: n.recheck, Log: log}
	if engine.Available {
		n.streams = ingest.New(ingest.Options{Dir: folder.Path("streams"), Log: log, Changed: n.reoffer})
		n.engine, err = engine.Open(engine.Options{Scratch: folder.Path("scratch"), Memory: cfg.MemoryLimit, Log: log})
		if err != nil {
			return err
		}
		n.onClose(n.engine.Close)
		n.tables = tables.Start(tables.Options{Engine: n.engine, Log: log, Changed: n.reoffer, Baselines: folder.Baselines()})
		n.onClose(func() error { n.tables.Close(); return nil })
		n.shards = shards.NewLocal(n.tables, n.streams, n.engine.Spool)
	}
	apply, err := n.prepareTables(ctx, cfg)
	if err != nil {
		return err
	}
	if n.discovery, err = discovery.Start(find); err != nil {
		return err
	}
	n.onClose(n.discovery.Close)
	n.inventory = inventory.New(n.mesh, n.discovery, n.own)
	if n.engine != nil {
		n.onClose(func() error { n.streams.Close(); return nil })
		n.cells = cellstore.Start(cellstore.Config{Mesh: n.mesh, Door: n.door, Engine: n.engine, Shards: n.shards, Inventory: n.inventory, Folder: folder, Log: log, Now: time.Now})
		n.onClose(func() error { n.cells.Close(); return nil })
		n.queries = query.Start(query.Config{Mesh: n.mesh, Cluster: n.discovery, Engine: n.engine, Shards: n.shards, Door: n.door, Inventory: n.inventory, Cells: n.cells})
		n.onClose(func() error { n.queries.Close(); return nil })
	}
	if err := n.startTasks(cfg); err != nil {
		return err
	}
	n.startSensing()
	n.followOffers()
	if err := apply(); err != nil || n.engine == nil {
		return err
	}
	n.watches, err = stream.Start(stream.Config{
		Mesh: n.mesh, Snapshot: n.discovery.Snapshot, Engine: n.engine, Queries: n.queries, Door: n.door,
		Streams: n.streams, Folder: folder, Memory: cfg.MemoryLimit, Log: log,
	})
	if err == nil {
		n.onClose(func() error { n.watches.Close(); return nil })
	}
	return err
}

// querier returns what answers the queries that are asked here.
func (n *Node) querier() api.Querier {
	if n.queries != nil {
		return n.queries
	}
	return query.NewClient(n.mesh, n.discovery.Snapshot, state.Folder(n.dir).Path())
}

// startSensing keeps discovery told of this node's condition.
func (n *Node) startSensing() {
	stop := make(chan struct{})
	var sensing sync.WaitGroup
	n.onClose(func() error { close(stop); sensing.Wait(); return nil })
	sensing.Go(func() {
		var background host.Background
		for {
			select {
			case <-stop:
				return
			case <-time.After(senseInterval):
			}
			load := background.Load(n.queries != nil && n.queries.Worked())
			n.discovery.SetCondition(discovery.Condition{Load: load, Temperature: host.Temperature(), Machine: host.Machine()})
		}
	})
}

// prepareTables checks a config's tables and streams, and returns the function that loads and offers them.
func (n *Node) prepareTables(ctx context.Context, cfg *config.Config) (apply func() error, err error) {
	if n.engine == nil {
		if len(cfg.Tables) > 0 {
			return nil, cfg.Errorf(cfg.Tables[0].Line, "this build of edged has no SQL engine, so it cannot serve tables").
				Fix("Move the table to an arm64 or amd64 node, with a build that has cgo.")
		}
		if len(cfg.Streams) > 0 {
			return nil, cfg.Errorf(cfg.Streams[0].Line, "this build of edged has no SQL engine, so it cannot serve streams").
				Fix("Move the stream to an arm64 or amd64 node, with a build that has cgo.")
		}
		return func() error { return n.inventory.Change(func() { n.configured.Store(!cfg.Absent) }) }, nil
	}
	// To lower a node must not lower the tables that take its level.
	owner := n.mesh.Self()
	owner.Level = n.peak()
	configure, err := n.tables.Prepare(ctx, cfg.Tables, cfg, owner)
	if err != nil {
		return nil, err
	}
	folder := state.Folder(n.dir)
	earlier := folder.CheckedFile().Load()
	checked, err := n.tables.CheckColumns(ctx, cfg.Tables, cfg, earlier)
	return func() error {
		// Before the files are read, so that no peer takes a new shard for none.
		err := n.inventory.Change(func() {
			configure()
			n.streams.Configure(cfg.Streams, owner)
			n.configured.Store(!cfg.Absent)
		})
		if err != nil {
			return err
		}
		if !slices.Equal(checked, earlier) {
			if err := folder.CheckedFile().Save(checked); err != nil {
				n.log.Warn("cannot note which labels suit their files", "cause", err)
			}
		}
		for _, warning := range n.strangers(cfg) {
			n.log.Warn(warning)
		}
		n.tables.Recheck(ctx)
		return context.Cause(ctx)
	}, err
}

// strangers returns a warning for each term of an allow list that matches no member.
func (n *Node) strangers(cfg *config.Config) []string {
	var members []privacy.Member
	for _, c := range n.mesh.Roster().Certificates() {
		members = append(members, c.Member())
	}
	return cfg.Strangers(members)
}
