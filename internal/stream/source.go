package stream

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/cql"
)

const (
	// defaultBulk events are read before their window closes, too, so that its result is not kept waiting.
	defaultBulk = 1 << 16
	// readEvery keeps the counts of a query with long windows up to date.
	readEvery = time.Minute
	// retryAfter is the pause before what failed is tried again.
	retryAfter = 500 * time.Millisecond
	// partialAfter is how long a query that allows it waits for a source before it goes on without.
	partialAfter = 10 * time.Second
)

// position is how far a query has read one shard. It is stored.
type position struct {
	Shard
	// Log is 0 until the source has answered.
	Log uint64
	// Read is the first offset that is unread, and Marked the source's watermark there.
	Read, Marked int64
	// Passed says that results were given without waiting for it.
	Passed bool
}

// source is a shard, and what its node last said.
type source struct {
	position
	bulk int64
	// report covers the events from Read on. It is nil while the source is out of reach, and problem then says why.
	report   *ingest.Progress
	reported time.Time
	problem  string
	troubled time.Time
	// asking is the wait that is under way.
	asking *asking
}

type asking struct {
	ingest.Wait
	cancel context.CancelFunc
}

// answer ends a wait.
type answer struct {
	source     *source
	to         *asking
	progress   ingest.Progress
	provenance exchange.Provenance
	err        error
}

func (s *source) unread() bool { return s.report != nil && s.report.Next > s.Read }

func (s *source) isQuiet() bool {
	return s.report != nil && s.report.Quiet > 0 && s.report.Quiet >= s.report.Idle
}

// watermark returns the source's as it will be once its report's events are read.
func (s *source) watermark() cql.Watermark {
	if s.report == nil {
		return cql.Watermark{Mark: s.Marked}
	}
	w := cql.Watermark{Mark: s.report.Mark, Guess: s.report.Guess, Idle: s.report.Idle}
	if s.isQuiet() && !s.report.More && s.report.Stalled == "" {
		w.Quiet = s.report.Quiet + time.Since(s.reported)
	}
	return w
}

// wait returns what is worth hearing of next, for a query that wants its frontier to reach a time.
func (s *source) wait(want int64) ingest.Wait {
	w := ingest.Wait{Log: s.Log, From: s.Read, Most: s.bulk, Mark: math.MaxInt64}
	if s.report == nil {
		return w
	}
	w.Quiet, w.Stalled = s.isQuiet(), s.report.Stalled != ""
	switch {
	case !s.unread():
		w.Next = s.Read + 1
	case s.isFull():
		w.Next = math.MaxInt64
		return w
	default:
		w.Next = s.Read + s.bulk
	}
	if s.report.Mark < want && want < cql.Never {
		w.Mark = want
	}
	return w
}

// isFull reports whether the source has a step's worth of events.
func (s *source) isFull() bool {
	return s.unread() && (s.report.More || s.report.Next-s.Read >= s.bulk)
}

// isRipe reports whether its events are worth reading though no result is due.
func (s *source) isRipe() bool {
	return s.isFull() || s.unread() && (s.isQuiet() || time.Since(s.reported) > readEvery)
}

func (s *source) stopAsking() {
	if s.asking != nil {
		s.asking.cancel()
		s.asking = nil
	}
}

// ask starts a wait, unless it is under way.
func (r *runner) ask(ctx context.Context, s *source, wait ingest.Wait) {
	if s.asking != nil && s.asking.Wait == wait {
		return
	}
	s.stopAsking()
	ctx, cancel := context.WithCancel(ctx)
	a, shard, pause := &asking{wait, cancel}, s.Shard, time.Duration(0)
	if s.asking = a; s.report == nil && s.problem != "" {
		pause = retryAfter
	}
	r.asks.Go(func() {
		defer cancel()
		if !sleep(ctx, pause) {
			return
		}
		if wait.Age = -1; !r.FromStart {
			wait.Age = max(time.Since(r.Created), 0)
		}
		got := answer{source: s, to: a}
		got.progress, got.provenance, got.err = r.await(ctx, shard, wait, r.bearer)
		select {
		case r.answers <- got:
		case <-ctx.Done():
		}
	})
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// hear takes an answer. Only a refusal is an error.
func (r *runner) hear(a answer) error {
	s, p := a.source, a.progress
	if a.to != s.asking {
		return nil
	}
	if s.asking = nil; a.err != nil {
		if fault.From(a.err).Kind == fault.Refused {
			return a.err
		}
		s.report = nil
		r.trouble(s, fault.From(a.err).Cause)
		return nil
	}
	switch {
	case s.Log != 0 && p.Log != s.Log:
		r.sink.warn(fmt.Sprintf("node %s has a new log of stream %s, so what was unread of the old one is lost", s.Node, s.Stream))
	case s.Log != 0 && p.From > s.Read:
		r.Lost += p.From - s.Read
		r.sink.warn(fmt.Sprintf("node %s dropped %d events of stream %s before they were read; raise its retain or retain_size", s.Node, p.From-s.Read, s.Stream))
	case s.Log == 0:
		r.urgent = true
	}
	p.Mark, p.Guess = min(max(p.Mark, cql.Dawn), cql.Never-1), min(max(p.Guess, cql.Dawn), cql.Never-1)
	if s.Log, s.Read, s.report, s.reported = p.Log, p.From, &p, time.Now(); !s.unread() {
		s.Marked = p.Mark
	}
	if r.Provenance = r.Provenance.Join(a.provenance); p.Stalled != "" {
		p.Stalled = fmt.Sprintf("on node %s, %s", s.Node, p.Stalled)
	}
	r.trouble(s, p.Stalled)
	return nil
}

// trouble tells when a source starts and stops holding the results up.
func (r *runner) trouble(s *source, problem string) {
	switch {
	case problem == s.problem:
	case problem == "":
		r.sink.warn(fmt.Sprintf("stream %s on node %s is back", s.Stream, s.Node))
	case r.AllowPartial:
		r.sink.warn(fmt.Sprintf("the results are partial: %s, so after %v they go on without its events of stream %s", problem, partialAfter, s.Stream))
	default:
		r.sink.warn(fmt.Sprintf("the results wait for stream %s: %s; --allow-partial would go on without it", s.Stream, problem))
	}
	if s.problem == "" {
		s.troubled = time.Now()
	}
	s.problem = problem
}

// follow makes the sources those of a compiled query. One that is gone was revoked, or dropped its stream.
func (r *runner) follow(shards []Shard) {
	r.sources = slices.DeleteFunc(r.sources, func(s *source) bool {
		gone := !slices.Contains(shards, s.Shard)
		if gone {
			s.stopAsking()
			r.sink.warn(fmt.Sprintf("node %s no longer has stream %s", s.Node, s.Stream))
		}
		return gone
	})
	for _, shard := range shards {
		if !slices.ContainsFunc(r.sources, func(s *source) bool { return s.Shard == shard }) {
			r.sources = append(r.sources, &source{position: position{Shard: shard, Marked: cql.Dawn}, bulk: r.bulk})
		}
	}
}

// poll has some sources answer at once, and waits until they have or are found unreachable.
func (r *runner) poll(ctx context.Context, which func(*source) bool) error {
	asked := slices.DeleteFunc(slices.Clone(r.sources), func(s *source) bool { return !which(s) })
	for _, s := range asked {
		s.stopAsking()
		r.ask(ctx, s, ingest.Wait{Log: s.Log, From: s.Read, Most: s.bulk})
	}
	for slices.ContainsFunc(asked, func(s *source) bool { return s.asking != nil }) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case a := <-r.answers:
			if err := r.hear(a); err != nil {
				return err
			}
		}
	}
	return nil
}
