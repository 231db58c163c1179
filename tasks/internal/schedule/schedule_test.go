package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/privacy"
)

const ms = time.Millisecond

// machine is a worker in a simulation.
type machine struct {
	name  string
	slots int
	// run is the time of a unit, and link the path to every other node.
	run    time.Duration
	link   Link
	stages []bool
	// It fails every unit if broken. From stalls on it does nothing, and at dies it is seen to be gone.
	broken       bool
	stalls, dies time.Duration

	queue           []*task
	inFree, outFree time.Duration
	ran, received   int
	batches         int
}

type task struct {
	Order
	ready, ends time.Duration
}

// world is a job on simulated machines, of which the one named "home" is the initiator.
type world struct {
	machines      []*machine
	units, stages int
	input, output int64
	delivered     []int
	failed        int
}

func (w *world) machine(name string) *machine {
	return w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == name })]
}

func (w *world) link(from, to string) Link {
	if to == "" {
		to = from
	}
	return w.machine(to).link
}

// simulate runs the job in steps of a millisecond, and returns how long it took.
func (w *world) simulate(t *testing.T) time.Duration {
	t.Helper()
	b := New(max(w.stages, 1), 3)
	for range w.units {
		b.Add(w.input)
	}
	for _, m := range w.machines {
		m.slots = max(m.slots, 1)
		if m.stages == nil {
			m.stages = slices.Repeat([]bool{true}, max(w.stages, 1))
		}
		b.Join(Worker{Name: m.name, Local: m.name == "home", Slots: m.slots, Speed: 500, Stages: m.stages})
	}
	w.delivered = make([]int, w.units)
	due := map[time.Duration][]func(){}
	now := time.Duration(0)
	after := func(d time.Duration, f func()) {
		at := now + max(d.Round(ms), ms)
		due[at] = append(due[at], f)
	}
	for ; b.Open() > 0; now += ms {
		if now > 10*time.Minute {
			t.Fatalf("%d units never end", b.Open())
		}
		for _, f := range due[now] {
			f()
		}
		event := len(due[now]) > 0
		delete(due, now)
		for _, m := range w.machines {
			if m.dies == now && now > 0 {
				b.Leave(m.name)
			}
			if m.stalls == 0 || now < m.stalls {
				w.work(b, m, &now, after)
			}
		}
		if event || now%(10*ms) == 0 {
			orders, lost := b.Plan(now, w.link)
			w.failed += len(lost)
			w.obey(orders, now, after)
		}
	}
	if orders, _ := b.Plan(now, w.link); len(b.leases) > 0 || slices.ContainsFunc(orders, func(o Order) bool { return !o.Drop }) {
		t.Errorf("%d leases outlive the job", len(b.leases))
	}
	return now
}

func (w *world) obey(orders []Order, now time.Duration, after func(time.Duration, func())) {
	batch := map[*machine]bool{}
	for _, o := range orders {
		m := w.machine(o.Worker)
		if o.Drop {
			after(m.link.RTT/2, func() {
				m.queue = slices.DeleteFunc(m.queue, func(k *task) bool { return k.Lease == o.Lease })
			})
			continue
		}
		k := &task{Order: o, ready: now + m.link.RTT/2}
		if o.From != m.name && m.name != "home" {
			m.inFree, m.received = max(m.inFree, k.ready)+m.link.carry(float64(w.input)), m.received+1
			k.ready = m.inFree
		}
		m.queue = append(m.queue, k)
		if !batch[m] {
			batch[m], m.batches = true, m.batches+1
		}
	}
}

func (w *world) work(b *Scheduler, m *machine, now *time.Duration, after func(time.Duration, func())) {
	m.queue = slices.DeleteFunc(m.queue, func(k *task) bool {
		if k.ends == 0 || k.ends > *now {
			return false
		}
		m.ran++
		after(m.link.RTT/2, func() {
			_, _, last, open := b.Lease(m.name, k.Lease)
			switch {
			case !open:
			case m.broken:
				if b.Failed(k.Lease, *now) {
					w.failed++
				}
			default:
				b.Made(k.Lease, w.output, privacy.Label{}, m.run, *now, w.link)
				if last {
					m.outFree = max(m.outFree, *now) + m.link.carry(float64(w.output))
					after(m.outFree-*now, func() {
						if b.Delivered(k.Lease) {
							w.delivered[k.Unit]++
						}
					})
				}
			}
		})
		return true
	})
	for _, k := range m.queue[:min(len(m.queue), m.slots)] {
		if k.ends == 0 && k.ready <= *now {
			k.ends = *now + m.run
		}
	}
}

func (w *world) wantEachOnce(t *testing.T) {
	t.Helper()
	if i := slices.IndexFunc(w.delivered, func(n int) bool { return n != 1 }); i >= 0 {
		t.Errorf("unit %d was delivered %d times", i, w.delivered[i])
	}
}

var (
	wifi = Link{RTT: 20 * ms, Rate: 20e6 / 8}
	slow = Link{RTT: 60 * ms, Rate: 2e6 / 8}
)

func TestJobsEndNearTheirIdeal(t *testing.T) {
	for name, c := range map[string]struct {
		world
		within time.Duration
	}{
		"equal workers": {world{units: 60, machines: []*machine{
			{name: "a", run: 300 * ms, link: wifi}, {name: "b", run: 300 * ms, link: wifi}, {name: "c", run: 300 * ms, link: wifi},
		}}, 6100 * ms},
		"speeds of 1, 2 and 4": {world{units: 60, machines: []*machine{
			{name: "home", run: 1200 * ms}, {name: "b", run: 600 * ms, link: wifi}, {name: "c", run: 300 * ms, link: wifi},
		}}, 10900 * ms},
		"a unit for each": {world{units: 3, machines: []*machine{
			{name: "home", run: 5000 * ms}, {name: "b", run: 5000 * ms, link: wifi}, {name: "c", run: 5000 * ms, link: wifi},
		}}, 5300 * ms},
		"one that is far slower": {world{units: 20, machines: []*machine{
			{name: "home", run: 100 * ms}, {name: "b", run: time.Minute, link: wifi},
		}}, 2100 * ms},
		"transfers as long as the work": {world{units: 40, input: 2.5e6, machines: []*machine{
			{name: "b", run: 1000 * ms, link: wifi}, {name: "c", run: 1000 * ms, link: wifi},
		}}, 21300 * ms},
		"tiny units on a far link": {world{units: 4000, input: 100, output: 100, machines: []*machine{
			{name: "b", run: 2 * ms, link: slow, slots: 2}, {name: "c", run: 2 * ms, link: slow, slots: 2},
		}}, 2400 * ms},
		"large outputs on a slow link": {world{units: 30, output: 5e6, machines: []*machine{
			{name: "home", run: 100 * ms}, {name: "b", run: 100 * ms, link: slow},
		}}, 3100 * ms},
		"one that hangs": {world{units: 20, machines: []*machine{
			{name: "home", run: 100 * ms}, {name: "b", run: 100 * ms, link: wifi, stalls: 500 * ms},
		}}, 1800 * ms},
		"one that fails every unit at once": {world{units: 200, machines: []*machine{
			{name: "home", run: 50 * ms}, {name: "b", run: ms, link: wifi, broken: true},
		}}, 10300 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			if took := c.simulate(t); took > c.within {
				t.Errorf("took %v, want at most %v", took, c.within)
			}
			c.wantEachOnce(t)
		})
	}
}

func TestLargeInputsForTrivialWorkStayAtHome(t *testing.T) {
	peer := &machine{name: "b", run: 20 * ms, link: slow, slots: 4}
	w := world{units: 50, input: 10e6, machines: []*machine{{name: "home", run: 20 * ms}, peer}}
	w.simulate(t)
	if peer.received > 0 {
		t.Errorf("%d units were sent", peer.received)
	}
}

func TestTinyUnitsTravelInBatches(t *testing.T) {
	peer := &machine{name: "b", run: ms, link: wifi}
	w := world{units: 2000, input: 10, machines: []*machine{peer}}
	w.simulate(t)
	if peer.batches > 100 {
		t.Errorf("%d batches", peer.batches)
	}
}

func TestAUnitStaysWhereItIsForItsNextStage(t *testing.T) {
	a, b := &machine{name: "a", run: 200 * ms, link: wifi}, &machine{name: "b", run: 200 * ms, link: wifi}
	w := world{units: 40, stages: 3, input: 500e3, output: 500e3, machines: []*machine{a, b}}
	if took := w.simulate(t); a.received+b.received > 44 || took > 13500*ms {
		t.Errorf("%d transfers in %v", a.received+b.received, took)
	}
	w.wantEachOnce(t)
}

func TestAUnitThatFailsEverywhereIsGivenUp(t *testing.T) {
	a, b := &machine{name: "a", run: 10 * ms, broken: true}, &machine{name: "b", run: 10 * ms, broken: true}
	w := world{units: 5, machines: []*machine{a, b}}
	w.simulate(t)
	if w.failed != 5 || a.ran+b.ran < 15 || a.ran+b.ran > 20 || a.ran < 5 || b.ran < 5 {
		t.Errorf("%d failed, after %d and %d runs", w.failed, a.ran, b.ran)
	}
}

func TestALinkBetweenStagesThatBreaks(t *testing.T) {
	for _, c := range []struct {
		until           time.Duration
		delivered, lost int
	}{{12 * time.Second, 20, 0}, {never, 0, 20}} {
		b, links := New(2, 3), func(string, string) Link { return wifi }
		for range 20 {
			b.Add(1)
		}
		b.Join(Worker{Name: "first", Speed: 1, Stages: []bool{true, false}})
		if stage, _, starved := b.Starved(); starved {
			t.Errorf("stage %d is starved before a unit has reached it", stage)
		}
		b.Join(Worker{Name: "second", Speed: 1, Stages: []bool{false, true}})
		var delivered, lost int
		for now := ms; b.Open() > 0 && now < time.Hour; now += 100 * ms {
			orders, givenUp := b.Plan(now, links)
			lost += len(givenUp)
			for _, o := range orders {
				_, _, last, open := b.Lease(o.Worker, o.Lease)
				switch {
				case o.Drop || !open:
				case last && now < c.until:
					b.Lost(o.Lease, now)
				default:
					b.Made(o.Lease, 1, privacy.Label{}, ms, now, links)
					if last && b.Delivered(o.Lease) {
						delivered++
					}
				}
			}
		}
		if _, givenUp := b.Plan(time.Hour, links); delivered != c.delivered || lost+len(givenUp) != c.lost {
			t.Errorf("broken until %v: %d delivered, %d lost", c.until, delivered, lost)
		}
	}
}

func TestEveryUnitIsDeliveredOnceWhateverHappens(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := world{units: 1 + r.IntN(40), stages: 1 + r.IntN(3), input: r.Int64N(1e5), output: r.Int64N(1e5)}
		for i := range 2 + r.IntN(4) {
			m := &machine{name: fmt.Sprint(i), slots: 1 + r.IntN(3), run: time.Duration(1+r.IntN(60)) * ms, link: Link{time.Duration(r.IntN(40)) * ms, 1e6}}
			// The first stays sound and runs every stage.
			if i > 0 {
				for range w.stages {
					m.stages = append(m.stages, r.IntN(3) > 0)
				}
				if r.IntN(2) == 0 {
					m.stalls = time.Duration(1+r.IntN(300)) * ms
					m.dies = m.stalls + time.Duration(r.IntN(500))*ms
				}
			} else if r.IntN(2) == 0 {
				m.name, m.link = "home", Link{}
			}
			w.machines = append(w.machines, m)
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w.simulate(t)
			w.wantEachOnce(t)
		})
	}
}
