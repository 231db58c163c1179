package schedule

import (
	"cmp"
	"slices"
	"time"
)

const (
	// MaxLeases is the most that one worker holds for a job, beside outputs that await their next stage.
	MaxLeases = 512
	// A worker's queue is filled to cover two round trips and slack, once it covers less than half that.
	slack = 40 * time.Millisecond
	// A stage pauses while the next has heldUnits, or heldBytes, waiting for it.
	heldUnits = 512
	heldBytes = 256 << 20
	// lookAhead is how many units that cannot be placed are passed over.
	lookAhead = 32
	// sendRate is the bytes that a slot of speed 1 can put on the network in a second.
	sendRate = 400e3
	// A unit moves, at most maxMoves times, or is copied, if that saves a share of its remaining time and leastGain.
	maxMoves  = 2
	gainShare = 0.2
	leastGain = 20 * time.Millisecond
)

// round is one call of Plan.
type round struct {
	*Board
	now  time.Duration
	link Links
}

// Plan returns the orders that are due, and the units that have been lost too
// often to try again. It should be called after any news, and now and then without.
func (b *Board) Plan(now time.Duration, link Links) (orders []Order, lost []int) {
	p := &round{b, now, link}
	for _, w := range b.workers {
		p.forecast(w)
		w.topUp = w.free()-now < p.cover(w)/2
	}
	// Later stages first, so that outputs come home early and little waits in between.
	for s := range slices.Backward(b.stages) {
		p.deal(s)
	}
	p.hasten()
	orders, lost, b.orders, b.lost = b.orders, b.lost, nil, nil
	return orders, lost
}

func (p *round) cover(w *worker) time.Duration { return 2*p.link.between(nil, w).RTT + slack }

// hasRoom reports whether a worker wants another lease. It has one ahead for each
// slot, and more for short units, once some have shown that they are short.
func (p *round) hasRoom(w *worker) bool {
	n, made := len(w.queue), 0
	for _, l := range w.queue {
		if l.made {
			made++
		}
	}
	ahead := n-made < 2*w.Slots && made < 2*w.Slots
	return n < MaxLeases && (ahead || n < 2*w.Slots+4*w.ended && w.topUp && max(w.free(), w.outFree)-p.now < p.cover(w))
}

// candidates returns the workers that may run a unit, less those best avoided if that leaves any.
func (p *round) candidates(u *unit) []*worker {
	_, holder := p.input(u)
	all := slices.DeleteFunc(slices.Clone(p.workers), func(w *worker) bool { return !w.mayRun(u) || p.cut[[2]*worker{holder, w}] > p.now })
	for _, unwanted := range []func(*worker) bool{
		func(w *worker) bool { return w.records[u.stage].shunned() },
		func(w *worker) bool { return slices.Contains(u.avoid, w) },
		func(w *worker) bool { return p.dearerToSend(w, u) },
	} {
		if rest := slices.DeleteFunc(slices.Clone(all), unwanted); len(rest) > 0 {
			all = rest
		}
	}
	return all
}

// dearerToSend reports whether the initiator would spend longer on sending a unit than on running it.
func (p *round) dearerToSend(w *worker, u *unit) bool {
	home := p.home(u.stage)
	if home == nil || w == home || u.source != nil {
		return false
	}
	st := &p.stages[u.stage]
	return seconds((float64(p.sizes[u.id])+st.output.value)/(sendRate*home.Speed)) > p.run(home, u.stage, st.weight(p.sizes[u.id]))
}

// deal hands out a stage's waiting units.
func (p *round) deal(s int) {
	st := &p.stages[s]
	if s+1 < len(p.stages) {
		next := &p.stages[s+1]
		if n := len(next.ready); n >= heldUnits || n > 1 && float64(n)*next.input.value >= heldBytes {
			return
		}
	}
	for passed := 0; passed < lookAhead; {
		if passed == len(st.ready) {
			if s > 0 || p.fresh == len(p.sizes) {
				return
			}
			st.ready, p.fresh = append(st.ready, &unit{id: p.fresh, last: len(p.stages) - 2}), p.fresh+1
		}
		u := st.ready[passed]
		if o, ok := p.choose(u, p.candidates(u)); ok {
			st.ready = slices.Delete(st.ready, passed, passed+1)
			p.grant(u, o)
		} else {
			passed++
		}
	}
}

// choose returns the worker with room that would finish a unit first, unless the job would end sooner without it.
func (p *round) choose(u *unit, candidates []*worker) (best offer, ok bool) {
	_, holder := p.input(u)
	offers := make([]offer, len(candidates))
	for i, w := range candidates {
		// An output that stays where it is takes no link, so its holder has room for it.
		room := p.hasRoom(w) || w == holder && len(w.queue) < MaxLeases
		if offers[i] = p.offer(w, u); room && (!ok || offers[i].end+offers[i].transit < best.end+best.transit) {
			best, ok = offers[i], true
		}
	}
	if !ok || len(offers) == 1 {
		return best, ok
	}
	var left int
	for s := range u.stage + 1 {
		left += p.waiting(s)
	}
	// Without this worker, the others would take until drained over what is left, and until alone over this unit.
	alone, free, throughput := never, never, 0.0
	for _, o := range offers {
		if o.worker != best.worker {
			alone, free, throughput = min(alone, o.end+o.transit), min(free, o.worker.free()), throughput+p.throughput(o.worker, u.stage)
		}
	}
	drained := free + seconds(float64(left)/throughput)
	return best, best.end <= max(alone, drained)
}

func (p *round) grant(u *unit, o offer) {
	p.granted++
	w := o.worker
	l := &lease{id: p.granted, unit: u, worker: w, stage: u.stage, weight: o.weight, arrives: o.arrives, start: o.start, end: o.end}
	p.leases[l.id], u.leases, w.queue = l, append(u.leases, l), append(w.queue, l)
	if w.occupy(o.ran); o.transit > 0 {
		w.inFree = o.arrives
	}
	order := Order{Worker: w.Name, Lease: l.id, Unit: u.id, Stage: u.stage}
	if u.source != nil {
		order.Source, order.From = u.source.id, u.source.worker.Name
	}
	p.orders = append(p.orders, order)
}

// hasten offers the leases that would end last to workers that could not be given anything else.
func (p *round) hasten() {
	spare := slices.DeleteFunc(slices.Clone(p.workers), func(w *worker) bool { return len(w.queue) >= w.Slots })
	if len(spare) == 0 {
		return
	}
	var leases []*lease
	for _, w := range p.workers {
		leases = append(leases, w.queue...)
	}
	slices.SortFunc(leases, func(a, b *lease) int { return cmp.Or(cmp.Compare(b.end, a.end), cmp.Compare(a.id, b.id)) })
	for _, l := range leases {
		u := l.unit
		if len(u.leases) > 1 || u.stage > u.first && u.source == nil {
			continue
		}
		move := !l.made && l.start > p.now && u.moves < maxMoves
		best := offer{end: l.end - max(seconds(gainShare*(l.end-p.now).Seconds()), leastGain)}
		for _, w := range p.candidates(u) {
			if w != l.worker && slices.Contains(spare, w) && (len(w.queue) < w.Slots || move && p.hasRoom(w)) {
				if o := p.offer(w, u); o.end < best.end {
					best = o
				}
			}
		}
		if best.worker == nil {
			continue
		}
		if p.grant(u, best); move {
			u.moves++
			p.drop(l)
		}
	}
}
