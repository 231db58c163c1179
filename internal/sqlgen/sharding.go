package sqlgen

import "slices"

// partitioning gives each key a node. The tables of a world share one.
type partitioning struct {
	byRange bool
	nodes   []string
	domain  int
}

func (p partitioning) home(key int) int {
	if p.byRange {
		return min(max(key, 0)*len(p.nodes)/p.domain, len(p.nodes)-1)
	}
	return (key + 1) % len(p.nodes)
}

// deal shards a table. Most tables follow the partitioning, or miss it narrowly.
func (p partitioning) deal(d *dice, rows []keyed) []Shard {
	byKey := func(_, key int) int { return p.home(key) }
	inTurn := func(i, _ int) int { return i }
	switch d.below(16) {
	case 0, 1:
		return split(rows, []string{pick(d, Nodes...)}, inTurn)
	case 2, 3:
		return split(rows, shuffled(d, Nodes)[:2+d.below(3)], inTurn)
	case 4:
		return replicated(d, split(rows, shuffled(d, Nodes)[:1+d.below(2)], pick(d, byKey, inTurn)))
	case 5: // one stray row
		stray := d.below(len(rows) + 1)
		return split(rows, p.nodes, func(i, key int) int {
			if i == stray {
				return p.home(key) + 1
			}
			return p.home(key)
		})
	case 6: // NULL keys on two nodes
		return split(rows, p.nodes, func(i, key int) int {
			if key == null {
				return i % 2
			}
			return p.home(key)
		})
	case 7: // each key on one node, but not the one that has it in other tables
		return split(rows, p.nodes, func(_, key int) int { return p.home(key) + 1 })
	case 8: // a node with no shard
		i := d.below(len(p.nodes))
		return slices.Delete(split(rows, p.nodes, byKey), i, i+1)
	case 9:
		shards := split(rows, p.nodes, byKey)
		shards[d.below(len(shards))].Rows = nil
		return shards
	}
	return split(rows, p.nodes, byKey)
}

func split(rows []keyed, nodes []string, home func(index, key int) int) []Shard {
	shards := make([]Shard, len(nodes))
	for i, node := range nodes {
		shards[i].Nodes = []string{node}
	}
	for i, r := range rows {
		s := &shards[home(i, r.key)%len(nodes)]
		s.Rows = append(s.Rows, r.row)
	}
	return shards
}

// replicated copies the first shard, and perhaps the second, to nodes that have none.
func replicated(d *dice, shards []Shard) []Shard {
	free := keep(Nodes, func(node string) bool {
		return !slices.ContainsFunc(shards, func(s Shard) bool { return s.Nodes[0] == node })
	})
	for i := range 1 + d.below(len(shards)) {
		shards[i].Replica, shards[i].Nodes = []string{"r0", "r1"}[i], append(shards[i].Nodes, free[i])
	}
	return shards
}
