// Package schedule decides which worker runs which unit of a job, and when.
//
// A worker holds leases, enough to keep its slots busy for a round trip, and gets
// more as it returns them, so a fast one does more. It gets a unit only if it
// would finish that before the others could finish everything, which keeps units
// at the initiator when sending costs more than it saves, and slow workers off the
// last ones. With nothing left to hand out, a unit moves to a worker that would
// finish it sooner, or is copied there if it has begun.
//
// A Scheduler is told what has happened and answers with orders. Times count from the
// start of the job.
package schedule

import (
	"slices"
	"time"

	"github.com/edged/edged/privacy"
)

const (
	// maxLosses is how often a unit may be lost, with a worker or on a link, before it fails.
	maxLosses = 8
	// unreachableFor is how long a worker is not sent to another after a fetch from it has failed.
	unreachableFor = 5 * time.Second
)

// Worker is a node that takes units.
type Worker struct {
	Name string
	// Local says that it is the initiator, where inputs start and outputs end.
	Local bool
	Slots int
	// Speed is that of one slot, until its own units show better.
	Speed float64
	// Stages says which it may run.
	Stages []bool
	// Member says which labels it satisfies.
	Member privacy.Member
}

// Order is an instruction for a worker.
type Order struct {
	Worker string
	Lease  uint64
	// Drop ends the lease, and frees whatever it made. Otherwise the order grants it.
	Drop        bool
	Unit, Stage int
	// Source, if not zero, is the lease whose output is the input, and From its worker.
	Source uint64
	From   string
}

// unit is one that has been started and has not ended.
type unit struct {
	id                 int
	first, stage, last int
	// source holds the output of the stage before.
	source *lease
	leases []*lease
	// avoid lists the workers on which it has gone wrong.
	avoid                   []*worker
	failures, losses, moves int
	// label is that of its first stage's input, beyond the job's.
	label privacy.Label
}

// inputLabel returns the label of what the unit's stage reads.
func (u *unit) inputLabel() privacy.Label {
	if u.source != nil {
		return u.source.label
	}
	return u.label
}

// mayRun reports whether a worker can run a unit's stage, and may see its input or already has it.
func (w *worker) mayRun(u *unit) bool {
	return w.Stages[u.stage] && (u.inputLabel().Admits(w.Member) || u.source != nil && u.source.worker == w)
}

type lease struct {
	id     uint64
	unit   *unit
	worker *worker
	stage  int
	weight float64
	// arrives is when its input should be in. start and end are the latest forecast.
	arrives, start, end time.Duration
	// made says that it has run. Its output has size bytes and a label, and should reach the initiator by due.
	made  bool
	size  int64
	label privacy.Label
	due   time.Duration
}

// Scheduler is the state of one job.
type Scheduler struct {
	attempts int
	stages   []stage
	sizes    []int64
	// fresh is the first unit that has not been started, and open counts those that have not ended.
	fresh, open int

	workers []*worker
	leases  map[uint64]*lease
	granted uint64
	// unreachable holds until when the second of a pair is taken not to reach the first.
	unreachable map[[2]*worker]time.Duration

	orders []Order
	lost   []int
}

// New returns a scheduler for units that pass through all the stages. One more stage is kept for [Scheduler.Gather].
func New(stages, attempts int) *Scheduler {
	return &Scheduler{attempts: attempts, stages: make([]stage, stages+1), leases: map[uint64]*lease{}, unreachable: map[[2]*worker]time.Duration{}}
}

// Add appends a unit with so many bytes of input. Units are numbered from 0.
func (sc *Scheduler) Add(size int64) {
	sc.sizes = append(sc.sizes, size)
	sc.open++
	sc.stages[0].input.add(float64(size), 0)
}

// Gather adds a unit that runs the extra stage alone, on an input with a label. All others must have ended.
func (sc *Scheduler) Gather(size int64, label privacy.Label) {
	extra := len(sc.stages) - 1
	sc.sizes = append(sc.sizes, size)
	sc.fresh++
	sc.open++
	sc.stages[extra].input.add(float64(size), 0)
	sc.stages[extra].ready = []*unit{{id: len(sc.sizes) - 1, first: extra, stage: extra, last: extra, label: label}}
}

// Open counts the units that have been neither delivered nor given up.
func (sc *Scheduler) Open() int { return sc.open }

// Join adds a worker.
func (sc *Scheduler) Join(w Worker) {
	w.Slots, w.Stages = max(w.Slots, 1), append(slices.Clone(w.Stages), make([]bool, len(sc.stages))...)
	sc.workers = append(sc.workers, &worker{Worker: w, jobs: 1, records: make([]record, len(sc.stages))})
}

func (sc *Scheduler) worker(name string) *worker {
	if i := slices.IndexFunc(sc.workers, func(w *worker) bool { return w.Name == name }); i >= 0 {
		return sc.workers[i]
	}
	return nil
}

// Share says among how many jobs a worker's slots are divided.
func (sc *Scheduler) Share(name string, jobs int) {
	if w := sc.worker(name); w != nil {
		w.jobs = max(jobs, 1)
	}
}

// Leave removes a worker, with its leases and all that it held.
func (sc *Scheduler) Leave(name string) {
	w := sc.worker(name)
	if w == nil {
		return
	}
	sc.workers = slices.DeleteFunc(sc.workers, func(o *worker) bool { return o == w })
	for _, l := range sc.leases {
		if l.worker == w && l.unit.source == l {
			l.unit.source = nil
			delete(sc.leases, l.id)
		}
	}
	for i, l := range slices.Clone(w.queue) {
		sc.release(l)
		// Those that were running may be what killed it.
		if i < w.Slots {
			l.unit.losses++
		}
		sc.requeue(l.unit)
	}
	for s := range sc.stages {
		waiting := sc.stages[s].ready
		sc.stages[s].ready = nil
		for _, u := range waiting {
			sc.requeue(u)
		}
	}
}

// Lease returns what a worker's lease is for, if it is still open, and whether that is its unit's last stage.
func (sc *Scheduler) Lease(name string, id uint64) (unit, stage int, last, ok bool) {
	l := sc.leases[id]
	if l == nil || l.worker.Name != name || l.made {
		return 0, 0, false, false
	}
	return l.unit.id, l.stage, l.stage == l.unit.last, true
}

// Made says that an open lease has run, and how long that took. The output of a
// last stage must then be [Scheduler.Delivered]. Any other waits where it is.
func (sc *Scheduler) Made(id uint64, size int64, label privacy.Label, ran, now time.Duration, link Links) {
	l := sc.leases[id]
	u, w, st := l.unit, l.worker, &sc.stages[l.stage]
	w.freeSlot(now)
	w.records[l.stage].pace.add(ran.Seconds()/l.weight, recent)
	st.work.add(ran.Seconds()/l.weight*w.Speed, recent)
	st.output.add(float64(size), recent)
	for _, other := range u.avoid {
		if other != w {
			other.records[l.stage].faults++
		}
	}
	l.made, l.size, l.label = true, size, label
	if l.stage == u.last {
		w.outFree = max(w.outFree, now) + link.between(w, nil).carry(float64(size))
		l.due = w.outFree + link.between(w, nil).RTT
		return
	}
	sc.detach(l)
	sc.dropAll(u)
	u.stage++
	u.source, u.avoid, u.failures = l, nil, 0
	sc.stages[u.stage].input.add(float64(size), 0)
	sc.requeue(u)
}

// Delivered says that a last stage's output has reached the initiator, and reports whether it is the one that counts.
func (sc *Scheduler) Delivered(id uint64) bool {
	l := sc.leases[id]
	if l == nil {
		return false
	}
	sc.dropAll(l.unit)
	sc.open--
	return true
}

// Failed says that an open lease's run failed, and reports whether its unit is given up.
func (sc *Scheduler) Failed(id uint64, now time.Duration) bool {
	l := sc.leases[id]
	u := l.unit
	l.worker.freeSlot(now)
	sc.release(l)
	u.failures++
	u.avoid = append(u.avoid, l.worker)
	if u.failures >= sc.attempts && len(u.leases) == 0 {
		sc.dropAll(u)
		sc.open--
		return true
	}
	sc.requeue(u)
	return false
}

// Lost says that a lease's input or output could not be fetched.
func (sc *Scheduler) Lost(id uint64, now time.Duration) {
	l := sc.leases[id]
	if l == nil {
		return
	}
	u := l.unit
	u.losses++
	if l.made || u.source == nil {
		u.avoid = append(u.avoid, l.worker)
	} else {
		sc.unreachable[[2]*worker{u.source.worker, l.worker}] = now + unreachableFor
		// The second time, it is made again, elsewhere if possible.
		if u.losses%2 == 0 && len(u.leases) == 1 {
			u.avoid = append(u.avoid, u.source.worker)
			sc.drop(u.source)
			u.source = nil
		}
	}
	sc.drop(l)
	sc.requeue(u)
}

// Starved returns a stage that has a unit to run and no worker for it, and the label of that unit's input.
func (sc *Scheduler) Starved() (stage int, label privacy.Label, ok bool) {
	for s, st := range sc.stages {
		// Units past the look-ahead hold nothing up yet.
		for _, u := range st.ready[:min(len(st.ready), lookAhead)] {
			if !slices.ContainsFunc(sc.workers, func(w *worker) bool { return w.mayRun(u) }) {
				return s, u.inputLabel(), true
			}
		}
		if sc.waiting(s) > 0 && !slices.ContainsFunc(sc.workers, func(w *worker) bool { return w.Stages[s] }) {
			return s, privacy.Label{}, true
		}
	}
	return 0, privacy.Label{}, false
}

func (sc *Scheduler) waiting(stage int) int {
	if stage == 0 {
		return len(sc.stages[0].ready) + len(sc.sizes) - sc.fresh
	}
	return len(sc.stages[stage].ready)
}

// requeue makes a unit ready, unless a copy of it is still under way.
func (sc *Scheduler) requeue(u *unit) {
	switch {
	case len(u.leases) > 0:
	case u.losses >= maxLosses:
		sc.dropAll(u)
		sc.open--
		sc.lost = append(sc.lost, u.id)
	default:
		if u.source == nil {
			u.stage = u.first
		}
		sc.stages[u.stage].ready = append(sc.stages[u.stage].ready, u)
	}
}

func (sc *Scheduler) detach(l *lease) {
	is := func(o *lease) bool { return o == l }
	l.worker.queue, l.unit.leases = slices.DeleteFunc(l.worker.queue, is), slices.DeleteFunc(l.unit.leases, is)
}

func (sc *Scheduler) release(l *lease) {
	sc.detach(l)
	delete(sc.leases, l.id)
}

func (sc *Scheduler) drop(l *lease) {
	sc.release(l)
	sc.orders = append(sc.orders, Order{Worker: l.worker.Name, Lease: l.id, Drop: true})
}

func (sc *Scheduler) dropAll(u *unit) {
	for len(u.leases) > 0 {
		sc.drop(u.leases[0])
	}
	if u.source != nil {
		sc.drop(u.source)
		u.source = nil
	}
}
