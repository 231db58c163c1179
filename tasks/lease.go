package tasks

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job/runner"
)

// lease is one stage of one unit, at its worker.
type lease struct {
	instruction
	cancel context.CancelFunc
	// provenance is the job's, its input's and its command's. It is settled once the lease has run.
	provenance exchange.Provenance
	// output is kept until the initiator drops the lease. session.mu guards it.
	output *spool.File
}

func (l *lease) free() {
	if l.cancel(); l.output != nil {
		l.output.Close()
	}
}

func (w *session) obey(ctx context.Context, in instruction, body *inline) error {
	input, err := body.next(in.Size)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.leases[in.Lease]
	if in.Drop {
		if delete(w.leases, in.Lease); old != nil {
			old.free()
		}
		return nil
	}
	if old != nil || len(w.leases) >= maxLeases || in.Stage < 0 || in.Stage >= len(w.stages) || w.stages[in.Stage] == nil {
		return errMalformed
	}
	l := &lease{instruction: in, provenance: w.provenance}
	ctx, l.cancel = context.WithCancel(ctx)
	w.leases[in.Lease] = l
	queue := &w.atHand
	if in.Fetch != nil && in.From != w.name() {
		queue = &w.inbound
	}
	place := queue.join()
	w.pending.Add(1)
	w.working.Go(func() {
		defer place.pass()
		place.wait()
		res, output := w.carryOut(ctx, l, input, place)
		w.pending.Add(-1)
		w.finish(l, res, output)
	})
	return nil
}

// carryOut gets a lease's input and then a slot, so that the one is fetched while the other is busy.
func (w *session) carryOut(ctx context.Context, l *lease, inline []byte, place turn) (res result, output *spool.File) {
	res.Lease = l.Lease
	input, err := w.inputOf(ctx, l, inline, place)
	if w.outOfRoom(err) {
		return res, nil
	} else if err != nil {
		_, atHolder := errors.AsType[unreadable](err)
		_, onDisk := errors.AsType[*fs.PathError](err)
		if res.Lost = !atHolder && !onDisk; !res.Lost {
			res.Failure = failure(err)
		}
		return res, nil
	}
	defer input.Close()
	l.provenance = l.provenance.Join(input.provenance)
	select {
	case <-w.ready:
	case <-ctx.Done():
		return res, nil
	}
	stage := w.stages[l.Stage]
	release, err := w.slots.acquire(ctx, &w.claim, l.Lease, stage.Memory, place.pass)
	if err != nil {
		return res, nil
	}
	defer release()
	if output, err = w.spool.New(); err != nil {
		res.Failure = failure(err)
		return res, nil
	}
	start := time.Now()
	err = w.execute(ctx, l, runner.Call{
		Unit: l.Name, Args: l.Args, Stdin: input, Stdout: output, Timeout: stage.Timeout, Memory: stage.Memory, MaxOutput: stage.MaxOutput,
	})
	if res.Ran, res.Read = time.Since(start), input.size; err != nil {
		if output.Close(); !w.outOfRoom(err) {
			res.Failure = failure(err)
		}
		return res, nil
	}
	return res, output
}

// outOfRoom gives the job up if err says that this node's disk takes no more. That
// is no fault of the unit's, and must not use up its attempts. An input may fail with EIO.
func (w *session) outOfRoom(err error) bool {
	if !disk.Failed(err) || errors.Is(err, syscall.EIO) {
		return false
	}
	select {
	case w.unfit <- disk.CannotWrite("its scratch files", err):
	default:
	}
	return true
}

func failure(err error) *runner.Failure {
	if f, ok := errors.AsType[*runner.Failure](err); ok {
		return f
	}
	return &runner.Failure{Status: -1, Why: fault.From(err).Cause}
}

func (w *session) execute(ctx context.Context, l *lease, call runner.Call) error {
	if module := w.modules[l.Stage]; module != nil {
		return module.Run(ctx, call)
	}
	// As the config is now, since its owner may have changed it.
	command, why := w.command(w.stages[l.Stage].Command, len(call.Args) > 0, w.initiator)
	if why != "" {
		return errors.New("the node " + why)
	}
	l.provenance = l.provenance.Join(commandProvenance(command.Name, w.labelOf(command)))
	return runner.Command(ctx, command, w.dir, w.scratch, call)
}

func (w *session) inputOf(ctx context.Context, l *lease, inline []byte, place turn) (source, error) {
	if l.Fetch == nil {
		return inMemory(inline), nil
	}
	wanted := fetch{w.pass.Ticket().ID, *l.Fetch}
	if l.From == w.name() {
		return w.fetch(ctx, l.From, wanted, spool.MaxSize)
	}
	src, err := w.fetch(ctx, l.From, wanted, spool.MaxSize)
	if err != nil {
		return source{}, err
	}
	defer src.Close()
	copied, err := w.spool.New()
	if err != nil {
		return source{}, err
	}
	if err := place.copy(copied, src); err != nil {
		copied.Close()
		return source{}, err
	}
	return exactly(copied.Reader(), src.size, closer(copied.Close)).withProvenance(src.provenance), nil
}

// finish reports a lease that has run, unless it has been dropped or the session has ended.
func (w *session) finish(l *lease, res result, output *spool.File) {
	f := finished{result: res}
	if output != nil {
		if f.Size = output.Size(); l.Last && f.Size <= inlineSize {
			var err error
			if f.output, err = io.ReadAll(output.Reader()); err != nil {
				f = finished{result: result{Lease: l.Lease, Failure: failure(err)}}
			}
			output.Close()
			f.Inline, output = err == nil, nil
		}
	} else if res.Failure == nil {
		f.Lost = true
	}
	f.provenance = w.provenanceOf(l)
	f.Label = f.provenance.Label
	w.mu.Lock()
	defer w.mu.Unlock()
	held := w.leases[l.Lease] == l
	if l.output = output; held {
		w.results.add(f)
	}
	if !held || output == nil {
		l.free()
		delete(w.leases, l.Lease)
	}
}

func (w *session) output(id uint64) (source, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.leases[id]
	if l == nil || l.output == nil {
		return source{}, errGone
	}
	return exactly(l.output.Reader(), l.output.Size(), closer(func() {})).withProvenance(w.provenanceOf(l)), nil
}
