package stream

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/edged/edged/internal/stream/circuit"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push"
)

// partialAfter is how long results wait for a source that is out of reach.
const partialAfter = 10 * time.Second

// shard is one node's part of a query's source. Its exported fields are stored.
type shard struct {
	push.Cursor
	// Mark is the watermark at the cursor, and Latest a time after every event that the query has had of it.
	Mark, Latest int64
	// Hole is the time before which the query may lack some of its events, since its log did.
	Hole int64
	// Missed spans the ends of the windows that were emitted without it, until it is back.
	Missed *circuit.Span `msgpack:",omitempty"`

	// heard is what it last said, if it has, and troubled is since when that has had a Problem.
	heard    *push.Progress
	troubled time.Time
}

func newShards(nodes []string) []shard {
	shards := make([]shard, len(nodes))
	for i, node := range nodes {
		shards[i] = shard{Cursor: push.Cursor{Node: node}, Mark: plan.Dawn, Latest: plan.Dawn, Hole: plan.Dawn}
	}
	return shards
}

func findShard(shards []shard, node string) *shard {
	for i := range shards {
		if shards[i].Node == node {
			return &shards[i]
		}
	}
	return nil
}

func (s *shard) problem() string {
	if s.heard == nil {
		return ""
	}
	return s.heard.Problem
}

// isBehind reports whether more of its log is on its way.
func (s *shard) isBehind() bool { return s.heard == nil || s.heard.More && s.heard.Problem == "" }

// key names its log in a cut.
func (s *shard) key(source int) string { return fmt.Sprintf("%d %x", source, s.Log) }

func (s *shard) watermark(now time.Time) plan.Watermark {
	if s.heard == nil {
		return plan.Watermark{Mark: s.Mark}
	}
	w := watermarkOf(*s.heard, now)
	w.Mark = s.Mark
	return w
}

func watermarkOf(p push.Progress, now time.Time) plan.Watermark {
	w := plan.Watermark{Mark: p.Mark, Guess: p.Guess, Idle: p.Idle}
	if p.Quiet > 0 && p.Quiet >= p.Idle && !p.More && p.Problem == "" {
		w.Quiet = p.Quiet + now.Sub(p.Reported)
	}
	return w
}

// allShards yields each with its source's number.
func (p *progress) allShards() iter.Seq2[int, *shard] {
	return func(yield func(int, *shard) bool) {
		for source, shards := range p.Shards {
			for i := range shards {
				if !yield(source, &shards[i]) {
					return
				}
			}
		}
	}
}

// cut tells how far each log has been read.
func (p *progress) cut() circuit.Cut {
	cut := circuit.Cut{}
	for source, s := range p.allShards() {
		cut[s.key(source)] = s.Next
	}
	return cut
}

// missing names the nodes whose events between two times the query may lack, and notes those that may yet give them.
func (p *progress) missing(start, end int64) (nodes []string) {
	for _, s := range p.allShards() {
		away := s.problem() != "" && s.Mark < end
		if away {
			missed := cmp.Or(s.Missed, &circuit.Span{From: end - 1, To: end})
			s.Missed = &circuit.Span{From: min(missed.From, end-1), To: max(missed.To, end)}
		}
		if (away || s.Hole > start) && !slices.Contains(nodes, s.Node) {
			nodes = append(nodes, s.Node)
		}
	}
	return nodes
}
