package discovery

import (
	"cmp"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
)

// viewInterval is how soon a long command hears of a change of trust.
const viewInterval = 3 * time.Second

// Client is a user's view of the cluster, for the length of one command. It dials all
// the nodes at once, so the nearest answers first and one that is down delays none.
// It takes no part in gossip, and announces nothing. It is safe for concurrent use.
type Client struct {
	mesh       *mesh.Mesh
	self       string
	folder     state.Folder
	links      *linkTable
	rosterSync rosterSync
	span       *life.Span
	started    time.Time

	// mu guards the rest, and each remoteNode. The locks of links and of the mesh are taken under it.
	mu    sync.Mutex
	nodes map[string]*remoteNode
	// changed is closed and replaced whenever a snapshot may differ.
	changed chan struct{}
}

// remoteNode is what a client knows of one node.
type remoteNode struct {
	wake signal // its worker
	peer mesh.Peer
	// waitingSince is when the present wait for it began.
	waitingSince time.Time
	view         *view
	// answeredOn is the connection on which it last gave its view.
	answeredOn uint64
	// problem is why it gave none, though it was connected.
	problem string
}

func (n *remoteNode) alive() bool { return n.answeredOn != 0 && n.answeredOn == n.peer.Connection }

// follow takes the mesh's latest state of the node, and wakes its worker if there is something new to try.
func (n *remoteNode) follow(now mesh.Peer) {
	reconnected := now.Connection != n.peer.Connection
	moved := now.Connection == 0 && !slices.Equal(now.Addrs, n.peer.Addrs)
	n.peer = now
	if !reconnected && !moved {
		return
	}
	// One that connects and fails, again and again, must not be awaited for ever.
	if n.answeredOn != 0 || !reconnected {
		n.waitingSince = time.Now()
	}
	if n.answeredOn != now.Connection {
		n.answeredOn = 0
	}
	n.wake.notify()
}

// StartClient begins to look for the nodes, for the user whose mesh is in cfg.
func StartClient(cfg Config) (*Client, error) {
	m, log := cfg.Mesh, cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	self := m.Self().Name
	c := &Client{
		mesh: m, self: self, folder: state.Folder(cfg.Dir), links: newLinkTable(self, func() {}), rosterSync: rosterSync{mesh: m, log: log},
		span: life.New(), started: time.Now(), nodes: map[string]*remoteNode{}, changed: make(chan struct{}),
	}
	if err := errors.Join(checkSeeds(cfg.Peers), loadPeers(m, c.folder, log)); err != nil {
		return nil, err
	}
	c.links.declare(cfg.Rates)
	m.Router.SetRanker(c.links.rankRelays)
	c.follow()
	c.span.Go(c.keepFollowing)
	for _, addr := range cfg.Peers {
		c.span.Go(func() { c.keepDialling(addr) })
	}
	if cfg.MDNS {
		c.span.Go(func() { dialByMDNS(c.span, m, log) })
	}
	return c, nil
}

// Close stops the client, saves the addresses that it has learned, and leaves the mesh open.
func (c *Client) Close() error {
	c.span.End(nil)
	// One that no node answered knows no more than the file, which another may have brought up to date.
	if all, _ := c.statuses(); !slices.ContainsFunc(all, func(s nodeStatus) bool { return s.answered }) {
		return nil
	}
	peers := peersToSave(c.mesh)
	if saved, _ := c.folder.PeersFile().Load(); reflect.DeepEqual(saved, peers) {
		return nil
	}
	return c.folder.Claims().InTurn(func() error { return c.folder.PeersFile().Save(peers) })
}

// keepDialling costs nothing while the node at the address is connected.
func (c *Client) keepDialling(addr string) {
	for backoff := minBackoff; ; backoff = min(2*backoff, aloneBackoff) {
		_ = c.mesh.Dialer.DialAddr(c.span, addr)
		if !sleep(c.span, backoff, nil) {
			return
		}
	}
}

func (c *Client) notifyLocked() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Client) keepFollowing() {
	for {
		changed := c.mesh.Changed()
		c.follow()
		select {
		case <-changed:
		case <-c.span.Done():
			return
		}
	}
}

func (c *Client) follow() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.followLocked()
	c.notifyLocked()
}

// followLocked brings the nodes up to date with the mesh, gives each new one a worker,
// and returns them in the order of their names.
func (c *Client) followLocked() (all []*remoteNode) {
	c.links.setRoutes(c.mesh.Peers)
	for _, now := range c.mesh.Peers() {
		name := now.Certificate.Name()
		n := c.nodes[name]
		if n == nil {
			n = &remoteNode{wake: newSignal(), peer: now, waitingSince: time.Now()}
			if started := c.span.Go(func() { c.keepView(name, n) }); !started {
				continue
			}
			c.nodes[name] = n
		}
		n.follow(now)
		all = append(all, n)
	}
	return all
}

// keepView is a node's worker. It keeps a connection to the node, and its view.
func (c *Client) keepView(name string, n *remoteNode) {
	var held digest
	backoff := minBackoff
	for c.mesh.Trust.IsNode(name) {
		ok := false
		if err := c.mesh.Router.Connect(c.span, name); err == nil {
			held, ok = c.updateView(name, n, held)
		}
		wait := viewInterval
		if ok {
			backoff = minBackoff
		} else {
			wait, backoff = backoff, min(2*backoff, aloneBackoff)
		}
		if !sleep(c.span, wait, n.wake) {
			return
		}
	}
}

// updateView reports whether it has brought the roster and a node's view up to date. It returns
// the digest of the view that is then held.
func (c *Client) updateView(name string, n *remoteNode, held digest) (digest, bool) {
	c.mu.Lock()
	c.followLocked()
	connection := n.peer.Connection
	n.wake.clear() // This update answers it.
	c.mu.Unlock()

	reply, err := c.ask(name, held)

	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.notifyLocked()
	switch {
	case errors.Is(err, errStarting):
		n.problem = err.Error()
		return held, false
	case err != nil || reply.View == nil && n.view == nil:
		n.problem = "it connects, but does not say what it knows of the cluster"
		return held, false
	}
	n.answeredOn, n.view, n.problem = connection, cmp.Or(reply.View, n.view), ""
	return reply.Digest, true
}

// ask fetches a node's view, and passes what it tells to the mesh and the link table.
func (c *Client) ask(name string, held digest) (viewReply, error) {
	asked := time.Now()
	reply, rtt, err := fetchView(c.span, c.mesh, name, held)
	if err != nil {
		return reply, err
	}
	if err := c.rosterSync.reconcile(c.span, name, reply.Roster); err != nil {
		return reply, err
	}
	if c.mesh.Conns.Direct(name) {
		c.links.sampleRTT(name, rtt, time.Now())
	}
	c.mesh.Clones.Report(name, reply.Clone)
	c.links.setClock(name, readClock(reply.Clock, asked, rtt))
	if reply.View == nil {
		return reply, nil
	}
	c.links.setRow(name, reply.View.Links, 0)
	for _, other := range reply.View.Nodes {
		if cert, ok := c.mesh.Roster().Certificate(other.Name); ok && !c.mesh.Conns.Connected(other.Name) {
			_, _ = c.mesh.Trust.Learn(cert.Bytes(), other.Addrs...) // It fails for a node that has just been replaced.
		}
	}
	return reply, nil
}
