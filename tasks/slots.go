package tasks

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// slots shares a node's slots, and its memory for modules, among jobs. A free
// slot goes to the job that holds fewest, and then to the one that has had least time.
type slots struct {
	mu          sync.Mutex
	limit, busy int
	// memory is for all the modules that run at once, and they hold taken of it.
	memory, taken int64
	// claims are those with a unit that runs or waits.
	claims []*claim
}

// claim is one job's use of the slots.
type claim struct {
	running int
	used    time.Duration
	waiting []*waiter
}

type waiter struct {
	lease   uint64
	memory  int64
	granted chan struct{}
}

const (
	// ownMemory is what the daemon, its results in memory and the system need.
	ownMemory = 200 << 20
	// leastModuleMemory is a stage's by default.
	leastModuleMemory = 128 << 20
)

// moduleMemory returns what all the modules that run at once may have: what queries
// and the daemon leave of the machine, up to half of it. A small board runs one anyway.
func moduleMemory(machine, queries int64) int64 {
	return min(machine/2, max(machine-queries-ownMemory, leastModuleMemory))
}

func (s *slots) setLimits(slots int, memory int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit, s.memory = slots, memory
	s.deal()
}

func (s *slots) forModules() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memory
}

// jobs counts those that want slots.
func (s *slots) jobs() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.claims)
}

// acquire waits for a slot, and calls queued once it has its place. A job's own
// units get theirs in the order of their leases.
func (s *slots) acquire(ctx context.Context, c *claim, lease uint64, memory int64, queued func()) (release func(), err error) {
	w := &waiter{lease, memory, make(chan struct{})}
	s.mu.Lock()
	if !slices.Contains(s.claims, c) {
		// Time in which a job wanted nothing earns it no credit.
		if len(s.claims) > 0 {
			c.used = max(c.used, slices.MinFunc(s.claims, byUse).used)
		}
		s.claims = append(s.claims, c)
	}
	at, _ := slices.BinarySearchFunc(c.waiting, lease, func(w *waiter, lease uint64) int { return cmp.Compare(w.lease, lease) })
	c.waiting = slices.Insert(c.waiting, at, w)
	s.deal()
	s.mu.Unlock()
	queued()

	select {
	case <-w.granted:
	case <-ctx.Done():
	}
	start := time.Now()
	release = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if i := slices.Index(c.waiting, w); i >= 0 {
			c.waiting = slices.Delete(c.waiting, i, i+1)
		} else {
			s.busy, s.taken, c.running, c.used = s.busy-1, s.taken-memory, c.running-1, c.used+time.Since(start)
		}
		s.claims = slices.DeleteFunc(s.claims, func(c *claim) bool { return c.running+len(c.waiting) == 0 })
		s.deal()
	}
	if ctx.Err() != nil {
		release()
		return nil, context.Cause(ctx)
	}
	return release, nil
}

func byUse(a, b *claim) int { return cmp.Compare(a.used, b.used) }

func (s *slots) deal() {
	for s.busy < s.limit {
		var next *claim
		for _, c := range s.claims {
			if len(c.waiting) > 0 && (next == nil || cmp.Or(cmp.Compare(c.running, next.running), byUse(c, next)) < 0) {
				next = c
			}
		}
		// A large module is waited for, or small ones would starve it.
		if next == nil || s.taken > 0 && next.waiting[0].memory > max(s.memory-s.taken, 0) {
			return
		}
		w := next.waiting[0]
		next.waiting, next.running, s.busy, s.taken = next.waiting[1:], next.running+1, s.busy+1, s.taken+w.memory
		close(w.granted)
	}
}
