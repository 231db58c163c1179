// Package sqlgen makes cases for testing distributed SQL: tables, their shards,
// and a query over them that has one right answer. It also shrinks a case that fails.
//
// A case is a function of its seed alone. Each query first draws its own odds for
// every feature, so that some are all outer joins and others all subqueries, which
// reaches more than fixed odds do (Groce et al., "Swarm Testing", 2012).
//
// Queries leave out nested types, collations, NaN, expressions that can fail, and
// dense_rank() with no ORDER BY. [Values] draws awkward types and values by themselves.
// A seed means another case once the generator changes, so keep a failure as SQL.
package sqlgen

import (
	"fmt"
	"slices"
	"strings"
)

// PerWorld is how many seeds in a row share their tables, which are slow to load.
const PerWorld = 25

// Nodes names the nodes of every case.
var Nodes = []string{"a", "b", "c", "d"}

// Case is a query, the tables that it reads, and how to ask it.
type Case struct {
	World *World
	Query Query
	// Entry is the node to ask, and Skew a seed for the planner's costs.
	Entry string
	Skew  int
	// Without names the rules to switch off.
	Without []string
}

// Generator makes cases. The zero value switches no rule off.
type Generator struct {
	Rules []string

	world  *World
	number uint64
}

// Case returns the case of a seed. Consecutive cases with the same tables have the same World.
func (g *Generator) Case(seed uint64) Case {
	if g.world == nil || g.number != seed/PerWorld {
		g.world, g.number = newWorld(seed/PerWorld), seed/PerWorld
	}
	d := &dice{seed}
	c := Case{World: g.world, Query: newQuery(d, g.world), Entry: pick(d, Nodes...), Skew: d.below(1 << 20)}
	odds := pick(d, 0, 0, 10, 25)
	for _, rule := range g.Rules {
		if d.chance(odds) {
			c.Without = append(c.Without, rule)
		}
	}
	return c
}

// String prints the whole case, for a person to read.
func (c Case) String() string {
	return fmt.Sprintf("%v%s\nasked at %s with skew %d, without [%s]", c.World, c.Query.SQL(), c.Entry, c.Skew, strings.Join(c.Without, ", "))
}

// dice is the SplitMix64 generator.
type dice struct{ state uint64 }

func (d *dice) below(n int) int {
	d.state += 0x9e3779b97f4a7c15
	z := (d.state ^ d.state>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int((z ^ z>>31) % uint64(n))
}

func (d *dice) chance(percent int) bool { return d.below(100) < percent }

func pick[T any](d *dice, among ...T) T { return among[d.below(len(among))] }

func shuffled[T any](d *dice, list []T) []T {
	list = slices.Clone(list)
	for i := range list {
		j := d.below(i + 1)
		list[i], list[j] = list[j], list[i]
	}
	return list
}

func keep[T any](list []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !wanted(item) })
}
