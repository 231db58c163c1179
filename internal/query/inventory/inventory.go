// Package inventory keeps what a node offers of tables, and what it knows of the others' offers.
package inventory

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// followInterval is how soon an offer follows a change in the others'.
const followInterval = time.Second

// Cluster is what an inventory needs of discovery.
type Cluster interface {
	Snapshot() discovery.Snapshot
	SetOffer(discovery.Offer) error
}

// Own is what a node has now.
type Own struct {
	// Offer lacks the catalog and the labels.
	Offer  discovery.Offer
	Shards []catalog.Shard
	// Configured says that the node has a config file.
	Configured bool
}

// Inventory is safe for concurrent use.
type Inventory struct {
	mesh    *mesh.Mesh
	cluster Cluster
	own     func() Own

	// publishing orders offers, and is held across a change of config.
	publishing sync.Mutex
	started    bool

	mu    sync.Mutex
	known *Known
}

// New returns an inventory that offers nothing until [Inventory.Change].
func New(m *mesh.Mesh, cluster Cluster, own func() Own) *Inventory {
	return &Inventory{mesh: m, cluster: cluster, own: own}
}

// Known returns a snapshot of the cluster, and its offers.
func (inv *Inventory) Known() (discovery.Snapshot, *Known) {
	snap := inv.cluster.Snapshot()
	return snap, inv.In(snap)
}

// In returns the offers in a snapshot. They are the same value until one changes.
func (inv *Inventory) In(snap discovery.Snapshot) *Known {
	catalogs := map[string][]byte{}
	for _, n := range snap.Nodes {
		catalogs[n.Member.Name] = n.Offer.Catalog
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.known == nil || !maps.EqualFunc(catalogs, inv.known.catalogs, bytes.Equal) {
		inv.known = read(catalogs, snap.Self, inv.keyring)
	}
	inv.known = inv.known.without(inv.known.forgottenCopies(snap))
	return inv.known
}

// Change applies a config, and then offers what the node has. No offer is made of a config that is half applied.
func (inv *Inventory) Change(apply func()) error {
	inv.publishing.Lock()
	inv.started = false
	inv.publishing.Unlock()
	apply()
	inv.publishing.Lock()
	defer inv.publishing.Unlock()
	inv.started = true
	return inv.publish()
}

// Publish offers what the node has now. It costs little if that is as before.
func (inv *Inventory) Publish() error {
	inv.publishing.Lock()
	defer inv.publishing.Unlock()
	return inv.publish()
}

func (inv *Inventory) publish(forget ...catalog.Forgotten) error {
	if !inv.started {
		return nil
	}
	snap, known := inv.Known()
	self, _ := snap.Node(snap.Self)
	own, last := inv.own(), known.offers[snap.Self]
	next := catalog.Offer{Shards: catalog.Succession{
		Last: last.Shards, Heir: self.Replaced, Configured: own.Configured, Declared: own.Shards,
		Forgotten: func(s catalog.Shard) bool {
			cp := catalog.Copy{Node: snap.Self, Shard: s}
			return known.forgotten(cp, snap) || slices.ContainsFunc(forget, func(f catalog.Forgotten) bool { return f.Is(cp) })
		},
	}.Shards()}
	for _, f := range slices.Concat(last.Forgotten, forget) {
		if f.Node != snap.Self && slices.ContainsFunc(known.all, f.Is) && !slices.Contains(next.Forgotten, f) {
			next.Forgotten = append(next.Forgotten, f)
		}
	}
	policy := func(s catalog.Shard) catalog.Policy {
		return known.Part(catalog.Copy{Node: snap.Self, Shard: s}).Policy(snap.Self)
	}
	offer := own.Offer
	for _, s := range next.Shards {
		offer.Tables = append(offer.Tables, discovery.Table{Name: s.Table, Labels: policy(s).Labels()})
	}
	var err error
	offer.Catalog, err = catalog.Encode(next, policy, inv.mesh.Certificate().Key(), inv.keyring, readers(snap))
	if err != nil {
		return err
	}
	return inv.cluster.SetOffer(offer)
}

// readers leaves users out, since a coordinator tells them what they may know.
func readers(snap discovery.Snapshot) (all []catalog.Reader) {
	for _, cert := range snap.Members() {
		if !cert.User() {
			all = append(all, catalog.Reader{Member: cert.Member(), Key: cert.Key()})
		}
	}
	return all
}

// Follow keeps the offer in step with the members and their offers, until ctx ends.
func (inv *Inventory) Follow(ctx context.Context, log *slog.Logger) {
	var known *Known
	var members string
	for {
		changed := inv.mesh.Changed()
		snap, now := inv.Known()
		if roster := fmt.Sprint(readers(snap)); now != known || roster != members {
			known, members = now, roster
			if err := inv.Publish(); err != nil {
				log.Error("cannot tell the cluster of this node's tables", "cause", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(followInterval):
		}
	}
}

// Forget gives up a node's shard of a table, for the whole cluster.
func (inv *Inventory) Forget(table, node string) error {
	inv.publishing.Lock()
	defer inv.publishing.Unlock()
	snap, known := inv.Known()
	i := slices.IndexFunc(known.all, func(cp catalog.Copy) bool { return cp.Node == node && sqltree.Same(cp.Table, table) })
	if i < 0 {
		return fault.New(fault.Invalid, "node %.80q has no shard of a table %.80q", node, table).Fix("`edged tables` lists the shards.")
	}
	cp := known.all[i]
	switch self := inv.mesh.Self(); {
	case !absent(cp, snap):
		return fault.New(fault.Invalid, "node %s is running, and its config declares table %s", node, cp.Table).
			Fix("Remove the table from its edged.toml, and run `edged reload` there.")
	case !mayForget(self, cp):
		return fault.New(fault.Refused, "refused: table %s on node %s is labelled %v, and %s %s", cp.Table, node, cp.Label, self.Name, cp.Label.Shortfall(self)).
			Fix("Run this at a node that may read the table, or revoke %s.", node)
	case !inv.started:
		return fault.New(fault.Failed, "this node is loading its config").Fix("Try again in a moment.")
	}
	return inv.publish(catalog.Forgotten{Node: node, Table: cp.Table, Incarnation: cp.Incarnation})
}

// absent reports whether a shard's owner is down, or runs without it.
func absent(cp catalog.Copy, snap discovery.Snapshot) bool {
	n, _ := snap.Node(cp.Node)
	return !n.Alive || cp.Missing != catalog.Declared
}

// mayForget keeps a member from taking rows out of answers that it may not see.
func mayForget(m privacy.Member, cp catalog.Copy) bool {
	return m.Name == cp.Node || cp.Label.Admits(m)
}

// Warnings tells the node's owner of its missing shards.
func (inv *Inventory) Warnings() (warnings []string) {
	snap, known := inv.Known()
	for _, s := range known.offers[snap.Self].Shards {
		if s.Missing != catalog.Declared {
			warnings = append(warnings, fmt.Sprintf("table %s is missing from this node's config, so queries of it fail; declare it again, or run `edged tables forget %s --node %s`",
				s.Table, s.Table, snap.Self))
		}
	}
	return warnings
}

// keyring is the node's [catalog.Keyring].
func (inv *Inventory) keyring(peer catalog.PublicKey) ([]byte, error) { return inv.mesh.Agree(peer) }
