package joinplan

// built is a step with its time before rounding.
type built struct {
	*Step
	ready float64
}

// emit completes a step from its inputs. Scanned is what it reads from disk.
func (b *block) emit(step *Step, scanned float64, inputs ...built) built {
	g := &b.gather
	g.to = step.Site
	rows := scanned
	for _, in := range inputs {
		step.Inputs = append(step.Inputs, in.Step)
		step.Label = step.Label.Join(in.Label)
		rows += in.Rows
		busy := in.Bytes * b.net.path(in.Site, step.Site).perByte
		g.enqueue(&option{source: source{site: uint8(in.Site)}, transfer: transfer{in.ready, busy}})
	}
	ready := g.flush() + (rows+step.Rows)*b.net.perRow[step.Site]
	step.Block, step.Ready = b.spec, duration(ready)
	return built{step, ready}
}

func (b *block) buildFinish(site int) built {
	var inputs []built
	sources := b.sources[site]
	if len(b.leaves) > 0 {
		if from := int(sources[0].site); sources[0].shrunk {
			inputs = append(inputs, b.buildLeaf(b.partial, from))
		} else {
			inputs = append(inputs, b.buildJoin(b.graph.all, from))
		}
		sources = sources[1:]
	}
	for i, l := range b.inputs {
		inputs = append(inputs, b.buildLeaf(l, int(sources[i].site)))
	}
	return b.emit(&Step{Op: OpFinish, Site: site, Rows: b.out.rows, Bytes: b.out.bytes}, 0, inputs...)
}

func (b *block) buildJoin(rels mask, site int) built {
	if rels.single() {
		return b.buildLeaf(b.leaves[rels.first()], site)
	}
	out := b.table[rels]
	c := out.cells[site]
	left, right := c.left, rels&^c.left
	var first, second built
	if c.filter == 0 {
		fromLeft, fromRight := b.sourcesOf(b.table[left], b.table[right], site)
		first, second = b.buildJoin(left, fromLeft), b.buildJoin(right, fromRight)
	} else {
		f := b.filters[c.filter-1]
		first = b.buildJoin(left, f.left)
		second = b.buildReduced(f, first, site)
	}
	if b.graph.pending(left) {
		first, second = second, first
	}
	step := &Step{Op: OpJoin, Site: site, Predicates: b.graph.applied(left, right), Rows: out.rows, Bytes: out.bytes}
	return b.emit(step, 0, first, second)
}

// buildReduced builds the relation that f reduces by the keys of left, or of their own source.
func (b *block) buildReduced(f filter, left built, site int) built {
	if f.source != nil {
		left = b.buildLeaf(f.source, f.site)
	}
	l, set := b.leaves[f.To], keysOf(f.keyRef, left.Rows)
	keys := b.emit(&Step{Op: OpKeys, Site: left.Site, Predicates: []int{f.predicate}, Key: f.Key, Rows: set.rows, Bytes: set.bytes}, 0, left)
	parts := make([]built, len(l.parts))
	for i := range parts {
		from := b.reduced[f.sources+i]
		part := b.buildPart(l, i, int(from.site))
		if from.shrunk {
			part = b.emit(&Step{
				Op: OpReduce, Site: part.Site, Relation: l.spec, Shard: i, Predicates: []int{f.predicate}, Key: f.Key,
				Rows: part.Rows * set.kept, Bytes: part.Bytes * set.kept,
			}, 0, part, keys)
		}
		parts[i] = part
	}
	return b.buildUnion(l, site, parts)
}

func (b *block) buildLeaf(l *leaf, site int) built {
	if len(l.parts) == 1 {
		return b.buildPart(l, 0, site)
	}
	parts := make([]built, len(l.parts))
	for i, from := range l.sources[site] {
		parts[i] = b.buildPart(l, i, int(from.site))
	}
	return b.buildUnion(l, site, parts)
}

func (b *block) buildUnion(l *leaf, site int, parts []built) built {
	if len(parts) == 1 {
		return parts[0]
	}
	step := &Step{Op: OpUnion, Site: site, Relation: l.spec}
	for _, part := range parts {
		step.Rows += part.Rows
		step.Bytes += part.Bytes
	}
	return b.emit(step, 0, parts...)
}

func (b *block) buildPart(l *leaf, i, site int) built {
	if l.nested != nil {
		finish := l.nested.buildFinish(site)
		finish.Relation = l.spec
		return finish
	}
	step := &Step{Op: OpScan, Site: site, Relation: l.spec, Shard: i, Rows: l.parts[i].rows, Bytes: l.parts[i].bytes}
	if l == b.partial {
		step.Op = OpPartial
		return b.emit(step, 0, b.buildPart(b.leaves[0], i, site))
	}
	step.Label = l.spec.Shards[i].Label
	return b.emit(step, l.spec.Shards[i].Scanned)
}
