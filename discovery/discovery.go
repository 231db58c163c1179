// Package discovery says who is in the cluster, how far away, and offering what.
//
// Members are found by mDNS, at configured addresses, in the saved list and
// through each other. Each signs an advert of its offer and addresses, which
// every node keeps on disk and may pass on, so a node that is down is still known.
//
// One goroutine tends each peer: it keeps a connection, polls, and exchanges
// rosters or adverts when the poll shows a difference. That alone converges. Gossipsub
// notices and Serf's tags only make it poll sooner, and Serf notices the peers
// that die without a word. A poll also tells whom the peer is connected to, by
// which the mesh is told its choice of relays.
//
// A user, which runs no daemon, makes a [Client] in place of all that.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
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
	mesh    *mesh.Mesh
	self    string
	folder  state.Folder
	log     *slog.Logger
	recheck func(context.Context)

	adverts *adverts
	links   *links
	serf    *gossip
	notices *notices

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	close   func() error

	offered    chan struct{} // closed by the first SetOffer
	offerOnce  sync.Once
	ready      atomic.Bool // Settle has returned
	announce   signal
	urgent     atomic.Bool   // our links have news that must not wait
	probing    chan struct{} // a semaphore
	rechecking chan struct{} // a semaphore
	syncing    chan struct{} // a semaphore

	// heard holds the names of the nodes whose adverts have been compared with ours.
	heard sync.Map

	mu    sync.Mutex
	peers map[string]*tended
	seeds map[string]*seed
}

// Start loads what the node remembers and begins to look for the others. It
// publishes nothing of its own until SetOffer.
func Start(cfg Config) (*Discovery, error) {
	d := &Discovery{
		mesh:       cfg.Mesh,
		self:       cfg.Mesh.Self().Name,
		folder:     state.Folder(cfg.Dir),
		log:        cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
		recheck:    cfg.Recheck,
		offered:    make(chan struct{}),
		announce:   newSignal(),
		rechecking: make(chan struct{}, 1),
		probing:    make(chan struct{}, maxProbes),
		syncing:    make(chan struct{}, maxSyncs),
		peers:      map[string]*tended{},
		seeds:      map[string]*seed{},
	}
	err := checkSeeds(cfg.Peers)
	if err != nil {
		return nil, err
	}
	d.adverts = newAdverts(d.mesh, d.folder, d.log, d.announce.raise)
	if _, d.adverts.keyHolder, err = d.folder.ClusterKeyFile().Load(); err != nil {
		return nil, err
	}
	d.links = newLinks(d.self, d.announce.raise)
	d.mesh.Router.SetRanker(d.links.rankRelays)
	roster := d.mesh.Roster() // Before the adverts, so that no revocation falls between the two.
	if err := loadPeers(d.mesh, d.folder, d.log); err != nil {
		return nil, err
	}
	if err := d.adverts.load(); err != nil {
		return nil, err
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	if d.notices, err = startNotices(d.ctx, d.mesh, d.log); err == nil {
		d.serf, err = startGossip(d.mesh, d.log, d.adverts.get(d.self).Seq)
	}
	if err != nil {
		d.cancel()
		return nil, fmt.Errorf("start discovery: %w", err)
	}
	d.close = sync.OnceValue(d.stop)
	d.mesh.Handle(pollProtocol, d.servePoll)
	d.mesh.Handle(rosterProtocol, d.serveRoster)
	d.mesh.Handle(syncProtocol, d.serveSync)
	d.mesh.Handle(probeProtocol, d.serveProbe)
	d.mesh.Handle(alarmProtocol, d.serveAlarm)
	d.mesh.Handle(briefProtocol, d.serveBrief)
	d.configure(cfg.Peers, cfg.Rates)
	d.workers.Go(func() { d.watchRoster(roster) })
	d.workers.Go(d.keepPeersSaved)
	d.workers.Go(d.announceChanges)
	d.workers.Go(d.survey)
	d.workers.Go(d.hearCalls)
	d.workers.Go(func() { d.adverts.keepCurrent(d.ctx) })
	d.workers.Go(func() { d.notices.listen(d.ctx, d.poke) })
	d.workers.Go(func() { d.serf.listen(d.ctx, d.heardOf) })
	d.workers.Go(func() { d.serf.keepJoined(d.ctx) })
	if cfg.MDNS {
		d.workers.Go(d.browse)
	}
	return d, nil
}

// Close stops discovery, and leaves the mesh open. The node stays a member.
func (d *Discovery) Close() error { return d.close() }

func (d *Discovery) stop() error {
	for _, proto := range []string{pollProtocol, rosterProtocol, syncProtocol, probeProtocol, alarmProtocol, briefProtocol} {
		d.mesh.Unhandle(proto)
	}
	d.cancel()
	err := d.serf.close()
	d.mu.Lock() // No worker starts after this.
	clear(d.seeds)
	d.mu.Unlock()
	d.workers.Wait()
	d.rechecking <- struct{}{}
	d.adverts.close()
	return errors.Join(err, d.folder.PeersFile().Save(peersToSave(d.mesh)))
}

// Reload replaces Config.Peers and Config.Rates, or fails and changes nothing.
func (d *Discovery) Reload(peers []string, rates map[string]float64) error {
	if err := checkSeeds(peers); err != nil {
		return err
	}
	d.configure(peers, rates)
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
	d.offerOnce.Do(func() { close(d.offered) })
	return nil
}

// Refresh has each named node re-check its offer, and fetches the result, all at
// once. It returns the first failure, after every other node has been tried.
func (d *Discovery) Refresh(ctx context.Context, names ...string) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	errs := make([]error, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() {
			if name == d.self {
				errs[i] = d.runRecheck(ctx)
				return
			}
			err := d.sync(ctx, name, true)
			if _, worded := errors.AsType[*fault.Error](err); err != nil && !worded {
				err = cmp.Or(ctx.Err(), error(fault.New(fault.Unreachable, "%s did not say what it offers: %v", name, err).
					Fix("Check it with `edged peers`, and try again.")))
			}
			errs[i] = err
		})
	}
	all.Wait()
	return cmp.Or(errs...)
}

func (d *Discovery) runRecheck(ctx context.Context) error {
	select {
	case <-d.offered:
	default:
		return nil
	}
	select {
	case d.rechecking <- struct{}{}:
		defer func() { <-d.rechecking }()
	case <-ctx.Done():
		return ctx.Err()
	case <-d.ctx.Done():
		return d.ctx.Err()
	}
	if d.recheck != nil {
		d.recheck(ctx)
	}
	return nil
}
