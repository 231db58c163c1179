package ingest

import (
	"context"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/streamlog"
)

const (
	// MaxAppend is the most bytes of events in one Append.
	MaxAppend = 4 << 20

	maxWriters    = 1024
	maxWriterName = 512
)

// Tag says how far a named writer has got.
type Tag = streamlog.Tag

// Append stores a query's results, as JSON events, and the writer's tag in one atomic
// and durable batch, or none of them if any is bad. Their times with no zone are in UTC.
// Once it has begun to write it sees that through, so an error means that nothing is stored.
func (s *Stream) Append(ctx context.Context, events [][]byte, writer string, tag Tag) error {
	if err := s.lockRoom(ctx); err != nil {
		return err
	}
	b, err := s.addAll(events, streamlog.Tagging{Writer: writer, Tag: tag})
	if s.mu.Unlock(); err != nil {
		return err
	}
	return b.wait(context.WithoutCancel(ctx))
}

func (s *Stream) addAll(events [][]byte, tagging streamlog.Tagging) (_ *batch, err error) {
	if _, known, writers := s.log.Tag(tagging.Writer); !known && writers >= maxWriters || len(tagging.Writer) > maxWriterName {
		return nil, fault.New(fault.Invalid, "stream %s takes at most %d writers, with names of up to %d bytes", s.name, maxWriters, maxWriterName).
			Fix("Drop some of the queries that write to it.")
	}
	pending, mark, next, active, counts := *s.pending, s.mark, s.next, s.active, s.counts
	size := 0
	for _, text := range events {
		if size += len(text); size > MaxAppend || len(s.pending.Lines) > streamlog.MaxBatch-largeBatch {
			err = fault.New(fault.Invalid, "stream %s takes at most %d MiB of results at once", s.name, MaxAppend>>20).Fix("Select fewer rows or columns.")
		} else if err = s.add(s.results, text, ""); err != nil {
			err = fault.New(fault.Invalid, "a result does not suit stream %s: %v", s.name, err).Fix("Change the query, or the stream's schema.")
		}
		if err != nil {
			*s.pending, s.mark, s.next, s.active, s.counts = pending, mark, next, active, counts
			return nil, err
		}
	}
	s.pending.Tags = append(s.pending.Tags, tagging)
	return s.hurry(), nil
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
	if _, found := s.Written(writer); !found || s.lockRoom(context.Background()) != nil {
		return
	}
	s.pending.Tags = append(s.pending.Tags, streamlog.Tagging{Writer: writer, Forget: true})
	b := s.hurry()
	s.mu.Unlock()
	<-b.done
}
