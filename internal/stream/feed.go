package stream

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql"
)

const (
	// nearer is how many times faster two sources reach each other than the home, if they are behind one link.
	nearer = 4
	// feedsAtOnce is the most of a query's feeds that run together.
	feedsAtOnce = 16
)

// feeds returns the steps that read cuts for one of a query's sources: one for
// each group of nodes that is behind one link, and one for each other node. So a
// node's plan is the same whichever others have events, and the home merges nothing.
func feeds(source cql.Source, cuts []query.LogRange, snap discovery.Snapshot, bearer exchange.Bearer) (steps []coordinator.Statement) {
	var groups [][]query.LogRange
	for _, cut := range cuts {
		if !sqltree.Same(cut.Stream, source.Stream) {
			continue
		}
		i := slices.IndexFunc(groups, func(group []query.LogRange) bool {
			a, b := cut.Node, group[0].Node
			return a != snap.Self && b != snap.Self && snap.Link(a, b).Rate >= nearer*max(snap.Link(a, snap.Self).Rate, snap.Link(b, snap.Self).Rate)
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], cut)
	}
	for _, group := range groups {
		steps = append(steps, feedStatement(source.Feed, group, snap.Self, bearer))
	}
	return steps
}

// feed reads the events that a step needs, or none of them. A source that is ahead
// keeps its own, so that the state does not grow while another holds the query up.
func (r *runner) feed(ctx context.Context, o outlook) (state, error) {
	var read []*source
	var cuts []query.LogRange
	for _, s := range r.sources {
		if s.unread() && (s.Marked < o.target || s.isRipe() && s.Marked < o.want) {
			read = append(read, s)
			cuts = append(cuts, query.LogRange{Node: s.Node, Stream: s.Stream, Cut: shards.Cut{Log: s.Log, From: s.Read, To: s.report.Next, Floor: r.floor(s)}})
		}
	}
	fed, snap := make(state, len(r.state)), r.Snapshot()
	var mu sync.Mutex
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(feedsAtOnce)
	for i, source := range r.Query.Sources {
		for _, step := range feeds(source, cuts, snap, r.bearer) {
			all.Go(func() error {
				got, err := r.runStatement(ctx, step)
				if err == nil {
					mu.Lock()
					defer mu.Unlock()
					fed[i], r.Provenance = append(fed[i], got.Piece), r.Provenance.Join(got.Provenance)
				}
				return err
			})
		}
	}
	if err := all.Wait(); err != nil {
		fed.close()
		return nil, err
	}
	for _, s := range read {
		// Which of its events were late then rests on the frontier, which is in no log.
		r.urgent = r.urgent || s.Marked < r.floor(s)
		r.Events += s.report.Next - s.Read
		s.Read, s.Marked = s.report.Next, s.report.Mark
	}
	return fed, nil
}

// floor returns the time behind which a source's unread events are late, whatever its own watermark.
func (r *runner) floor(s *source) int64 {
	if s.Passed {
		return max(r.Frontier, r.given)
	}
	return r.Frontier
}
