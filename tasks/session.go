package tasks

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
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/schedule"
)

const (
	// maxSessions is the most jobs on which a node works at once.
	maxSessions = 64
	// maxLeases is the most that one session holds, with the outputs that await their next stage.
	maxLeases = 32 * schedule.MaxLeases
	// linger is how long results gather while there are units enough to go on with.
	linger = 10 * time.Millisecond
)

// session is this node's work on one job. All of it ends when the initiator's stream does.
type session struct {
	*Service
	credentials
	initiator privacy.Member
	// hiredOn is the job's stream, or nil if this node is the initiator.
	hiredOn *mesh.Stream
	stages  []*job.Stage
	// modules has those of the stages, once ready is closed.
	modules []*runner.Module
	ready   chan struct{}

	// stop ends the session, and left is closed once it holds nothing.
	stop context.CancelFunc
	left chan struct{}

	// unfit holds why the node must give the job up.
	unfit chan error

	claim claim
	// Leases ask for slots in order: in inbound if their inputs cross a link, and otherwise in atHand.
	inbound, atHand line
	results         *outbox[finished]
	// pending counts the leases that have yet to run.
	pending atomic.Int64
	working sync.WaitGroup

	mu     sync.Mutex
	leases map[uint64]*lease
}

// finished is a result, with its output if that is inline.
type finished struct {
	result
	output     []byte
	provenance exchange.Provenance
}

var errFull = fmt.Errorf("is already working on %d jobs", maxSessions)

func (s *Service) serveJob(stream *mesh.Stream) { s.work(conduit{stream: stream}, stream.Peer()) }

// work serves an initiator until it leaves or falls silent.
func (s *Service) work(c conduit, initiator privacy.Member) {
	ctx, done, err := s.life.Begin(context.Background())
	if err != nil {
		c.abandon()
		return
	}
	defer done()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, c.abandon)
	parcel, _, err := take[hire](c)
	if err != nil {
		return
	}
	w := &session{
		Service: s, credentials: credentials{provenance: parcel.Provenance}, initiator: initiator, hiredOn: c.stream, stages: parcel.Message.Stages,
		ready: make(chan struct{}), results: newOutbox[finished](), leases: map[uint64]*lease{}, stop: stop, left: make(chan struct{}),
		unfit: make(chan error, 1),
	}
	if err := w.enter(parcel.Message.Ticket); err != nil {
		_ = w.quit(c, exchange.Provenance{}, err) // a broken stream says as much
		_, _, _ = take[dispatch](c)               // to close at once could lose the reason
		return
	}
	defer w.leave()
	defer stop()
	w.working.Go(func() {
		defer stop()
		w.tell(ctx, c)
	})
	for {
		parcel, body, err := take[dispatch](c)
		if err != nil {
			return
		}
		for _, in := range parcel.Message.Instructions {
			if w.obey(ctx, in, &body) != nil {
				return
			}
		}
	}
}

// enter checks a hire as if no bid had been made, and enters its session.
func (w *session) enter(ticket exchange.Ticket) (err error) {
	if w.pass, err = w.door.Verify(ticket, w.initiator); err != nil {
		return err
	}
	if len(w.stages) > maxStages || ticket.Requester != w.initiator.Name {
		return errMalformed
	}
	if why := w.provenance.Label.Shortfall(w.initiator); why != "" {
		return fmt.Errorf("could not return the outputs, as %s %s", w.initiator.Name, why)
	}
	for _, stage := range w.stages {
		if stage == nil {
			continue
		}
		if err := stage.Check(); err != nil {
			return err
		}
		if why := w.lacks(needOf(*stage), w.initiator); why != "" {
			return errors.New(why)
		}
	}
	s := w.Service
	s.mu.Lock()
	old := s.sessions[ticket.ID]
	s.mu.Unlock()
	// The initiator has given the old one up, which may not have been noticed here yet.
	if old != nil && old.initiator.Name == w.initiator.Name {
		old.stop()
		<-old.left
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions) >= maxSessions {
		return errFull
	} else if s.offered == 0 || s.sessions[ticket.ID] != nil {
		return errors.New("takes no more work")
	}
	s.sessions[ticket.ID] = w
	return nil
}

// leave frees all that the session holds. Its context must be done.
func (w *session) leave() {
	w.working.Wait()
	for _, l := range w.leases {
		l.free()
	}
	for _, m := range w.modules {
		if m != nil {
			m.Close()
		}
	}
	w.Service.mu.Lock()
	defer w.Service.mu.Unlock()
	delete(w.sessions, w.pass.Ticket().ID)
	close(w.left)
}

func (w *session) quit(c conduit, provenance exchange.Provenance, why error) error {
	return put(c, w.door, w.pass, exchange.Parcel[news]{Provenance: provenance, What: "error", Message: news{Quit: fault.From(why).Cause}}, nil)
}

// resign gives the job up, and waits for the initiator to hear why.
func (w *session) resign(ctx context.Context, c conduit, provenance exchange.Provenance, why error) {
	if err := w.quit(c, provenance, why); err == nil {
		<-ctx.Done()
	} else if !provenance.Label.Public() {
		w.explain(ctx, c, err)
	}
}

// explain resigns if a message was held back because the audit log could not record
// it. Were the node just to fall silent, it would be hired again and lose more units.
func (w *session) explain(ctx context.Context, c conduit, unsent error) {
	if e, ok := errors.AsType[*fault.Error](unsent); ok && e.Kind == fault.Failed {
		w.resign(ctx, c, exchange.Provenance{}, errors.New(strings.TrimPrefix(e.Cause, "node "+w.name()+" ")))
	}
}

// prepare gets and compiles the session's modules.
func (w *session) prepare(ctx context.Context) error {
	w.modules = make([]*runner.Module, len(w.stages))
	for i, stage := range w.stages {
		if stage == nil || stage.Wasm == "" {
			continue
		}
		module, err := w.cache.Load(ctx, stage.Wasm, stage.Memory)
		if errors.Is(err, fs.ErrNotExist) {
			if err := w.fetchModule(ctx, stage.Wasm); errors.Is(err, errBroken) {
				return err
			} else if err != nil {
				return fmt.Errorf("could not get the module of stage %s: %s", stage.Name, fault.From(err).Cause)
			}
			module, err = w.cache.Load(ctx, stage.Wasm, stage.Memory)
		}
		if err != nil {
			return fmt.Errorf("cannot run the module of stage %s: %s", stage.Name, fault.From(err).Cause)
		}
		w.modules[i] = module
	}
	close(w.ready)
	return nil
}

// errBroken is a transfer that the network ended, which is no reason to give a job up.
var errBroken = errors.New("the link broke")

func (w *session) fetchModule(ctx context.Context, hash string) error {
	src, err := w.fetch(ctx, w.initiator.Name, fetch{w.pass.Ticket().ID, item{Module: hash}}, runner.MaxModule)
	if _, atHolder := errors.AsType[unreadable](err); atHolder {
		return err
	} else if err != nil {
		return errBroken
	}
	defer src.Close()
	code, err := io.ReadAll(src)
	if err != nil {
		return errBroken
	}
	return w.cache.Add(hash, bytes.NewReader(code))
}

// tell sends the initiator its news, until the stream breaks or the session cannot go on.
func (w *session) tell(ctx context.Context, c conduit) {
	prepared := make(chan error, 1)
	w.working.Go(func() {
		prepared <- w.prepare(ctx)
		w.results.poke()
	})
	for ready := false; w.results.wait(ctx); {
		var trouble error
		select {
		case trouble = <-prepared:
			ready = trouble == nil
		case why := <-w.unfit:
			w.resign(ctx, c, exchange.Provenance{}, why)
			return
		default:
		}
		offered := w.slotsOffered()
		if offered == 0 {
			trouble = errors.New("takes no more work")
		}
		if errors.Is(trouble, errBroken) {
			return
		} else if trouble != nil {
			w.resign(ctx, c, w.provenance, trouble)
			return
		}
		if w.pending.Load() > int64(4*offered) {
			time.Sleep(linger)
		}
		parcel := exchange.Parcel[news]{What: "outputs", Message: news{Ready: ready, Jobs: w.slots.jobs()}}
		var bodies [][]byte
		w.results.batch(func(f finished) int {
			parcel.Provenance, parcel.Message.Results, bodies = parcel.Provenance.Join(f.provenance), append(parcel.Message.Results, f.result), append(bodies, f.output)
			if parcel.Rows++; f.Failure != nil {
				return len(f.Failure.Stderr)
			}
			return len(f.output)
		})
		if err := put(c, w.door, w.pass, parcel, bodies); err != nil {
			w.explain(ctx, c, err)
			return
		}
	}
}
