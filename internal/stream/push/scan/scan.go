// Package scan reads each of a node's streams once for all the queries that follow it.
//
// A query's reader of a stream is a [Tap]. Taps at one offset form a cohort, which decodes each batch
// once, for the union of their columns, and finds through an index which of them each event concerns.
// Within a cohort, taps with the same [Feed] form a group, which has one operator.Feeder.
//
// A stream has three workers for its eager taps, and three for the others. Each is a goroutine that
// exists only while it has taps. The live one follows the head of the log. The backlog one reads for
// taps that are behind, in cohorts that merge as they meet, and hands them over at the head. The
// slow one takes the taps whose expressions would hold the others up.
//
// A tap's whole state is its position. To move it, its group's rows are sent, and it starts again
// from the same offset elsewhere, so there is no gap and no repeat. One that is out of credit is in
// no cohort, and costs nothing until its reader has taken what it was sent.
package scan

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/vector"
)

// Scanner is a node's shared scans. It is safe for concurrent use.
type Scanner struct {
	node string
	eval vector.Evaluator
	life *life.Span

	mu    sync.Mutex
	scans map[scanKey]*scan
}

type scanKey struct {
	stream string
	eager  bool
}

// scan is the readers of one stream that are all eager, or all not.
type scan struct {
	*Scanner
	stream              *ingest.Stream
	eager               bool
	live, backlog, slow *worker
	places              places
}

// New returns the scanner of the named node.
func New(node string, eval vector.Evaluator) *Scanner {
	return &Scanner{node: node, eval: eval, life: life.New(), scans: map[scanKey]*scan{}}
}

// Close returns once no tap is being read for.
func (s *Scanner) Close() { s.life.End(errors.New("the node is stopping")) }

// Start has a tap read a stream. It may wait for a sync. If it fails, the tap has reported nothing, and may be started again.
func (s *Scanner) Start(ctx context.Context, stream *ingest.Stream, t *Tap) error {
	t.scan = s.scanOf(stream, t.Eager)
	if t.Probe {
		return t.probe(ctx)
	}
	if t.Cursor.Log == 0 && t.Replay == nil {
		if _, err := t.contact(ctx); err != nil {
			return err
		}
	}
	return t.place()
}

func (s *Scanner) scanOf(stream *ingest.Stream, eager bool) *scan {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := scanKey{stream.Shard().Table, eager}
	if known := s.scans[key]; known != nil && known.stream == stream {
		return known
	}
	made := &scan{Scanner: s, stream: stream, eager: eager}
	made.live, made.backlog, made.slow = newWorker(made), newWorker(made), newWorker(made)
	s.scans[key] = made
	return made
}

var epoch = time.Now()

// clock is monotonic. A deadline by it that is not set is never.
func clock() time.Duration { return time.Since(epoch) }

const never = time.Duration(1<<63 - 1)
