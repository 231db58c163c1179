package tasks

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/tasks/internal/files"
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/schedule"
)

// With no event, the scheduler runs again after a twentieth of the time since the last, within these bounds.
const (
	minTick = 5 * time.Millisecond
	maxTick = 250 * time.Millisecond
)

// director drives a run: it turns the scheduler's orders into instructions, and
// the workers' results into outputs. Only the event loop touches its fields.
type director struct {
	run       *run
	net       network
	loop      *eventLoop
	scheduler *schedule.Scheduler
	pool      *pool
	committer *committer

	// first has the units to start with, and listed all the files as they last were.
	first  []files.Unit
	listed files.Batch
	reruns int
	// links is as of the latest plan.
	links schedule.Links
	// freed holds the leases that need no drop, since their outputs came inline.
	freed map[uint64]bool
}

func newDirector(r *run, net network, work files.Work, bids bidding) *director {
	d := &director{
		run: r, net: net, loop: newEventLoop(r.ctx), scheduler: schedule.New(len(r.spec.Stages), r.spec.Attempts),
		first: work.Units, listed: work.Batch, freed: map[uint64]bool{},
	}
	d.pool = newPool(r, net, d.loop, d.scheduler, bids, d.handleResult)
	return d
}

// direct returns once every unit has ended, or the job is stopped.
func (d *director) direct() error {
	d.committer = startCommitter(d.run.outputs, d.run.status, d.run.stop)
	defer d.committer.close()
	defer d.loop.span.End(nil)

	d.add(d.first)
	d.pool.assignChosen()
	if d.run.spec.Follow {
		d.loop.span.Go(d.follow)
	}
	d.runUnits()
	d.committer.hurry()
	d.finish()
	return context.Cause(d.run.ctx)
}

// finish runs the gather step, and returns once no output is older than its input.
func (d *director) finish() {
	gathered := false
	for {
		d.committer.wait()
		switch {
		case d.run.ctx.Err() != nil:
			return
		case d.addChanged():
			d.runUnits()
			gathered = false
		case d.run.spec.Gather != nil && !gathered && d.run.ctx.Err() == nil && d.run.status.snapshot().Failed == 0:
			d.gather()
			gathered = true
		default:
			return
		}
	}
}

// runUnits runs the event loop until the scheduler has no unit left. A job that follows a folder waits for more.
func (d *director) runUnits() {
	lastEvent := time.Now()
	for d.run.ctx.Err() == nil {
		d.plan()
		idle := d.scheduler.Open() == 0
		if idle && !d.run.spec.Follow {
			return
		}
		d.pool.maintain()
		tick := min(max(time.Since(lastEvent)/20, minTick), maxTick)
		if idle {
			tick = callInterval
		}
		if d.loop.handle(tick) {
			lastEvent = time.Now()
		}
	}
}

func (d *director) add(units []files.Unit) {
	if d.run.addUnits(units...) > files.MaxUnits {
		d.run.stop(files.ErrTooManyUnits)
		return
	}
	for _, u := range units {
		d.scheduler.Add(u.Size())
	}
}

// plan sends the scheduler's orders to the workers.
func (d *director) plan() {
	self, snap := d.net.mesh.Self().Name, sync.OnceValue(d.net.cluster.Snapshot)
	d.links = func(from, to string) schedule.Link {
		return schedule.Link(snap().Link(cmp.Or(from, self), cmp.Or(to, self)))
	}
	orders, lost := d.scheduler.Plan(d.loop.now(), d.links)
	batches := map[*workerConn][]jobwire.Instruction{}
	for _, o := range orders {
		w := d.pool.workers[o.Worker]
		if w == nil || d.freed[o.Lease] {
			continue
		}
		if cancel := w.fetching[o.Lease]; cancel != nil {
			cancel()
		}
		batches[w] = append(batches[w], d.instruction(o, self))
	}
	clear(d.freed)
	for w, batch := range batches {
		w.outbox.Add(batch...)
	}
	for _, number := range lost {
		u, _ := d.run.unit(number)
		d.giveUp(u, unitFailure(u.Name, "was lost again and again, with its worker or on a link"))
	}
}

func (d *director) instruction(o schedule.Order, self string) jobwire.Instruction {
	if o.Drop {
		return jobwire.Instruction{Lease: o.Lease, Drop: true}
	}
	u, _ := d.run.unit(o.Unit)
	in := jobwire.Instruction{
		Lease: o.Lease, Stage: o.Stage, Name: u.Name, Args: d.run.stages[o.Stage].Arguments(*u.Unit),
		Last: o.Stage >= len(d.run.spec.Stages)-1, From: self, Fetch: &jobwire.Item{Unit: o.Unit},
	}
	if o.Source != 0 {
		in.From, in.Fetch = o.From, &jobwire.Item{Lease: o.Source}
	}
	return in
}

// handleResult acts on a worker's result, which has its output if that came inline.
func (d *director) handleResult(w *workerConn, res jobwire.Result, inline []byte) {
	number, stage, last, open := d.scheduler.Lease(w.Name, res.Lease)
	if !open {
		return
	}
	if err := d.run.raiseLabel(res.Label); err != nil {
		d.run.stop(err)
		return
	}
	if res.Lost {
		d.scheduler.Lost(res.Lease, d.loop.now())
		return
	}
	u, _ := d.run.unit(number)
	malformed := res.Size < 0 || res.Size > d.run.stages[stage].MaxOutput || res.Inline && !last
	if res.Failure == nil && malformed {
		res.Failure = &runner.Failure{Status: -1, Why: jobwire.ErrMalformed.Error()}
	}
	if f := res.Failure; f != nil {
		d.run.status.updateShare(w.Name, func(s *job.Share) { s.Failures++ })
		if final := d.scheduler.Failed(res.Lease, d.loop.now()); final {
			d.giveUp(u, job.Failure{
				Unit: u.Name, Stage: d.run.stages[stage].Name, Node: w.Name,
				Status: f.Status, Why: jobwire.Clip(f.Why), Stderr: jobwire.Clip(f.Stderr),
			})
		}
		return
	}
	d.scheduler.Made(res.Lease, res.Size, res.Label, max(res.Ran, time.Microsecond), d.loop.now(), d.links)
	switch {
	case !last:
		d.credit(w, res)
	case res.Inline:
		d.freed[res.Lease] = true
		d.deliver(w, res, &files.Output{Unit: u, Data: inline})
	default:
		d.fetchOutput(w, res, u)
	}
}

// giveUp counts a unit as failed, unless its input has changed, which may be why it failed.
func (d *director) giveUp(u files.Unit, f job.Failure) {
	defer u.End()
	if d.run.inputs.Supersede(u) {
		d.run.status.addUnits(-1)
		return
	}
	d.run.status.fail(f)
}

func (d *director) credit(w *workerConn, res jobwire.Result) {
	d.run.status.updateShare(w.Name, func(s *job.Share) {
		s.Runs++
		s.Busy += res.Ran
		s.In += res.Read
		s.Out += res.Size
	})
}

// fetchOutput brings in one that was too large to come with its result.
func (d *director) fetchOutput(w *workerConn, res jobwire.Result, u files.Unit) {
	ctx, cancel := context.WithCancel(w.ctx)
	w.fetching[res.Lease] = cancel
	turn := w.outputs.Join()
	download := func() (temp string, err error) {
		src, err := d.net.transfers.Fetch(ctx, w.Name, d.run.credentials.Request(jobwire.Item{Lease: res.Lease}), res.Size)
		if err != nil {
			return "", err
		}
		defer src.Close()
		temp, err = d.run.outputs.WriteTemp(func(file io.Writer) error { return turn.Copy(file, src) })
		if _, onDisk := errors.AsType[*fault.Error](err); onDisk {
			d.run.stop(err)
		}
		return temp, err
	}
	d.loop.span.Go(func() {
		defer cancel()
		defer turn.Done()
		turn.Wait()
		temp, err := download()
		d.loop.post(func() {
			delete(w.fetching, res.Lease)
			if err != nil {
				d.scheduler.Lost(res.Lease, d.loop.now())
				return
			}
			d.deliver(w, res, &files.Output{Unit: u, Temp: temp})
		})
	})
}

// deliver commits an output, unless another copy of its unit came in first.
func (d *director) deliver(w *workerConn, res jobwire.Result, out *files.Output) {
	if first := d.scheduler.Delivered(res.Lease); !first {
		d.run.outputs.RemoveTemp(out.Temp) // one that came inline is always the first
		return
	}
	d.credit(w, res)
	d.committer.add(out)
}

// gather makes one file of all the outputs, as one more unit.
func (d *director) gather() {
	r := d.run
	r.status.update(func(s *job.Status) {
		s.Units++
		s.Gathers++
	})
	u, warnings, err := r.outputs.Gather(r.inputs, d.listed)
	r.status.warnAll(warnings)
	if err != nil {
		r.status.fail(unitFailure(r.spec.Gather.File, err.Error()))
		return
	}
	src := r.outputs.OpenGathered(u)
	defer src.Close()
	if r.spec.Gather.Stage != nil {
		r.addUnits(u)
		d.scheduler.Gather(src.Size, r.outputProvenance().Label)
		d.runUnits()
		return
	}
	temp, err := r.outputs.WriteTemp(func(file io.Writer) error {
		_, err := io.Copy(file, src)
		return err
	})
	if err != nil {
		r.stop(err)
		return
	}
	d.committer.add(&files.Output{Unit: u, Temp: temp})
}
