package discovery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	pollInterval = 20 * time.Second
	// Retries start at minRetry and double. A node with no connection at all keeps
	// to aloneRetry, since it has nothing else to do and nobody else to hear from.
	minRetry   = 100 * time.Millisecond
	aloneRetry = 2 * time.Second
	maxRetry   = 15 * time.Second
)

// tended is the state of the goroutine that tends one peer.
type tended struct {
	name   string
	ctx    context.Context // ends when the peer is revoked
	drop   context.CancelFunc
	wake   signal
	watch  *watch
	missed atomic.Bool            // a dial has failed since the last connection
	agreed atomic.Pointer[digest] // what both ends last held
}

// watchRoster gives each node its goroutines, wakes them when there is news, and
// ends them when it is revoked.
func (d *Discovery) watchRoster(roster pki.Roster) {
	seen := map[string]mesh.Peer{}
	for standing := ""; ; {
		changed := d.mesh.Changed()
		before := roster
		roster = d.mesh.Roster()
		d.noteTrust(before, roster)
		d.noteWays()
		standing = d.noteStanding(standing)
		for name := range seen {
			if roster.Revoked(name) {
				delete(seen, name)
				d.dropPeer(name)
			}
		}
		for _, now := range d.mesh.Peers() {
			name := now.Certificate.Name()
			before, known := seen[name]
			seen[name] = now
			if !known {
				p := &tended{name: name, wake: newSignal(), watch: newWatch()}
				p.ctx, p.drop = context.WithCancel(d.ctx)
				d.mu.Lock()
				d.peers[name] = p
				d.mu.Unlock()
				d.workers.Go(func() { d.tend(p) })
				d.workers.Go(func() { d.watchLink(p) })
			}
			d.noteChange(d.tendedPeer(name), before, now)
		}
		select {
		case <-changed:
		case <-d.ctx.Done():
			return
		}
	}
}

func (d *Discovery) dropPeer(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.peers[name].drop()
	delete(d.peers, name)
}

func (d *Discovery) noteChange(p *tended, before, now mesh.Peer) {
	if now.Connection != before.Connection || !slices.Equal(now.Addrs, before.Addrs) {
		p.missed.Store(false)
		p.wake.raise()
	}
	if now.Warning != before.Warning && now.Warning != "" {
		d.log.Warn("a node needs attention", "node", p.name, "problem", now.Warning)
	}
	switch {
	case now.Problem != before.Problem && now.Problem != "":
		d.log.Warn("cannot use a node", "node", p.name, "problem", now.Problem)
	case now.Relay != before.Relay && now.Relay != "":
		d.log.Info("a node is alive, through a relay", "node", p.name, "relay", now.Relay)
	case now.Connection != 0 && (before.Connection == 0 || now.Relay != before.Relay):
		d.log.Info("a node is alive", "node", p.name)
	case now.Connection == 0 && before.Connection != 0 && d.mesh.Ousted() == nil && now.Certificate.Equal(before.Certificate):
		d.log.Info("a node is down", "node", p.name)
	}
}

// noteStanding returns what the mesh says of this board's twin. It logs a change, and
// has the others poll for it.
func (d *Discovery) noteStanding(before string) string {
	now := cmp.Or(d.mesh.Clones.Status())
	if now == before {
		return now
	}
	if now == "" {
		d.log.Info("no other board with this node's key is heard of any more")
	} else {
		d.log.Error("this node needs attention", "problem", now)
	}
	d.links.renew()
	d.hurryNews()
	return now
}

func (d *Discovery) tendedPeer(name string) *tended {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.peers[name]
}

// poke has a peer polled, or dialled, now.
func (d *Discovery) poke(name string) {
	if p := d.tendedPeer(name); p != nil {
		p.wake.raise()
	}
}

// heardOf acts on Serf's news of a node, unless it only confirms what we know.
func (d *Discovery) heardOf(name string, news rumour) {
	if news.alive != d.mesh.Conns.Connected(name) || news.seq > d.adverts.get(name).Seq {
		d.poke(name)
	}
}

// tend never gives a member up, however long it is down.
func (d *Discovery) tend(p *tended) {
	for retry := minRetry; ; {
		wait := pollInterval
		if err := d.visit(p); err == nil {
			retry = minRetry
		} else {
			d.log.Debug("cannot reach a node", "node", p.name, "error", fault.From(err).Cause)
			wait, retry = retry, d.backOff(retry)
		}
		if !pause(p.ctx, wait, p.wake) {
			return
		}
	}
}

func (d *Discovery) backOff(retry time.Duration) time.Duration {
	if connected, _ := d.census(); connected == 0 {
		return min(2*retry, aloneRetry)
	}
	return min(2*retry, maxRetry)
}

// census counts the other members, and those of them that are connected.
func (d *Discovery) census() (connected, members int) {
	peers := d.mesh.Peers()
	for _, p := range peers {
		if p.Connection != 0 {
			connected++
		}
	}
	return connected, len(peers)
}

func (d *Discovery) visit(p *tended) error {
	if err := d.mesh.Router.Connect(d.ctx, p.name); err != nil {
		p.missed.Store(true)
		return err
	}
	reply, err := d.poll(p.name)
	if err != nil {
		// Dropping a connection fails the queries on it, so it takes three
		// witnesses: Serf, the poll, and silence on every stream.
		if d.ctx.Err() == nil && !d.serf.view()[p.name].alive {
			d.mesh.Conns.DropIfSilent(p.name, pollTimeout)
		}
		return err
	}
	if reply.Roster != rosterDigest(d.mesh) {
		if err := exchangeRosters(p.ctx, d.mesh, d.log, p.name); err != nil && !errors.Is(err, errUnsaved) {
			return err
		}
	}
	d.notices.meet(p.name)
	d.serf.meet(p.name)
	theirs := reply.Holdings
	if theirs == d.holdings().digest() {
		d.heard.Store(p.name, true)
		p.agreed.Store(&theirs)
		return nil
	}
	select {
	case d.syncing <- struct{}{}:
		defer func() { <-d.syncing }()
	case <-d.ctx.Done():
		return d.ctx.Err()
	}
	if theirs == d.holdings().digest() { // Another sync has brought the same news.
		d.heard.Store(p.name, true)
		p.agreed.Store(&theirs)
		return nil
	}
	return d.sync(d.ctx, p.name, false)
}
