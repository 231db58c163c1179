package stream

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/sink"
)

// A query that has failed starts again from its checkpoint, after a pause that doubles between these.
const (
	firstPause = time.Second
	lastPause  = 2 * time.Minute
	// partingTime is how long a query that is stopped waits for its sink, to take a last checkpoint.
	partingTime = 3 * time.Second
)

// standing is a query that outlives its terminal, and the owner of its runner.
type standing struct {
	*home
	task
	Definition
	board board

	ctx    context.Context
	cancel context.CancelFunc
	// stopped is closed once ctx has ended and the query has let go of all.
	stopped chan struct{}
	// outlet is set once the query has been read from its file.
	outlet atomic.Pointer[outlet]
	// readmit and checkDue are set by the registry's clock.
	readmit, checkDue atomic.Bool

	// These belong to the task. runner is nil while the query is not running.
	runner     *runner
	checkpoint checkpointer
	timer      *time.Timer
	pause      time.Duration
	// began is when it was last started, and retryAt when it will be again.
	began, retryAt time.Time
	// awaitsDisk says that it has failed for want of room.
	awaitsDisk bool
	ended      bool
}

// outlet is a query's sink, which also counts the results that were passed before it was opened.
type outlet struct {
	sink.Sink
	passed int64
}

func (o *outlet) Trouble() sink.Trouble {
	trouble := o.Sink.Trouble()
	trouble.Passed += o.passed
	return trouble
}

func (h *home) newStanding(s *scheduler, d Definition) *standing {
	w := &standing{home: h, Definition: d, stopped: make(chan struct{})}
	w.task = task{scheduler: s, run: w.turn}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	return w
}

// stop ends the query with a checkpoint. stopped is closed when that is done.
func (w *standing) stop() {
	w.cancel()
	w.wake()
}

func (w *standing) turn() {
	if w.ctx.Err() != nil {
		w.end()
		return
	}
	if w.runner == nil && !w.mayStart() {
		return
	}
	wait, err := w.work()
	if _, ok := errors.AsType[outdated](err); ok && w.runner.Plan.Refills() {
		wait, err = retryAfter, w.recompile()
	}
	switch {
	case err != nil:
		w.fail(err)
	case wait == again:
		w.wake()
	case wait > 0:
		w.wakeAfter(wait)
	}
}

func (w *standing) work() (wait time.Duration, err error) {
	if w.runner == nil {
		w.began = time.Now()
		if err := w.restore(); err != nil {
			return 0, err
		}
	}
	if w.readmit.Swap(false) {
		w.runner.readmit.Store(true)
	}
	return w.runner.turn()
}

// recompile replaces the query by itself, for the columns as they now are.
func (w *standing) recompile() (err error) {
	w.closeRunner()
	d := w.Definition
	d.FromStart = false
	w.block(func() {
		var next *draft
		if next, err = w.draft(w.ctx, d.Request, exchange.Bearer{}, compile.Options{}); err != nil {
			return
		}
		if err = w.checkSink(d.Destination, &next.spec, next.provenance); err == nil {
			err = w.replace(d, next)
		}
	})
	return err
}

func (w *standing) wakeAfter(wait time.Duration) {
	if w.timer == nil {
		w.timer = time.AfterFunc(wait, w.wake)
	} else {
		w.timer.Reset(wait)
	}
}

// mayStart reports whether the pause after a failure is over. It ends when a full disk has room again, and not before.
func (w *standing) mayStart() bool {
	wait := time.Until(w.retryAt)
	if w.awaitsDisk {
		// To replay up to the same failure would repeat its results each time.
		w.awaitsDisk, wait = w.Folder.Trouble() != nil, 0
		if w.awaitsDisk {
			wait = firstPause
		}
	}
	if wait > 0 {
		w.wakeAfter(wait)
	}
	return wait <= 0
}

func (w *standing) fail(err error) {
	w.closeRunner()
	if w.ctx.Err() != nil {
		return
	}
	e := fault.From(err)
	state, why := "failed", e.Error()
	w.pause = min(2*w.pause, lastPause)
	// What is only out of reach is worth a quick try.
	if w.pause == 0 || e.Kind == fault.Unreachable || time.Since(w.began) > lastPause {
		w.pause = firstPause
	}
	w.awaitsDisk = w.Folder.Trouble() != nil
	switch {
	case e.Kind == fault.Refused:
		w.board.forget()
	case e.Kind == fault.Unreachable || w.awaitsDisk && disk.Failed(err):
		state, why = "waiting", e.Cause
	}
	if w.board.halt(state, why) {
		w.chorus.warn(w.Name, warning{"a standing query has stopped for now", why})
	}
	w.retryAt = time.Now().Add(w.pause)
	w.wakeAfter(w.pause)
}

func (w *standing) closeRunner() {
	if w.runner != nil {
		w.runner.close()
		w.runner.sink.Close()
		w.runner = nil
	}
}

func (w *standing) end() {
	if w.ended {
		return
	}
	w.ended = true
	if w.timer != nil {
		w.timer.Stop()
	}
	if r := w.runner; r != nil {
		ctx, cancel := context.WithTimeout(context.Background(), partingTime)
		defer cancel()
		r.ctx = ctx
		if err := cmp.Or(r.catchUp(), w.checkpoint.saveIfMoved(r)); err != nil {
			w.chorus.warn(w.Name, warning{"a standing query has stopped with no new checkpoint, and will go back to its last", fault.From(err).Cause})
		}
	}
	w.closeRunner()
	close(w.stopped)
}

func (w *standing) warn(text string) { w.chorus.warn(w.Name, warning{text: text}) }

func (w *standing) rest() error { return w.checkpoint.rest(w.runner, w.checkDue.Swap(false)) }

// report describes the query. An event that it does not want never wakes it, so its counts are first brought up to date.
func (w *standing) report() Status {
	w.ifIdle(func() {
		if w.runner == nil {
			return
		}
		if err := w.runner.catchUp(); err != nil {
			w.fail(err)
		}
	})
	status := w.board.read()
	to := w.Destination
	status.Name, status.SQL, status.Into = w.Name, w.SQL, to.String()
	if outlet := w.outlet.Load(); outlet != nil && status.State != "failed" {
		trouble := outlet.Trouble()
		status.Failed, status.Failure = status.Failed+trouble.Passed, cmp.Or(trouble.Why, status.Failure)
		if trouble.Stalled != "" {
			status.State, status.Problem, status.Rate = "waiting", trouble.Stalled, 0
		}
	}
	return status
}
