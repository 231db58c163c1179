package ingest

import (
	"log/slog"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/streamlog"
)

const (
	// retryEvery is how often a disk that failed is tried, if no event tries it.
	retryEvery = 5 * time.Second
	// maxSleep bounds a wait for a time on the clock, since the clock may be set, or the machine sleep, meanwhile.
	maxSleep = time.Minute
)

// writer is the one goroutine that changes a stream's log: it stores the queue's batches,
// and applies retention. It ends once the queue is closed and empty.
type writer struct {
	log    *streamlog.Log
	queue  *queue
	logger *slog.Logger
	// resized is called when the log may have more or fewer events, unless the queue is closed.
	resized func()
	done    chan struct{}

	mu        sync.Mutex
	retention streamlog.Retention
	trimAt    time.Time
}

func startWriter(log *streamlog.Log, q *queue, keep streamlog.Retention, logger *slog.Logger, resized func()) *writer {
	w := &writer{log: log, queue: q, logger: logger, resized: resized, done: make(chan struct{}), retention: keep, trimAt: time.Now()}
	go w.run()
	return w
}

// wait returns once a closed queue's last batch is stored or lost.
func (w *writer) wait() { <-w.done }

// setRetention has the log trimmed when the writer next wakes.
func (w *writer) setRetention(keep streamlog.Retention) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.retention, w.trimAt = keep, time.Now()
}

func (w *writer) schedule() (keep streamlog.Retention, trimAt time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.retention, w.trimAt
}

func (w *writer) run() {
	defer close(w.done)
	timer := time.NewTimer(maxSleep)
	defer timer.Stop()
	for {
		_, trimAt := w.schedule()
		now := time.Now()
		due, trimIn := w.queue.tick(now), trimAt.Sub(now)
		switch {
		case due.flush <= 0:
			w.flush()
		case due.closed:
			return
		case trimIn <= 0:
			w.trim()
		default:
			timer.Reset(min(due.flush, due.watermark, trimIn))
			select {
			case <-w.queue.wake:
			case <-timer.C:
			}
		}
	}
}

func (w *writer) flush() {
	b := w.queue.take()
	keep, _ := w.schedule()
	err := w.log.Append(b.Batch, keep)
	w.trim()
	w.queue.finish(b, err)
}

func (w *writer) trim() {
	w.mu.Lock()
	keep, now := w.retention, time.Now()
	w.trimAt = now.Add(maxSleep)
	w.mu.Unlock()

	left, err := w.log.Trim(keep)
	if err != nil {
		w.logger.Warn("cannot apply retention", "why", fault.From(err).Cause)
		left = maxSleep
	}

	w.mu.Lock()
	// A reload may have asked for another meanwhile.
	if expiry := now.Add(left); expiry.Before(w.trimAt) {
		w.trimAt = expiry
	}
	w.mu.Unlock()
	if !w.queue.isClosed() {
		w.resized()
	}
}
