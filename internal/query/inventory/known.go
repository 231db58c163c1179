package inventory

import (
	"maps"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Known is the cluster's offers, as far as this node can read them. It never changes.
type Known struct {
	// Copies leaves out those that are forgotten.
	Copies []catalog.Copy
	// Unreadable holds the nodes whose offers cannot be understood, and why.
	Unreadable map[string]error

	catalogs map[string][]byte
	offers   map[string]catalog.Offer
	all      []catalog.Copy
	// dropped has the indexes in all of those that Copies lacks.
	dropped []int
}

func read(catalogs map[string][]byte, self string, keyring catalog.Keyring) *Known {
	k := &Known{Unreadable: map[string]error{}, catalogs: catalogs, offers: map[string]catalog.Offer{}}
	sealed := map[string]catalog.Sealed{}
	for _, node := range slices.Sorted(maps.Keys(catalogs)) {
		var err error
		sealed[node], err = catalog.Decode(catalogs[node])
		if err != nil {
			k.Unreadable[node] = err
		}
		k.offers[node] = sealed[node].Open(self, keyring)
		for _, shard := range k.offers[node].Shards {
			k.all = append(k.all, catalog.Copy{Node: node, Shard: shard})
		}
	}
	for i, cp := range k.all {
		if !cp.Hidden || cp.Replica == "" {
			continue
		}
		for _, other := range k.all {
			if !other.Hidden && areReplicas(cp, other) {
				k.all[i].Shard = sealed[cp.Node].OpenPolicy(k.all[i].Shard, other.Shard)
			}
		}
	}
	k.Copies = k.all
	return k
}

// areReplicas reports whether two copies, on two nodes, are of one shard.
func areReplicas(a, b catalog.Copy) bool {
	return a.Replica != "" && a.Replica == b.Replica && a.Node != b.Node && sqltree.Same(a.Table, b.Table)
}

// forgotten reports whether a node that may do so has had a copy forgotten.
func (k *Known) forgotten(cp catalog.Copy, snap discovery.Snapshot) bool {
	return slices.ContainsFunc(snap.Nodes, func(n discovery.Node) bool {
		return slices.ContainsFunc(k.offers[n.Member.Name].Forgotten, func(f catalog.Forgotten) bool { return f.Is(cp) }) && mayForget(n.Member, cp)
	})
}

// forgottenCopies returns the indexes of the copies that are forgotten, and have not returned.
func (k *Known) forgottenCopies(snap discovery.Snapshot) (indexes []int) {
	for _, o := range k.offers {
		for _, f := range o.Forgotten {
			if i := slices.IndexFunc(k.all, f.Is); i >= 0 && absent(k.all[i], snap) && k.forgotten(k.all[i], snap) {
				indexes = append(indexes, i)
			}
		}
	}
	slices.Sort(indexes)
	return indexes
}

func (k *Known) without(indexes []int) *Known {
	if slices.Equal(indexes, k.dropped) {
		return k
	}
	next := *k
	next.Copies, next.dropped = nil, indexes
	for i, cp := range k.all {
		if !slices.Contains(indexes, i) {
			next.Copies = append(next.Copies, cp)
		}
	}
	return &next
}

// Copy returns a node's shard of a table, if it offers one.
func (k *Known) Copy(node, table string) (catalog.Copy, bool) {
	if i := slices.IndexFunc(k.Copies, func(cp catalog.Copy) bool { return cp.Node == node && sqltree.Same(cp.Table, table) }); i >= 0 {
		return k.Copies[i], true
	}
	return catalog.Copy{}, false
}

// Part returns a node's own shard, which may be newer than its offer, with its replicas.
func (k *Known) Part(own catalog.Copy) *catalog.Part {
	copies := []catalog.Copy{own}
	for _, other := range k.Copies {
		if areReplicas(own, other) {
			copies = append(copies, other)
		}
	}
	return catalog.Parts(copies)[0].Parts[0]
}
