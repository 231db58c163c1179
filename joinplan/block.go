package joinplan

// block is a Block, solved for every site at which it could finish.
type block struct {
	*planner
	spec  *Block
	graph *graph
	// leaves has one for each of the Relations, and inputs for each of the Inputs.
	leaves, inputs []*leaf
	// partial is the one relation with a partial step at each shard.
	partial *leaf
	// table holds the results of sets of relations.
	table map[mask]*result
	keyFilters
	// out is the finishing step's result, and sources its inputs at each site.
	out     *result
	sources [][]source
}

// leaf is a relation, solved for every site at which it could be whole.
type leaf struct {
	*result
	spec *Relation
	// parts has one result for each shard, or that of the nested block.
	parts  []*result
	nested *block
	// sources holds the inputs of the union at each site, unless there is one part.
	sources [][]source
}

func (p *planner) solve(spec *Block) *block {
	b := &block{planner: p, spec: spec, graph: newGraph(spec), table: map[mask]*result{}}
	for i := range spec.Relations {
		l := p.newLeaf(&spec.Relations[i], b.graph.width(bit(i)))
		l.rels, l.size, l.closed = bit(i), b.graph.vertices[i].factor, true
		b.leaves = append(b.leaves, l)
		b.table[l.rels] = l.result
	}
	for i := range spec.Inputs {
		b.inputs = append(b.inputs, p.newWhole(&spec.Inputs[i]))
	}
	if spec.Partial != nil && len(b.leaves[0].parts) > 0 {
		b.partial = p.newPartial(b.leaves[0], spec.Partial)
	}
	if len(b.leaves) > 1 {
		b.indexKeys()
		b.orderJoins()
	}
	b.finish()
	return b
}

// newWhole solves a relation whose columns all travel.
func (p *planner) newWhole(spec *Relation) *leaf {
	var width float64
	for _, c := range spec.Columns {
		width += c.Width
	}
	return p.newLeaf(spec, width)
}

func (p *planner) newLeaf(spec *Relation, width float64) *leaf {
	l := &leaf{spec: spec}
	if spec.Block != nil {
		l.nested = p.solve(spec.Block)
		l.parts = append(l.parts, l.nested.out)
	}
	for i := range spec.Shards {
		shard := &spec.Shards[i]
		scan := p.newResult(shard.Rows, width, p.net.admitted(shard.Label, p.net.usable&^maskOf(shard.Barred)))
		for s := range (maskOf(shard.Copies) & p.net.usable).all() {
			scan.improve(s, cell{cost: cost{time: p.net.start[s] + (shard.Scanned+shard.Rows)*p.net.perRow[s]}})
		}
		l.parts = append(l.parts, scan)
	}
	p.unite(l, width)
	return l
}

func (p *planner) newPartial(table *leaf, partial *Partial) *leaf {
	l := &leaf{spec: table.spec}
	for _, scan := range table.parts {
		part := p.newResult(min(scan.rows, partial.Rows), partial.Width, scan.permitted)
		for s := range scan.at.all() {
			part.improve(s, cell{cost: cost{time: scan.cells[s].time + (scan.rows+part.rows)*p.net.perRow[s]}})
		}
		l.parts = append(l.parts, part)
	}
	p.unite(l, partial.Width)
	return l
}

// unite sets the leaf's result to the union of its parts.
func (p *planner) unite(l *leaf, width float64) {
	if len(l.parts) == 1 {
		l.result = l.parts[0]
		return
	}
	l.result = p.newResult(0, width, p.net.usable)
	for _, part := range l.parts {
		l.rows += part.rows
		l.bytes += part.bytes
		l.permitted &= part.permitted
	}
	l.sources = p.gatherAt(l.result, l.permitted, l.parts, nil)
}

func (b *block) finish() {
	b.out = b.newResult(b.spec.Rows, b.spec.Width, b.net.usable&^maskOf(b.spec.Barred))
	var inputs []*result
	if len(b.leaves) > 0 {
		joined := b.table[b.graph.all]
		if joined == nil {
			return
		}
		inputs = append(inputs, joined)
	}
	for _, l := range b.inputs {
		inputs = append(inputs, l.result)
	}
	for _, in := range inputs {
		b.out.permitted &= in.permitted
	}
	sites := b.out.permitted
	if soleShard(b.spec) {
		sites |= inputs[0].at &^ maskOf(b.spec.Barred)
	}
	var shrunk *result
	if b.partial != nil {
		shrunk = b.partial.result
	}
	b.sources = b.gatherAt(b.out, sites, inputs, shrunk)
}

// gatherAt plans, at each of the sites, the step that makes out from inputs,
// and returns their sources. Shrunk, if any, may stand in for the first input.
func (p *planner) gatherAt(out *result, sites mask, inputs []*result, shrunk *result) [][]source {
	g := &p.gather
	sources := make([][]source, len(p.net.sites))
	free := make([]source, sites.count()*len(inputs))
	for s := range sites.all() {
		g.begin(s, goal{after: p.net.perRow[s], fixed: out.rows * p.net.perRow[s]}, never)
		possible := true
		for i, in := range inputs {
			g.offerAll(in, false)
			if i == 0 && shrunk != nil {
				g.offerAll(shrunk, true)
			}
			possible = g.next() && possible
		}
		if possible && g.solve(maxTries) {
			var c cost
			sources[s], c = g.settle(free[:0])
			free = free[len(inputs):]
			out.improve(s, cell{cost: c})
		}
	}
	return sources
}
