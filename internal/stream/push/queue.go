package push

import "sync"

// signal wakes one goroutine, once for any number of calls.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// queue hands items to one goroutine, and never makes their senders wait.
type queue[T any] struct {
	ready signal
	mu    sync.Mutex
	items []T
}

func newQueue[T any]() *queue[T] { return &queue[T]{ready: newSignal()} }

// put adds an item, and returns how many there are.
func (q *queue[T]) put(item T) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, item)
	q.ready.raise()
	return len(q.items)
}

func (q *queue[T]) drain() (items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	items, q.items = q.items, nil
	return items
}
