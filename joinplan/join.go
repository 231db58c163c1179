package joinplan

// join tries the join of a and b, both closed, at every permitted site of out.
// This is the inner loop of the search.
func (p *planner) join(out, a, b *result) {
	fromA, fromB := p.arrivalsOf(a), p.arrivalsOf(b)
	rows, perRow := a.rows+b.rows+out.rows, p.net.perRow
	for s := range out.permitted.all() {
		x, y := &fromA[s], &fromB[s]
		work, limit := rows*perRow[s], out.cells[s].time
		if x.time+work > limit || y.time+work > limit {
			continue
		}
		c := together(x.cost, y.cost)
		if x.from == y.from && x.from != s {
			// Either they share the link, or one takes its second-best source.
			// Both doing so is no better than that.
			c.time = max(c.time, p.net.path(x.from, s).both(a.cells[x.from].time, a.bytes, b.cells[x.from].time, b.bytes))
			if other := together(x.cost, y.second); other.less(c) {
				c = other
			}
			if other := together(x.second, y.cost); other.less(c) {
				c = other
			}
		}
		c.time += work
		out.improve(s, cell{cost: c, left: a.rels})
	}
}

// together is the cost of two branches that run in parallel.
func together(a, b cost) cost { return cost{max(a.time, b.time), a.traffic + b.traffic} }

// sourcesOf returns the sites from which a join at s takes its inputs. The
// search knows only the fastest source of each. Here, once for each join of
// the plan, an input with time to spare gets the one of least traffic.
func (p *planner) sourcesOf(a, b *result, s int) (fromA, fromB int) {
	best := cost{time: never}
	for i := range a.at.all() {
		x := a.sentTo(p.net, i, s)
		x.time = max(x.time, p.net.start[s])
		if x.time > best.time {
			continue
		}
		for j := range b.at.all() {
			c := together(x, b.sentTo(p.net, j, s))
			if i == j {
				c.time = max(c.time, p.net.path(i, s).both(a.cells[i].time, a.bytes, b.cells[i].time, b.bytes))
			}
			if c.less(best) {
				best, fromA, fromB = c, i, j
			}
		}
	}
	return fromA, fromB
}
