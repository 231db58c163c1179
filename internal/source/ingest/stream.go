package ingest

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// Stream is a node's shard of one. It is safe for concurrent use.
type Stream struct {
	name    string
	logger  *slog.Logger
	changed func()
	// If broken is set, it says why there is no log.
	log    *streamlog.Log
	broken error
	// wake makes the writer look again at what is due.
	wake       chan struct{}
	writing    sync.WaitGroup
	subscriber *subscriber

	// offer is the shard, apart from mu so that to check a label never waits for a parser.
	offer atomic.Pointer[catalog.Shard]

	mu     sync.Mutex
	spec   streamspec.Stream
	closed bool
	// columns are as the log keeps them.
	columns         []catalog.Column
	parser, results *event.Parser

	// mark and next are as of after the pending events. kept is the mark after the durable ones.
	mark, kept event.Watermark
	next       int64
	// pending takes new events while flying, if there is one, is written.
	pending, flying *batch
	spare           []byte
	pace            pace
	// failure is that of the last write, and retryAt when to see whether it has passed.
	failure error
	retryAt time.Time
	trimAt  time.Time

	// news is closed when a reader or a feeder should look again. Each that still
	// waits then lowers wantNext and wantMark to its own.
	news               chan struct{}
	wantNext, wantMark int64
	// active is when the last event came that was not early, or the stream began to listen.
	active time.Time

	counts counts
	// brokerProblem says why a stream that has a broker is not subscribed.
	brokerProblem *fault.Error
}

func open(dir string, spec streamspec.Stream, owner privacy.Member, opts Options) *Stream {
	s := &Stream{
		name: spec.Name, logger: opts.Log.With("stream", spec.Name), changed: opts.Changed, wake: make(chan struct{}, 1),
		news: make(chan struct{}), wantNext: event.Never, wantMark: event.Never, active: time.Now(), pending: newBatch(nil),
	}
	if s.log, s.broken = streamlog.Open(dir, columnsOf(spec), opts.Clock); s.broken != nil {
		e := fault.From(s.broken)
		s.logger.Error("stream is unavailable", "why", e.Cause, "remedy", e.Remedy)
		s.spec = spec
		s.advertise(spec.Policy(owner))
		return s
	}
	// Before any reader can see what expired while the node was down.
	_, _ = s.log.Trim(retentionOf(spec)) // the writer tries again, and reports it
	_, head := s.log.Bounds()
	s.next, s.mark = head.Next, watermarkOf(spec, head.Marks)
	s.kept, s.spec = s.mark, spec
	s.configure(spec, owner)
	s.writing.Go(s.write)
	return s
}

func (s *Stream) configure(spec streamspec.Stream, owner privacy.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if spec.Time != s.spec.Time || spec.Lateness != s.spec.Lateness {
		s.mark, s.kept = watermarkOf(spec, s.mark.Marks()), watermarkOf(spec, s.kept.Marks())
		if s.flying != nil {
			s.flying.mark = watermarkOf(spec, s.flying.mark.Marks())
		}
	}
	columns := columnsOf(spec)
	// A batch has one schema, so this one takes no more.
	if s.pending.Count > 0 && !slices.Equal(columns, s.columns) {
		s.pending.sealed = true
	}
	s.spec, s.columns, s.trimAt = spec, columns, time.Now()
	s.parser, s.results = event.NewParser(spec.Format), event.NewResultParser(spec.Format)
	s.advertise(spec.Policy(owner))
	s.nudge()
	s.announce()
}

// withdraw shuts out the readers of a stream that is removed.
func (s *Stream) withdraw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advertise(catalog.Policy{Label: catalog.Closed})
}

func (s *Stream) close() {
	s.unsubscribe(streamspec.Stream{})
	s.mu.Lock()
	s.closed = true
	s.nudge()
	s.announce()
	s.mu.Unlock()
	s.writing.Wait()
	if s.broken != nil {
		return
	}
	if err := s.log.Close(); err != nil {
		s.logger.Warn("cannot save the age of its events, which may be kept longer", "why", fault.From(err).Cause)
	}
}

// usable says why the stream takes and gives no events, or is nil. The caller holds the lock.
func (s *Stream) usable() error {
	switch {
	case s.closed:
		return fault.New(fault.Unreachable, "stream %s has been removed, or its node is stopping", s.name).Fix("See that node's log.")
	case s.broken != nil:
		return s.unreadable()
	}
	return nil
}

const unreadable = "its log cannot be read"

// unreadable is the error for other nodes, which may not know more.
func (s *Stream) unreadable() error {
	return fault.New(fault.Unreachable, "stream %s is unavailable: %s", s.name, unreadable).Fix("`edged status` on its node says why.")
}

func (s *Stream) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Stream) announce() {
	close(s.news)
	s.news, s.wantNext, s.wantMark = make(chan struct{}), event.Never, event.Never
}

// Policy is the stream's labels now. Its label is catalog.Closed once the stream is removed.
func (s *Stream) Policy() catalog.Policy { return s.offer.Load().Policy }

// Shard is what the node says of the stream.
func (s *Stream) Shard() catalog.Shard { return *s.offer.Load() }

// rows returns the count to offer. It falls only by a factor of eight, or retention
// would change the advert with each segment of a log that is near a power of two.
func (s *Stream) rows() uint64 {
	if s.broken != nil {
		return 0
	}
	oldest, head := s.log.Bounds()
	rows := catalog.Blur(uint64(head.Next - oldest))
	if old := s.offer.Load(); old != nil && rows < old.Rows && rows*8 > old.Rows {
		return old.Rows
	}
	return rows
}

func (s *Stream) advertise(policy catalog.Policy) {
	shard := catalog.Shard{Table: s.spec.Name, Stream: true, Time: s.spec.Time, Policy: policy, Columns: columnsOf(s.spec), Rows: s.rows()}
	for i, c := range s.spec.Schema {
		shard.Columns[i].Distinct = catalog.Blur(c.Type.Distinct(shard.Rows))
	}
	if s.broken != nil {
		shard.Problem = unreadable
	}
	s.offer.Store(&shard)
}
