// Package tasks spreads a job's units over the cluster. Each node plays two parts.
//
// As initiator of a job that is submitted here, it cuts the input into units,
// calls for bids, hires the nodes that selection chooses, and grants them leases
// as they have room. Outputs come home, and a journal records each.
//
// As a worker on anyone's job, it fetches each unit's input while the one before
// runs, and shares its slots among the jobs. All that it holds for a job goes
// when the initiator leaves or falls silent.
//
// Package agent runs a Service as part of a node. A user is only ever an initiator.
package tasks

import (
	"sync"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/tasks/internal/journal"
)

// Service is a node's part in jobs. It is safe for concurrent use.
type Service struct {
	mesh    *mesh.Mesh
	cluster interface{ Snapshot() discovery.Snapshot }
	// A node has gossip, and a user has a visit.
	gossip *discovery.Discovery
	visit  *discovery.Client
	door   *exchange.Door
	// dir is the node's folder, and scratch the one in it that is emptied at each start.
	dir, scratch string
	journal      journal.Dir
	spool        *spool.Pool
	cache        *runner.Modules
	slots        slots

	life    *life.Span
	resumed sync.Once

	mu       sync.Mutex
	offered  int
	commands []job.Command
	auctions map[string]*auction
	// sessions and byTicket hold the jobs on which the node works, and those that it directs, by ticket.
	sessions map[string]*session
	byTicket map[string]*run
	// claimed holds each job that is running, or being started or cancelled, by its ID.
	claimed map[string]*run
	// obstacles holds why each detached job cannot go on yet.
	obstacles map[string]*fault.Error
}

var errStopping = fault.New(fault.Unreachable, "the daemon is stopping")

func newService(m *mesh.Mesh, door *exchange.Door, dir string) *Service {
	return &Service{
		mesh: m, door: door, dir: dir, journal: journal.Dir(state.Folder(dir).Path("jobs")), life: life.New(),
		auctions: map[string]*auction{}, sessions: map[string]*session{}, byTicket: map[string]*run{}, claimed: map[string]*run{},
		obstacles: map[string]*fault.Error{},
	}
}

// StartForUser returns a service that directs the jobs of the user in dir, and works
// on none. Other processes may do so at the same time. With a nil visit, it can only
// list and cancel jobs.
func StartForUser(m *mesh.Mesh, visit *discovery.Client, door *exchange.Door, dir string) *Service {
	s := newService(m, door, dir)
	s.cluster, s.visit = visit, visit
	m.Handle(fetchProtocol, s.serveFetch)
	return s
}

// Start serves the protocols of jobs for the node in dir. It takes no work until [Service.Configure].
func Start(m *mesh.Mesh, cluster *discovery.Discovery, door *exchange.Door, dir string) (*Service, error) {
	folder, s := state.Folder(dir), newService(m, door, dir)
	s.cluster, s.gossip, s.scratch = cluster, cluster, folder.Path("work")
	s.spool = spool.NewPool(s.scratch)
	runner.Clean(s.scratch)
	err := disk.Empty(s.scratch)
	if err == nil {
		s.cache, err = runner.OpenModules(folder.Path("modules"))
	}
	if err != nil {
		return nil, err
	}
	for protocol, serve := range s.protocols() {
		m.Handle(protocol, serve)
	}
	cluster.OnBroadcast(s.hearCall)
	return s, nil
}

func (s *Service) protocols() map[string]func(*mesh.Stream) {
	return map[string]func(*mesh.Stream){bidProtocol: s.serveBid, askProtocol: s.serveAsk, jobProtocol: s.serveJob, fetchProtocol: s.serveFetch}
}

// Configure sets the node's slots and commands. They hold for every unit that has not begun.
// The first call also goes on with the jobs that were left to the daemon.
func (s *Service) Configure(opts job.WorkerOptions) {
	s.mu.Lock()
	s.offered, s.commands = opts.Slots, opts.Commands
	s.mu.Unlock()
	s.slots.setLimits(opts.Slots, moduleMemory(int64(host.Memory()), int64(opts.QueryMemory)))
	s.resumed.Do(s.resumeAllDetached)
}

// Close interrupts the node's own jobs, and gives up the others'.
func (s *Service) Close() {
	for protocol := range s.protocols() {
		s.mesh.Unhandle(protocol)
	}
	s.life.End(errStopping)
	if s.cache != nil {
		s.cache.Close()
	}
}

// Working returns the number of jobs for which the node holds slots or files.
func (s *Service) Working() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions)
}

func (s *Service) name() string { return s.mesh.Self().Name }

func (s *Service) slotsOffered() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offered
}
