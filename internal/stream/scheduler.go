package stream

import (
	"runtime"
	"sync"
	"time"
)

// scheduler runs tasks on a few goroutines, each in its turn. So ten thousand windows that
// close at one moment take no more memory than a few, and an idle query takes no goroutine.
type scheduler struct {
	mu    sync.Mutex
	queue []*task
	// working counts the goroutines that run tasks and are not blocked.
	working int
}

// task is work that never runs beside itself.
type task struct {
	scheduler *scheduler
	run       func()
	// The scheduler's lock guards these. A task is claimed while it is queued or runs.
	claimed, woken bool
}

// wake has the task run once more, after this call.
func (t *task) wake() {
	s := t.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	t.woken = true
	if !t.claimed {
		t.claimed, s.queue = true, append(s.queue, t)
		s.hire()
	}
}

// hire starts a goroutine if there is work and room for one. The caller holds the lock.
func (s *scheduler) hire() {
	if len(s.queue) > 0 && s.working < s.most() {
		s.working++
		go s.work()
	}
}

// most is twice the processors, so that a few slow queries leave room for the others.
func (*scheduler) most() int { return 2 * runtime.GOMAXPROCS(0) }

func (s *scheduler) work() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 && s.working <= s.most() {
		t := s.queue[0]
		s.queue[0], s.queue, t.woken = nil, s.queue[1:], false
		s.mu.Unlock()
		t.run()
		s.mu.Lock()
		s.release(t)
	}
	s.working--
}

// release ends a claim. The caller holds the lock.
func (s *scheduler) release(t *task) {
	t.claimed = t.woken
	if t.woken {
		s.queue = append(s.queue, t)
	}
}

// patience is how long a task may wait for something before another takes its place.
const patience = 2 * time.Millisecond

// block is called by a running task, for work that may wait.
func (t *task) block(f func()) {
	s := t.scheduler
	left := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		defer close(left)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.working--
		s.hire()
	})
	f()
	if !timer.Stop() {
		<-left
		s.mu.Lock()
		defer s.mu.Unlock()
		s.working++
	}
}

// ifIdle calls f in the task's place, unless the task is queued or runs. f must not block.
func (t *task) ifIdle(f func()) {
	s := t.scheduler
	s.mu.Lock()
	idle := !t.claimed
	t.claimed = true
	s.mu.Unlock()
	if !idle {
		return
	}
	f()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release(t)
	s.hire()
}
