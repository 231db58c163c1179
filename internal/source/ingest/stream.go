package ingest

import (
	"log/slog"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// Stream is a node's shard of one. It is safe for concurrent use.
type Stream struct {
	name   string
	logger *slog.Logger
	// If broken is set, it says why there is no log, and nothing that writes one.
	broken  error
	log     *streamlog.Log
	flusher *flusher
	sealer  *sealer

	queue     *queue
	offer     *offer
	incidents *incidents
	// subscriber is nil if it has no broker. Streams.configuring guards it.
	subscriber *subscriber
}

func open(dir string, spec streamspec.Stream, owner privacy.Member, opts Options) *Stream {
	logger := opts.Log.With("stream", spec.Name)
	s := &Stream{name: spec.Name, logger: logger, incidents: &incidents{logger: logger}}
	log, err := streamlog.Open(dir, schemaOf(spec), opts.Clock)
	if err != nil {
		e := fault.From(err)
		logger.Error("stream is unavailable", "why", e.Cause, "remedy", e.Remedy)
		s.broken, s.queue, s.offer = err, newQueue(spec, nil, opts.Clock, logger), newOffer(spec, owner, nil)
		return s
	}
	// Before any reader can see what expired while the node was down.
	_, _ = log.Trim(retentionOf(spec)) // the flusher tries again, and reports it
	s.log, s.queue, s.offer = log, newQueue(spec, log, opts.Clock, logger), newOffer(spec, owner, log)
	s.sealer = startSealer(log, s.incidents)
	s.flusher = startFlusher(log, s.queue, retentionOf(spec), logger, func() {
		s.sealer.check()
		if s.offer.recount() {
			opts.Changed()
		}
	})
	return s
}

// configure applies new settings to a stream that is not broken.
func (s *Stream) configure(spec streamspec.Stream, owner privacy.Member) {
	// The labels first, so that they hold for each event and each reader that the rest lets through.
	s.offer.configure(spec, owner)
	s.flusher.setRetention(retentionOf(spec))
	s.queue.configure(spec)
}

// resubscribe makes the subscription the one that spec asks for, if any.
func (s *Stream) resubscribe(spec streamspec.Stream) {
	if s.subscriber != nil && s.subscriber.serves(spec) {
		return
	}
	s.unsubscribe()
	if spec.Broker.URL != "" && s.broken == nil {
		s.subscriber = subscribe(spec, s.log.ID(), feed{queue: s.queue, incidents: s.incidents}, s.logger)
	}
}

func (s *Stream) unsubscribe() {
	if s.subscriber != nil {
		s.subscriber.stop()
		s.subscriber = nil
		s.queue.setBrokerErr(nil)
	}
}

// close stores what is pending, and frees the log.
func (s *Stream) close() {
	s.unsubscribe()
	s.queue.close()
	if s.broken != nil {
		return
	}
	s.flusher.wait()
	s.sealer.stop()
	if err := s.log.Close(); err != nil {
		s.logger.Warn("cannot save the age of its events, which may be kept longer", "why", fault.From(err).Cause)
	}
}

// unreadable is all that other nodes may know of why a log fails.
const unreadable = "its log cannot be read"

func errUnreadable(stream string) error {
	return fault.New(fault.Unreachable, "stream %s is unavailable: %s", stream, unreadable).Fix("`edged status` on its node says why.")
}

// Policy is the stream's labels now. Its label is catalog.Closed once the stream is removed.
func (s *Stream) Policy() catalog.Policy { return s.offer.shard.Load().Policy }

// Shard is what the node says of the stream.
func (s *Stream) Shard() catalog.Shard { return *s.offer.shard.Load() }
