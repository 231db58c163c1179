package ingest

import (
	"context"
	"log/slog"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

const (
	// MaxAppend is the most bytes of events in one Append.
	MaxAppend = 32 << 20
	// MaxTag is the most bytes in a tag.
	MaxTag = 64 << 10

	maxWriters    = 1024
	maxWriterName = 512
)

// Stream is a node's shard of one. It is safe for concurrent use.
type Stream struct {
	name   string
	logger *slog.Logger
	// If broken is set, it says why there is no log and no writer.
	broken error
	log    *streamlog.Log
	writer *writer

	queue     *queue
	offer     *offer
	incidents *incidents
	// subscriber is nil if it has no broker. Streams.configuring guards it.
	subscriber *subscriber
}

func open(dir string, spec streamspec.Stream, owner privacy.Member, opts Options) *Stream {
	logger := opts.Log.With("stream", spec.Name)
	s := &Stream{name: spec.Name, logger: logger, incidents: &incidents{logger: logger}}
	log, err := streamlog.Open(dir, columnsOf(spec), opts.Clock)
	if err != nil {
		e := fault.From(err)
		logger.Error("stream is unavailable", "why", e.Cause, "remedy", e.Remedy)
		s.broken, s.queue, s.offer = err, newQueue(spec, nil, logger), newOffer(spec, owner, nil)
		return s
	}
	// Before any reader can see what expired while the node was down.
	_, _ = log.Trim(retentionOf(spec)) // the writer tries again, and reports it
	s.log, s.queue, s.offer = log, newQueue(spec, log, logger), newOffer(spec, owner, log)
	s.writer = startWriter(log, s.queue, retentionOf(spec), logger, func() {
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
	s.writer.setRetention(retentionOf(spec))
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
	s.writer.wait()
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

// Tag says how far a named writer has got.
type Tag = streamlog.Tag

// Append stores a query's results, as JSON events, and the writer's tag in one atomic
// and durable batch, or none of them if any is bad. Their times with no zone are in UTC.
// Once it has begun to write it sees that through, so an error means that nothing is stored.
func (s *Stream) Append(ctx context.Context, events [][]byte, writer string, tag Tag) error {
	var b *batch
	err := s.queue.withRoom(ctx, func() error {
		if _, known, writers := s.log.Tag(writer); !known && writers >= maxWriters || len(writer) > maxWriterName {
			return fault.New(fault.Invalid, "stream %s takes at most %d writers, with names of up to %d bytes", s.name, maxWriters, maxWriterName).
				Fix("Drop some of the queries that write to it.")
		}
		if err := s.queue.addResults(events); err != nil {
			return err
		}
		b = s.queue.addTag(streamlog.Tagging{Writer: writer, Tag: tag})
		return nil
	})
	if err != nil {
		return err
	}
	return b.wait(context.WithoutCancel(ctx))
}

// Written returns the tag of the writer's last Append, if there was one.
func (s *Stream) Written(writer string) (Tag, bool) {
	if s.broken != nil {
		return Tag{}, false
	}
	tag, found, _ := s.log.Tag(writer)
	return tag, found
}

// Forget removes a writer's tag. If the disk fails, the tag stays.
func (s *Stream) Forget(writer string) {
	if _, found := s.Written(writer); !found {
		return
	}
	var b *batch
	err := s.queue.withRoom(context.Background(), func() error {
		b = s.queue.addTag(streamlog.Tagging{Writer: writer, Forget: true})
		return nil
	})
	if err == nil {
		<-b.done
	}
}
