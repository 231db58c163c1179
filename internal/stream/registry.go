package stream

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	stored "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/stream/sink"
)

// saveEvery is the time between checkpoints, and as much again for each savedAtOnce queries, to spare an SD card.
const (
	saveEvery   = 30 * time.Second
	savedAtOnce = 1000
)

// Definition is a standing query.
type Definition struct {
	Name string
	Request
	sink.Destination
	// Replace lets it take the place of one with its name.
	Replace bool
}

// registry is a node's standing queries.
type registry struct {
	home      *home
	scheduler scheduler
	// changing is held while a query's file is made or removed.
	changing sync.Mutex

	mu      sync.Mutex
	queries map[string]*standing
	// ticking says that the clock which tends them runs.
	ticking bool
}

func newRegistry(h *home) *registry { return &registry{home: h, queries: map[string]*standing{}} }

func (g *registry) all() []*standing {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.queries))
}

func (g *registry) find(name string) (w *standing, count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.queries[name], len(g.queries)
}

// launch runs a stored query, in the place of any with its name.
func (g *registry) launch(d Definition) {
	w := g.home.newStanding(&g.scheduler, d)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.queries[d.Name] = w
	if !g.ticking {
		g.ticking = true
		// Before any query is admitted, so that no change is missed.
		key := g.home.compiler.Key(g.home.life, exchange.Bearer{})
		g.home.life.Go(func() { g.tend(key) })
	}
	w.wake()
}

// tend tells the queries when the cluster's tables change, and when to take a checkpoint. All take it together, in one commit.
func (g *registry) tend(key coordinator.ScopeKey) {
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	for saved := time.Now(); ; {
		select {
		case <-g.home.life.Done():
			return
		case <-tick.C:
		}
		_, count := g.find("")
		now := g.home.compiler.Key(g.home.life, exchange.Bearer{})
		due := time.Since(saved) >= saveEvery+saveEvery*time.Duration(count)/savedAtOnce
		if !due && now == key {
			continue
		}
		for _, w := range g.all() {
			w.readmit.CompareAndSwap(false, now != key)
			w.checkDue.CompareAndSwap(false, due)
			w.wake()
		}
		key = now
		if due {
			saved = time.Now()
		}
	}
}

// resume takes up the stored queries. One whose file is damaged is listed as failed, and can
// be dropped. If one is from a newer build, none is started.
func (g *registry) resume() error {
	names, err := g.home.Folder.Checkpoints().Names()
	if err != nil {
		return err
	}
	definitions, editions, whole := make([]Definition, len(names)), map[string]bool{}, true
	for i, name := range names {
		rec, err := g.home.load(name)
		if errors.Is(err, stored.ErrNewer) {
			return err
		}
		rec.Name, whole = name, whole && err == nil
		definitions[i], editions[rec.Spec.Edition] = rec.definition(), true
	}
	if whole {
		g.sweep(editions)
	}
	for _, d := range definitions {
		g.launch(d)
	}
	return nil
}

// sweep removes the states that a crash has left without their queries.
func (g *registry) sweep(wanted map[string]bool) {
	editions, err := g.home.states.IDs()
	for _, edition := range editions {
		if !wanted[edition] && err == nil {
			err = g.home.states.Remove(edition)
		}
	}
	if err != nil {
		g.home.Log.Warn("cannot remove the state of dropped queries", "why", fault.From(err).Cause)
	}
}

func (g *registry) stopAll() {
	all := g.all()
	for _, w := range all {
		w.stop()
	}
	for _, w := range all {
		<-w.stopped
	}
}

// List describes the node's standing queries, by name.
func (g *registry) List() []Status {
	list := []Status{}
	for _, w := range g.all() {
		list = append(list, w.report())
	}
	slices.SortFunc(list, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// Drop ends a standing query for good. What it has written stays.
func (g *registry) Drop(name string) (Status, error) {
	h := g.home
	done, err := h.life.Hold()
	if err != nil {
		return Status{}, err
	}
	defer done()
	g.changing.Lock()
	defer g.changing.Unlock()
	w, _ := g.find(name)
	if w == nil {
		return Status{}, fault.New(fault.Invalid, "node %s has no standing query %.80q", h.name(), name).Fix("`edged watch list` lists them, at the node where each was created.")
	}
	w.stop()
	<-w.stopped
	rec, unread := h.load(name)
	if err := h.Folder.Checkpoints().Remove(name); err != nil {
		g.launch(w.Definition)
		return Status{}, err
	}
	g.mu.Lock()
	delete(g.queries, name)
	g.mu.Unlock()
	if unread == nil {
		h.sinks.Forget(rec.Destination, rec.Spec.ID)
		h.discard(rec.Spec.Edition)
	}
	return w.report(), nil
}

// discard removes a state that no query has any more. If that fails, the next start does it.
func (h *home) discard(edition string) {
	if err := h.states.Remove(edition); err != nil {
		h.Log.Warn("cannot remove the state of a dropped query", "why", fault.From(err).Cause)
	}
}
