package discovery

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

// meshWatcher follows the mesh's changes. It gives each node its workers, wakes them when there
// is news, ends them when the node is revoked, and logs what an operator should know.
type meshWatcher struct {
	mesh      *mesh.Mesh
	adverts   *advertStore
	links     *linkTable
	announcer *announcer
	poller    *poller
	monitor   *linkMonitor
	log       *slog.Logger

	// What it saw last. Only run's goroutine uses them.
	roster      pki.Roster
	peers       map[string]mesh.Peer
	cloneStatus string
}

func (w *meshWatcher) run(ctx context.Context) {
	for {
		changed := w.mesh.Changed()
		w.followRoster()
		w.announcer.recordRoutes()
		w.followClone()
		w.followPeers()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// followRoster logs how the roster has changed, and passes the news on by polling every
// peer. A new member is passed on only by a key holder, or each join would draw n² polls.
func (w *meshWatcher) followRoster() {
	before, now := w.roster, w.mesh.Roster()
	w.roster = now
	if before.Digest() == now.Digest() {
		return
	}
	passOn := w.adverts.own().KeyHolder
	for _, revocation := range now.Revocations() {
		if name := revocation.Name(); !before.Revoked(name) {
			passOn = true
			w.log.Info("a member was revoked", "member", name)
			w.adverts.forget(name)
		}
	}
	for _, cert := range now.Certificates() {
		old, known := before.Certificate(cert.Name())
		if !known || old.Equal(cert) {
			continue
		}
		passOn = true
		what, m := "a member's certificate has changed", cert.Member()
		if old.Key() != cert.Key() {
			what = "a member was replaced"
		}
		w.log.Info(what, "member", m.Name, "level", m.Level, "tags", strings.Join(m.Tags, ","))
	}
	if !passOn {
		return
	}
	// Not by a notice, which a gap in gossipsub's overlay would leave to the next routine poll.
	for _, p := range w.mesh.Peers() {
		if p.Connection != 0 {
			w.poller.wake(p.Certificate.Name())
		}
	}
}

// followClone logs a change in what is known of this board's clone, and has the others poll for it.
func (w *meshWatcher) followClone() {
	status := cmp.Or(w.mesh.Clones.Status())
	if status == w.cloneStatus {
		return
	}
	w.cloneStatus = status
	if status == "" {
		w.log.Info("no other board with this node's key is heard of any more")
	} else {
		w.log.Error("this node needs attention", "problem", status)
	}
	w.links.bumpVersion()
	w.announcer.announceNow()
}

func (w *meshWatcher) followPeers() {
	for name := range w.peers {
		if w.roster.Revoked(name) {
			delete(w.peers, name)
			w.monitor.remove(name)
			w.poller.remove(name)
		}
	}
	for _, now := range w.mesh.Peers() {
		name := now.Certificate.Name()
		before, known := w.peers[name]
		w.peers[name] = now
		if !known {
			w.monitor.add(name)
			w.poller.add(name)
		}
		if now.Connection != before.Connection || !slices.Equal(now.Addrs, before.Addrs) {
			w.poller.restart(name)
		}
		w.logChange(name, before, now)
	}
}

func (w *meshWatcher) logChange(name string, before, now mesh.Peer) {
	if now.Warning != before.Warning && now.Warning != "" {
		w.log.Warn("a node needs attention", "node", name, "problem", now.Warning)
	}
	switch {
	case now.Problem != before.Problem && now.Problem != "":
		w.log.Warn("cannot use a node", "node", name, "problem", now.Problem)
	case now.Relay != before.Relay && now.Relay != "":
		w.log.Info("a node is alive, through a relay", "node", name, "relay", now.Relay)
	case now.Connection != 0 && (before.Connection == 0 || now.Relay != before.Relay):
		w.log.Info("a node is alive", "node", name)
	case now.Connection == 0 && before.Connection != 0 && w.mesh.Ousted() == nil && now.Certificate.Equal(before.Certificate):
		w.log.Info("a node is down", "node", name)
	}
}
