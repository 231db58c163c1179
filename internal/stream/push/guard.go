package push

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/stream/plan"
)

// guard holds the taps that read some columns of a stream to the label that those have now.
type guard struct {
	guardKey
	name    string
	columns []string
	// typed are the same, with the types in which they are read.
	typed []plan.Column
	// merged is the provenance of what other nodes have given a merger.
	merged atomic.Pointer[exchange.Provenance]
	// Once it is shut nothing passes, even if the label is loosened again, since reports have been dropped.
	isShut atomic.Bool
	// taps is guarded by the lock of guards.
	taps map[uint64]struct{}
}

type guardKey struct {
	stream *ingest.Stream
	reads  string
	// merger is set for one that is not shared.
	merger *merger
}

func newGuard(stream *ingest.Stream, f *plan.Feed) *guard {
	g := &guard{name: f.Stream, typed: slices.Clone(f.Columns)}
	for _, c := range f.Columns {
		g.columns = append(g.columns, c.Name)
	}
	slices.SortFunc(g.typed, func(a, b plan.Column) int { return cmp.Compare(a.Name, b.Name) })
	g.guardKey = guardKey{stream: stream, reads: fmt.Sprintf("%#v", g.typed)}
	return g
}

// outgrown returns an error if a column now takes values that its taps would read as others, or as NULL.
// Their home may not yet have heard of that.
func (g *guard) outgrown() error {
	own := g.stream.Shard().Columns
	for _, c := range g.typed {
		if i := catalog.Find(own, c.Name); i >= 0 && own[i].Type != c.Type.Name && sqltype.Narrows(sqltype.Of(own[i].Type), sqltype.Of(c.Type.Name)) {
			return fault.New(fault.Failed, "column %s of stream %s has changed from %s to %s", c.Name, g.name, c.Type.Name, own[i].Type).Fix("Start the query again.")
		}
	}
	return nil
}

// provenance is that of all that its taps are sent. Even their progress tells of the events' number and times.
func (g *guard) provenance() exchange.Provenance {
	shard := g.stream.Shard()
	label := shard.Of(g.columns...)
	if ofTime := shard.Of(shard.Time); !ofTime.Public() {
		label = label.Join(ofTime)
	}
	p := exchange.Provenance{Label: label, Tables: []string{shard.Table}}
	if merged := g.merged.Load(); merged != nil {
		return p.Join(*merged)
	}
	return p
}

// guards is a session's. Its lock is taken after the session's.
type guards struct {
	session *session
	// isOwners says that the session is the node's own, with no token, so that nothing leaves.
	isOwners bool

	mu  sync.Mutex
	all map[guardKey]*guard
}

func newGuards(s *session) *guards {
	t := s.pass.Ticket()
	return &guards{session: s, isOwners: t.Requester == s.hub.name && s.peer.Name == s.hub.name && t.Bearer.IsOwner(), all: map[guardKey]*guard{}}
}

// share puts a tap under a guard, or under an equal one that there is already.
func (gs *guards) share(g *guard, tap uint64) *guard {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if known := gs.all[g.guardKey]; known != nil {
		g = known
	} else {
		gs.all[g.guardKey], g.taps = g, map[uint64]struct{}{}
	}
	g.taps[tap] = struct{}{}
	return g
}

func (gs *guards) release(g *guard, tap uint64) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	delete(g.taps, tap)
	if len(g.taps) == 0 && gs.all[g.guardKey] == g {
		delete(gs.all, g.guardKey)
	}
}

func noStream(node, stream string) string {
	return fmt.Sprintf("node %s has no stream %s", node, stream)
}

// isGone reports whether a guard's stream has been removed. Ask after taking its label, which is then closed to all.
func (gs *guards) isGone(g *guard) bool { return gs.session.hub.Streams.Get(g.name) != g.stream }

// admits returns the provenance of a guard's reports, and whether they may be sent now.
func (gs *guards) admits(g *guard) (exchange.Provenance, bool) {
	s, p := gs.session, g.provenance()
	return p, !g.isShut.Load() && !gs.isGone(g) && g.outgrown() == nil && (gs.isOwners || s.hub.Door.Admits(s.pass, s.peer, p))
}

// permit returns why a guard's reports may not be sent: a problem that may pass, or a refusal, which it records.
func (gs *guards) permit(g *guard) (problem string, refusal error) {
	s, p := gs.session, g.provenance()
	switch {
	case gs.isGone(g):
		return noStream(s.hub.name, g.name), nil
	case gs.isOwners:
		return "", g.outgrown()
	}
	return "", cmp.Or(s.hub.Door.Permit(s.pass, s.peer, p), g.outgrown())
}

// check is admits, but ends the guard's taps if it does not.
func (gs *guards) check(g *guard) (exchange.Provenance, bool) {
	p, ok := gs.admits(g)
	if !ok && !g.isShut.Load() {
		problem, refusal := gs.permit(g)
		gs.shut(g, problem, refusal)
	}
	return p, ok
}

// checkAll ends the taps whose labels have been tightened, though nothing flows.
func (gs *guards) checkAll() {
	gs.mu.Lock()
	all := slices.Collect(maps.Values(gs.all))
	gs.mu.Unlock()
	for _, g := range all {
		gs.check(g)
	}
}

// shut ends a guard's taps: for good if there is an error, and else for their home to open again.
func (gs *guards) shut(g *guard, problem string, err error) {
	gs.mu.Lock()
	wasShut := g.isShut.Swap(true)
	r := &report{Taps: slices.Collect(maps.Keys(g.taps)), Problem: problem, Reopen: err == nil}
	if gs.all[g.guardKey] == g {
		delete(gs.all, g.guardKey)
	}
	gs.mu.Unlock()
	if err != nil {
		r.Err = fault.From(err)
	}
	if !wasShut {
		gs.session.end(r)
	}
}

// withhold takes a report that its guard has stopped. If that was its taps' last, they have not been told of the shutting.
func (gs *guards) withhold(r *report) {
	if r.Done || r.Err != nil {
		gs.session.emit(&report{Taps: r.Taps, Reopen: true})
	}
}

// pass returns a report's provenance, and whether it may be sent.
func (gs *guards) pass(r *report) (exchange.Provenance, bool) {
	if r.guard == nil {
		return exchange.Provenance{}, true
	}
	p, ok := gs.check(r.guard)
	if !ok {
		gs.withhold(r)
	}
	return p, ok
}
