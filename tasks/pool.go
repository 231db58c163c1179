package tasks

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/selection"
	"github.com/edged/edged/tasks/internal/files"
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/schedule"
)

const (
	// callInterval is how often the nodes that have no bid in a job are asked for one.
	callInterval = 2 * time.Second
	// rebidInterval is how often those that bid and were not chosen are asked again. It is longer, as little changes.
	rebidInterval = 20 * time.Second
	// quitExpiry is how often the nodes that gave the job up become eligible again.
	quitExpiry = 5 * time.Minute
	// starvationTimeout is how long a job waits for a worker when a stage has none.
	starvationTimeout = time.Minute
)

// pool keeps a job supplied with workers, and tells the scheduler who joins and leaves.
// Only the event loop touches its fields.
type pool struct {
	run       *run
	net       network
	loop      *eventLoop
	scheduler *schedule.Scheduler
	onResult  func(w *workerConn, res jobwire.Result, inline []byte)

	bidding
	workers map[string]*workerConn
	// quit holds why each node that gave the job up did so.
	quit map[string]string

	calling bool
	// These are by the loop's clock. lastSupplied is when every stage last had a worker.
	lastCall, lastRebid, lastExpiry, lastSupplied time.Duration
}

func newPool(r *run, net network, loop *eventLoop, scheduler *schedule.Scheduler, first bidding, onResult func(*workerConn, jobwire.Result, []byte)) *pool {
	return &pool{
		run: r, net: net, loop: loop, scheduler: scheduler, onResult: onResult,
		bidding: first, workers: map[string]*workerConn{}, quit: map[string]string{},
	}
}

// maintain calls for bids again when that is due, and stops a job that nobody can run.
func (p *pool) maintain() {
	now := p.loop.now()
	stage, label, starved := p.scheduler.Starved()
	starved = starved && !p.expects(stage, label)
	switch {
	case !starved:
		p.lastSupplied = now
	case p.run.spec.Follow: // it waits for good
	case now-p.lastSupplied > starvationTimeout || !p.mayReturn(stage):
		p.run.stop(errNoWorker(p.run.stages[stage], p.verdicts.forInput(stage, label), p.quit))
	}
	if p.calling || now-p.lastCall < callInterval {
		return
	}
	if now-p.lastExpiry >= quitExpiry {
		p.lastExpiry = now
		clear(p.quit)
	}
	known := maps.Clone(p.bids)
	if starved || now-p.lastRebid >= rebidInterval {
		p.lastRebid = now
		maps.DeleteFunc(known, func(name string, _ jobwire.Bid) bool { return starved || p.workers[name] == nil })
	}
	p.calling = true
	p.loop.span.Go(func() {
		latest := p.net.auctions.call(p.loop.span, p.run.demand(files.Work{}), known, false)
		p.loop.post(func() {
			p.calling, p.lastCall, p.bidding = false, p.loop.now(), latest
			if starved {
				p.removeAbleToTake(stage)
			}
			p.assignChosen()
		})
	})
}

// removeAbleToTake removes the workers that have just been chosen for a stage.
// An assignment names its stages, so they need a new one.
func (p *pool) removeAbleToTake(stage int) {
	for name, w := range p.workers {
		if stages := p.verdicts.stagesOf(name); stages != nil && stages[stage] && !w.Stages[stage] {
			p.remove(w)
		}
	}
}

// expects reports whether a worker for the stage, which satisfies the label, is still getting ready.
func (p *pool) expects(stage int, label privacy.Label) bool {
	for _, w := range p.workers {
		if w.Stages[stage] && label.Admits(w.Member) {
			return true
		}
	}
	return false
}

// mayReturn reports whether a node that could run the stage has gone for a reason that may pass.
func (p *pool) mayReturn(stage int) bool {
	droppedOut := func(s job.Share) bool { return s.Left != "" && p.quit[s.Node] == "" }
	eligible := func(v selection.Verdict) bool { return isChosen(v) && p.quit[v.Node.Member.Name] == "" }
	return len(p.quit) == 0 || slices.ContainsFunc(p.run.status.snapshot().Nodes, droppedOut) || slices.ContainsFunc(p.verdicts[stage], eligible)
}

// assignChosen connects to each chosen node that is not yet working on the job.
func (p *pool) assignChosen() {
	for _, name := range slices.Sorted(maps.Keys(p.bids)) {
		if stages := p.verdicts.stagesOf(name); stages != nil && p.workers[name] == nil && p.quit[name] == "" {
			p.assign(name, stages)
		}
	}
}

func (p *pool) assign(name string, stages []bool) {
	bid := p.bids[name]
	member, _ := p.net.mesh.Member(name) // one that has just been revoked satisfies no label
	w := newWorkerConn(p.loop.span, p.run, p.net, schedule.Worker{
		Name: name, Local: name == p.net.mesh.Self().Name, Slots: bid.Slots, Speed: bid.Speed, Stages: stages, Member: member,
	})
	p.workers[name] = w
	p.run.status.updateShare(name, func(s *job.Share) { s.Left = "" })
	// One that has nothing to compile gets its first units with the assignment.
	if !w.needsModules() {
		p.join(w)
	}
	p.loop.span.Go(func() {
		err := w.serve(func(report jobwire.Report, outputs [][]byte) {
			p.loop.post(func() { p.handleReport(w, report, outputs) })
		})
		p.loop.post(func() { p.handleExit(w, err) })
	})
}

func (p *pool) join(w *workerConn) {
	if !w.joined {
		w.joined = true
		p.scheduler.Join(w.Worker)
	}
}

func (p *pool) remove(w *workerConn) {
	w.close(nil)
	delete(p.workers, w.Name)
	p.scheduler.Leave(w.Name)
}

func (p *pool) handleReport(w *workerConn, report jobwire.Report, outputs [][]byte) {
	if p.workers[w.Name] != w {
		return
	}
	if report.Ready {
		p.join(w)
	}
	p.scheduler.Share(w.Name, min(report.Jobs, jobwire.MaxJobs))
	for i, res := range report.Results {
		p.onResult(w, res, outputs[i])
	}
}

// handleExit removes a worker whose connection has ended, unless the job's own end did that.
func (p *pool) handleExit(w *workerConn, err error) {
	if p.workers[w.Name] != w || p.loop.span.Err() != nil {
		return
	}
	why, lasting := p.whyLeft(w.Name, err)
	if lasting {
		p.quit[w.Name] = why
	}
	p.remove(w)
	delete(p.bids, w.Name)
	p.run.status.updateShare(w.Name, func(s *job.Share) { s.Left = why })
	p.run.status.warn("%s %s", w.Name, why)
}

// whyLeft words the end of a worker's connection, and reports whether another would end the same way.
func (p *pool) whyLeft(name string, err error) (why string, lasting bool) {
	member, ok := p.net.mesh.Member(name)
	if !ok {
		return "was revoked", true
	}
	if why := p.run.credentials.Provenance.Label.Shortfall(member); why != "" {
		return "now " + why, true
	}
	if said, ok := errors.AsType[quitError](err); ok {
		return string(said), said != ""
	}
	if refused, ok := errors.AsType[*fault.Error](err); ok && refused.Kind != fault.Unreachable {
		return "could not be sent its work: " + refused.Cause, true
	}
	return "stopped answering", false
}
