package query

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/fault"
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
	// report tells the coordinator something that derives from data with the mark.
	report func(report, exchange.Mark)
	// heard is told of each site from which bytes arrive.
	heard func(site string)
	// result, at the coordinator, is the fragment whose output is the answer. Elsewhere it is -1.
	result int

	slots map[int]*slot
	// receiving counts the transfers into slots. Service.mu orders them before the run's end.
	receiving sync.WaitGroup
}

// slot is where a piece is awaited.
type slot struct {
	from string
	// claimed is set, under Service.mu, by the transfer that fills the slot.
	claimed bool
	filled  chan struct{}
	piece   *engine.Piece
	mark    exchange.Mark
}

func (sl *slot) fill(piece *engine.Piece, mark exchange.Mark) {
	sl.piece, sl.mark = piece, mark
	close(sl.filled)
}

// open checks an order and enters its run, so that pieces can find it.
func (r *run) open() error {
	r.began, r.slots = time.Now(), map[int]*slot{}
	malformed := len(r.Fragments) > maxFragments
	for _, f := range r.Fragments {
		malformed = malformed || r.slots[f.ID] != nil || len(f.Pieces)+len(f.Scans)+len(f.To) > maxFragments
		for _, in := range f.Pieces {
			// An input from this site comes from an earlier fragment, so none can wait on itself.
			if r.slots[in.Fragment] == nil && in.From != r.name() {
				r.slots[in.Fragment] = &slot{from: in.From, filled: make(chan struct{})}
			}
			malformed = malformed || r.slots[in.Fragment] == nil || in.Fragment == f.ID
		}
		r.slots[f.ID] = &slot{from: r.name(), claimed: true, filled: make(chan struct{})}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case malformed || r.runs[r.Ticket.ID] != nil:
		return fault.New(fault.Failed, "node %s was sent a malformed plan", r.name())
	case len(r.runs) >= maxRuns:
		return fault.New(fault.Failed, "node %s is already running %d queries", r.name(), maxRuns).Fix("Try again when some have finished.")
	}
	r.runs[r.Ticket.ID] = r
	close(r.started)
	r.started = make(chan struct{})
	return nil
}

// close frees the run's pieces. Its context must be done, and work must have returned.
func (r *run) close() {
	r.mu.Lock()
	delete(r.runs, r.Ticket.ID)
	r.mu.Unlock()
	r.receiving.Wait()
	for _, sl := range r.slots {
		if sl.piece != nil {
			sl.piece.Data.Close()
		}
	}
}

// work runs the fragments side by side, and reports whether all succeeded.
func (r *run) work() bool {
	var wg sync.WaitGroup
	failures := make([]error, len(r.Fragments))
	for i, f := range r.Fragments {
		wg.Go(func() {
			var mark exchange.Mark
			if failures[i] = r.fragment(f, &mark); failures[i] != nil {
				r.fail(failures[i], mark)
			}
		})
	}
	wg.Wait()
	return errors.Join(failures...) == nil
}

// fail reports an error whose text may derive from data with the mark.
func (r *run) fail(err error, mark exchange.Mark) {
	if r.ctx.Err() != nil {
		return
	}
	rep := report{Failure: new(*fault.From(err))}
	broken, isBroken := errors.AsType[*brokenLink](err)
	switch {
	case isBroken:
		rep.Failure.Kind, rep.Link, mark = fault.Unreachable, [2]string{broken.from, broken.to}, exchange.Mark{}
	case errors.Is(err, engine.ErrStale):
		rep.Failure.Cause = fmt.Sprintf("a table on node %s keeps changing while the query is planned", r.name())
		rep.Changed, mark = true, exchange.Mark{}
	case rep.Failure.Kind == fault.Refused:
		// It names labels, which are public, and the coordinator may be the one refused.
		rep.Changed, mark = true, exchange.Mark{}
	default:
		cause := rep.Failure.Cause
		rep.Failure.Cause = fmt.Sprintf("on node %s: %s", r.name(), strings.ToValidUTF8(cause[:min(len(cause), maxErrorText)], ""))
	}
	r.report(rep, mark)
}

// fragment runs one fragment and delivers its output. It keeps in mark that of
// everything that it has read.
func (r *run) fragment(f fragment, mark *exchange.Mark) error {
	job := engine.Fragment{SQL: f.SQL, Clock: r.Clock, AsText: f.ID == r.result}
	for _, in := range f.Scans {
		scan, err := r.engine.Scan(r.ctx, in.Table, in.Schema)
		if err != nil {
			return err
		}
		defer scan.Close()
		input, err := scan.Input(in.Name, in.Columns)
		if err != nil {
			return err
		}
		_, v := r.look(r.ctx)
		job.Inputs = append(job.Inputs, input)
		*mark = mark.Join(exchange.Mark{Label: v.strictest(catalog.Copy{Node: r.name(), Shard: scan.Shard}), Tables: []string{scan.Table}})
	}
	for _, in := range f.Pieces {
		sl := r.slots[in.Fragment]
		select {
		case <-sl.filled:
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
		job.Inputs, *mark = append(job.Inputs, sl.piece.Input(in.Name)), mark.Join(sl.mark)
	}
	// The coordinator learns whether and when the fragment fails, which is data too.
	if err := r.door.Permit(r.pass, r.coordinator, *mark); err != nil {
		return err
	}
	started := time.Since(r.began)
	piece, err := r.engine.Run(r.ctx, job)
	if err != nil {
		return err
	}
	if r.Analyze {
		r.report(report{Measured: &Measurement{f.ID, piece.Rows, piece.Data.Size(), started, time.Since(r.began)}}, *mark)
	}
	r.slots[f.ID].fill(piece, *mark)

	var wg sync.WaitGroup
	failures := make([]error, len(f.To))
	for i, to := range f.To {
		wg.Go(func() { failures[i] = r.send(to, f.ID, piece, *mark) })
	}
	wg.Wait()
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}
