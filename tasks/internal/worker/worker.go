// Package worker is a node's work on jobs, its own among them.
//
// A [Worker] bids for what it can run. For each job that it is assigned it keeps a
// session, which fetches each lease's input while the one before runs, and reports the
// results. The sessions share the node's slots. All that one holds is freed when its
// initiator leaves or falls silent.
package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/transfer"
)

var (
	errFull    = fmt.Errorf("is already working on %d jobs", jobwire.MaxJobs)
	errNoSlots = errors.New("takes no more work")
)

// Config is what a worker needs of its node.
type Config struct {
	Mesh      *mesh.Mesh
	Door      *exchange.Door
	Transfers *transfer.Service
	// Snapshot tells the node's own load and temperature.
	Snapshot func() discovery.Snapshot
	Folder   state.Folder
	// Span ends all the worker's sessions.
	Span *life.Span
}

// Worker is safe for concurrent use.
type Worker struct {
	node Config
	exec *executor

	mu sync.Mutex
	// sessions is keyed by the ID of each job's ticket.
	sessions map[string]*session
}

// New returns a worker that takes no work until [Worker.Configure].
func New(node Config) (*Worker, error) {
	exec, err := newExecutor(node.Folder, &commands{mesh: node.Mesh})
	if err != nil {
		return nil, err
	}
	return &Worker{node: node, exec: exec, sessions: map[string]*session{}}, nil
}

// Configure sets the slots and commands. They hold for every unit that has not begun.
func (w *Worker) Configure(opts job.WorkerOptions) { w.exec.configure(opts) }

// Close frees the modules. The span must have ended.
func (w *Worker) Close() { w.exec.modules.Close() }

// Jobs counts those for which the node holds slots or files.
func (w *Worker) Jobs() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.sessions)
}

// Idle reports whether it has no job, and no unit holds or awaits a slot.
func (w *Worker) Idle() bool { return w.Jobs() == 0 && w.exec.slots.jobs() == 0 }

// ServeJob answers a stream of [jobwire.JobProtocol].
func (w *Worker) ServeJob(stream *mesh.Stream) { w.Serve(jobwire.Conn{Stream: stream}, stream.Peer()) }

// Serve works for an initiator until it leaves or falls silent.
func (w *Worker) Serve(conn jobwire.Conn, initiator privacy.Member) {
	done, err := w.node.Span.Hold()
	if err != nil {
		conn.Abort()
		return
	}
	defer done()
	ctx, cancel := context.WithCancel(w.node.Span)
	defer cancel()
	context.AfterFunc(ctx, conn.Abort)

	parcel, _, err := jobwire.Receive[jobwire.Assignment](conn)
	if err != nil {
		return
	}
	s := &session{
		name: w.node.Mesh.Self().Name, door: w.node.Door, transfers: w.node.Transfers, exec: w.exec,
		conn: conn, initiator: initiator, job: transfer.Credentials{Provenance: parcel.Provenance}, stages: parcel.Message.Stages,
		span: life.Under(ctx), cancel: cancel, ended: make(chan struct{}),
		ready: make(chan struct{}), diskFull: make(chan error, 1),
		results: jobwire.NewOutbox[finished](), leases: map[uint64]*lease{},
	}
	err = s.accept(parcel.Message.Ticket)
	if err == nil {
		err = w.add(s)
	}
	if err != nil {
		s.decline(err)
		return
	}
	defer w.remove(s)
	s.run()
}

func (w *Worker) add(s *session) error {
	id := s.job.Pass.Ticket().ID
	w.mu.Lock()
	old := w.sessions[id]
	w.mu.Unlock()
	// The initiator has given the old one up, which may not have been noticed here yet.
	if old != nil && old.initiator.Name == s.initiator.Name {
		old.cancel()
		<-old.ended
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(w.sessions) >= jobwire.MaxJobs:
		return errFull
	case w.exec.slots.offered() == 0 || w.sessions[id] != nil:
		return errNoSlots
	}
	w.sessions[id] = s
	return nil
}

func (w *Worker) remove(s *session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.sessions, s.job.Pass.Ticket().ID)
	close(s.ended)
}
