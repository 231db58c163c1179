package tasks

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/schedule"
)

const (
	// With no news, the board is looked at after a twentieth of the time since the last, within these bounds.
	leastTick = 5 * time.Millisecond
	mostTick  = 250 * time.Millisecond
	// commitBatch is the most outputs that are entered in the journal together.
	commitBatch = 1024
	// commitRest is how long outputs gather after a small batch, which spares an SD card.
	commitRest = 200 * time.Millisecond
)

// director is the loop that runs a job. Only its goroutine touches its fields: others post to it.
type director struct {
	*run
	board *schedule.Board
	// first has the units to start with, and listed all the files, as they last were.
	first  []unit
	listed batch
	reruns int
	began  time.Time

	// life ends with the loop, and helpers counts the goroutines that then end too.
	life    context.Context
	helpers sync.WaitGroup
	events  chan func()

	recruiting
	// freed holds the leases that need no drop, since their outputs came inline.
	freed map[uint64]bool

	commits chan *output
	// last is closed once no more units are to end, so that none is waited for.
	last chan struct{}
	// uncommitted counts the outputs on their way to the journal.
	uncommitted sync.WaitGroup
}

func newDirector(r *run, t todo, v verdicts, bids map[string]bid) *director {
	return &director{
		run: r, board: schedule.New(len(r.spec.Stages), r.spec.Attempts), first: t.units, listed: t.batch, began: time.Now(),
		events: make(chan func(), 64), freed: map[uint64]bool{}, commits: make(chan *output, commitBatch), last: make(chan struct{}),
		recruiting: recruiting{verdicts: v, bids: bids, crew: map[string]*hand{}, quit: map[string]string{}},
	}
}

func (d *director) now() time.Duration { return time.Since(d.began) }

// post has the loop call f, unless it has ended.
func (d *director) post(f func()) {
	select {
	case d.events <- f:
	case <-d.life.Done():
	}
}

// direct returns once every unit has ended, or the job is stopped.
func (d *director) direct() error {
	var end context.CancelFunc
	d.life, end = context.WithCancel(d.ctx)
	var committing sync.WaitGroup
	committing.Go(d.commit)
	defer committing.Wait()
	defer close(d.commits)
	defer d.helpers.Wait()
	defer end()

	d.add(d.first)
	d.hireChosen()
	if d.spec.Follow {
		d.helpers.Go(d.follow)
	}
	d.loop()
	close(d.last)
	d.finish()
	return context.Cause(d.ctx)
}

// finish runs the gather step, and ends once no output is older than its input.
func (d *director) finish() {
	for gathered := false; ; {
		d.uncommitted.Wait()
		switch {
		case d.rerun():
			d.loop()
			gathered = false
		case d.spec.Gather != nil && !gathered && d.ctx.Err() == nil && d.snapshot().Failed == 0:
			d.gather()
			gathered = true
		default:
			return
		}
	}
}

func (d *director) loop() {
	for heard := time.Now(); d.ctx.Err() == nil; {
		d.plan()
		if d.board.Open() == 0 && !d.spec.Follow {
			return
		}
		d.recruit()
		tick := min(max(time.Since(heard)/20, leastTick), mostTick)
		if d.board.Open() == 0 {
			tick = recruitEvery
		}
		select {
		case f := <-d.events:
			f()
			for range len(d.events) {
				(<-d.events)()
			}
			heard = time.Now()
		case <-time.After(tick):
		case <-d.ctx.Done():
		}
	}
}

func (d *director) add(units []unit) {
	if err := d.admit(units); err != nil {
		d.stop(err)
		return
	}
	for _, u := range units {
		d.board.Add(u.Size())
	}
}

// plan sends the board's orders to the workers.
func (d *director) plan() {
	snap := sync.OnceValue(d.cluster.Snapshot)
	d.links = func(from, to string) schedule.Link {
		return schedule.Link(snap().Link(cmp.Or(from, d.name()), cmp.Or(to, d.name())))
	}
	orders, lost := d.board.Plan(d.now(), d.links)
	batches := map[string][]instruction{}
	for _, o := range orders {
		if h := d.crew[o.Worker]; h != nil && !d.freed[o.Lease] {
			if cancel := h.collecting[o.Lease]; cancel != nil {
				cancel()
			}
			batches[o.Worker] = append(batches[o.Worker], d.instruction(o))
		}
	}
	clear(d.freed)
	for name, batch := range batches {
		d.crew[name].outbox.add(batch...)
	}
	for _, number := range lost {
		u := d.unit(number)
		d.fail(u, job.Failure{Unit: u.Name, Status: -1, Why: "was lost again and again, with its worker or on a link"})
	}
}

func (d *director) instruction(o schedule.Order) instruction {
	if o.Drop {
		return instruction{Lease: o.Lease, Drop: true}
	}
	u := d.unit(o.Unit)
	in := instruction{
		Lease: o.Lease, Stage: o.Stage, Name: u.Name, Args: d.stages[o.Stage].Arguments(*u.Unit), Last: o.Stage >= len(d.spec.Stages)-1,
		From: d.name(), Fetch: &item{Unit: o.Unit},
	}
	if o.Source != 0 {
		in.From, in.Fetch = o.From, &item{Lease: o.Source}
	}
	return in
}

// take acts on a worker's result.
func (d *director) take(h *hand, res result, inline []byte) {
	number, stage, last, open := d.board.Lease(h.name, res.Lease)
	if !open {
		return
	}
	if err := d.raise(res.Label); err != nil {
		d.stop(err)
		return
	}
	u := d.unit(number)
	if res.Failure == nil && (res.Size < 0 || res.Size > d.stages[stage].MaxOutput || res.Inline && !last) {
		res.Failure = failure(errMalformed)
	}
	switch {
	case res.Lost:
		d.board.Lost(res.Lease, d.now())
		return
	case res.Failure != nil:
		d.credit(h.name, func(s *job.Share) { s.Failures++ })
		if f := res.Failure; d.board.Failed(res.Lease, d.now()) {
			d.fail(u, job.Failure{Unit: u.Name, Stage: d.stages[stage].Name, Node: h.name, Status: f.Status, Why: trimmed(f.Why), Stderr: trimmed(f.Stderr)})
		}
		return
	}
	d.board.Made(res.Lease, res.Size, res.Label, max(res.Ran, time.Microsecond), d.now(), d.links)
	switch {
	case !last:
		d.count(h, res)
	case res.Inline:
		d.freed[res.Lease] = true
		d.deliver(h, res, &output{name: u.output(), data: inline, from: u.from})
	default:
		d.collect(h, res, u)
	}
}

func (d *director) count(h *hand, res result) {
	d.credit(h.name, func(s *job.Share) {
		s.Runs, s.Busy, s.In, s.Out = s.Runs+1, s.Busy+res.Ran, s.In+res.Read, s.Out+res.Size
	})
}

// collect fetches an output that is too large to have come with its result.
func (d *director) collect(h *hand, res result, u unit) {
	ctx, cancel := context.WithCancel(h.ctx)
	h.collecting[res.Lease] = cancel
	place := h.homeward.join()
	d.helpers.Go(func() {
		defer cancel()
		place.wait()
		defer place.pass()
		var temp string
		src, err := d.fetch(ctx, h.name, fetch{d.pass.Ticket().ID, item{Lease: res.Lease}}, res.Size)
		if err == nil {
			temp, err = d.outputs.write(func(w io.Writer) error { return place.copy(w, src) })
			if _, onDisk := errors.AsType[*fault.Error](err); onDisk {
				d.stop(err)
			}
			src.Close()
		}
		d.post(func() {
			if delete(h.collecting, res.Lease); err != nil {
				d.board.Lost(res.Lease, d.now())
			} else {
				d.deliver(h, res, &output{name: u.output(), temp: temp, from: u.from})
			}
		})
	})
}

// deliver commits an output, unless another copy of its unit got home first.
func (d *director) deliver(h *hand, res result, out *output) {
	if !d.board.Delivered(res.Lease) {
		d.outputs.discard(out.temp) // one that came inline always counts
		return
	}
	d.count(h, res)
	d.uncommitted.Add(1)
	d.commits <- out
}

// commit takes outputs in batches, so that many share each wait for the disk.
func (d *director) commit() {
	for first := range d.commits {
		batch := []*output{first}
		for range len(d.commits) {
			batch = append(batch, <-d.commits)
		}
		err := d.outputs.commit(batch)
		for _, out := range batch {
			switch {
			case err != nil:
				d.stop(err)
			case out.refused != nil:
				d.giveUp(job.Failure{Unit: strings.TrimSuffix(out.name, outputSuffix), Status: -1, Why: out.refused.Error()})
			default:
				d.update(func(s *job.Status) { s.Done++ })
			}
			out.from.open.Add(-1)
			d.uncommitted.Done()
		}
		if len(batch) < commitBatch/2 {
			select {
			case <-time.After(commitRest):
			case <-d.last:
			}
		}
	}
}
