package schedule

import (
	"cmp"
	"slices"
	"time"
)

const (
	// recent is the least weight of a new sample in a mean of times or sizes.
	recent = 0.15
	// minRun is the guess at a unit's time before any has run for longer.
	minRun = time.Millisecond
	// never stands for a time past any job's end.
	never = 1e6 * time.Hour
	// A worker is excluded from a stage once at least so many units, and most of its
	// own, have failed there and succeeded elsewhere.
	excludeAfter = 3
)

// Link is the path between two nodes.
type Link struct {
	RTT time.Duration
	// Rate is bytes a second. Zero is no limit.
	Rate float64
}

// Links returns the path between two nodes, of which "" is the initiator.
type Links func(from, to string) Link

// between takes nil for the initiator.
func (f Links) between(from, to *worker) Link {
	name := func(w *worker) string {
		if w == nil || w.Local {
			return ""
		}
		return w.Name
	}
	if name(from) == name(to) {
		return Link{}
	}
	return f(name(from), name(to))
}

func (l Link) carry(bytes float64) time.Duration {
	if l.Rate == 0 {
		return 0
	}
	return seconds(bytes / l.Rate)
}

func seconds(s float64) time.Duration { return time.Duration(min(s, never.Seconds()/1e3) * 1e9) }

type mean struct {
	value float64
	count int
}

// add gives a sample at least the weight least, so that a mean can follow change.
func (m *mean) add(sample, least float64) {
	m.count++
	m.value += (sample - m.value) * max(1/float64(m.count), least)
}

type stage struct {
	ready []*unit
	// input and output are bytes, and work the seconds of a unit of weight 1 at speed 1.
	input, output, work mean
	// guess stands for work until a unit has ended, and grows while the first runs.
	guess float64
}

// weight returns a unit's work beside the mean. Time may go with size or not, so it takes the middle.
func (st *stage) weight(size int64) float64 {
	return (1 + (float64(size)+1)/(st.input.value+1)) / 2
}

// record is how a worker has done at a stage.
type record struct {
	// pace is the seconds of a unit of weight 1, and guess stands for that until one has ended.
	pace  mean
	guess float64
	// faults counts the units that failed on it and then succeeded elsewhere.
	faults int
}

func (r *record) excluded() bool { return r.faults >= excludeAfter && r.faults > r.pace.count }

type worker struct {
	Worker
	jobs    int
	records []record
	// queue holds its leases in the order in which it runs them.
	queue []*lease
	// freed holds when each of its last runs ended, and ended counts them all.
	freed []time.Duration
	ended int
	// inFree and outFree are when its link will have carried what is on it.
	inFree, outFree time.Duration

	// slots forecasts when each is free of the queue.
	slots []time.Duration
	// topUp says that the queue was short when this round of planning began.
	topUp bool
}

func (w *worker) freeSlot(now time.Duration) {
	w.freed = append(w.freed[max(len(w.freed)-w.Slots+1, 0):], now)
	w.ended++
}

func (w *worker) free() time.Duration { return slices.Min(w.slots) }

// occupy puts a run in the slot that is free first.
func (w *worker) occupy(until time.Duration) { w.slots[slices.Index(w.slots, w.free())] = until }

// run returns the time that a unit of a weight takes on a worker.
func (sc *Scheduler) run(w *worker, stage int, weight float64) time.Duration {
	r, st := &w.records[stage], &sc.stages[stage]
	pace := r.pace.value
	if r.pace.count == 0 {
		pace = max(cmp.Or(st.work.value, st.guess)/w.Speed, r.guess, minRun.Seconds())
	}
	return seconds(pace * weight * float64(w.jobs))
}

// late moves an end that has passed: the longer a thing is overdue, the longer it will be.
func late(end, now time.Duration) time.Duration { return max(end, 2*now-end) }

// forecast works out when each of a worker's leases starts and ends.
func (p *round) forecast(w *worker) {
	w.slots = append(append(w.slots[:0], w.freed...), make([]time.Duration, w.Slots-len(w.freed))...)
	for _, l := range w.queue {
		if l.made {
			l.end = late(l.due, p.now)
			continue
		}
		l.start = max(l.arrives, w.free())
		if r, st := &w.records[l.stage], &p.stages[l.stage]; l.start < p.now && r.pace.count == 0 {
			scale := l.weight * float64(w.jobs)
			r.guess = max(r.guess, late(seconds(st.work.value/w.Speed*scale), p.now-l.start).Seconds()/scale)
			// Only a local run tells of the stage, if there is one: a remote one may be waiting for its link.
			if local := p.localWorker(l.stage); local == nil || local == w {
				st.guess = max(st.guess, r.guess*w.Speed)
			}
		}
		// The report of its end takes half a round trip.
		ran := late(l.start+p.run(w, l.stage, l.weight), p.now-p.link.between(w, nil).RTT/2) + 1
		w.occupy(max(ran, p.now))
		l.end = ran + p.returnTime(w, l.unit)
	}
	for i := range w.slots {
		w.slots[i] = max(w.slots[i], p.now)
	}
}

// localWorker returns the initiator's own, if it runs the stage.
func (sc *Scheduler) localWorker(stage int) *worker {
	if i := slices.IndexFunc(sc.workers, func(w *worker) bool { return w.Local && w.Stages[stage] }); i >= 0 {
		return sc.workers[i]
	}
	return nil
}

// returnTime returns the time from the end of a unit's run until the initiator can act on it.
func (p *round) returnTime(w *worker, u *unit) time.Duration {
	link := p.link.between(w, nil)
	if u.stage < u.last {
		return link.RTT / 2
	}
	return link.RTT/2 + link.carry(p.stages[u.stage].output.value)
}

// input returns the bytes that a unit's present stage reads, and who holds them.
func (sc *Scheduler) input(u *unit) (int64, *worker) {
	if u.source != nil {
		return u.source.size, u.source.worker
	}
	return sc.sizes[u.id], nil
}

// estimate is what would become of a unit on a worker.
type estimate struct {
	worker *worker
	weight float64
	// transit is the time that its input would be on a link.
	transit, arrives, start, ran, end time.Duration
}

func (p *round) estimate(w *worker, u *unit) estimate {
	size, holder := p.input(u)
	in := p.link.between(holder, w)
	o := estimate{worker: w, weight: p.stages[u.stage].weight(size), transit: in.carry(float64(size))}
	o.arrives = p.now + p.link.between(nil, w).RTT/2
	if o.transit > 0 {
		o.arrives = max(o.arrives, w.inFree) + o.transit
	}
	o.start = max(o.arrives, w.free())
	o.ran = o.start + p.run(w, u.stage, o.weight)
	o.end = o.ran + p.returnTime(w, u)
	if u.stage == u.last {
		o.end += max(w.outFree-o.ran, 0)
	}
	return o
}

// throughput returns the mean units of a stage that a worker does in a second.
func (p *round) throughput(w *worker, stage int) float64 {
	st := &p.stages[stage]
	each := max(p.run(w, stage, 1)/time.Duration(w.Slots), p.link.between(nil, w).carry(max(st.input.value, st.output.value)), 1)
	return 1 / each.Seconds()
}
