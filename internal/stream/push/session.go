package push

import (
	"context"
	"sync"
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
	"github.com/edged/edged/privacy"
)

// session is a source's end of a link. Its methods for orders never wait, and emit nothing.
type session struct {
	hub  *Hub
	pass exchange.Pass
	peer privacy.Member
	// emit takes each report, from any goroutine, and must not block.
	emit     func(*report)
	outlet   *scan.Outlet
	guards   *guards
	openings *queue[*served]
	mergers  *queue[*merger]

	mu     sync.Mutex
	served map[uint64]*served
	feeds  map[digest]*sharedFeed
}

// served is a tap that a home has asked for. The session's lock guards its fields.
type served struct {
	*opening
	// feed is nil if it is over the quota, which err then says.
	feed *sharedFeed
	err  error
	// Both are nil until it has started.
	guard  *guard
	reader reader
	// idleAt is the offset of its last idle report.
	idleAt int64
}

// reader is a scan.Tap or a merger.
type reader interface {
	Want(mark int64)
	Ack(reports int)
	Close()
}

// newSession returns one in which counts wait for rows to travel with for no longer than patience.
func (h *Hub) newSession(pass exchange.Pass, peer privacy.Member, patience time.Duration, emit func(*report)) *session {
	s := &session{
		hub: h, pass: pass, peer: peer, emit: emit, openings: newQueue[*served](), mergers: newQueue[*merger](),
		served: map[uint64]*served{}, feeds: map[digest]*sharedFeed{},
	}
	s.outlet, s.guards = scan.NewOutlet(s.forward, patience), newGuards(s)
	return s
}

func (s *session) requester() string { return s.pass.Ticket().Requester }

// run does the session's work until ctx ends.
func (s *session) run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { (&opener{session: s}).run(ctx) })
	if s.peer.Name != s.hub.name {
		work.Go(func() { runMergers(ctx, s.mergers) })
	}
	if !s.guards.isOwners {
		work.Go(func() { every(ctx, s.hub.timing.check, s.guards.checkAll) })
	}
	work.Wait()
}

// open asks for a tap. It reports false if the home has broken the protocol.
func (s *session) open(o *opening) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.served[o.ID] != nil || len(s.served) > 2*memberLimit.taps {
		return false
	}
	t := &served{opening: o}
	t.feed, t.err = s.acquireFeed(o)
	o.Feed, o.plan, s.served[o.ID] = nil, nil, t
	return s.openings.put(t) <= 4*memberLimit.taps
}

// readerOf returns nil for a tap that has ended, or has yet to start.
func (s *session) readerOf(id uint64) reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.served[id]; t != nil {
		return t.reader
	}
	return nil
}

func (s *session) want(id uint64, mark int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.served[id]
	if t != nil && mark > plan.Dawn {
		t.Want = mark
	}
	if t != nil && t.reader != nil {
		t.reader.Want(mark)
	}
}

func (s *session) ack(id uint64, reports int) {
	if r := s.readerOf(id); r != nil {
		r.Ack(reports)
	}
}

func (s *session) close(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.served[id]; t != nil {
		s.remove(t)
	}
}

func (s *session) closeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.served {
		s.remove(t)
	}
}

// remove ends a tap. The caller holds the lock.
func (s *session) remove(t *served) {
	delete(s.served, t.ID)
	s.stop(t)
	if t.feed != nil {
		s.releaseFeed(t.feed)
	}
}

// stop undoes a tap's start. The caller holds the lock.
func (s *session) stop(t *served) {
	if t.reader != nil {
		t.reader.Close()
		s.guards.release(t.guard, t.ID)
	}
	t.reader, t.guard = nil, nil
}

// end closes the taps of a report, and sends it as their last.
func (s *session) end(r *report) {
	for _, id := range r.Taps {
		s.close(id)
	}
	s.emit(r)
}
