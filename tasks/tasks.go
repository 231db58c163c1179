// Package tasks spreads a job's units over the cluster. Only package agent and a
// user's commands can start it.
//
// The member to which a job is submitted is its [Initiator], and a job takes this path:
//
//  1. The initiator claims the job and lists its units (initiator.go, internal/files).
//  2. It calls for bids, and package selection chooses among them (auction.go).
//  3. A pool opens a stream to each chosen worker, and replaces those that leave (pool.go, workerconn.go).
//  4. The director tells internal/schedule what has happened, and sends out the leases that it grants (director.go).
//  5. Each worker fetches a lease's input, runs it in a slot and reports (internal/worker).
//  6. Outputs come back, and each is entered in the journal before it gets its name (committer.go).
//
// The messages are in internal/jobwire, and internal/transfer moves what is too large to go
// with them. A node reaches its own worker by the same protocol, over a pipe. A user has no worker.
//
// A unit may run more than once: after a failure, a lost worker, or beside a straggler.
// Only its first output counts, and that appears once and whole.
package tasks

import (
	"sync"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/transfer"
	"github.com/edged/edged/tasks/internal/worker"
)

var errStopping = fault.New(fault.Unreachable, "the daemon is stopping")

// Service is a node's part in jobs: the initiator of its own, and a worker on anyone's.
// It is safe for concurrent use.
type Service struct {
	*Initiator
	worker  *worker.Worker
	resumed sync.Once
}

// Start serves the protocols of jobs for the node in dir. It takes no work until [Service.Configure].
func Start(m *mesh.Mesh, cluster *discovery.Discovery, door *exchange.Door, dir string) (*Service, error) {
	in := newInitiator(m, cluster, door, state.Folder(dir))
	w, err := worker.New(worker.Config{Mesh: m, Door: door, Transfers: in.transfers, Snapshot: cluster.Snapshot, Folder: state.Folder(dir), Span: in.span})
	if err != nil {
		return nil, err
	}
	in.local = w
	in.auctions.localBid, in.auctions.broadcast = w.Bid, cluster.Broadcast
	in.serve(map[string]func(*mesh.Stream){
		transfer.Protocol:   in.transfers.Serve,
		jobwire.BidProtocol: in.auctions.serveBid,
		jobwire.AskProtocol: w.ServeAsk,
		jobwire.JobProtocol: w.ServeJob,
	})
	cluster.OnBroadcast(w.HearCall)
	return &Service{Initiator: in, worker: w}, nil
}

// StartForUser returns the initiator of the jobs of the user in dir. Other processes
// may have one at the same time. With a nil client, it can only list and cancel jobs.
func StartForUser(m *mesh.Mesh, client *discovery.Client, door *exchange.Door, dir string) *Initiator {
	in := newInitiator(m, client, door, state.Folder(dir))
	in.auctions.client = client
	in.serve(map[string]func(*mesh.Stream){transfer.Protocol: in.transfers.Serve})
	return in
}

// Configure sets the node's slots and commands. They hold for every unit that has not begun.
// The first call also resumes the jobs that were left to the daemon.
func (s *Service) Configure(opts job.WorkerOptions) {
	s.worker.Configure(opts)
	s.resumed.Do(s.resumeDetached)
}

// Working returns the number of jobs for which the node holds slots or files.
func (s *Service) Working() int { return s.worker.Jobs() }

// Close interrupts the node's own jobs, and gives up the others'.
func (s *Service) Close() {
	s.Initiator.Close()
	s.worker.Close()
}
