package ingest

import "github.com/edged/edged/internal/base/fault"

// tagBudget holds a stream's writers and tags to their limits. It counts those that are pending.
type tagBudget struct {
	sizes map[string]int
	total int
}

// tagBudget returns the queue's. The caller holds its lock. While there is none, no tag is pending.
func (s *Stream) tagBudget() *tagBudget {
	if s.queue.tags == nil {
		b := &tagBudget{sizes: s.log.TagSizes()}
		for _, size := range b.sizes {
			b.total += size
		}
		s.queue.tags = b
	}
	return s.queue.tags
}

func (b *tagBudget) check(stream, writer string, size int) error {
	old, known := b.sizes[writer]
	switch {
	case !known && len(b.sizes) >= maxWriters || len(writer) > maxWriterName:
		return fault.New(fault.Invalid, "stream %s takes at most %d writers, with names of up to %d bytes", stream, maxWriters, maxWriterName).
			Fix("Drop some of the queries that write to it.")
	case size > MaxTag || b.total-old+size > maxTags:
		return fault.New(fault.Invalid, "stream %s keeps at most %d KiB of a query's progress, and %d MiB for all", stream, MaxTag>>10, maxTags>>20).
			Fix("Have the query read fewer sources, or fewer queries write to the stream.")
	}
	return nil
}

func (b *tagBudget) set(writer string, size int) {
	b.total += size - b.sizes[writer]
	b.sizes[writer] = size
}

func (b *tagBudget) forget(writer string) {
	b.total -= b.sizes[writer]
	delete(b.sizes, writer)
}
