package push

import (
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/push/scan"
)

// This file is what a session passes on from its scans.

// guardOf returns that of some taps with one feed, or nil if all have ended.
func (s *session) guardOf(ids []uint64) *guard {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if t := s.served[id]; t != nil {
			return t.guard
		}
	}
	return nil
}

// forward sends a scan's report on.
func (s *session) forward(from scan.Report) {
	if from.Unreadable != nil {
		s.end(&report{Taps: from.Taps, Problem: fault.From(from.Unreadable).Cause, Reopen: true})
		return
	}
	r := &report{
		Taps: from.Taps, Progress: []Progress{from.Progress}, Whole: from.Placed, Charged: from.Rows.Rows > 0,
		Late: from.Late, Lost: from.Lost, Failed: from.Failed, Revisable: from.Revisable, Done: from.Done,
		rows: from.Rows, describe: from.Failure, guard: s.guardOf(from.Taps),
	}
	if from.NewLog {
		r.NewLog = []string{s.hub.name}
	}
	switch {
	case r.guard == nil:
	case from.Err != nil:
		// It may quote an event.
		s.end(&report{Taps: r.Taps, Err: fault.From(from.Err), guard: r.guard})
	case r.Done:
		s.end(r)
	default:
		s.emit(r)
	}
}

// idle returns the progress of a tap that has been sent all that its feed gives up to there.
func (s *session) idle(id uint64) (Progress, exchange.Provenance, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.served[id]; t != nil {
		if tap, ok := t.reader.(*scan.Tap); ok {
			p, isIdle := tap.Idle()
			provenance, isAdmitted := s.guards.admits(t.guard)
			return p, provenance, isIdle && isAdmitted
		}
	}
	return Progress{}, exchange.Provenance{}, false
}

// reportIdle tells the home how far the taps have got that have had nothing to report.
func (s *session) reportIdle() {
	type key struct {
		*guard
		Progress
	}
	taps := map[key][]uint64{}
	s.mu.Lock()
	for id, t := range s.served {
		switch r := t.reader.(type) {
		case *merger:
			r.reportIdle()
		case *scan.Tap:
			if p, ok := r.Idle(); ok && p.Next != t.idleAt {
				k := key{t.guard, p}
				taps[k], t.idleAt = append(taps[k], id), p.Next
			}
		}
	}
	s.mu.Unlock()
	for k, ids := range taps {
		s.emit(&report{Taps: ids, Progress: []Progress{k.Progress}, Idle: true, guard: k.guard})
	}
}
