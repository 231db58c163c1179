package sqlsplit

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// shardwiseRule joins tables within each shard, where no value of their key is on two
// nodes. Nobody declares that: the split asks for a [Pair], which the coordinator then
// tries to prove. The same rule's groupings within a shard are in locality.noteOrigins.
type shardwiseRule struct {
	columns   *columnIndex
	estimator *estimator
	secrecy   *secrecy
	locality  *locality
	localizer *localizer
}

// apply fuses each group of leaves that join within their shards into one local
// leaf. It reports whether the draft is still usable.
func (r *shardwiseRule) apply(d *draft) bool {
	for i := 0; i < len(d.leaves); i++ { // Fusing shortens the list.
		if d.leaves[i].attach != nil {
			continue
		}
		group := r.groupOf(d, d.leaves[i])
		if len(group) > 1 && !r.fuse(d, group) {
			return false
		}
	}
	return true
}

// groupOf returns the leaves that can join with first, and each other, within shards.
func (r *shardwiseRule) groupOf(d *draft, first *leaf) []*leaf {
	group := []*leaf{first}
	for size := 0; size < len(group); {
		size = len(group)
		for _, p := range d.predicates {
			for _, k := range p.keys {
				if !slices.Contains(group, k.from) || slices.Contains(group, k.to) {
					continue
				}
				inner := p.on == nil && !r.multiplies(k)
				attached := p.on == k.to && within(k.to.attach.needs, group...)
				if (inner || attached) && r.locality.staysLocal(k) {
					group = append(group, k.to)
				}
			}
		}
	}
	return group
}

// multiplies reports whether a join would yield many more rows than it reads, so
// that it is better made after they have travelled.
func (r *shardwiseRule) multiplies(k *keyFilter) bool {
	from, to := r.estimator.filteredRows(k.from), r.estimator.filteredRows(k.to)
	return from*to/k.domain() > 2*(from+to)
}

// fuse replaces a group with one leaf, if its holders may see what that does. It
// reports whether the draft is still usable.
func (r *shardwiseRule) fuse(d *draft, group []*leaf) bool {
	inner := &draft{block: block{leaves: group, proven: true}, tree: sqltree.Select(nil)}
	var outside []*predicate
	for _, p := range d.predicates {
		if within(p.leaves, group...) {
			inner.predicates = append(inner.predicates, p)
		} else {
			outside = append(outside, p)
		}
	}
	if !r.secrecy.mayFuse(&inner.block) {
		return true
	}
	var names []string
	for _, l := range group {
		names = append(names, l.name)
	}
	fused := r.localizer.newLeaf(strings.Join(names, " ⋈ "), inner, r.columns.needed(outside, group...))
	if fused == nil {
		return false
	}
	d.predicates = outside
	d.replace(group, fused)
	return true
}
