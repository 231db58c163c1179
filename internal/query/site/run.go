package site

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/query/protocol"
)

// maxErrorText is the most bytes of an error that a site reports.
const maxErrorText = 4 << 10

// Run is a site's part in one attempt at a query.
type Run struct {
	ctx         context.Context
	node        string
	order       protocol.Order
	pass        exchange.Pass
	coordinator Coordinator
	began       time.Time

	engine *engine.Engine
	door   *exchange.Door
	runs   *registry
	ending func(protocol.Order, map[int]Output)

	fragments []protocol.Fragment
	slots     slots
	scans     *scanSet
	sender    *sender
	resumer   *resumer

	// working counts the fragments and the transfers from them, and receiving the
	// transfers into slots. The registry's lock orders the latter before the run's end.
	working, receiving sync.WaitGroup
	closed             chan struct{}
	// diskFailed says that there is no room to keep anything for another attempt.
	diskFailed atomic.Bool
}

func (r *Run) id() string { return r.order.Ticket.ID }

// Work runs the fragments side by side. It returns when all their outputs are
// delivered, or else when the run's context is done.
func (r *Run) Work() {
	if r.order.Hash != 0 && r.order.Hash != r.engine.Hash {
		failure := fault.New(fault.Failed, "node %s has another version of DuckDB", r.node)
		r.coordinator.Report(protocol.Report{OtherHash: true, Failure: failure}, exchange.Provenance{})
		<-r.ctx.Done()
		return
	}
	for _, f := range r.fragments {
		r.working.Go(func() {
			var out Output
			if err := r.runFragment(f, &out); err != nil {
				r.fail(err, out.Provenance)
			}
		})
	}
	r.working.Go(func() { r.resumer.takeOver(r.ctx) })
	r.working.Wait()
}

// Ready returns a channel that is closed once a fragment's output is whole.
func (r *Run) Ready(fragment int) <-chan struct{} { return r.slots[fragment].filled }

// Output returns a fragment's output, if it is whole.
func (r *Run) Output(fragment int) (out Output, whole bool) {
	if sl := r.slots[fragment]; sl.whole() {
		return sl.Output, true
	}
	return Output{}, false
}

// Awaited names the other sites whose pieces are not all in.
func (r *Run) Awaited() (sites []string) {
	for _, sl := range r.slots {
		if !sl.local && !sl.whole() {
			sites = ordered.Add(sites, sl.from)
		}
	}
	return sites
}

// Close frees all that the run holds but keep and, if another attempt may follow, what
// it was sent. Its context must be done, and Work must have returned.
func (r *Run) Close(keep *engine.Piece, mayRetry bool) {
	if r.ending != nil {
		r.ending(r.order, r.slots.received())
	}
	r.runs.end(r)
	r.receiving.Wait()
	r.resumer.close(r.slots.free(keep), mayRetry && !r.diskFailed.Load())
	r.scans.close()
	r.runs.remove(r)
	close(r.closed)
}

// fail reports an error whose text may derive from data. It then waits for the
// coordinator to end the run, since other sites take a stream that closes for a
// broken link, and the true cause must arrive first.
func (r *Run) fail(err error, provenance exchange.Provenance) {
	if r.ctx.Err() != nil {
		return
	}
	report, quotesData := failureReport(err, r.node)
	if !quotesData {
		provenance = exchange.Provenance{}
	}
	if report.Busy {
		r.diskFailed.Store(true)
	}
	r.coordinator.Report(report, provenance)
	<-r.ctx.Done()
}

// failureReport words a failure, and says what another plan could do about it.
func failureReport(err error, node string) (report protocol.Report, quotesData bool) {
	report.Failure = new(*fault.From(err))
	if broken, ok := errors.AsType[*brokenLink](err); ok {
		report.Failure.Kind, report.Link = fault.Unreachable, &broken.route
		return report, false
	}
	if outdated, ok := errors.AsType[*outdatedTable](err); ok {
		report.Outdated = outdated.table
		return report, true
	}
	switch {
	case errors.Is(err, engine.ErrCrowded):
		report.Crowded = true
		return report, true
	case errors.Is(err, engine.ErrStale):
		report.Failure.Cause = fmt.Sprintf("a table on node %s keeps changing while the query runs", node)
		report.Changed = true
		return report, false
	case report.Failure.Kind == fault.Refused:
		// It names labels, which are public, and the coordinator may be the one refused.
		report.Changed = true
		return report, false
	}
	cause := report.Failure.Cause
	report.Failure.Cause = fmt.Sprintf("on node %s: %s", node, strings.ToValidUTF8(cause[:min(len(cause), maxErrorText)], ""))
	report.Busy = disk.Failed(err)
	return report, true
}
