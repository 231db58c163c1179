package worker

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// reservedMemory is what the daemon, its results in memory and the system need.
	reservedMemory = 200 << 20
	// minModuleMemory is a stage's by default.
	minModuleMemory = 128 << 20
)

// moduleMemory returns what all the modules that run at once may have: what queries
// and the daemon leave of the machine, up to half of it. A small board runs one anyway.
func moduleMemory(machine, queries int64) int64 {
	return min(machine/2, max(machine-queries-reservedMemory, minModuleMemory))
}

// slots shares a node's slots, and its memory for modules, among jobs. A free
// slot goes to the job that holds fewest, and then to the one that has had least time.
type slots struct {
	mu          sync.Mutex
	limit, busy int
	// memory is for all the modules that run at once, and they hold taken of it.
	memory, taken int64
	// accounts are those with a unit that runs or waits.
	accounts []*account
}

// account is one job's use of the slots.
type account struct {
	running int
	used    time.Duration
	// waiting is in the order of the leases.
	waiting []*waiter
}

type waiter struct {
	lease   uint64
	memory  int64
	granted chan struct{}
}

func byUse(a, b *account) int { return cmp.Compare(a.used, b.used) }

func (s *slots) setLimits(slots int, memory int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit, s.memory = slots, memory
	s.grant()
}

func (s *slots) offered() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limit
}

func (s *slots) moduleMemory() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memory
}

// jobs counts those that hold or want slots.
func (s *slots) jobs() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.accounts)
}

// acquire waits for a slot, and calls queued once it has its place in the queue.
func (s *slots) acquire(ctx context.Context, a *account, lease uint64, memory int64, queued func()) (release func(), err error) {
	w := &waiter{lease, memory, make(chan struct{})}
	s.enqueue(a, w)
	queued()
	select {
	case <-w.granted:
	case <-ctx.Done():
	}
	start := time.Now()
	release = func() { s.release(a, w, time.Since(start)) }
	if ctx.Err() != nil {
		release()
		return nil, context.Cause(ctx)
	}
	return release, nil
}

func (s *slots) enqueue(a *account, w *waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.accounts, a) {
		// Time in which a job wanted nothing earns it no credit.
		if len(s.accounts) > 0 {
			a.used = max(a.used, slices.MinFunc(s.accounts, byUse).used)
		}
		s.accounts = append(s.accounts, a)
	}
	at, _ := slices.BinarySearchFunc(a.waiting, w.lease, func(w *waiter, lease uint64) int { return cmp.Compare(w.lease, lease) })
	a.waiting = slices.Insert(a.waiting, at, w)
	s.grant()
}

// release gives back a waiter's slot, or its place in the queue.
func (s *slots) release(a *account, w *waiter, used time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(a.waiting, w); i >= 0 {
		a.waiting = slices.Delete(a.waiting, i, i+1)
	} else {
		s.busy--
		s.taken -= w.memory
		a.running--
		a.used += used
	}
	s.accounts = slices.DeleteFunc(s.accounts, func(a *account) bool { return a.running+len(a.waiting) == 0 })
	s.grant()
}

// grant gives out the free slots. The caller holds the lock.
func (s *slots) grant() {
	for s.busy < s.limit {
		a := s.next()
		if a == nil {
			return
		}
		w := a.waiting[0]
		// Nothing passes a module that waits for memory, or small ones would starve it.
		if s.taken > 0 && w.memory > max(s.memory-s.taken, 0) {
			return
		}
		a.waiting = a.waiting[1:]
		a.running++
		s.busy++
		s.taken += w.memory
		close(w.granted)
	}
}

// next returns the account whose turn it is, or nil if none waits.
func (s *slots) next() (next *account) {
	for _, a := range s.accounts {
		if len(a.waiting) > 0 && (next == nil || cmp.Or(cmp.Compare(a.running, next.running), byUse(a, next)) < 0) {
			next = a
		}
	}
	return next
}
