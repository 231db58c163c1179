package sqlgen

import "slices"

// partitioning gives each key a node. The tables of a world share one.
type partitioning struct {
	byRange bool
	nodes   []string
	domain  int
}

func (p partitioning) nodeOf(key int) int {
	if p.byRange {
		return min(max(key, 0)*len(p.nodes)/p.domain, len(p.nodes)-1)
	}
	return (key + 1) % len(p.nodes)
}

func (p partitioning) byKey(_, key int) int { return p.nodeOf(key) }

// scatter shards a table in a way of its own.
func (p partitioning) scatter(d *dice, rows []keyed) []Shard {
	inTurn := func(i, _ int) int { return i }
	switch d.below(6) {
	case 0, 1:
		return split(rows, []string{pick(d, Nodes...)}, inTurn)
	case 2, 3:
		return split(rows, shuffled(d, Nodes)[:2+d.below(3)], inTurn)
	}
	return replicated(d, split(rows, shuffled(d, Nodes)[:1+d.below(2)], pick(d, p.byKey, inTurn)))
}

// follow shards a table by the partitioning, or so that it misses narrowly.
func (p partitioning) follow(d *dice, rows []keyed) []Shard {
	switch d.below(12) {
	case 0: // one stray row
		stray := d.below(len(rows) + 1)
		return split(rows, p.nodes, func(i, key int) int {
			if i == stray {
				return p.nodeOf(key) + 1
			}
			return p.nodeOf(key)
		})
	case 1: // NULL keys on two nodes
		return split(rows, p.nodes, func(i, key int) int {
			if key == null {
				return i % 2
			}
			return p.nodeOf(key)
		})
	case 2: // each key on one node, but not the one that has it in other tables
		return split(rows, p.nodes, func(_, key int) int { return p.nodeOf(key) + 1 })
	case 3, 4: // a node with no shard
		i := d.below(len(p.nodes))
		return slices.Delete(split(rows, p.nodes, p.byKey), i, i+1)
	case 5:
		shards := split(rows, p.nodes, p.byKey)
		shards[d.below(len(shards))].Rows = nil
		return shards
	}
	return split(rows, p.nodes, p.byKey)
}

func split(rows []keyed, nodes []string, nodeOf func(index, key int) int) []Shard {
	shards := make([]Shard, len(nodes))
	for i, node := range nodes {
		shards[i].Nodes = []string{node}
	}
	for i, r := range rows {
		s := &shards[nodeOf(i, r.key)%len(nodes)]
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
