package worker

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
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/schedule"
	"github.com/edged/edged/tasks/internal/transfer"
)

// maxLeases is the most that one session holds, with the outputs that await their next stage.
const maxLeases = 32 * schedule.MaxLeases

// lease is one stage of one unit, at its worker.
type lease struct {
	jobwire.Instruction
	cancel context.CancelFunc
	// provenance is the job's, its input's and its command's. It is final once the lease has run.
	provenance exchange.Provenance
	// output is kept until the initiator drops the lease. session.mu guards it.
	output *spool.File
}

func (l *lease) free() {
	l.cancel()
	if l.output != nil {
		l.output.Close()
	}
}

// finished is a result that awaits its report, with its output if that is inline.
type finished struct {
	jobwire.Result
	output     []byte
	provenance exchange.Provenance
}

// apply starts or drops a lease.
func (s *session) apply(in jobwire.Instruction, body *jobwire.Body) error {
	inline, err := body.Next(in.Size)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.leases[in.Lease]
	if in.Drop {
		if old != nil {
			old.free()
			delete(s.leases, in.Lease)
		}
		return nil
	}
	assigned := in.Stage >= 0 && in.Stage < len(s.stages) && s.stages[in.Stage] != nil
	if old != nil || len(s.leases) >= maxLeases || !assigned {
		return jobwire.ErrMalformed
	}
	ctx, cancel := context.WithCancel(s.span)
	l := &lease{Instruction: in, cancel: cancel, provenance: s.job.Provenance}
	s.leases[in.Lease] = l
	queue := &s.localInputs
	if in.Fetch != nil && in.From != s.name {
		queue = &s.remoteInputs
	}
	turn := queue.Join()
	s.pending.Add(1)
	s.span.Go(func() {
		defer turn.Done()
		turn.Wait()
		result, output := s.runLease(ctx, l, inline, turn)
		s.pending.Add(-1)
		s.finish(l, result, output)
	})
	return nil
}

// runLease gets the input and then a slot, so that the input travels while the slots are busy.
// With neither an output nor a failure, the lease is lost, which costs its unit no attempt.
func (s *session) runLease(ctx context.Context, l *lease, inline []byte, turn transfer.Turn) (result jobwire.Result, output *spool.File) {
	input, err := s.openInput(ctx, l, inline, turn)
	if err != nil {
		_, atHolder := errors.AsType[transfer.UnreadableError](err)
		_, onDisk := errors.AsType[*fs.PathError](err)
		if isDiskFull(err) {
			s.noteDiskFull(err)
		} else if atHolder || onDisk {
			result.Failure = failureOf(err)
		}
		return result, nil
	}
	defer input.Close()
	l.provenance = l.provenance.Join(input.Provenance)

	select {
	case <-s.ready:
	case <-ctx.Done():
		return result, nil
	}
	release, err := s.exec.slots.acquire(ctx, &s.account, l.Lease, s.stages[l.Stage].Memory, turn.Done)
	if err != nil {
		return result, nil
	}
	defer release()

	output, err = s.exec.spool.New()
	if err != nil {
		result.Failure = failureOf(err)
		return result, nil
	}
	start := time.Now()
	err = s.execute(ctx, l, input, output)
	result.Ran, result.Read = time.Since(start), input.Size
	if err == nil {
		return result, output
	}
	output.Close()
	if isDiskFull(err) {
		s.noteDiskFull(err)
	} else {
		result.Failure = failureOf(err)
	}
	return result, nil
}

// isDiskFull reports whether this node's disk takes no more. EIO does not count, as it may be the input's.
func isDiskFull(err error) bool { return disk.Failed(err) && !errors.Is(err, syscall.EIO) }

// noteDiskFull has the session give the job up. That is no fault of the unit's.
func (s *session) noteDiskFull(err error) {
	select {
	case s.diskFull <- disk.CannotWrite("its scratch files", err):
	default:
	}
}

func failureOf(err error) *runner.Failure {
	if f, ok := errors.AsType[*runner.Failure](err); ok {
		return f
	}
	return &runner.Failure{Status: -1, Why: fault.From(err).Cause}
}

func (s *session) execute(ctx context.Context, l *lease, input io.Reader, output io.Writer) error {
	stage := s.stages[l.Stage]
	call := runner.Call{
		Unit: l.Name, Args: l.Args, Stdin: input, Stdout: output,
		Timeout: stage.Timeout, Memory: stage.Memory, MaxOutput: stage.MaxOutput,
	}
	if module := s.modules[l.Stage]; module != nil {
		return module.Run(ctx, call)
	}
	provenance, err := s.exec.runCommand(ctx, stage.Command, s.initiator, call)
	l.provenance = l.provenance.Join(provenance)
	return err
}

// openInput returns a lease's input once all of it is on this node.
func (s *session) openInput(ctx context.Context, l *lease, inline []byte, turn transfer.Turn) (transfer.Source, error) {
	if l.Fetch == nil {
		return transfer.FromBytes(inline), nil
	}
	src, err := s.fetch(ctx, l.From, *l.Fetch, spool.MaxSize)
	if err != nil || l.From == s.name {
		return src, err
	}
	defer src.Close()
	copied, err := s.exec.spool.New()
	if err != nil {
		return transfer.Source{}, err
	}
	if err := turn.Copy(copied, src); err != nil {
		copied.Close()
		return transfer.Source{}, err
	}
	return transfer.NewSource(copied.Reader(), src.Size, copied.Close).With(src.Provenance), nil
}

// finish reports a lease that has run, unless it has been dropped. An output that
// does not go with the report is kept, to be fetched.
func (s *session) finish(l *lease, result jobwire.Result, output *spool.File) {
	f := finished{Result: result}
	switch {
	case output == nil:
		f.Lost = f.Failure == nil
	case l.Last && output.Size() <= jobwire.InlineSize:
		f = inlined(result, output)
		output.Close()
		output = nil
	default:
		f.Size = output.Size()
	}
	f.provenance = s.provenanceOf(l)
	f.Lease, f.Label = l.Lease, f.provenance.Label

	s.mu.Lock()
	defer s.mu.Unlock()
	l.output = output
	held := s.leases[l.Lease] == l
	if held {
		s.results.Add(f)
	}
	if !held || output == nil {
		l.free()
		delete(s.leases, l.Lease)
	}
}

func inlined(result jobwire.Result, output *spool.File) finished {
	data, err := io.ReadAll(output.Reader())
	if err != nil {
		return finished{Result: jobwire.Result{Failure: failureOf(err)}}
	}
	result.Size, result.Inline = output.Size(), true
	return finished{Result: result, output: data}
}

// provenanceOf adds the label that a lease's command has now, so a reload can tighten an output's but never loosen it.
func (s *session) provenanceOf(l *lease) exchange.Provenance {
	command := s.stages[l.Stage].Command
	return l.provenance.Join(jobwire.CommandProvenance(command, s.exec.commands.label(command)))
}

// openOutput returns one that is kept for its next stage, or for the initiator.
func (s *session) openOutput(item jobwire.Item) (transfer.Source, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.leases[item.Lease]
	if l == nil || l.output == nil {
		return transfer.Source{}, transfer.ErrGone
	}
	return transfer.NewSource(l.output.Reader(), l.output.Size(), func() {}).With(s.provenanceOf(l)), nil
}
