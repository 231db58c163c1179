package joinplan

// result is an intermediate result, with the best way found to compute it at
// each site. Its size and label do not depend on the way, which is why the
// fastest plan is made of fastest parts.
type result struct {
	rows, bytes float64
	// permitted holds the usable sites that satisfy the result's label.
	permitted mask
	// at holds the sites whose cell has a plan. The holder of a shard may be
	// among them without being permitted.
	at       mask
	cells    []cell
	arrivals []arrival

	// The rest is set for the results in a block's table.
	rels mask
	size product
	// round is the last round of the search that reached it. Once closed, its
	// cells are final.
	round  int
	closed bool
}

// cell is the best way to compute a result at one site.
type cell struct {
	cost
	// left holds the relations of one input of a join, and the other has the rest.
	left mask
	// filter counts from 1 into the block's filters, if left's keys reduce the
	// other input.
	filter int32
}

// arrival is the best way to have a result at a site, from any source. The
// runner-up is kept for when the other input of a join wants the same link.
type arrival struct {
	cost
	second cost
	from   int
}

// improve keeps c if it is the best plan yet at site s.
func (r *result) improve(s int, c cell) {
	if c.less(r.cells[s].cost) {
		r.cells[s] = c
		r.at |= bit(s)
	}
}

// fastest returns the site that has r first, among one or more.
func (r *result) fastest(among mask) int {
	best := among.first()
	for s := range among.all() {
		if r.cells[s].time < r.cells[best].time {
			best = s
		}
	}
	return best
}

// sentTo is the cost of computing r at one site and having it at another.
func (r *result) sentTo(net *network, from, to int) cost {
	c := &r.cells[from]
	return cost{c.time + net.path(from, to).time(r.bytes), c.traffic + moved(from, to, r.bytes)}
}

// slab hands out slices of a few large arrays.
type slab[T any] struct {
	free  []T
	taken int
}

func (s *slab[T]) take(n int) []T {
	if len(s.free) < n {
		s.free = make([]T, max(4*n, min(s.taken, 4096)))
	}
	s.taken += n
	out := s.free[:n:n]
	s.free = s.free[n:]
	return out
}

func (p *planner) newResult(rows, width float64, permitted mask) *result {
	r := &p.results.take(1)[0]
	r.rows, r.bytes, r.permitted = rows, rows*max(width, minWidth), permitted
	r.cells = p.cells.take(len(p.net.sites))
	for s := range r.cells {
		r.cells[s].time = never
	}
	return r
}

// arrivalsOf returns r's arrival at each permitted site, no earlier than the
// site can start. The cells of r must be final.
func (p *planner) arrivalsOf(r *result) []arrival {
	if r.arrivals != nil {
		return r.arrivals
	}
	r.arrivals = p.arrivals.take(len(r.cells))
	for to := range r.permitted.all() {
		a := arrival{cost: cost{time: never}, second: cost{time: never}, from: to}
		for from := range r.at.all() {
			c := r.sentTo(p.net, from, to)
			if c.time > a.second.time {
				continue
			}
			c.time = max(c.time, p.net.start[to])
			if c.less(a.cost) {
				a = arrival{cost: c, second: a.cost, from: from}
			} else if c.less(a.second) {
				a.second = c
			}
		}
		r.arrivals[to] = a
	}
	return r.arrivals
}
