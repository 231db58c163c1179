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
	// maxSleep is how often an idle stream reads the clock, so that a step has been tried by the time an event comes.
	maxSleep = 10 * time.Second
	// trimEvery is the longest between two looks at retention, since the machine may sleep meanwhile.
	trimEvery = time.Minute
)

// flusher is the one goroutine that appends to a stream's log: it stores the queue's batches,
// and applies retention. It ends once the queue is closed and empty.
type flusher struct {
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

func startFlusher(log *streamlog.Log, q *queue, keep streamlog.Retention, logger *slog.Logger, resized func()) *flusher {
	f := &flusher{log: log, queue: q, logger: logger, resized: resized, done: make(chan struct{}), retention: keep, trimAt: time.Now()}
	go f.run()
	return f
}

// wait returns once a closed queue's last batch is stored or lost.
func (f *flusher) wait() { <-f.done }

// setRetention has the log trimmed when the flusher next wakes.
func (f *flusher) setRetention(keep streamlog.Retention) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retention, f.trimAt = keep, time.Now()
}

func (f *flusher) schedule() (keep streamlog.Retention, trimAt time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.retention, f.trimAt
}

func (f *flusher) run() {
	defer close(f.done)
	timer := time.NewTimer(maxSleep)
	defer timer.Stop()
	for {
		_, trimAt := f.schedule()
		flushIn, closed := f.queue.tick()
		trimIn := time.Until(trimAt)
		switch {
		case flushIn <= 0:
			f.flush()
		case closed:
			return
		case trimIn <= 0:
			f.trim()
		default:
			timer.Reset(min(flushIn, trimIn))
			select {
			case <-f.queue.wake:
			case <-timer.C:
			}
		}
	}
}

func (f *flusher) flush() {
	b := f.queue.take()
	keep, _ := f.schedule()
	err := f.log.Append(b.Batch, keep)
	f.trim()
	f.queue.finish(b, err)
}

func (f *flusher) trim() {
	f.mu.Lock()
	keep, now := f.retention, time.Now()
	f.trimAt = now.Add(trimEvery)
	f.mu.Unlock()

	left, err := f.log.Trim(keep)
	if err != nil {
		f.logger.Warn("cannot apply retention", "why", fault.From(err).Cause)
		left = trimEvery
	}

	f.mu.Lock()
	// A reload may have asked for another meanwhile.
	if expiry := now.Add(left); expiry.Before(f.trimAt) {
		f.trimAt = expiry
	}
	f.mu.Unlock()
	if !f.queue.isClosed() {
		f.resized()
	}
}
