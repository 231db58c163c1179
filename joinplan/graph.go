package joinplan

import "math"

// graph says which sets of a block's relations may be joined, and how large
// each join is.
type graph struct {
	vertices      []vertex
	all, attached mask
	// predicates holds the relations of each predicate.
	predicates []mask
	bars       []bar
}

// bar keeps some sites from every join that holds the relations.
type bar struct{ rels, sites mask }

type vertex struct {
	adjacent, needs mask
	// factor is what the relation contributes to the rows of a join.
	factor     product
	conditions []condition
	// output is the width that always travels, and columns what does only
	// until the relations of its predicates have all been joined.
	output  float64
	columns []column
}

type condition struct {
	rels        mask
	selectivity float64
}

type column struct {
	until mask
	width float64
}

// product is a number with its exponent kept apart. The rows of 64 relations
// overflow a float64, and their selectivities underflow it.
type product struct {
	frac float64
	exp  int
}

func (p product) times(f float64) product {
	frac, exp := math.Frexp(p.frac * f)
	return product{frac, p.exp + exp}
}

func (p product) rows() float64 { return min(max(math.Ldexp(p.frac, p.exp), 1), maxAmount) }

func newGraph(b *Block) *graph {
	g := &graph{vertices: make([]vertex, len(b.Relations)), predicates: make([]mask, len(b.Predicates))}
	for i := range b.Relations {
		g.all |= bit(i)
		rows := rowsOf(&b.Relations[i])
		if a := b.Relations[i].Attach; a != nil {
			g.attached |= bit(i)
			g.vertices[i].needs, rows = maskOf(a.Needs), a.Fanout
		}
		g.vertices[i].factor = product{frac: 1}.times(rows)
	}
	for i, p := range b.Predicates {
		rels := maskOf(p.Relations)
		g.predicates[i] = rels
		if len(p.Barred) > 0 {
			g.bars = append(g.bars, bar{rels, maskOf(p.Barred)})
		}
		for r := range rels.all() {
			if v := &g.vertices[r]; rels.single() {
				v.factor = v.factor.times(p.Selectivity)
			} else {
				v.conditions = append(v.conditions, condition{rels, p.Selectivity})
			}
		}
	}
	for i := range b.Relations {
		v := &g.vertices[i]
		for _, c := range b.Relations[i].Columns {
			var until mask
			for _, p := range c.Predicates {
				until |= g.predicates[p]
			}
			if c.Output {
				v.output += c.Width
			} else if until != 0 {
				v.columns = append(v.columns, column{until, c.Width})
			}
		}
	}
	g.connect(b)
	return g
}

func rowsOf(r *Relation) (rows float64) {
	if r.Block != nil {
		return r.Block.Rows
	}
	for i := range r.Shards {
		rows += r.Shards[i].Rows
	}
	return rows
}

// connect draws the edges along which sets may join. The free relations end up
// connected among themselves, so any join can be extended to all relations.
func (g *graph) connect(b *Block) {
	for r := range g.attached.all() {
		g.link(r, g.vertices[r].needs)
	}
	for _, rels := range g.predicates {
		for r := range rels.all() {
			g.link(r, rels)
		}
	}
	// Parts that no predicate connects meet through their smallest relations.
	var smallest mask
	for rest := g.all &^ g.attached; rest != 0; {
		part := g.reach(rest.first(), rest)
		least := part.first()
		for r := range part.all() {
			if rowsOf(&b.Relations[r]) < rowsOf(&b.Relations[least]) {
				least = r
			}
		}
		g.link(least, smallest)
		smallest |= bit(least)
		rest &^= part
	}
}

func (g *graph) link(r int, others mask) {
	for o := range (others &^ bit(r)).all() {
		g.vertices[r].adjacent |= bit(o)
		g.vertices[o].adjacent |= bit(r)
	}
}

// reach returns the relations that r is connected to without leaving among.
func (g *graph) reach(r int, among mask) (part mask) {
	for next := bit(r); next != 0; next &^= part {
		part |= bit(next.first())
		next |= g.vertices[next.first()].adjacent & among
	}
	return part
}

// barredFrom returns the sites that its predicates keep from a join.
func (g *graph) barredFrom(rels mask) (sites mask) {
	for _, b := range g.bars {
		if b.rels.within(rels) {
			sites |= b.sites
		}
	}
	return sites
}

// pending reports whether rels is an attached relation that has not joined yet.
func (g *graph) pending(rels mask) bool { return rels.single() && rels&g.attached != 0 }

// joinable reports whether the rule for attached relations lets two sets join,
// one way round or the other.
func (g *graph) joinable(a, b mask) bool {
	if g.pending(a) {
		a, b = b, a
	}
	return !g.pending(b) || !g.pending(a) && g.vertices[b.first()].needs.within(a)
}

// size returns the rows of the join of a and b, before any rounding up.
func (g *graph) size(a, b *result) product {
	if a.rels.count() > b.rels.count() {
		a, b = b, a
	}
	size := product{a.size.frac, a.size.exp + b.size.exp}.times(b.size.frac)
	for r := range a.rels.all() {
		for _, c := range g.vertices[r].conditions {
			if c.rels&b.rels != 0 && c.rels.within(a.rels|b.rels) && (c.rels&a.rels).first() == r {
				size = size.times(c.selectivity)
			}
		}
	}
	return size
}

// width returns the bytes of a row of rels that something above still needs.
func (g *graph) width(rels mask) (width float64) {
	applied := rels
	if rels.single() {
		applied = 0 // Even a predicate on one relation waits for a join.
	}
	for r := range rels.all() {
		v := &g.vertices[r]
		width += v.output
		for _, c := range v.columns {
			if !c.until.within(applied) {
				width += c.width
			}
		}
	}
	return width
}

// applied lists the predicates that the join of a and b applies.
func (g *graph) applied(a, b mask) (list []int) {
	for i, rels := range g.predicates {
		earlier := rels.within(a) && !a.single() || rels.within(b) && !b.single()
		if rels.within(a|b) && !earlier {
			list = append(list, i)
		}
	}
	return list
}
