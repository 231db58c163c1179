package tasks

import (
	"context"
	"errors"
	"io"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/schedule"
	"github.com/edged/edged/tasks/internal/transfer"
)

// workerConn is an initiator's end of the stream to one worker.
type workerConn struct {
	schedule.Worker
	run *run
	net network
	// span is the event loop's, and ctx ends with this connection.
	span   *life.Span
	ctx    context.Context
	close  context.CancelCauseFunc
	outbox *jobwire.Outbox[jobwire.Instruction]

	// Only the event loop touches the rest. joined says that the scheduler knows the worker.
	joined bool
	// outputs is the queue for fetching them, and fetching cancels the fetch of each lease's.
	outputs  transfer.Queue
	fetching map[uint64]context.CancelFunc
}

// quitError is a worker's own reason to give a job up.
type quitError string

func (e quitError) Error() string { return string(e) }

func newWorkerConn(span *life.Span, r *run, net network, worker schedule.Worker) *workerConn {
	w := &workerConn{
		Worker: worker, run: r, net: net, span: span,
		outbox: jobwire.NewOutbox[jobwire.Instruction](), fetching: map[uint64]context.CancelFunc{},
	}
	w.ctx, w.close = context.WithCancelCause(span)
	return w
}

func (w *workerConn) needsModules() bool {
	for i, hash := range w.run.modules {
		if w.Stages[i] && hash != "" {
			return true
		}
	}
	return false
}

// serve sends the assignment and then the outbox, and passes on each report with its
// inline outputs, until either side ends the stream. It returns why.
func (w *workerConn) serve(onReport func(jobwire.Report, [][]byte)) error {
	defer w.close(nil)
	conn, err := w.dial()
	if err != nil {
		return err
	}
	context.AfterFunc(w.ctx, conn.Abort)
	if err := w.sendAssignment(conn); err != nil {
		return err
	}
	w.span.Go(func() {
		// Only the door's errors end the stream: a worker that quits may stop reading before its reason has arrived.
		if err := w.sendInstructions(conn); errors.As(err, new(*fault.Error)) {
			w.close(err)
		}
	})
	w.close(receiveReports(conn, onReport))
	return context.Cause(w.ctx)
}

func (w *workerConn) dial() (jobwire.Conn, error) {
	if w.Local {
		near, far := jobwire.Pipe()
		w.span.Go(func() { w.net.local.Serve(far, w.net.mesh.Self()) })
		return near, nil
	}
	stream, err := w.net.mesh.Open(w.ctx, w.Name, jobwire.JobProtocol)
	return jobwire.Conn{Stream: stream}, err
}

func (w *workerConn) sendAssignment(conn jobwire.Conn) error {
	credentials := w.run.credentials
	assignment := jobwire.Assignment{Ticket: credentials.Pass.Ticket(), Stages: make([]*job.Stage, len(w.Stages))}
	for i, stage := range w.run.stages {
		if w.Stages[i] {
			stage.Wasm = w.run.modules[i]
			assignment.Stages[i] = &stage
		}
	}
	parcel := exchange.Parcel[jobwire.Assignment]{Provenance: credentials.Provenance, What: "job", Message: assignment}
	return jobwire.Send(conn, w.net.door, credentials.Pass, parcel, nil)
}

// sendInstructions sends the outbox in batches. An empty one is a heartbeat.
func (w *workerConn) sendInstructions(conn jobwire.Conn) error {
	for w.outbox.Wait(w.ctx) {
		parcel := exchange.Parcel[jobwire.Dispatch]{What: "units"}
		var bodies [][]byte
		w.outbox.Batch(func(in jobwire.Instruction) (size int) {
			if !in.Drop {
				parcel.Provenance = w.run.credentials.Provenance
				parcel.Rows++
				if body, ok := w.inlineInput(*in.Fetch); ok {
					in.Size, in.From, in.Fetch = int64(len(body)), "", nil
					bodies = append(bodies, body)
				}
				size = int(in.Size) + len(in.Name)
				for _, arg := range in.Args {
					size += len(arg)
				}
			}
			parcel.Message.Instructions = append(parcel.Message.Instructions, in)
			return size
		})
		if err := jobwire.Send(conn, w.net.door, w.run.credentials.Pass, parcel, bodies); err != nil {
			return err
		}
	}
	return nil
}

// inlineInput returns an input that can go with its instruction. Any error is left for the fetch to report.
func (w *workerConn) inlineInput(item jobwire.Item) ([]byte, bool) {
	if item.Lease != 0 || w.Local {
		return nil, false
	}
	src, err := w.run.openInput(item)
	if err != nil {
		return nil, false
	}
	defer src.Close()
	// One with a label of its own cannot share a parcel.
	if src.Size > jobwire.InlineSize || !src.Provenance.Label.Public() {
		return nil, false
	}
	body := make([]byte, src.Size)
	_, err = io.ReadFull(src, body)
	return body, err == nil
}

func receiveReports(conn jobwire.Conn, onReport func(jobwire.Report, [][]byte)) error {
	for {
		parcel, body, err := jobwire.Receive[jobwire.Report](conn)
		if err != nil {
			return err
		}
		report := parcel.Message
		if report.Quit != "" {
			return quitError(jobwire.Clip(report.Quit))
		}
		outputs := make([][]byte, len(report.Results))
		for i, res := range report.Results {
			if !res.Inline {
				continue
			}
			outputs[i], err = body.Next(res.Size)
			if err != nil {
				return err
			}
		}
		onReport(report, outputs)
	}
}
