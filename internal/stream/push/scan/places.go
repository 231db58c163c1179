package scan

import (
	"sync"
	"time"

	"github.com/edged/edged/internal/source/ingest"
)

// placeAge is how long the progress at an offset is taken to hold.
const placeAge = 100 * time.Millisecond

// places remembers the progress at offsets behind the head. To find one decodes a block of the
// log, and the thousands of taps that start at a restart all ask about the same few blocks.
type places struct {
	mu    sync.Mutex
	since time.Duration
	// exact is by offset. first has, for each batchSize of offsets, the least of those.
	exact, first map[int64]ingest.Progress
}

// progressAt returns that at an offset, or at the oldest if that is later.
func (s *scan) progressAt(offset int64) (ingest.Progress, error) {
	if p, ok := s.places.find(offset); ok {
		return p, nil
	}
	none, err := s.stream.Read(ingest.Read{From: offset, To: offset, Eager: s.eager})
	if err == nil && none.More && none.Next == offset && offset <= none.Durable {
		s.places.add(none.Progress)
	}
	return none.Progress, err
}

func (ps *places) find(offset int64) (ingest.Progress, bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if clock()-ps.since > placeAge {
		ps.exact, ps.first = nil, nil
	}
	if p, ok := ps.exact[offset]; ok {
		return p, true
	}
	// Far from the head, the watermark and the lag of a slightly earlier offset will do.
	p, ok := ps.first[offset/batchSize]
	ok = ok && p.Next < offset && p.Durable-offset > near
	p.From, p.Next = offset, offset
	return p, ok
}

func (ps *places) add(p ingest.Progress) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.exact == nil {
		ps.exact, ps.first, ps.since = map[int64]ingest.Progress{}, map[int64]ingest.Progress{}, clock()
	}
	ps.exact[p.Next] = p
	if known, ok := ps.first[p.Next/batchSize]; !ok || p.Next < known.Next {
		ps.first[p.Next/batchSize] = p
	}
}

// forget is for when the log is known to have changed.
func (ps *places) forget() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.exact, ps.first = nil, nil
}
