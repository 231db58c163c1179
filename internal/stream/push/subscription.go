package push

import (
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
)

// purpose is what a subscription is for, if not to follow a stream for one of this node's queries.
type purpose struct {
	probe bool
	// replays has each shard's, in the order of the request's cursors.
	replays []scan.Replay
	// pass is set for the home for which this node merges.
	pass *exchange.Pass
}

// isOnce reports whether it has an end.
func (p *purpose) isOnce() bool { return p.probe || p.replays != nil }

// Subscription is a query's reader of all the shards of a stream. It is safe for concurrent use, but
// for Take and Idle, which are one goroutine's.
type Subscription struct {
	hub     *Hub
	request Request
	purpose
	notify func()
	// homeFeed is nil until Take needs it.
	homeFeed *homeFeed

	mu     sync.Mutex
	shards []*shard
	inbox  inbox
	want   int64
	// isOver says that it is closed, or has failed.
	isOver bool
	// It merges no sources before mergeAfter, since that has failed. mergePause is how long it last waited.
	mergeAfter time.Time
	mergePause time.Duration
}

// shard is what a subscription has received of one node's part of the stream.
type shard struct {
	Progress
	replay *scan.Replay
	// leg is nil if it is done, or waits for its updates to be taken before it has another.
	leg *leg
	// isDone says that it needs no more legs, and isRetry that its last tap failed.
	isDone, isRetry bool

	// isIdle says that its progress is in no update. events counts those that it has passed since the last.
	isIdle     bool
	events     int64
	provenance exchange.Provenance
	backlog
}

func (h *Hub) subscribe(r Request, p purpose, notify func()) *Subscription {
	if r.Created.IsZero() {
		r.Created = time.Now()
	}
	s := &Subscription{hub: h, request: r, purpose: p, notify: notify, want: plan.Never}
	for i, cursor := range r.Cursors {
		sh := &shard{Progress: Progress{Cursor: cursor, Mark: plan.Dawn, Guess: plan.Dawn, Begins: plan.Dawn}}
		if p.replays != nil {
			sh.replay = &p.replays[i]
		}
		s.shards = append(s.shards, sh)
	}
	s.request.Cursors = nil
	if !p.isOnce() && p.pass == nil {
		h.mu.Lock()
		h.subscriptions[s] = struct{}{}
		h.mu.Unlock()
	}
	s.change(s.connect)
	return s
}

// change makes one under the lock, and then notifies the reader if that has brought an update.
func (s *Subscription) change(change func()) {
	s.mu.Lock()
	change()
	isNew := s.inbox.isNew
	s.inbox.isNew = false
	s.mu.Unlock()
	if isNew {
		s.notify()
	}
}

// isUrgent reports whether its reader waits for every source, and so must soon learn of one that is lost.
func (s *Subscription) isUrgent() bool { return s.request.Timed || s.isOnce() }

// Take returns the next update, if there is one. To take it gives its source credit: a reader that
// does not take holds up no other, and is caught up from the log when it does.
func (s *Subscription) Take() (Update, bool) {
	var it *item
	s.change(func() {
		it = s.inbox.take()
		if it == nil || !it.isCharged {
			return
		}
		if it.leg.isOpen() {
			it.leg.link.ack(it.leg.id, 1)
		} else {
			s.connect()
		}
	})
	if it == nil {
		return Update{}, false
	}
	if it.describe != nil {
		it.Failure = it.describe()
	}
	if it.Rows.Rows > 0 && it.leg.form.digest.bare {
		if err := s.unblind(&it.Update); err != nil {
			s.Close()
			return Update{Err: err, Provenance: it.Provenance}, true
		}
	}
	return it.Update, true
}

// Idle returns how far the sources have got with nothing for it, if that is news and Take has nothing. It causes no traffic.
func (s *Subscription) Idle() (u Update, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isOver || len(s.inbox.items) > 0 {
		return u, false
	}
	for _, sh := range s.shards {
		if g := sh.leg; g != nil && g.link.local != nil {
			p, provenance, isIdle := g.link.local.idle(g.id)
			if isIdle && p.Log == sh.Log && p.Next >= sh.Next && p.Reported.After(sh.Reported) {
				s.advance(sh, p, provenance)
			}
		}
		if sh.isIdle {
			sh.addTo(&u)
		}
	}
	for i := range u.Progress {
		age(&u.Progress[i])
	}
	return u, u.Progress != nil
}

// Want has each source send an update as soon as its watermark reaches a time, in place of any earlier
// wish. For plan.Dawn each sends one now, and the earlier wish stands.
func (s *Subscription) Want(mark int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if mark == s.want {
		return
	}
	if mark > plan.Dawn {
		s.want = mark
	}
	for _, sh := range s.shards {
		if g := sh.leg; g != nil && g.shards[0] == sh {
			g.link.want(g.id, mark)
		}
	}
}

// Close ends it, and drops the updates that it holds.
func (s *Subscription) Close() {
	s.mu.Lock()
	s.end()
	s.inbox = inbox{}
	s.mu.Unlock()
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	delete(s.hub.subscriptions, s)
}

// end closes its legs for good. The caller holds the lock.
func (s *Subscription) end() {
	s.isOver = true
	for _, sh := range s.shards {
		if sh.leg != nil {
			sh.leg.close()
		}
	}
}

// fail ends it with a last update. The caller holds the lock.
func (s *Subscription) fail(err error, provenance exchange.Provenance) {
	s.end()
	s.inbox.put(&item{Update: Update{Err: err, Provenance: provenance}})
}

// advance moves a shard on to a progress that has no Fresh or First. The caller holds the lock.
func (s *Subscription) advance(sh *shard, p Progress, provenance exchange.Provenance) {
	p.Fresh, p.First = sh.Fresh, sh.First
	sh.events += scan.Unread(sh.Next, p.Next, sh.Fresh, s.request.Since)
	sh.Progress, sh.isIdle, sh.provenance = p, true, provenance
}

// addTo puts its progress into an update.
func (sh *shard) addTo(u *Update) {
	u.Progress, u.Events = append(u.Progress, sh.Progress), u.Events+sh.events
	if len(u.Progress) == 1 {
		u.Provenance = sh.provenance
	} else {
		u.Provenance = u.Provenance.Join(sh.provenance)
	}
	sh.isIdle, sh.events = false, 0
}

// isDone reports whether it has an end, and every update up to that has been taken.
func (s *Subscription) isDone() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.inbox.items) == 0 && !slices.ContainsFunc(s.shards, func(sh *shard) bool { return !sh.isDone })
}
