package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/transfer"
)

const (
	// Results wait for linger, to share a report, while each slot has over lingerBacklog leases to go on with.
	linger        = 10 * time.Millisecond
	lingerBacklog = 4
)

// errLinkBroke is a transfer that the network ended, which is no reason to give a job up.
var errLinkBroke = errors.New("the link broke")

// session is this node's work on one job. All of it ends when the initiator's stream does.
type session struct {
	// name is this node's.
	name      string
	door      *exchange.Door
	transfers *transfer.Service
	exec      *executor

	conn      jobwire.Conn
	initiator privacy.Member
	job       transfer.Credentials
	stages    []*job.Stage

	// cancel ends the span without waiting, and ended is closed once the session holds nothing.
	span   *life.Span
	cancel context.CancelFunc
	ended  chan struct{}

	// modules has those of the stages, once ready is closed.
	modules []*runner.Module
	ready   chan struct{}
	// diskFull has the first error of a lease that found no room.
	diskFull chan error

	account account
	// Leases ask for slots in order, in one queue if their inputs cross a link and in another if not.
	remoteInputs, localInputs transfer.Queue
	results                   *jobwire.Outbox[finished]
	// pending counts the leases that have yet to run.
	pending atomic.Int64

	mu     sync.Mutex
	leases map[uint64]*lease
}

// accept checks an assignment as if no bid had been made.
func (s *session) accept(ticket exchange.Ticket) (err error) {
	s.job.Pass, err = s.door.Verify(ticket, s.initiator)
	if err != nil {
		return err
	}
	if len(s.stages) > jobwire.MaxStages || ticket.Requester != s.initiator.Name {
		return jobwire.ErrMalformed
	}
	if why := s.job.Provenance.Label.Shortfall(s.initiator); why != "" {
		return fmt.Errorf("could not return the outputs, as %s %s", s.initiator.Name, why)
	}
	for _, stage := range s.stages {
		if stage == nil {
			continue
		}
		if err := stage.Check(); err != nil {
			return err
		}
		if err := s.exec.check(jobwire.NeedOf(*stage), s.initiator); err != nil {
			return err
		}
	}
	return nil
}

// decline tells the initiator why its assignment is not taken.
func (s *session) decline(why error) {
	_ = s.sendQuit(exchange.Provenance{}, why)          // a broken stream says as much
	_, _, _ = jobwire.Receive[jobwire.Dispatch](s.conn) // to close at once could lose the reason
}

// run follows the initiator's instructions until the stream ends, and then frees all that the session holds.
func (s *session) run() {
	defer s.transfers.Offer(transfer.Worker, s.job, s.openOutput)()
	defer s.close()
	s.span.Go(func() {
		defer s.cancel()
		s.report()
	})
	for {
		parcel, body, err := jobwire.Receive[jobwire.Dispatch](s.conn)
		if err != nil {
			return
		}
		for _, in := range parcel.Message.Instructions {
			if s.apply(in, &body) != nil {
				return
			}
		}
	}
}

func (s *session) close() {
	s.cancel()
	s.span.End(nil)
	for _, l := range s.leases {
		l.free()
	}
	for _, m := range s.modules {
		if m != nil {
			m.Close()
		}
	}
}

// report sends results and heartbeats, until the stream breaks or the session cannot go on.
func (s *session) report() {
	loaded := make(chan error, 1)
	s.span.Go(func() {
		loaded <- s.loadModules()
		s.results.Wake()
	})
	ready := false
	for s.results.Wait(s.span) {
		var err error
		select {
		case err = <-loaded:
			ready = err == nil
		case why := <-s.diskFull:
			s.quit(exchange.Provenance{}, why)
			return
		default:
		}
		slots := s.exec.slots.offered()
		switch {
		case slots == 0:
			s.quit(s.job.Provenance, errNoSlots)
			return
		case errors.Is(err, errLinkBroke):
			return
		case err != nil:
			s.quit(s.job.Provenance, err)
			return
		}
		if s.pending.Load() > int64(lingerBacklog*slots) {
			time.Sleep(linger)
		}
		if err := s.sendResults(ready); err != nil {
			s.quitIfUnaudited(err)
			return
		}
	}
}

func (s *session) sendResults(ready bool) error {
	parcel := exchange.Parcel[jobwire.Report]{What: "outputs", Message: jobwire.Report{Ready: ready, Jobs: s.exec.slots.jobs()}}
	var bodies [][]byte
	s.results.Batch(func(f finished) int {
		parcel.Provenance = parcel.Provenance.Join(f.provenance)
		parcel.Message.Results = append(parcel.Message.Results, f.Result)
		parcel.Rows++
		bodies = append(bodies, f.output)
		if f.Failure != nil {
			return len(f.Failure.Stderr)
		}
		return len(f.output)
	})
	return jobwire.Send(s.conn, s.door, s.job.Pass, parcel, bodies)
}

func (s *session) sendQuit(provenance exchange.Provenance, why error) error {
	parcel := exchange.Parcel[jobwire.Report]{Provenance: provenance, What: "error", Message: jobwire.Report{Quit: fault.From(why).Cause}}
	return jobwire.Send(s.conn, s.door, s.job.Pass, parcel, nil)
}

// quit gives the job up, and waits for the initiator to hear why.
func (s *session) quit(provenance exchange.Provenance, why error) {
	err := s.sendQuit(provenance, why)
	switch {
	case err == nil:
		<-s.span.Done()
	case !provenance.Label.Public():
		s.quitIfUnaudited(err)
	}
}

// quitIfUnaudited quits if the door held a message back because the audit log could not record it.
// Were the node just to fall silent, it would be assigned the job again and lose more units.
func (s *session) quitIfUnaudited(unsent error) {
	if e, ok := errors.AsType[*fault.Error](unsent); ok && e.Kind == fault.Failed {
		// The initiator puts the node's name before the reason.
		s.quit(exchange.Provenance{}, errors.New(strings.TrimPrefix(e.Cause, "node "+s.name+" ")))
	}
}

// loadModules compiles the stages' modules, and fetches those that the node's cache lacks.
func (s *session) loadModules() error {
	s.modules = make([]*runner.Module, len(s.stages))
	for i, stage := range s.stages {
		if stage == nil || stage.Wasm == "" {
			continue
		}
		module, err := s.loadModule(*stage)
		if err != nil {
			return err
		}
		s.modules[i] = module
	}
	close(s.ready)
	return nil
}

func (s *session) loadModule(stage job.Stage) (*runner.Module, error) {
	module, err := s.exec.modules.Load(s.span, stage.Wasm, stage.Memory)
	if errors.Is(err, fs.ErrNotExist) {
		switch err := s.fetchModule(stage.Wasm); {
		case errors.Is(err, errLinkBroke):
			return nil, err
		case err != nil:
			return nil, fmt.Errorf("could not get the module of stage %s: %s", stage.Name, fault.From(err).Cause)
		}
		module, err = s.exec.modules.Load(s.span, stage.Wasm, stage.Memory)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run the module of stage %s: %s", stage.Name, fault.From(err).Cause)
	}
	return module, nil
}

func (s *session) fetchModule(hash string) error {
	src, err := s.fetch(s.span, s.initiator.Name, jobwire.Item{Module: hash}, runner.MaxModule)
	if _, atHolder := errors.AsType[transfer.UnreadableError](err); atHolder {
		return err
	}
	if err != nil {
		return errLinkBroke
	}
	defer src.Close()
	code, err := io.ReadAll(src)
	if err != nil {
		return errLinkBroke
	}
	return s.exec.modules.Add(hash, bytes.NewReader(code))
}

func (s *session) fetch(ctx context.Context, from string, item jobwire.Item, limit int64) (transfer.Source, error) {
	if s.conn.Stream != nil && from == s.initiator.Name {
		return s.transfers.FetchBeside(ctx, s.conn.Stream, s.job.Request(item), limit)
	}
	return s.transfers.Fetch(ctx, from, s.job.Request(item), limit)
}
