package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/edged/edged/internal/dev/bench/tpch"
)

// The layouts.
const (
	Silos = "Silos"
	Fleet = "Fleet"
)

// site counts from 1.
type site int

func (s site) String() string { return fmt.Sprintf("site%d", int(s)) }

var sites = []site{1, 2, 3, 4, 5}

// clientSite is where queries are asked, of either system.
const clientSite site = 5

// link joins two sites, the lower first. Its rate holds in each direction.
type link struct {
	a, b site
	rtt  time.Duration
	mbit float64
}

func (l link) String() string { return fmt.Sprintf("%d-%d", int(l.a), int(l.b)) }

const ms = time.Millisecond

// standardLinks has a detour worth finding: from 5 to 1 through 4 is shorter and wider than the direct link.
var standardLinks = []link{
	{1, 2, 4 * ms, 100}, {1, 3, 30 * ms, 20}, {1, 4, 20 * ms, 20}, {1, 5, 60 * ms, 5},
	{2, 3, 10 * ms, 50}, {2, 4, 20 * ms, 20}, {2, 5, 40 * ms, 10},
	{3, 4, 40 * ms, 10}, {3, 5, 20 * ms, 10},
	{4, 5, 10 * ms, 20},
}

// layout says where the data is, and how the sites are linked.
type layout struct {
	name   string
	shards map[site][]tpch.Shard
	links  []link
}

// newLayout deals the standard links to other pairs of sites, unless the seed is 0.
func newLayout(name string, seed uint64) layout {
	whole := func(tables ...string) (shards []tpch.Shard) {
		for _, table := range tables {
			shards = append(shards, tpch.Shard{Table: table})
		}
		return shards
	}
	l := layout{name: name, links: slices.Clone(standardLinks), shards: map[site][]tpch.Shard{
		1: whole("lineitem"), 2: whole("orders"), 3: whole("customer", "nation", "region"), 4: whole("part", "partsupp"), 5: whole("supplier"),
	}}
	if name == Fleet {
		for q := 1; q <= tpch.Quarters; q++ {
			l.shards[site(q)] = []tpch.Shard{{Table: "orders", Quarter: q}, {Table: "lineitem", Quarter: q}}
		}
		l.shards[5] = whole("customer", "nation", "region", "part", "partsupp", "supplier")
	}
	if seed != 0 {
		for i, from := range rand.New(rand.NewPCG(seed, 0)).Perm(len(l.links)) {
			l.links[i].rtt, l.links[i].mbit = standardLinks[from].rtt, standardLinks[from].mbit
		}
	}
	return l
}

// between returns the link of two sites, which has no delay if they are one.
func (l layout) between(a, b site) link {
	for _, k := range l.links {
		if k.a == min(a, b) && k.b == max(a, b) {
			return k
		}
	}
	return link{}
}

// findLink takes a name such as 1-2, with the sites in either order.
func findLink(links []link, name string) (link, bool) {
	for _, k := range links {
		if name == k.String() || name == (link{a: k.b, b: k.a}).String() {
			return k, true
		}
	}
	return link{}, false
}

// reach is the direct round trip from the client to the farthest site that the query needs.
func (l layout) reach(q tpch.Query) (farthest time.Duration) {
	for s, shards := range l.shards {
		if slices.ContainsFunc(shards, func(shard tpch.Shard) bool { return q.Reads(shard.Table) }) {
			farthest = max(farthest, l.between(clientSite, s).rtt)
		}
	}
	return farthest
}

// coordinators returns the sites where one would sensibly put PostgreSQL's
// coordinator. On Silos that is beside lineitem. On Fleet it is either the holder
// of shards that gathers the others soonest, or the site of the client and the small tables.
func (l layout) coordinators() []site {
	if l.name == Silos {
		return []site{1}
	}
	holders := sites[:tpch.Quarters]
	gather := func(at site) (seconds float64) {
		for _, from := range holders {
			if k := l.between(at, from); from != at {
				seconds += k.rtt.Seconds() + 8/k.mbit // for a megabyte
			}
		}
		return seconds
	}
	return []site{slices.MinFunc(holders, func(a, b site) int { return cmp.Compare(gather(a), gather(b)) }), clientSite}
}
