package ingest

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/sql/catalog"
)

// queue holds the events that a stream has taken and that are not yet durable. It gives each its
// offset and watermark, decides when a batch is due, and wakes whoever waits for the stream to move.
type queue struct {
	name   string
	logger *slog.Logger
	// log is nil if the stream is broken.
	log logBounds
	// wake makes the writer look again at what is due.
	wake chan struct{}

	mu     sync.Mutex
	spec   streamspec.Stream
	closed bool
	// columns are as the log keeps them.
	columns                   []catalog.Column
	eventParser, resultParser *event.Parser

	// watermark and next count the pending events. durable is the watermark of the log's events alone.
	watermark, durable event.Watermark
	next               int64
	// pending takes new events while inFlight, if there is one, is written.
	pending, inFlight *batch
	spare             []byte
	arrivals          burstDetector
	// active is when the last event came that was not early, or the stream began to listen.
	active time.Time

	status health
	// retryAt is when to see whether a write's failure has passed.
	retryAt time.Time

	waiters waiters
}

// health is what is wrong with a stream's disk, its broker or its senders' clocks.
type health struct {
	// writeErr is that of the last write.
	writeErr error
	// brokerErr says why a stream that has a broker is not subscribed.
	brokerErr *fault.Error
	// early counts the events that were ahead of the clock, and ahead is by how many microseconds the latest was.
	early, ahead int64
}

// stalled says why events may be waiting elsewhere, or is "".
func (h health) stalled() string {
	switch {
	case h.writeErr != nil:
		return "its disk is full or failing"
	case h.brokerErr != nil:
		return "its broker is unreachable, or refuses it"
	}
	return ""
}

// waiters is the readers and senders that wait for a queue to change.
type waiters struct {
	// changed is closed when they should look again. Each reader that still waits
	// then lowers next and mark to the offset and the watermark that it wants.
	changed    chan struct{}
	next, mark int64
}

func newWaiters() waiters {
	return waiters{changed: make(chan struct{}), next: event.Never, mark: event.Never}
}

func (w *waiters) wakeAll() {
	close(w.changed)
	*w = newWaiters()
}

// wants reports whether a reader would be content with an offset and a watermark.
func (w *waiters) wants(next, mark int64) bool { return next >= w.next || mark >= w.mark }

func newQueue(spec streamspec.Stream, log logBounds, logger *slog.Logger) *queue {
	q := &queue{
		name: spec.Name, logger: logger, log: log, wake: make(chan struct{}, 1),
		spec: spec, pending: newBatch(nil), active: time.Now(), waiters: newWaiters(),
	}
	if log != nil {
		_, head := log.Bounds()
		q.next, q.watermark = head.Next, watermarkOf(spec, head.Marks)
		q.durable = q.watermark
		q.configure(spec)
	}
	return q
}

func (q *queue) configure(spec streamspec.Stream) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if spec.Time != q.spec.Time || spec.Lateness != q.spec.Lateness {
		q.watermark, q.durable = watermarkOf(spec, q.watermark.Marks()), watermarkOf(spec, q.durable.Marks())
		if q.inFlight != nil {
			q.inFlight.watermark = watermarkOf(spec, q.inFlight.watermark.Marks())
		}
	}
	columns := columnsOf(spec)
	// A batch has one schema, so this one takes no more.
	if q.pending.Count > 0 && !slices.Equal(columns, q.columns) {
		q.pending.sealed = true
	}
	q.spec, q.columns = spec, columns
	q.eventParser, q.resultParser = event.NewParser(spec.Format), event.NewResultParser(spec.Format)
	q.wakeWriter()
	q.waiters.wakeAll()
}

// close refuses all further events. The writer still stores those that are pending.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.wakeWriter()
	q.waiters.wakeAll()
}

func (q *queue) setBrokerErr(e *fault.Error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.status.brokerErr = e
	if e == nil {
		q.active = time.Now()
	}
	q.waiters.wakeAll()
}

func (q *queue) health() health {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.status
}

func (q *queue) wakeWriter() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// usable says why the stream takes and gives no events, or is nil. The caller holds the lock.
func (q *queue) usable() error {
	switch {
	case q.closed:
		return fault.New(fault.Unreachable, "stream %s has been removed, or its node is stopping", q.name).Fix("See that node's log.")
	case q.log == nil:
		return errUnreadable(q.name)
	}
	return nil
}

// withRoom runs add under the lock, once the pending batch takes more.
func (q *queue) withRoom(ctx context.Context, add func() error) error {
	for {
		q.mu.Lock()
		err := q.usable()
		full, changed := err == nil && q.pending.sealed, q.waiters.changed
		if err == nil && !full {
			err = add()
		}
		q.mu.Unlock()
		if !full {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// add puts an event in the pending batch, or says what is wrong with it. The caller holds the lock.
func (q *queue) add(parser *event.Parser, text []byte, topic string) error {
	b := q.pending
	lines, at, err := parser.Append(b.Lines, text, topic)
	if err != nil {
		return err
	}
	now := time.Now()
	stamp := q.watermark.Observe(at, now.UnixMicro())
	lines = append(strconv.AppendInt(lines, stamp.Time, 10), ',')
	lines = append(strconv.AppendInt(lines, stamp.Mark, 10), ',')
	b.Lines = append(strconv.AppendInt(lines, q.next, 10), '\n')
	q.next++
	b.Count++
	if b.Count == 1 {
		b.began, b.Columns = now, q.columns
	}
	b.Arrival = now.UnixMicro()
	b.sealed = int64(len(b.Lines)) >= min(largeBatch, q.spec.RetainSize/8)

	if stamp.Early {
		q.status.early++
		q.status.ahead = at - now.UnixMicro()
	} else {
		if wasIdle := !b.active && now.Sub(q.active) >= q.spec.Idle; wasIdle {
			q.waiters.wakeAll()
		}
		q.active, b.active = now, true
	}
	burstBegins := q.arrivals.observe(now)
	if burstBegins || b.Count == 1 || b.sealed || q.waiters.wants(q.next, q.watermark.Mark()) {
		q.wakeWriter()
	}
	return nil
}

// addResults adds all of a query's results, or none. The caller holds the lock.
func (q *queue) addResults(events [][]byte) (err error) {
	pending, watermark, next, active, status := *q.pending, q.watermark, q.next, q.active, q.status
	defer func() {
		if err != nil {
			*q.pending, q.watermark, q.next, q.active, q.status = pending, watermark, next, active, status
		}
	}()
	size := 0
	for _, text := range events {
		size += len(text)
		if size > MaxAppend || len(q.pending.Lines) > streamlog.MaxBatch-largeBatch {
			return fault.New(fault.Invalid, "stream %s takes at most %d MiB of results at once", q.name, MaxAppend>>20).Fix("Select fewer rows or columns.")
		}
		if err := q.add(q.resultParser, text, ""); err != nil {
			return fault.New(fault.Invalid, "a result does not suit stream %s: %v", q.name, err).Fix("Change the query, or the stream's schema.")
		}
	}
	return nil
}

// addTag adds a tagging to the pending batch, which it hurries and returns. The caller holds the lock.
func (q *queue) addTag(t streamlog.Tagging) *batch {
	q.pending.Tags = append(q.pending.Tags, t)
	return q.hurry()
}

// hurry has all that is pending written at once, and returns the last batch to wait for, or nil.
// The caller holds the lock.
func (q *queue) hurry() *batch {
	if q.pending.Count == 0 && q.pending.Tags == nil {
		return q.inFlight
	}
	q.pending.urgent = true
	q.wakeWriter()
	return q.pending
}
