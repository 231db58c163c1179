package joinplan

import (
	"cmp"
	"slices"
)

// maxTries bounds the backtracking of one gather.
const maxTries = 1024

// gather chooses a source for each input of a step that has many. Inputs from
// one site queue for its link, which makes this a scheduling problem and
// NP-hard. So it first solves the problem as if links were not shared, which
// is nearly always the answer too, and only otherwise branches and bounds.
type gather struct {
	net  *network
	to   int
	goal goal
	// bound is the time to beat: the caller's at first, and then best's.
	bound float64
	// Input i has options[ends[i]:ends[i+1]]. A choice indexes one for each input.
	options     []option
	ends        []int
	best, trial []int
	found       bool

	// ideal is the time if no link were shared, and earliest the soonest that
	// all inputs could be there.
	ideal, earliest float64
	order           []int
	restRows        []float64
	queues          [MaxSites][]transfer
	tries           int
	// truncated says that some gather ran out of tries, and may have missed the best choice.
	truncated bool
}

// source says where an input is computed. Shrunk picks its smaller form: the
// shard that keys have reduced, or the table after its partial steps.
type source struct {
	site   uint8
	shrunk bool
}

type option struct {
	source
	transfer
	// arrives is the time of arrival if no other input shares the link.
	arrives, rows, traffic float64
}

type transfer struct{ ready, busy float64 }

// goal turns the last arrival and the rows gathered into the time to minimise.
// Work on them costs before for each row, then waits for floor, and then costs
// after for each row, and fixed.
type goal struct{ before, floor, after, fixed float64 }

func (g *goal) time(last, rows float64) float64 {
	return max(last+rows*g.before, g.floor) + rows*g.after + g.fixed
}

// begin starts on a step at a site. Each input then makes its offers and calls next.
func (g *gather) begin(to int, goal goal, bound float64) {
	g.to, g.goal, g.bound, g.found = to, goal, bound, false
	g.options, g.ends = g.options[:0], append(g.ends[:0], 0)
}

// offer adds an option for the current input.
func (g *gather) offer(from int, shrunk bool, c cost, rows, bytes float64) {
	p := g.net.path(from, g.to)
	t := transfer{c.time, bytes * p.perByte}
	if arrives := t.ready + t.busy + p.latency; g.goal.time(arrives, rows) < g.bound {
		g.options = append(g.options, option{source{uint8(from), shrunk}, t, arrives, rows, c.traffic + moved(from, g.to, bytes)})
	}
}

// offerAll offers r from wherever it may come.
func (g *gather) offerAll(r *result, shrunk bool) {
	sites := r.at
	if !r.permitted.has(g.to) {
		sites &= bit(g.to)
	}
	for from := range sites.all() {
		g.offer(from, shrunk, r.cells[from].cost, r.rows, r.bytes)
	}
}

// next ends the current input, and reports whether it has an option.
func (g *gather) next() bool {
	g.ends = append(g.ends, len(g.options))
	return g.ends[len(g.ends)-2] < len(g.options)
}

// solve reports whether some choice beats the bound. Every input must have an option.
func (g *gather) solve(tries int) bool {
	n := len(g.ends) - 1
	g.best, g.trial = slices.Grow(g.best[:0], n)[:n], slices.Grow(g.trial[:0], n)[:n]
	g.tries = tries
	if !g.relax() {
		return false
	}
	var used mask
	for _, o := range g.best {
		used |= bit(int(g.options[o].site))
	}
	t := g.ideal
	if used.count() < n {
		t = g.timeOf(g.best)
	}
	if t < g.bound {
		g.bound, g.found = t, true
	}
	if t > g.ideal {
		g.prepare()
		g.branch(0, g.earliest, 0)
	}
	return g.found
}

// relax finds the best choice if links were not shared, and reports whether it
// beats the bound. Given a deadline, each input is best off with its fewest
// rows that arrive in time, so it tries each deadline at which that changes.
func (g *gather) relax() bool {
	g.earliest, g.ideal = g.net.start[g.to], g.bound
	var fewest float64
	for i := range g.trial {
		arrives, rows := g.least(i)
		g.earliest = max(g.earliest, arrives)
		fewest += rows
	}
	for deadline := g.earliest; g.goal.time(deadline, fewest) < g.ideal; {
		later, rows := never, 0.0
		for i := range g.trial {
			var pick *option
			for j := g.ends[i]; j < g.ends[i+1]; j++ {
				o := &g.options[j]
				if o.arrives <= deadline && (pick == nil || o.rows < pick.rows || o.rows == pick.rows && o.arrives < pick.arrives) {
					pick, g.trial[i] = o, j
				}
			}
			rows += pick.rows
			for j := g.ends[i]; j < g.ends[i+1]; j++ {
				if o := &g.options[j]; o.rows < pick.rows {
					later = min(later, o.arrives)
				}
			}
		}
		if t := g.goal.time(deadline, rows); t < g.ideal {
			g.ideal = t
			copy(g.best, g.trial)
		}
		deadline = later
	}
	return g.ideal < g.bound
}

// least returns the soonest arrival and the fewest rows among an input's options.
func (g *gather) least(input int) (arrives, rows float64) {
	arrives, rows = never, never
	for j := g.ends[input]; j < g.ends[input+1]; j++ {
		arrives, rows = min(arrives, g.options[j].arrives), min(rows, g.options[j].rows)
	}
	return arrives, rows
}

// prepare orders the inputs for branch: those with no choice, then the largest.
func (g *gather) prepare() {
	g.order = g.order[:0]
	for i := range g.trial {
		g.order = append(g.order, i)
	}
	slices.SortFunc(g.order, func(a, b int) int {
		return cmp.Or(
			cmp.Compare(min(g.ends[a+1]-g.ends[a], 2), min(g.ends[b+1]-g.ends[b], 2)),
			cmp.Compare(g.options[g.ends[b]].rows, g.options[g.ends[a]].rows),
			cmp.Compare(a, b))
	})
	g.restRows = append(g.restRows[:0], make([]float64, len(g.order)+1)...)
	for depth, i := range slices.Backward(g.order) {
		_, rows := g.least(i)
		g.restRows[depth] = g.restRows[depth+1] + rows
	}
}

// branch tries the options of one input, the most promising first. So its
// first descent is the greedy choice, which costs no tries.
func (g *gather) branch(depth int, last, rows float64) {
	if depth == len(g.order) {
		g.bound, g.found = g.goal.time(last, rows), true
		copy(g.best, g.trial)
		return
	}
	i := g.order[depth]
	lowerBound := func(j int) (arrives, time float64) {
		o := &g.options[j]
		at := g.enqueue(o)
		arrives = g.drained(o.site)
		g.dequeue(o, at)
		return arrives, g.goal.time(max(last, arrives), rows+o.rows+g.restRows[depth+1])
	}
	descend := func(j int, arrives float64) {
		o := &g.options[j]
		g.trial[i] = j
		at := g.enqueue(o)
		g.branch(depth+1, max(last, arrives), rows+o.rows)
		g.dequeue(o, at)
	}
	greedy, soonest, least := -1, never, g.bound
	for j := g.ends[i]; j < g.ends[i+1]; j++ {
		if arrives, t := lowerBound(j); t < least || greedy >= 0 && t == least && arrives < soonest {
			greedy, soonest, least = j, arrives, t
		}
	}
	if greedy < 0 {
		return
	}
	descend(greedy, soonest)
	for j := g.ends[i]; j < g.ends[i+1] && g.bound > max(g.ideal, least); j++ {
		if arrives, t := lowerBound(j); j != greedy && t < g.bound {
			g.tries -= len(g.order) - depth
			if g.tries < 0 {
				g.truncated = true
				return
			}
			descend(j, arrives)
		}
	}
}

// enqueue puts o in its link's queue, which is in order of readiness.
func (g *gather) enqueue(o *option) (at int) {
	queue := g.queues[o.site]
	at = len(queue)
	for at > 0 && queue[at-1].ready > o.ready {
		at--
	}
	g.queues[o.site] = slices.Insert(queue, at, o.transfer)
	return at
}

func (g *gather) dequeue(o *option, at int) {
	g.queues[o.site] = slices.Delete(g.queues[o.site], at, at+1)
}

// drained returns when all that is queued at a site has arrived.
func (g *gather) drained(site uint8) (t float64) {
	for _, q := range g.queues[site] {
		t = max(t, q.ready) + q.busy
	}
	return t + g.net.path(int(site), g.to).latency
}

// timeOf returns the goal's time for a whole choice.
func (g *gather) timeOf(choice []int) float64 {
	var rows float64
	for _, j := range choice {
		g.enqueue(&g.options[j])
		rows += g.options[j].rows
	}
	return g.goal.time(g.flush(), rows)
}

// flush empties the queues, and returns when the step has all that was in them.
func (g *gather) flush() float64 {
	last := g.net.start[g.to]
	for site := range g.net.sites {
		if len(g.queues[site]) > 0 {
			last = max(last, g.drained(uint8(site)))
			g.queues[site] = g.queues[site][:0]
		}
	}
	return last
}

// settle moves each input to the source of least traffic that delays nothing,
// and appends the sources to list.
func (g *gather) settle(list []source) ([]source, cost) {
	total := cost{time: g.bound}
	for i, kept := range g.best {
		for j := g.ends[i]; j < g.ends[i+1]; j++ {
			if o := &g.options[j]; o.traffic < g.options[kept].traffic && o.arrives <= g.bound {
				g.best[i] = j
				if g.timeOf(g.best) <= g.bound {
					kept = j
				}
			}
		}
		g.best[i] = kept
		list = append(list, g.options[kept].source)
		total.traffic += g.options[kept].traffic
	}
	return list, total
}
