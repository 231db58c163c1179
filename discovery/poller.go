package discovery

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
)

// A poll is one small round trip. It times the link, fetches the peer's own
// measurements if they have changed, and shows whether a sync is needed.
const (
	pollProtocol = "/edged/poll/1"
	pollInterval = 20 * time.Second
	pollTimeout  = 3 * time.Second
	maxPollFrame = 64 << 10
)

type pollRequest struct {
	LinksVersion uint64 // of the row that the caller holds
}

type pollReply struct {
	Roster       digest
	Adverts      digest `msgpack:"Holdings"`
	Clock        int64  // Unix milliseconds
	LinksVersion uint64
	Clone        *mesh.Clone `msgpack:"Twin,omitempty"`
	// These come only if the caller's version is out of date.
	Links     linkRow
	Condition *Condition `msgpack:",omitempty"`
}

// poller runs a worker for each peer, which connects to it, polls it, and syncs what differs.
type poller struct {
	span       *life.Span
	mesh       *mesh.Mesh
	adverts    *advertStore
	links      *linkTable
	gossip     *gossip
	topics     *topics
	announcer  *announcer
	advertSync *advertSync
	rosterSync rosterSync
	log        *slog.Logger

	mu      sync.Mutex // guards workers; no other lock is taken under it
	workers map[string]*pollWorker
}

type pollWorker struct {
	name       string
	stop       context.CancelFunc
	wake       signal
	dialFailed atomic.Bool            // since its connection or its addresses last changed
	agreed     atomic.Pointer[digest] // of the adverts that both ends last held
}

func (p *poller) add(name string) {
	ctx, stop := context.WithCancel(p.span)
	w := &pollWorker{name: name, stop: stop, wake: newSignal()}
	p.mu.Lock()
	p.workers[name] = w
	p.mu.Unlock()
	p.span.Go(func() { p.run(ctx, w) })
}

func (p *poller) remove(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.workers[name].stop()
	delete(p.workers, name)
}

func (p *poller) worker(name string) *pollWorker {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.workers[name]
}

// wake has a peer polled, or dialled, now.
func (p *poller) wake(name string) {
	if w := p.worker(name); w != nil {
		w.wake.notify()
	}
}

// restart is wake for a peer whose connection or addresses have changed, so that no earlier failure counts.
func (p *poller) restart(name string) {
	w := p.worker(name)
	w.dialFailed.Store(false)
	w.wake.notify()
}

// onGossip acts on Serf's news of a node, unless it only confirms what we know.
func (p *poller) onGossip(name string, news gossipState) {
	if news.alive != p.mesh.Conns.Connected(name) || news.seq > p.adverts.get(name).Seq {
		p.wake(name)
	}
}

// converge wakes the workers of the connected peers that do not hold the adverts that we do. It
// reports whether there is none, and all other peers have been dialled in vain.
func (p *poller) converge(peers []mesh.Peer) (converged bool) {
	ours := p.adverts.all().digest()
	converged = true
	for _, peer := range peers {
		w := p.worker(peer.Certificate.Name())
		switch {
		case w == nil:
			converged = false
		case peer.Connection == 0:
			converged = converged && w.dialFailed.Load()
		default:
			if agreed := w.agreed.Load(); agreed == nil || *agreed != ours {
				converged = false
				w.wake.notify()
			}
		}
	}
	return converged
}

// run never gives a member up, however long it is down. ctx ends when that is revoked.
func (p *poller) run(ctx context.Context, w *pollWorker) {
	backoff := minBackoff
	for {
		wait := pollInterval
		if err := p.round(ctx, w); err == nil {
			backoff = minBackoff
		} else {
			p.log.Debug("cannot reach a node", "node", w.name, "error", fault.From(err).Cause)
			wait, backoff = backoff, nextBackoff(backoff, p.mesh.Peers())
		}
		if !sleep(ctx, wait, w.wake) {
			return
		}
	}
}

func (p *poller) round(ctx context.Context, w *pollWorker) error {
	if err := p.mesh.Router.Connect(p.span, w.name); err != nil {
		w.dialFailed.Store(true)
		return err
	}
	reply, err := p.poll(w.name)
	if err != nil {
		// Dropping a connection fails the queries on it, so three things must
		// agree: Serf, the poll, and silence on every stream.
		if p.span.Err() == nil && !p.gossip.members()[w.name].alive {
			p.mesh.Conns.DropIfSilent(w.name, pollTimeout)
		}
		return err
	}
	if err := p.rosterSync.reconcile(ctx, w.name, reply.Roster); err != nil {
		return err
	}
	p.topics.addPeer(w.name)
	p.gossip.join(w.name)
	same, err := p.advertSync.reconcile(w.name, reply.Adverts)
	if same {
		w.agreed.Store(&reply.Adverts)
	}
	return err
}

// poll records what a peer tells of itself, and returns its reply for the digests.
func (p *poller) poll(name string) (pollReply, error) {
	ctx, cancel := context.WithTimeout(p.span, pollTimeout)
	defer cancel()
	s, err := p.mesh.Open(ctx, name, pollProtocol)
	if err != nil {
		return pollReply{}, err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	_, held := p.links.row(name)
	start := time.Now()
	if err := wire.Write(s, pollRequest{LinksVersion: held}); err != nil {
		return pollReply{}, err
	}
	var reply pollReply
	if err := wire.ReadMax(s, &reply, maxPollFrame); err != nil {
		return pollReply{}, err
	}
	rtt := time.Since(start)
	if s.Via() == "" {
		p.links.sampleRTT(name, rtt, time.Now())
	}
	p.mesh.Clones.Report(name, reply.Clone)
	p.links.setClock(name, readClock(reply.Clock, start, rtt))
	if reply.LinksVersion != held {
		p.storeRow(name, reply.Links, reply.LinksVersion)
	}
	if reply.Condition != nil {
		p.links.setCondition(name, *reply.Condition)
	}
	return reply, nil
}

// storeRow stores a peer's row, and has each node tried again that the peer has begun to reach, and so could relay to.
func (p *poller) storeRow(from string, row linkRow, version uint64) {
	old, _ := p.links.row(from)
	p.links.setRow(from, row, version)
	for name := range row {
		if row.reaches(name) && !old.reaches(name) && !p.mesh.Conns.Connected(name) {
			p.wake(name)
		}
	}
}

func (p *poller) serve(s *mesh.Stream) {
	_ = s.SetDeadline(time.Now().Add(pollTimeout))
	var request pollRequest
	if wire.ReadMax(s, &request, maxPollFrame) != nil {
		return
	}
	// Of two nodes that connect to this one, the later must hear of the earlier.
	p.announcer.recordRoutes()
	reply := pollReply{Roster: rosterDigest(p.mesh), Adverts: p.adverts.all().digest(), Clock: time.Now().UnixMilli(), Clone: p.mesh.Clones.Own()}
	row, version := p.links.row(p.links.self)
	reply.LinksVersion = version
	if version != request.LinksVersion {
		// The condition is read after the version, so it is never the older.
		reply.Links, reply.Condition = row, new(p.links.condition(p.links.self))
	}
	_ = wire.Write(s, reply)
}
