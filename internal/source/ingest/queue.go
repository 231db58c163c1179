package ingest

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/sql/vector"
)

// queue holds a stream's latest events. It gives each its offset, arrival and watermark, decides
// when a batch is due, serves the readers that keep up, and wakes those that wait for the stream to move.
type queue struct {
	name   string
	logger *slog.Logger
	// log is nil if the stream is broken.
	log   logBounds
	clock clock.Clock
	// wake makes the flusher look again at what is due.
	wake chan struct{}

	mu                        sync.Mutex
	spec                      streamspec.Stream
	closed                    bool
	schema                    streamlog.Schema
	eventParser, resultParser *event.Parser

	// now and uptime are as of the last call of readClock.
	arrivals event.Clock
	now      int64
	uptime   time.Duration

	// watermark counts the pending events. durable is that of the log's events alone.
	watermark, durable event.Watermark
	tail
	// room is closed when a full batch gives way to another.
	room chan struct{}
	// active is the uptime when the last event came that was neither early nor late, which may be before the boot. activeNext is the offset after that event.
	active     time.Duration
	activeNext int64
	// listening is the uptime since which nothing has kept events from coming.
	listening time.Duration
	// tags is nil until there is a writer.
	tags *tagBudget

	status health
	// retryAt is the uptime at which to see whether a write's failure has passed, and markAt that before which no write is made for a watermark.
	retryAt, markAt time.Duration

	waiters []*waiter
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

func newQueue(spec streamspec.Stream, log logBounds, now clock.Clock, logger *slog.Logger) *queue {
	q := &queue{name: spec.Name, logger: logger, log: log, clock: now, wake: make(chan struct{}, 1), room: make(chan struct{}), spec: spec}
	var head streamlog.Head
	reading := now()
	q.active, q.listening = reading.Uptime, reading.Uptime
	if log != nil {
		_, head = log.Bounds()
		q.active -= log.Silence()
	}
	q.arrivals = event.NewClock(reading, max(head.Arrival, head.Mark))
	q.watermark = watermarkOf(spec, head.Marks)
	q.durable, q.tail = q.watermark, tail{pending: newBatch(q.schema, head.Next), synced: head.Next, arrival: head.Arrival}
	q.configure(spec)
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
	q.spec, q.schema = spec, schemaOf(spec)
	// A batch has one schema.
	switch b := q.pending; {
	case b.count() == 0:
		b.Schema, b.Rows = q.schema, streamlog.NewRows(q.schema.Vectors(), b.First)
	case !b.Schema.Equal(q.schema):
		b.full = true
	}
	q.eventParser, q.resultParser = event.NewParser(spec.Format), event.NewResultParser(spec.Format)
	q.wakeFlusher()
	q.wakeAll()
}

// close refuses all further events. The flusher still stores those that are pending.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.wakeFlusher()
	q.makeRoom()
	q.wakeAll()
}

func (q *queue) setBrokerErr(e *fault.Error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.status.brokerErr = e
	if e == nil {
		q.readClock()
		q.listening = q.uptime
	}
	q.wakeAll()
}

func (q *queue) health() health {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.status
}

// time returns the arrival of an event that came now.
func (q *queue) time() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.readClock()
	return q.now
}

// withRoom runs add under the lock, once the pending batch takes more. All that it adds arrives at one time.
func (q *queue) withRoom(ctx context.Context, add func() error) error {
	for {
		room, err := q.tryAdding(add)
		if room == nil {
			return err
		}
		select {
		case <-room:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// tryAdding runs add, or returns what to wait for first.
func (q *queue) tryAdding(add func() error) (room <-chan struct{}, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.usable(); err != nil {
		return nil, err
	}
	b := q.pending
	if b.full {
		return q.room, nil
	}
	q.readClock()
	wasEmpty := b.isEmpty()
	if wasEmpty {
		b.began = q.uptime
	}
	err = add()
	b.full = q.isFull()
	if b.full || wasEmpty && !b.isEmpty() {
		q.wakeFlusher()
	}
	q.notify()
	return nil, err
}

// The caller of each of the rest holds the lock.

func (q *queue) wakeFlusher() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) makeRoom() {
	close(q.room)
	q.room = make(chan struct{})
}

// usable says why the stream takes and gives no events, or is nil.
func (q *queue) usable() error {
	switch {
	case q.closed:
		return fault.New(fault.Unreachable, "stream %s has been removed, or its node is stopping", q.name).Fix("See that node's log.")
	case q.log == nil:
		return errUnreadable(q.name)
	}
	return nil
}

// readClock brings the time, and so the watermark, up to date.
func (q *queue) readClock() {
	reading := q.clock()
	now, rewound := q.arrivals.Now(reading)
	q.now, q.uptime = now, reading.Uptime
	if rewound {
		q.logger.Warn("the clock has been set back, and the stream's time with it")
		q.watermark.Rewind(now)
		q.durable.Rewind(now)
		q.wakeAll()
	}
	q.watermark.Advance(now)
}

// isFull reports whether the pending batch should take no more. It must be a small part of what the log keeps.
func (q *queue) isFull() bool {
	b := q.pending
	return b.count() >= fullEvents || !b.isEmpty() && int64(b.bytes) >= min(fullBytes, q.spec.RetainSize/4)
}

// rowBytes is about how much memory an event takes beside its texts.
func (q *queue) rowBytes() int { return 16*len(q.schema.Columns) + 32 }

// addEvent puts one in the pending batch, or says what is wrong with it. It keeps no part of the text.
func (q *queue) addEvent(text, topic string) error {
	row, at, err := q.eventParser.Parse(text, topic, q.now)
	if err != nil {
		return err
	}
	q.pending.bytes += len(text) + len(topic)
	for i := range row {
		if row[i].Text != "" {
			row[i].Text = q.pending.copyText(row[i].Text)
		}
	}
	q.add(row, q.observe(at))
	return nil
}

// observe tells the watermark of the next event, and returns its stamp.
func (q *queue) observe(at int64) streamlog.Stamp {
	stamp := q.watermark.Observe(at, q.now)
	if stamp.Early {
		q.status.early++
		q.status.ahead = at - q.now
	} else if stamp.Time >= stamp.Mark {
		// A late event moves no watermark, so it must not keep the clock from doing that.
		q.active, q.activeNext = q.uptime, q.pending.Next()+1
	}
	return streamlog.Stamp{Time: stamp.Time, Mark: stamp.Mark, Retracts: -1}
}

func (q *queue) add(row []vector.Value, stamp streamlog.Stamp) {
	stamp.Arrived = q.now
	q.pending.Add(row, stamp)
	q.pending.bytes += q.rowBytes()
}

// hurry has all that is pending written at once, and returns the last batch to wait for, or nil.
func (q *queue) hurry() *batch {
	if q.pending.isEmpty() {
		return q.inFlight
	}
	q.pending.urgent = true
	q.wakeFlusher()
	return q.pending
}
