package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/serf/coordinate"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

const (
	settleTimeout = 3 * time.Second
	settleStep    = 20 * time.Millisecond
)

// Config says how a node finds the others. Mesh and Dir are required.
type Config struct {
	Mesh *mesh.Mesh
	// Dir is the member's folder, in which peers and adverts are remembered.
	Dir string
	// Peers are addresses, as host:port, for networks where mDNS does not reach.
	Peers []string
	MDNS  bool
	// Rates are first guesses at the links to named nodes, in bytes a second.
	Rates map[string]float64
	// Recheck is called before this node answers a Refresh, and may call SetOffer.
	// Calls never overlap, and none comes before the first SetOffer.
	Recheck func(context.Context)
	Log     *slog.Logger
}

// Discovery keeps one node's view of the cluster. It is safe for concurrent use.
type Discovery struct {
	mesh   *mesh.Mesh
	self   string
	folder state.Folder
	span   *life.Span
	close  func() error

	adverts    *advertStore
	links      *linkTable
	gossip     *gossip
	topics     *topics
	announcer  *announcer
	advertSync *advertSync
	rosterSync rosterSync
	poller     *poller
	monitor    *linkMonitor
	seeds      *seeds
	views      *viewServer
}

// Start loads what the node remembers and begins to look for the others. It
// publishes nothing of its own until SetOffer, so a restart never hides its shards.
func Start(cfg Config) (*Discovery, error) {
	if err := checkSeeds(cfg.Peers); err != nil {
		return nil, err
	}
	m, log := cfg.Mesh, cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	d := &Discovery{mesh: m, self: m.Self().Name, folder: state.Folder(cfg.Dir), span: life.New()}
	changed := newSignal()
	d.adverts = newAdvertStore(m, d.folder, log, changed.notify)
	d.links = newLinkTable(d.self, changed.notify)
	m.Router.SetRanker(d.links.rankRelays)
	roster := m.Roster() // Before the adverts, so that no revocation falls between the two.
	if err := loadPeers(m, d.folder, log); err != nil {
		return nil, err
	}
	if err := d.adverts.load(); err != nil {
		return nil, err
	}
	if err := d.startLibraries(log); err != nil {
		d.span.End(nil)
		return nil, fmt.Errorf("start discovery: %w", err)
	}
	d.announcer = &announcer{mesh: m, adverts: d.adverts, links: d.links, gossip: d.gossip, topics: d.topics, log: log, changed: changed}
	d.advertSync = newAdvertSync(d.span, m, d.adverts, cfg.Recheck, log)
	d.rosterSync = rosterSync{mesh: m, log: log}
	d.poller = &poller{
		span: d.span, mesh: m, adverts: d.adverts, links: d.links, gossip: d.gossip, topics: d.topics,
		announcer: d.announcer, advertSync: d.advertSync, rosterSync: d.rosterSync, log: log, workers: map[string]*pollWorker{},
	}
	d.monitor = newLinkMonitor(d.span, m, d.links, d.announcer.announceNow, log)
	d.seeds = newSeeds(d.span, m, log)
	d.views = &viewServer{mesh: m, links: d.links, announcer: d.announcer, snapshot: d.Snapshot}
	d.close = sync.OnceValue(d.stop)

	for proto, handler := range d.handlers() {
		m.Handle(proto, handler)
	}
	d.links.declare(cfg.Rates)
	d.seeds.set(cfg.Peers)
	d.startLoops(roster, cfg.MDNS, log)
	return d, nil
}

func (d *Discovery) startLibraries(log *slog.Logger) (err error) {
	d.topics, err = joinTopics(d.span, d.mesh, log)
	if err != nil {
		return err
	}
	d.gossip, err = startGossip(d.mesh, log, d.adverts.own().Seq)
	return err
}

func (d *Discovery) handlers() map[string]func(*mesh.Stream) {
	return map[string]func(*mesh.Stream){
		pollProtocol:   d.poller.serve,
		rosterProtocol: func(s *mesh.Stream) { d.rosterSync.serve(d.span, s) },
		syncProtocol:   d.advertSync.serve,
		probeProtocol:  d.monitor.serveProbe,
		checkProtocol:  d.monitor.serveCheck,
		viewProtocol:   d.views.serve,
	}
}

func (d *Discovery) startLoops(roster pki.Roster, mdns bool, log *slog.Logger) {
	ctx := d.span
	watcher := &meshWatcher{
		mesh: d.mesh, adverts: d.adverts, links: d.links, announcer: d.announcer, poller: d.poller, monitor: d.monitor, log: log,
		roster: roster, peers: map[string]mesh.Peer{},
	}
	d.span.Go(func() { watcher.run(ctx) })
	d.span.Go(func() { keepPeersSaved(ctx, d.mesh, d.folder, log) })
	d.span.Go(func() { d.announcer.run(ctx) })
	d.span.Go(d.monitor.probeNewConnections)
	d.span.Go(func() { d.adverts.keepCurrent(ctx) })
	d.span.Go(func() { d.topics.receiveBroadcasts(ctx) })
	d.span.Go(func() { d.topics.receiveNotices(ctx, d.poller.wake) })
	d.span.Go(func() { d.gossip.receiveEvents(ctx, d.poller.onGossip) })
	d.span.Go(func() { d.gossip.runJoins(ctx) })
	if mdns {
		d.span.Go(func() { runMDNS(ctx, d.mesh, log) })
	}
}

// Close stops discovery, and leaves the mesh open. The node stays a member.
func (d *Discovery) Close() error { return d.close() }

func (d *Discovery) stop() error {
	for proto := range d.handlers() {
		d.mesh.Unhandle(proto)
	}
	// A loop that waits in Serf returns only once that is shut down.
	gossipClosed := make(chan error, 1)
	context.AfterFunc(d.span, func() { gossipClosed <- d.gossip.close() })
	d.span.End(nil)
	err := <-gossipClosed
	d.advertSync.close()
	d.adverts.close()
	return errors.Join(err, d.folder.PeersFile().Save(peersToSave(d.mesh)))
}

// Reload replaces Config.Peers and Config.Rates, or fails and changes nothing.
func (d *Discovery) Reload(peers []string, rates map[string]float64) error {
	if err := checkSeeds(peers); err != nil {
		return err
	}
	d.links.declare(rates)
	d.seeds.set(peers)
	return nil
}

// SetOffer publishes what this node offers. An offer equal to the last costs
// nothing. One that is refused leaves the last in force.
func (d *Discovery) SetOffer(offer Offer) error {
	if err := checkOffer(offer); err != nil {
		return err
	}
	offer.Catalog = slices.Clone(offer.Catalog)
	if err := d.adverts.setOffer(offer); err != nil {
		return err
	}
	d.advertSync.offered.Store(true)
	return nil
}

// SetKeyHolder has this node's advert say that it holds the cluster key, when that
// has come to its folder since the start.
func (d *Discovery) SetKeyHolder() error { return d.adverts.setKeyHolder() }

// SetCondition takes a reading of this node. The others hear of it only if it has
// clearly changed, and nothing is written to disk.
func (d *Discovery) SetCondition(reading Condition) { d.links.sampleCondition(reading) }

// Observe learns from a transfer that this node sent to peer, through via unless
// that is empty. The time should run from the first byte written to the receiver's
// answer, and leave out any wait for the data to be produced or taken. Transfers
// that contradict the estimates have their links measured again. Observe never waits.
func (d *Discovery) Observe(peer, via string, bytes int64, elapsed time.Duration) {
	d.monitor.observe(peer, via, bytes, elapsed)
}

// Refresh has each named node re-check its offer, and fetches the result, all at
// once. It returns the first failure, after every other node has been tried.
func (d *Discovery) Refresh(ctx context.Context, names ...string) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	errs := make([]error, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() { errs[i] = d.advertSync.refresh(ctx, name) })
	}
	all.Wait()
	return cmp.Or(errs...)
}

// Spread calls change, which alters the mesh's roster, and takes the result to every
// node that is alive. It returns within five seconds, with the nodes that have not
// stored it. They pull it later from any node that has.
func (d *Discovery) Spread(ctx context.Context, change func() error) (unreached []string, err error) {
	// Before the change, which may end the very connection that it has to cross.
	before := d.mesh.Peers()
	if err := change(); err != nil {
		return nil, err
	}
	reached := d.rosterSync.push(ctx, before)
	for _, p := range d.mesh.Peers() {
		if name := p.Certificate.Name(); !slices.Contains(reached, name) {
			unreached = append(unreached, name)
		}
	}
	return unreached, nil
}

// Broadcast publishes a message of at most 16 KiB to all other nodes. It is a
// hint: a node that has only just connected, or is flooded, may miss it.
func (d *Discovery) Broadcast(ctx context.Context, message []byte) error {
	return d.topics.broadcast(ctx, message)
}

// OnBroadcast sets the handler of other nodes' broadcasts; from is the node that signed
// one. The handler gets one at a time, and owns the message. While it runs,
// 64 wait and further ones are dropped. Close waits for it to return.
func (d *Discovery) OnBroadcast(handle func(from string, message []byte)) {
	d.topics.onBroadcast.Store(&handle)
}

// Settle returns once this node agrees on all adverts with every member that it
// can reach, or has tried to for three seconds. Those members then hold the offer
// that was last set before the call. It fails only if ctx ends. Until it has
// returned once, users are told that the node is starting.
//
// It waits for agreement, not just for a sync with each peer. Of two nodes that
// start at once and meet a third, the later then hears of the earlier, and goes
// on to agree with it too.
func (d *Discovery) Settle(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for bounded.Err() == nil && !d.settled() {
		sleep(bounded, settleStep, nil)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	d.views.ready.Store(true)
	return nil
}

func (d *Discovery) settled() bool {
	if d.mesh.Ousted() != nil {
		return true
	}
	tried, seeds := d.seeds.allTried()
	peers := d.mesh.Peers()
	converged := d.poller.converge(peers)
	// A node that has reached nobody gives the others time to reach it.
	return tried && converged && (countConnected(peers) > 0 || len(peers)+seeds == 0)
}

// Snapshot returns the cluster as it is known now, without waiting on the network.
func (d *Discovery) Snapshot() Snapshot {
	s := Snapshot{Self: d.self, roster: d.mesh.Roster(), links: d.links.rows(), coords: map[string]*coordinate.Coordinate{}}
	s.Nodes = []Node{{Member: d.mesh.Self(), Alive: true}}
	s.Nodes[0].Problem, s.Nodes[0].Warning = d.mesh.Clones.Status()
	for _, p := range d.mesh.Peers() {
		s.Nodes = append(s.Nodes, Node{Member: p.Certificate.Member(), Alive: p.Connection != 0, Relay: p.Relay, Problem: p.Problem, Warning: p.Warning})
	}
	slices.SortFunc(s.Nodes, func(a, b Node) int { return cmp.Compare(a.Member.Name, b.Member.Name) })
	gossiped := d.gossip.members()
	for i := range s.Nodes {
		n := &s.Nodes[i]
		name := n.Member.Name
		held := d.adverts.get(name)
		cert, _ := s.roster.Certificate(name)
		n.Replaced = held.Seq > 0 && held.author.Key() != cert.Key()
		n.Offer, n.KeyHolder, n.Stale = held.Offer, held.KeyHolder && !n.Replaced, held.Seq == 0
		if name != d.self {
			n.Unsynced = !d.advertSync.hasSynced(name)
			n.Stale = n.Stale || gossiped[name].seq > held.Seq
			n.Unreadable = held.Version > advertVersion
		}
		if n.Unreadable {
			n.Problem = cmp.Or(n.Problem, mesh.Mismatch(name, "the advert", held.Version, advertVersion))
		}
		if n.Alive {
			n.Condition, n.ClockOffset = d.links.condition(name), d.links.clockOffset(name)
		}
		s.coords[name] = d.gossip.coordinate(name)
	}
	s.hops = sync.OnceValue(s.measuredHops)
	return s
}
