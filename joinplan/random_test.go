package joinplan_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// generator makes problems that use every part of the input.
type generator struct {
	*rand.Rand
	sites int
	// shards counts down what the twin can afford beyond one copy of one shard.
	shards int
	// labelled is the chance that a shard has a label.
	labelled float64
}

func newGenerator(seed int) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
}

func (g *generator) chance(p float64) bool { return g.Float64() < p }

// spread draws evenly over orders of magnitude.
func (g *generator) spread(low, high float64) float64 { return low * math.Pow(high/low, g.Float64()) }

// smallProblem has at most some hundred thousand plans.
func smallProblem(seed int) joinplan.Problem {
	g := newGenerator(seed)
	relations := 1 + g.IntN(4)
	g.sites, g.shards = 2+g.IntN(min(4, 6-relations)), 6-relations
	p := g.cluster(g.chance(0.25))
	p.Query = g.block(relations, 2)
	return p
}

// cluster makes sites and links. A broken one lacks some links and speeds.
func (g *generator) cluster(broken bool) joinplan.Problem {
	g.labelled = g.Float64() * 0.7
	p := joinplan.Problem{Requester: g.IntN(g.sites), Overhead: time.Duration(g.IntN(3)) * time.Millisecond, NoKeyFilters: g.chance(0.1)}
	uniform := g.chance(0.15) // Equal links and speeds make ties.
	for i := range g.sites {
		site := joinplan.Site{Member: privacy.Member{Name: fmt.Sprint("s", i), Level: privacy.Level(g.IntN(4))}, Speed: 1e7}
		if g.chance(0.6) {
			site.Member.Tags = []string{"trusted"}
		}
		if i == p.Requester && g.chance(0.8) {
			site.Member.Level, site.Member.Tags = 3, []string{"trusted"}
		}
		if !uniform {
			site.Speed = g.spread(1e5, 1e8)
		}
		if broken && g.chance(0.1) || i == p.Requester && g.chance(0.2) {
			site.Speed = 0
		}
		links := make([]joinplan.Link, g.sites)
		for j := range links {
			switch {
			case broken && g.chance(0.2):
			case uniform:
				links[j] = joinplan.Link{RTT: 10 * time.Millisecond, Rate: 1e6}
			default:
				links[j] = joinplan.Link{RTT: time.Duration(g.spread(1e6, 1e8)), Rate: g.spread(1e4, 1e8)}
			}
		}
		p.Sites, p.Links = append(p.Sites, site), append(p.Links, links)
	}
	return p
}

// block makes a block over the given number of tables, nested up to depth.
func (g *generator) block(tables, depth int) *joinplan.Block {
	b := &joinplan.Block{Rows: g.spread(1, 1e5), Width: g.spread(0.5, 100)}
	for tables > 0 {
		r, used := joinplan.Relation{Name: fmt.Sprint("t", depth, tables)}, 1
		if depth > 0 && g.shards > 0 && g.chance(0.15) {
			g.shards--
			used = g.IntN(min(tables, 3) + 1)
			r.Block = g.block(used, depth-1)
		} else if g.chance(0.97) {
			r.Shards = g.table()
		}
		tables -= max(used, 1)
		r.Columns = []joinplan.Column{{Width: g.spread(1, 100), Output: g.chance(0.7)}}
		if g.chance(0.08) {
			b.Inputs = append(b.Inputs, r)
		} else {
			b.Relations = append(b.Relations, r)
		}
	}
	g.connect(b)
	if len(b.Relations) == 1 && b.Relations[0].Block == nil && g.chance(0.6) {
		b.Partial = &joinplan.Partial{Rows: g.spread(1, 1e5), Width: g.spread(1, 100)}
	}
	return b
}

func (g *generator) table() (shards []joinplan.Shard) {
	for {
		s := joinplan.Shard{Name: fmt.Sprint(len(shards)), Copies: []int{g.IntN(g.sites)}, Label: g.label(), Rows: math.Floor(g.spread(0.7, 1e6))}
		s.Scanned = s.Rows * g.spread(1, 10)
		for g.shards > 0 && g.chance(0.3) {
			g.shards--
			s.Copies = append(s.Copies, g.IntN(g.sites))
		}
		shards = append(shards, s)
		if g.shards == 0 || g.chance(0.6) {
			return shards
		}
		g.shards--
	}
}

func (g *generator) label() privacy.Label {
	if !g.chance(g.labelled) {
		return privacy.Label{}
	}
	var allow privacy.List
	if g.chance(0.3) {
		allow = privacy.List{"tag:trusted"}
	}
	return privacy.NewLabel(privacy.Level(g.IntN(4)), fmt.Sprint("s", g.IntN(g.sites)), allow)
}

// connect adds predicates and attachments, and may leave the graph in parts.
func (g *generator) connect(b *joinplan.Block) {
	order := g.Perm(len(b.Relations))
	for i := 1; i < len(order); i++ {
		r, earlier := order[i], func() int { return order[g.IntN(i)] }
		partner := earlier()
		if g.chance(0.2) {
			b.Relations[r].Attach = &joinplan.Attach{Needs: []int{partner}, Fanout: g.spread(0.1, 3)}
			if a := b.Relations[r].Attach; g.chance(0.3) {
				a.Needs = append(a.Needs, earlier())
			}
			if g.chance(0.3) {
				g.predicate(b, r)
			}
		}
		if g.chance(0.85) {
			g.predicate(b, r, partner)
		}
		if other := earlier(); other != partner && g.chance(0.3) {
			g.predicate(b, r, partner, other)
		} else if g.chance(0.2) {
			g.predicate(b, r, other)
		}
	}
}

func (g *generator) predicate(b *joinplan.Block, rels ...int) {
	domain := 1.0
	for _, r := range rels {
		domain = max(domain, relationRows(&b.Relations[r])*g.spread(0.1, 3))
		b.Relations[r].Columns = append(b.Relations[r].Columns, joinplan.Column{Width: g.spread(1, 16), Predicates: []int{len(b.Predicates)}})
		if shared := &b.Relations[r].Columns[0]; g.chance(0.3) {
			shared.Predicates = append(shared.Predicates, len(b.Predicates))
		}
	}
	p := joinplan.Predicate{Relations: rels, Selectivity: 1 / domain}
	for i, from := range rels {
		if to := rels[(i+1)%len(rels)]; to != from && g.chance(0.7) {
			distinct := relationRows(&b.Relations[from]) * g.spread(0.1, 1)
			p.Keys = append(p.Keys, joinplan.Key{From: from, To: to, FromDistinct: distinct, Domain: domain, Width: g.spread(0.5, 16)})
		}
	}
	b.Predicates = append(b.Predicates, p)
}
