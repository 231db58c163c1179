package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

// run is this site's part in one query.
type run struct {
	*Service
	order
	pass        exchange.Pass
	coordinator privacy.Member
	ctx         context.Context
	began       time.Time
	// report tells the coordinator something that derives from data with the provenance.
	report func(report, exchange.Provenance)
	// step is set only at the coordinator, so no other node's order can read its locals.
	step Step
	// heard is told of each site from which bytes arrive.
	heard   func(site string)
	tracker *Tracker

	fragments []fragment
	slots     map[int]*slot
	// shards holds each table's rows, the same for all fragments, by folded name.
	shards map[string]*pinned
	// working counts the fragments and the transfers from them, and receiving the
	// transfers into slots. Service.mu orders the latter before the run's end.
	working, receiving sync.WaitGroup
	closed             chan struct{}

	// inherited is set under inheriting, and then guarded by choosing.
	inherited  []remnant
	inheriting sync.Once
	choosing   sync.Mutex
	// cramped says that the disk has failed the run, so that nothing is worth keeping.
	cramped atomic.Bool
}

// slot is where a piece is awaited.
type slot struct {
	from string
	// claimed is set, under Service.mu, by the transfer that fills the slot.
	claimed bool
	// piece belongs to the slot from its first byte, and is whole once filled is closed.
	piece  *engine.Piece
	filled chan struct{}
	lineage
}

func (sl *slot) whole() bool {
	select {
	case <-sl.filled:
		return true
	default:
		return false
	}
}

// lineage is what a piece was made from.
type lineage struct {
	provenance exchange.Provenance
	trail      trail
}

func (l *lineage) add(o lineage) {
	a, b := l.trail, o.trail
	l.provenance = l.provenance.Join(o.provenance)
	l.trail = trail{united(a.Measured, b.Measured), united(a.Versions, b.Versions), united(a.Notices, b.Notices), united(a.Ages, b.Ages)}
}

// united returns a, and what b has beside.
func united[T comparable](a, b []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Concat(a, b), func(item T) bool {
		defer func() { seen[item] = true }()
		return seen[item]
	})
}

// open checks an order and enters its run, so that pieces can find it.
func (r *run) open() error {
	r.began, r.slots, r.shards, r.closed = time.Now(), map[int]*slot{}, map[string]*pinned{}, make(chan struct{})
	malformed := wire.Unpack(r.Fragments, &r.fragments) != nil || len(r.fragments) > maxFragments
	for _, f := range r.fragments {
		malformed = malformed || r.slots[f.ID] != nil || len(f.Pieces)+len(f.Scans)+len(f.To) > maxFragments ||
			f.SQL == "" && (len(f.Pieces) != 1 || len(f.To) > 0)
		for _, in := range f.Pieces {
			// An input from this site comes from an earlier fragment, so none can wait on itself.
			if r.slots[in.Fragment] == nil && in.From != r.name() {
				r.slots[in.Fragment] = &slot{from: in.From, filled: make(chan struct{})}
			}
			malformed = malformed || r.slots[in.Fragment] == nil || in.Fragment == f.ID
		}
		for _, in := range f.Scans {
			if _, isLocal := r.step.local(in.Table); !isLocal {
				r.pin(in)
			}
		}
		r.slots[f.ID] = &slot{from: r.name(), claimed: true, filled: make(chan struct{})}
	}
	r.pass = r.pass.Under(r.revised)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case malformed || r.runs[r.Ticket.ID] != nil:
		return fault.New(fault.Failed, "node %s was sent a malformed plan", r.name())
	case len(r.runs) >= maxRuns:
		return busy(r.name(), "is already taking part in %d queries", maxRuns)
	}
	r.runs[r.Ticket.ID] = r
	close(r.started)
	r.started = make(chan struct{})
	return nil
}

// close frees all that the run holds but keep and, if another attempt may follow, what
// it was sent. Its context must be done, and work must have returned.
func (r *run) close(keep *engine.Piece, again bool) {
	if r.ending != nil {
		r.ending(r)
	}
	r.mu.Lock()
	r.ended.Add(r.Ticket.ID, struct{}{})
	r.mu.Unlock()
	r.receiving.Wait()
	spared, left := map[*engine.Piece]bool{nil: true, keep: true}, r.inherited
	for _, sl := range r.slots {
		if !spared[sl.piece] && sl.from != r.name() && sl.piece.Data.Size() >= leastParcel {
			spared[sl.piece], left = true, append(left, remnant{sl.piece.Data, sl.provenance})
		}
	}
	for _, sl := range r.slots {
		if !spared[sl.piece] {
			sl.piece.Data.Close()
		}
	}
	if again && !r.cramped.Load() {
		r.remnants.leave(r.attemptID(r.Ticket.ID), left)
	} else {
		discard(left)
	}
	for _, shard := range r.shards {
		shard.close()
	}
	r.mu.Lock()
	delete(r.runs, r.Ticket.ID)
	r.mu.Unlock()
	close(r.closed)
}

// work runs the fragments side by side. It returns when all their outputs are
// delivered, or else when the run's context is done.
func (r *run) work() {
	if r.Hash != 0 && r.Hash != r.engine.Hash {
		r.report(report{OtherHash: true, Failure: fault.New(fault.Failed, "node %s has another version of DuckDB", r.name())}, exchange.Provenance{})
		<-r.ctx.Done()
		return
	}
	for _, f := range r.fragments {
		r.working.Go(func() {
			var from lineage
			if err := r.fragment(f, &from); err != nil {
				r.fail(err, from.provenance)
			}
		})
	}
	r.working.Go(r.inherit)
	r.working.Wait()
}

// made reports whether all that remains is to deliver the outputs.
func (r *run) made() bool {
	for _, sl := range r.slots {
		if !sl.whole() {
			return false
		}
	}
	return true
}

// awaited names the other sites whose pieces are not all in.
func (r *run) awaited() (sites []string) {
	for _, sl := range r.slots {
		if !sl.whole() && sl.from != r.name() && !slices.Contains(sites, sl.from) {
			sites = append(sites, sl.from)
		}
	}
	return sites
}

// fail reports an error whose text may derive from data with the provenance. It then
// waits for the coordinator to end the run, since others take a stream that
// closes for a broken link, and the true cause must arrive first.
func (r *run) fail(err error, provenance exchange.Provenance) {
	if r.ctx.Err() != nil {
		return
	}
	rep := report{Failure: new(*fault.From(err))}
	broken, isBroken := errors.AsType[*brokenLink](err)
	stale, isOutdated := errors.AsType[*outdated](err)
	switch {
	case isBroken:
		rep.Failure.Kind, rep.Link, provenance = fault.Unreachable, &broken.route, exchange.Provenance{}
	case isOutdated:
		rep.Outdated = stale.table
	case errors.Is(err, engine.ErrCrowded):
		rep.Crowded = true
	case errors.Is(err, engine.ErrStale):
		rep.Failure.Cause = fmt.Sprintf("a table on node %s keeps changing while the query runs", r.name())
		rep.Changed, provenance = true, exchange.Provenance{}
	case rep.Failure.Kind == fault.Refused:
		// It names labels, which are public, and the coordinator may be the one refused.
		rep.Changed, provenance = true, exchange.Provenance{}
	default:
		cause := rep.Failure.Cause
		if rep.Busy = disk.Failed(err); rep.Busy {
			r.cramped.Store(true)
		}
		rep.Failure.Cause = fmt.Sprintf("on node %s: %s", r.name(), strings.ToValidUTF8(cause[:min(len(cause), maxErrorText)], ""))
	}
	r.report(rep, provenance)
	<-r.ctx.Done()
}
