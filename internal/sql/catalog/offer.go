package catalog

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Offer is what a node says of tables. A shard stays in it until a config drops it
// or it is given up, so that a lost config cannot turn into an answer that silently lacks rows.
type Offer struct {
	Shards []Shard
	// Forgotten has the shards, its own or others', that this node has given up.
	Forgotten []Forgotten
}

// Forgotten names a shard that will not return. If it does, its owner gives it a new incarnation.
type Forgotten struct {
	Node, Table string
	Incarnation uint64
}

// Is reports whether it names the copy.
func (f Forgotten) Is(cp Copy) bool {
	return f.Node == cp.Node && sqltree.Same(f.Table, cp.Table) && f.Incarnation == cp.Incarnation
}

// Absence says why a node offers a shard that its config does not declare.
type Absence uint8

// The absences. Their numbers are stored.
const (
	Declared Absence = iota
	// NoConfig says that the node has no config file. One that leaves the table out drops it.
	NoConfig
	// Inherited says that the node has taken the place of one that had the shard.
	Inherited
)

var absences = map[Absence]string{
	NoConfig:  "that node has no edged.toml, or an empty one",
	Inherited: "that node replaces the one that had it, and its edged.toml does not declare it yet",
}

// Succession is what a node knows as it makes its next offer.
type Succession struct {
	// Last is its previous offer's shards, and Heir says that those were a replaced node's.
	Last []Shard
	Heir bool
	// Configured says that it has a config file, and Declared is the shards in that.
	Configured bool
	Declared   []Shard
	// Forgotten reports whether some node has given a shard up.
	Forgotten func(Shard) bool
}

// Shards returns the declared shards, and those that are missing.
func (s Succession) Shards() []Shard {
	find := func(shards []Shard, table string) int {
		return slices.IndexFunc(shards, func(shard Shard) bool { return sqltree.Same(shard.Table, table) })
	}
	next := slices.Clone(s.Declared)
	for i := range next {
		if j := find(s.Last, next[i].Table); j >= 0 {
			next[i].Incarnation = s.Last[j].Incarnation
		}
		for s.Forgotten(next[i]) {
			next[i].Incarnation++
		}
	}
	for _, shard := range s.Last {
		switch {
		case find(s.Declared, shard.Table) >= 0 || s.Forgotten(shard):
			continue
		case s.Heir || shard.Missing == Inherited:
			shard.Missing = Inherited
		case s.Configured:
			continue
		default:
			shard.Missing = NoConfig
		}
		shard.Problem = absences[shard.Missing]
		next = append(next, shard)
	}
	return next
}
