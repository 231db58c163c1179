package discovery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
)

// briefInterval is how soon a long command hears of a change of trust.
const briefInterval = 3 * time.Second

// Client is a user's view of the cluster, for the length of one command. It dials all
// the nodes at once, so the nearest answers first and one that is down delays none.
// It takes no part in gossip, and announces nothing. It is safe for concurrent use.
type Client struct {
	mesh   *mesh.Mesh
	self   string
	folder state.Folder
	log    *slog.Logger
	links  *links
	began  time.Time

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	contacts map[string]*contact
	// changed is closed and replaced whenever a snapshot may differ.
	changed chan struct{}
}

// contact is the dealings with one node. All but wake is guarded by Client.mu.
type contact struct {
	wake signal
	// peer is the mesh's last word on it.
	peer mesh.Peer
	// since is when the present wait for it began.
	since time.Time
	// briefed is the connection on which it last gave its view.
	briefed uint64
	view    *view
	// trouble is why it gave none, though it was connected.
	trouble string
}

// StartClient begins to look for the nodes, for the user whose mesh is in cfg.
func StartClient(cfg Config) (*Client, error) {
	self := cfg.Mesh.Self().Name
	v := &Client{
		mesh: cfg.Mesh, self: self, folder: state.Folder(cfg.Dir), log: cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
		links: newLinks(self, func() {}), began: time.Now(), contacts: map[string]*contact{}, changed: make(chan struct{}),
	}
	if err := errors.Join(checkSeeds(cfg.Peers), loadPeers(v.mesh, v.folder, v.log)); err != nil {
		return nil, err
	}
	v.links.declare(cfg.Rates)
	v.mesh.Router.SetRanker(v.links.rankRelays)
	v.ctx, v.cancel = context.WithCancel(context.Background())
	v.follow()
	v.workers.Go(v.keepFollowing)
	for _, addr := range cfg.Peers {
		v.workers.Go(func() {
			for retry := minRetry; ; retry = min(2*retry, aloneRetry) {
				_ = v.mesh.Dialer.DialAddr(v.ctx, addr) // it costs nothing while that node is connected
				if !pause(v.ctx, retry, nil) {
					return
				}
			}
		})
	}
	if cfg.MDNS {
		v.workers.Go(func() { listenForNodes(v.ctx, v.mesh, v.log) })
	}
	return v, nil
}

// Close ends the visit, saves the addresses that it has learned, and leaves the mesh open.
func (v *Client) Close() error {
	v.mu.Lock() // No worker starts after this.
	v.cancel()
	v.mu.Unlock()
	v.workers.Wait()
	// One that met nobody knows no more than the file, which another may have brought up to date.
	if all, _ := v.standings(); !slices.ContainsFunc(all, func(s standing) bool { return s.met }) {
		return nil
	}
	peers := peersToSave(v.mesh)
	if saved, _ := v.folder.PeersFile().Load(); reflect.DeepEqual(saved, peers) {
		return nil
	}
	return v.folder.Claims().InTurn(func() error { return v.folder.PeersFile().Save(peers) })
}

func (v *Client) notifyLocked() {
	close(v.changed)
	v.changed = make(chan struct{})
}

func (v *Client) keepFollowing() {
	for {
		changed := v.mesh.Changed()
		v.follow()
		select {
		case <-changed:
		case <-v.ctx.Done():
			return
		}
	}
}

func (v *Client) follow() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.followLocked()
	v.notifyLocked()
}

// followLocked gives each node a goroutine, wakes it when the mesh has news of it,
// and returns the contacts in the order of their names.
func (v *Client) followLocked() (all []*contact) {
	v.links.noteWays(v.mesh)
	for _, now := range v.mesh.Peers() {
		name := now.Certificate.Name()
		c := v.contacts[name]
		switch {
		case v.ctx.Err() != nil && c == nil:
			continue
		case c == nil:
			c = &contact{wake: newSignal(), since: time.Now()}
			v.contacts[name] = c
			v.workers.Go(func() { v.tend(name, c) })
		case now.Connection != c.peer.Connection || now.Connection == 0 && !slices.Equal(now.Addrs, c.peer.Addrs):
			// One that connects and fails, again and again, must not be awaited for ever.
			if c.briefed != 0 || now.Connection == c.peer.Connection {
				c.since = time.Now()
			}
			if c.briefed != now.Connection {
				c.briefed = 0
			}
			c.wake.raise()
		}
		c.peer, all = now, append(all, c)
	}
	return all
}

// tend keeps a connection to a node, and its view.
func (v *Client) tend(name string, c *contact) {
	var held digest
	for retry := minRetry; v.mesh.Trust.IsNode(name); {
		wait := briefInterval
		if v.mesh.Router.Connect(v.ctx, name) == nil && v.brief(name, c, &held) {
			retry = minRetry
		} else {
			wait, retry = retry, min(2*retry, aloneRetry)
		}
		if !pause(v.ctx, wait, c.wake) {
			return
		}
	}
}

// brief reports whether it has brought the roster and the node's view up to date.
func (v *Client) brief(name string, c *contact, held *digest) bool {
	v.mu.Lock()
	v.followLocked()
	connection := c.peer.Connection
	select {
	case <-c.wake: // which this briefing answers
	default:
	}
	v.mu.Unlock()
	asked := time.Now()
	reply, rtt, err := fetchBriefing(v.ctx, v.mesh, name, *held)
	if err == nil && reply.Roster != rosterDigest(v.mesh) {
		if err = exchangeRosters(v.ctx, v.mesh, v.log, name); errors.Is(err, errUnsaved) {
			err = nil
		}
	}
	if err == nil {
		if v.mesh.Conns.Direct(name) {
			v.links.sampleRTT(name, rtt, time.Now())
		}
		v.mesh.Clones.Report(name, reply.Twin)
		v.links.setClock(name, readClock(reply.Clock, asked, rtt))
		if reply.View != nil {
			v.learn(name, reply.View)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	defer v.notifyLocked()
	switch {
	case errors.Is(err, errStarting):
		c.trouble = err.Error()
	case err != nil || reply.View == nil && c.view == nil:
		c.trouble = "it connects, but does not say what it knows of the cluster"
	default:
		c.briefed, c.view, c.trouble, *held = connection, cmp.Or(reply.View, c.view), "", reply.Digest
	}
	return c.trouble == ""
}

func (v *Client) learn(from string, theirs *view) {
	v.links.setRow(from, theirs.Links, 0)
	for _, seen := range theirs.Nodes {
		if cert, ok := v.mesh.Roster().Certificate(seen.Name); ok && !v.mesh.Conns.Connected(seen.Name) {
			_, _ = v.mesh.Trust.Learn(cert.Bytes(), seen.Addrs...) // It fails for a node that has just been replaced.
		}
	}
}
