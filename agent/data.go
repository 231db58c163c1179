package agent

import (
	"context"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edged/edged/agent/internal/quiet"
	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/cellstore"
	"github.com/edged/edged/internal/query/client"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks"
)

// conditionInterval is how often the load and the temperature are read.
const conditionInterval = 3 * time.Second

// dataPlane is the parts that hold, offer and send data, wired together.
type dataPlane struct {
	folder      state.Folder
	mesh        *mesh.Mesh
	memoryLimit uint64
	log         *slog.Logger

	discovery *discovery.Discovery
	audit     *exchange.Audit
	door      *exchange.Door
	inventory *inventory.Inventory
	tasks     *tasks.Service
	// configured says that the tables in force are from a file.
	configured atomic.Bool

	// These are nil in a build with no SQL.
	engine  *engine.Engine
	streams *ingest.Streams
	tables  *tables.Set
	shards  *shards.Local
	cells   *cellstore.Store
	site    *site.Site
	queries *coordinator.Coordinator
	watches *stream.Service
}

// start starts the parts in order, and makes the first offer once the tables are loaded.
func (d *dataPlane) start(ctx context.Context, cfg *config.Config, parts *lifecycle) (err error) {
	// A peer or a broker that comes and goes would write to the system's journal all day.
	log := quiet.Log(d.log)
	d.audit = exchange.NewAudit(d.folder.Path())
	parts.onClose(d.audit.Close)
	d.door = exchange.NewDoor(d.mesh, d.audit)
	if engine.Available {
		if err := d.startEngine(log, parts); err != nil {
			return err
		}
	}
	// Before discovery, so that no peer hears of a node whose config is wrong.
	loadTables, err := d.prepare(ctx, cfg)
	if err != nil {
		return err
	}

	d.discovery, err = discovery.Start(discovery.Config{
		Mesh: d.mesh, Dir: string(d.folder), Peers: cfg.Peers, MDNS: cfg.MDNS, Rates: cfg.Rates, Recheck: d.recheck, Log: log,
	})
	if err != nil {
		return err
	}
	parts.onClose(d.discovery.Close)
	d.inventory = inventory.New(d.mesh, d.discovery, d.own)
	if engine.Available {
		// Streams stop before discovery, which hears of their changes.
		parts.onStop(d.streams.Close)
		d.startQueries(log, parts)
	}
	d.tasks, err = tasks.Start(d.mesh, d.discovery, d.door, string(d.folder))
	if err != nil {
		return err
	}
	parts.onStop(d.tasks.Close)
	d.tasks.Configure(cfg.Worker())
	parts.onStop(life.Start(context.Background(), d.reportCondition))
	parts.onStop(life.Start(context.Background(), func(ctx context.Context) { d.inventory.Follow(ctx, d.log) }))

	if err := loadTables(); err != nil || !engine.Available {
		return err
	}
	return d.startWatches(log, parts)
}

func (d *dataPlane) startEngine(log *slog.Logger, parts *lifecycle) (err error) {
	d.streams = ingest.New(ingest.Options{Dir: d.folder.Path("streams"), Log: log, Changed: d.publishOffer})
	d.engine, err = engine.Open(engine.Options{Scratch: d.folder.Path("scratch"), Memory: d.memoryLimit, Log: log})
	if err != nil {
		return err
	}
	parts.onClose(d.engine.Close)
	d.tables = tables.Start(tables.Options{Engine: d.engine, Log: log, Changed: d.publishOffer, Baselines: d.folder.Baselines()})
	parts.onStop(d.tables.Close)
	d.shards = shards.NewLocal(d.tables, d.streams, d.engine.Spool)
	return nil
}

func (d *dataPlane) startQueries(log *slog.Logger, parts *lifecycle) {
	d.cells = cellstore.Start(cellstore.Config{
		Mesh: d.mesh, Door: d.door, Engine: d.engine, Shards: d.shards, Inventory: d.inventory, Folder: d.folder, Log: log, Now: time.Now,
	})
	parts.onStop(d.cells.Close)
	d.site = site.Start(site.Config{
		Mesh: d.mesh, Cluster: d.discovery, Engine: d.engine, Shards: d.shards, Door: d.door, Inventory: d.inventory, Cells: d.cells,
	})
	parts.onStop(d.site.Close)
	d.queries = coordinator.Start(coordinator.Config{
		Mesh: d.mesh, Cluster: d.discovery, Engine: d.engine, Door: d.door, Inventory: d.inventory, Site: d.site,
		WhyBroken: d.shards.Why, Unparsed: stream.RejectContinuous,
	})
	parts.onStop(d.queries.Close)
}

func (d *dataPlane) startWatches(log *slog.Logger, parts *lifecycle) (err error) {
	d.watches, err = stream.Start(stream.Config{
		Mesh: d.mesh, Snapshot: d.discovery.Snapshot, Engine: d.engine, Queries: d.queries, Door: d.door,
		Streams: d.streams, Folder: d.folder, Memory: d.memoryLimit, Log: log,
	})
	if err != nil {
		return err
	}
	parts.onStop(d.watches.Close)
	return nil
}

// service returns the part of the node's that deals in tables. With no SQL, another node coordinates its queries.
func (d *dataPlane) service(metrics *api.Metrics) api.Data {
	data := api.Data{Queries: d.queries, AuditLog: d.audit, Continuous: d.watches, Door: d.door, Metrics: metrics}
	if !engine.Available {
		data.Queries = client.New(d.mesh, d.discovery.Snapshot, d.folder.Path())
	}
	return data
}

func (d *dataPlane) timeZone() string {
	if !engine.Available {
		return "UTC"
	}
	return d.engine.Zone
}

// prepare checks a config's tables and streams, and returns the function that loads and offers them.
func (d *dataPlane) prepare(ctx context.Context, cfg *config.Config) (apply func() error, err error) {
	if !engine.Available {
		apply = func() error { return d.inventory.Change(func() { d.configured.Store(!cfg.Absent) }) }
		return apply, checkNeedsNoSQL(cfg)
	}
	owner := d.mesh.Self()
	owner.Level = peakLevel(d.mesh)
	configure, err := d.tables.Prepare(ctx, cfg.Tables, cfg, owner)
	if err != nil {
		return nil, err
	}
	earlier := d.folder.CheckedFile().Load()
	checked, err := d.tables.CheckColumns(ctx, cfg.Tables, cfg, earlier)
	if err != nil {
		return nil, err
	}
	return func() error {
		// Before the files are read, so that no peer takes a new shard for none.
		err := d.inventory.Change(func() {
			configure()
			d.streams.Configure(cfg.Streams, owner)
			d.configured.Store(!cfg.Absent)
		})
		if err != nil {
			return err
		}
		if !slices.Equal(checked, earlier) {
			if err := d.folder.CheckedFile().Save(checked); err != nil {
				d.log.Warn("cannot note which labels suit their files", "cause", err)
			}
		}
		for _, warning := range d.unmatchedTerms(cfg) {
			d.log.Warn(warning)
		}
		d.tables.Recheck(ctx)
		return context.Cause(ctx)
	}, nil
}

func checkNeedsNoSQL(cfg *config.Config) error {
	switch {
	case len(cfg.Tables) > 0:
		return cfg.Errorf(cfg.Tables[0].Line, "this build of edged has no SQL engine, so it cannot serve tables").
			Fix("Move the table to an arm64 or amd64 node, with a build that has cgo.")
	case len(cfg.Streams) > 0:
		return cfg.Errorf(cfg.Streams[0].Line, "this build of edged has no SQL engine, so it cannot serve streams").
			Fix("Move the stream to an arm64 or amd64 node, with a build that has cgo.")
	}
	return nil
}

// own returns what the node has to offer now.
func (d *dataPlane) own() inventory.Own {
	own := inventory.Own{
		Offer:      discovery.Offer{CPUs: runtime.GOMAXPROCS(0), Memory: d.memoryLimit},
		Configured: d.configured.Load(),
	}
	if engine.Available {
		own.Offer.SQL, own.Offer.Speed = true, d.engine.Speed
		for _, shard := range d.shards.Shards() {
			own.Shards = append(own.Shards, d.cells.Describe(shard))
		}
	}
	return own
}

func (d *dataPlane) publishOffer() {
	if err := d.inventory.Publish(); err != nil {
		d.log.Error("cannot tell the cluster of a changed table", "cause", err)
	}
}

// recheck brings the offer up to date for a peer that is waiting for it.
func (d *dataPlane) recheck(ctx context.Context) {
	if engine.Available {
		d.tables.Recheck(ctx)
	}
	d.publishOffer()
}

// reportCondition keeps discovery told of this node's load and temperature, until ctx ends.
func (d *dataPlane) reportCondition(ctx context.Context) {
	var background host.Background
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(conditionInterval):
		}
		load := background.Load(engine.Available && d.queried())
		d.discovery.SetCondition(discovery.Condition{Load: load, Temperature: host.Temperature(), Machine: host.Machine()})
	}
}

// queried reports whether the node has had any part in a query since the last call.
func (d *dataPlane) queried() bool {
	asCoordinator, asSite := d.queries.Worked(), d.site.Worked()
	return asCoordinator || asSite
}

// findStream returns one of the node's streams. If it has none by that name, the error
// names the nodes that do, which every member and token may know.
func (d *dataPlane) findStream(name string) (*ingest.Stream, error) {
	found, err := d.streams.Find(name)
	if found != nil {
		return found, err
	}
	snap, known := d.inventory.Known()
	var owners []string
	for _, cp := range known.Copies {
		if cp.Stream && cp.Missing == catalog.Declared && cp.Node != snap.Self && sqltree.Same(cp.Table, name) {
			owners = append(owners, cp.Node)
		}
	}
	if len(owners) == 0 {
		return nil, err
	}
	e := fault.From(err)
	return nil, e.Fix("%s Or use a node that has %s: %s.", e.Remedy, name, strings.Join(owners, ", "))
}

func (d *dataPlane) forget(table, node string) error {
	if err := d.inventory.Forget(table, node); err != nil {
		return err
	}
	d.log.Info("forgot a shard", "table", table, "node", node)
	return nil
}

// addStatus fills in the work that is under way, and the problems of tables and streams.
func (d *dataPlane) addStatus(status *api.Status) {
	status.Jobs = d.tasks.Working()
	if engine.Available {
		status.Queries = d.site.Running()
		status.TableProblems = append(d.tables.Problems(), d.cells.Problems()...)
		status.StreamProblems = d.streams.Problems()
	}
}

func (d *dataPlane) warnings(cfg *config.Config) []string {
	return slices.Concat(d.inventory.Warnings(), d.unmatchedTerms(cfg), d.folder.Warnings())
}

// unmatchedTerms returns a warning for each term of an allow list that matches no member.
func (d *dataPlane) unmatchedTerms(cfg *config.Config) []string {
	var members []privacy.Member
	for _, c := range d.mesh.Roster().Certificates() {
		members = append(members, c.Member())
	}
	return cfg.UnmatchedTerms(members)
}
