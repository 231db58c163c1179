// Package life ties work to the life of the service that does it.
package life

import (
	"context"
	"sync"
	"sync/atomic"
)

// Span is a context that lasts until End, which waits for the work begun in it.
type Span struct {
	context.Context
	cancel context.CancelCauseFunc
	// mu keeps work from beginning once End waits.
	mu   sync.Mutex
	work sync.WaitGroup
	// worked is set whenever work ends.
	worked atomic.Bool
}

// New returns a span that has not ended.
func New() *Span { return Under(context.Background()) }

// Under returns a span that is also cancelled with its parent. Only End waits for its work.
func Under(parent context.Context) *Span {
	s := &Span{}
	s.Context, s.cancel = context.WithCancelCause(parent)
	return s
}

// Hold makes End wait until done is called. If the span has ended, it returns why.
func (s *Span) Hold() (done func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Err() != nil {
		return nil, context.Cause(s)
	}
	s.work.Add(1)
	return s.release, nil
}

func (s *Span) release() {
	s.worked.Store(true)
	s.work.Done()
}

// Worked reports whether any work has ended since the last call.
func (s *Span) Worked() bool { return s.worked.Swap(false) }

// Begin is Hold for work that has a context of its own, which then ends with the span too.
func (s *Span) Begin(ctx context.Context) (_ context.Context, done func(), err error) {
	release, err := s.Hold()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := Within(ctx, s)
	return ctx, func() { cancel(); release() }, nil
}

// Go runs work in a goroutine for which End waits. If the span has ended, it runs nothing and returns false.
func (s *Span) Go(work func()) (started bool) {
	done, err := s.Hold()
	if err != nil {
		return false
	}
	go func() {
		defer done()
		work()
	}()
	return true
}

// End cancels the span for a cause, and returns when its work is done.
func (s *Span) End(cause error) {
	s.mu.Lock()
	s.cancel(cause)
	s.mu.Unlock()
	s.work.Wait()
}

// Start runs work in a goroutine. Calling stop cancels the work's context, and waits for it to return.
func Start(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// Within returns a context that also ends with any of the others, and for its cause.
func Within(ctx context.Context, others ...context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	for _, other := range others {
		stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
		context.AfterFunc(ctx, func() { stop() })
	}
	return ctx, func() { cancel(nil) }
}
