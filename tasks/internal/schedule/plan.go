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
	// A unit is moved or copied if that saves both gainShare of its remaining time and minGain.
	gainShare = 0.2
	minGain   = 20 * time.Millisecond
	// maxMoves keeps a unit from going to and fro.
	maxMoves = 2
)

// round is one call of Plan.
type round struct {
	*Scheduler
	now  time.Duration
	link Links
}

// Plan returns the orders that are due, and the units that have been lost too
// often to try again. It should be called after any event, and now and then without.
func (sc *Scheduler) Plan(now time.Duration, link Links) (orders []Order, lost []int) {
	p := &round{sc, now, link}
	for _, w := range sc.workers {
		p.forecast(w)
		w.topUp = w.free()-now < p.cover(w)/2
	}
	// Later stages first, so that outputs come back early and little waits in between.
	for s := range slices.Backward(sc.stages) {
		p.assign(s)
	}
	p.speculate()
	orders, lost, sc.orders, sc.lost = sc.orders, sc.lost, nil, nil
	return orders, lost
}

// cover returns how long a worker's queue should last.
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
	oneAhead := n-made < 2*w.Slots && made < 2*w.Slots
	// As in TCP's slow start, the queue may grow with each unit that has ended.
	window := 2*w.Slots + 4*w.ended
	runsDry := w.topUp && max(w.free(), w.outFree)-p.now < p.cover(w)
	return n < MaxLeases && (oneAhead || n < window && runsDry)
}

// candidates returns the workers that may run a unit, less those best avoided if that leaves any.
func (p *round) candidates(u *unit) []*worker {
	_, holder := p.input(u)
	all := slices.DeleteFunc(slices.Clone(p.workers), func(w *worker) bool { return !w.mayRun(u) || p.unreachable[[2]*worker{holder, w}] > p.now })
	for _, unwanted := range []func(*worker) bool{
		func(w *worker) bool { return w.records[u.stage].excluded() },
		func(w *worker) bool { return slices.Contains(u.avoid, w) },
		func(w *worker) bool { return p.costsMoreToSend(w, u) },
	} {
		if rest := slices.DeleteFunc(slices.Clone(all), unwanted); len(rest) > 0 {
			all = rest
		}
	}
	return all
}

// costsMoreToSend reports whether the initiator would spend longer on sending a unit than on running it.
func (p *round) costsMoreToSend(w *worker, u *unit) bool {
	local := p.localWorker(u.stage)
	if local == nil || w == local || u.source != nil {
		return false
	}
	st := &p.stages[u.stage]
	return seconds((float64(p.sizes[u.id])+st.output.value)/(sendRate*local.Speed)) > p.run(local, u.stage, st.weight(p.sizes[u.id]))
}

// assign hands out a stage's waiting units.
func (p *round) assign(s int) {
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
			st.ready = append(st.ready, &unit{id: p.fresh, last: len(p.stages) - 2})
			p.fresh++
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
func (p *round) choose(u *unit, candidates []*worker) (best estimate, ok bool) {
	_, holder := p.input(u)
	estimates := make([]estimate, len(candidates))
	for i, w := range candidates {
		// An output that stays where it is takes no link, so its holder has room for it.
		room := p.hasRoom(w) || w == holder && len(w.queue) < MaxLeases
		estimates[i] = p.estimate(w, u)
		if room && (!ok || estimates[i].end+estimates[i].transit < best.end+best.transit) {
			best, ok = estimates[i], true
		}
	}
	if !ok || len(estimates) == 1 {
		return best, ok
	}
	var left int
	for s := range u.stage + 1 {
		left += p.waiting(s)
	}
	// Without this worker, the others would finish this unit at alone, and all that is left at drained.
	alone, free, throughput := never, never, 0.0
	for _, o := range estimates {
		if o.worker != best.worker {
			alone = min(alone, o.end+o.transit)
			free = min(free, o.worker.free())
			throughput += p.throughput(o.worker, u.stage)
		}
	}
	drained := free + seconds(float64(left)/throughput)
	return best, best.end <= max(alone, drained)
}

func (p *round) grant(u *unit, o estimate) {
	p.granted++
	w := o.worker
	l := &lease{id: p.granted, unit: u, worker: w, stage: u.stage, weight: o.weight, arrives: o.arrives, start: o.start, end: o.end}
	p.leases[l.id] = l
	u.leases = append(u.leases, l)
	w.queue = append(w.queue, l)
	w.occupy(o.ran)
	if o.transit > 0 {
		w.inFree = o.arrives
	}
	order := Order{Worker: w.Name, Lease: l.id, Unit: u.id, Stage: u.stage}
	if u.source != nil {
		order.Source, order.From = u.source.id, u.source.worker.Name
	}
	p.orders = append(p.orders, order)
}

// speculate moves the leases that would end last to idle workers, or copies those that have begun.
func (p *round) speculate() {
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
		best := estimate{end: l.end - max(seconds(gainShare*(l.end-p.now).Seconds()), minGain)}
		for _, w := range p.candidates(u) {
			if w != l.worker && slices.Contains(spare, w) && (len(w.queue) < w.Slots || move && p.hasRoom(w)) {
				if o := p.estimate(w, u); o.end < best.end {
					best = o
				}
			}
		}
		if best.worker == nil {
			continue
		}
		p.grant(u, best)
		if move {
			u.moves++
			p.drop(l)
		}
	}
}
