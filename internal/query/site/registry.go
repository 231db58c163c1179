package site

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
)

// MaxRuns is the most queries in which a node takes part at once. Their fragments wait for memory.
const MaxRuns = 256

// registry holds a site's runs by their tickets' IDs, so that pieces can find them.
type registry struct {
	node string

	mu   sync.Mutex
	runs map[string]*Run
	// ended holds the latest runs' IDs, so that a piece which comes too late does not wait for its order.
	ended *lru.Cache[string, struct{}]
	// added is closed and replaced when a run is added.
	added chan struct{}
}

func newRegistry(node string) *registry {
	ended, _ := lru.New[string, struct{}](4 * MaxRuns) // only a size below 1 is an error
	return &registry{node: node, runs: map[string]*Run{}, ended: ended, added: make(chan struct{})}
}

func (g *registry) add(r *Run) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.runs[r.id()] != nil:
		return malformedOrder(g.node)
	case len(g.runs) >= MaxRuns:
		return query.Busy(g.node, "is already taking part in %d queries", MaxRuns)
	}
	g.runs[r.id()] = r
	close(g.added)
	g.added = make(chan struct{})
	return nil
}

func (g *registry) get(id string) *Run {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.runs[id]
}

func (g *registry) len() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.runs)
}

// end turns away any more pieces for a run.
func (g *registry) end(r *Run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ended.Add(r.id(), struct{}{})
}

func (g *registry) remove(r *Run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.runs, r.id())
}

// claim returns the run that awaits a piece from a site, or nil. A piece may overtake its order, and
// then waits for it. The caller must call Done on the run's receiving once it has finished with the slot.
func (g *registry) claim(ctx context.Context, header protocol.PieceHeader, from string) (r *Run, waited bool) {
	timeout := time.After(protocol.OrderTimeout)
	for {
		r, added := g.tryClaim(header, from)
		if added == nil {
			return r, waited
		}
		select {
		case <-added:
			waited = true
		case <-timeout:
			return nil, waited
		case <-ctx.Done():
			return nil, waited
		}
	}
}

// tryClaim is claim with no wait. If the order may yet come, it returns a channel to wait on.
func (g *registry) tryClaim(header protocol.PieceHeader, from string) (_ *Run, added <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended.Contains(header.Query) {
		return nil, nil
	}
	r := g.runs[header.Query]
	if r == nil {
		return nil, g.added
	}
	sl := r.slots[header.Fragment]
	if sl == nil || sl.local || sl.claimed || sl.from != from {
		return nil, nil
	}
	sl.claimed = true
	r.receiving.Add(1)
	return r, nil
}
