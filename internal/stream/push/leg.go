package push

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
)

const (
	// itemSize is about the bytes of an item beside its rows.
	itemSize = 384
	// A source that sends more while maxHeld of a shard's rows are untaken has ignored its credit.
	maxHeld = 4 * maxRows
)

// leg is the life of one tap, as its home sees it. It serves one shard, or several that its source merges.
// Its subscription's lock is held for each method but receive and lose.
type leg struct {
	sub    *Subscription
	shards []*shard
	form   form
	link   *link
	id     uint64
}

// form is the feed that a leg's source runs.
type form struct {
	feed   *plan.Feed
	digest digest
}

func (f *form) types() []vector.Type {
	if f.digest.bare {
		return scan.BareTypes(f.feed.Columns)
	}
	return f.feed.Types()
}

func (g *leg) isOpen() bool   { return g.shards[0].leg == g }
func (g *leg) isMerged() bool { return len(g.shards) > 1 }

func (g *leg) close() {
	for _, sh := range g.shards {
		sh.leg = nil
	}
	g.link.detach(g)
}

// lose says that its tap has ended with its link's stream. The problem is "" if the source may well be in reach.
func (g *leg) lose(problem string) {
	g.sub.change(func() {
		if g.isOpen() {
			g.interrupt(problem, true)
		}
	})
}

// receive takes a report. It returns an error for one that no honest source sends.
func (g *leg) receive(r *report, provenance exchange.Provenance) (err error) {
	g.sub.change(func() {
		switch {
		case !g.isOpen():
		case r.Err != nil && g.isMerged():
			g.interrupt(r.Err.Cause, true)
		case r.Err != nil:
			g.sub.fail(r.Err, provenance)
		case r.Problem != "" || r.Reopen:
			g.shards[0].isRetry = g.shards[0].isRetry || r.Reopen
			g.interrupt(r.Problem, r.Reopen)
		case !g.isSound(r):
			err = errMalformed
		default:
			g.accept(r, provenance)
		}
	})
	return err
}

// interrupt tells the reader that its shards cannot be read for now, and gives them other legs if this one has ended.
func (g *leg) interrupt(problem string, hasEnded bool) {
	s := g.sub
	if g.isMerged() && problem != "" {
		// Each source may yet be in reach by itself.
		s.stopMerging()
		problem, hasEnded = "", true
	}
	for _, sh := range g.shards {
		if problem != "" && (problem != sh.Problem || s.isOnce()) || sh.Quiet > 0 {
			sh.Quiet, sh.Reported = 0, time.Now()
			if problem != "" {
				sh.Problem = problem
			}
			it := &item{Update: Update{isCutOff: problem != ""}, shards: []*shard{sh}}
			sh.addTo(&it.Update)
			s.inbox.put(it)
		}
		sh.isDone = s.isOnce() && problem != ""
	}
	if hasEnded || g.shards[0].isDone {
		g.close()
		s.connect()
	}
}

func (g *leg) shardOf(node string) *shard {
	if i := slices.IndexFunc(g.shards, func(sh *shard) bool { return sh.Node == node }); i >= 0 {
		return g.shards[i]
	}
	return nil
}

// isSound reports whether a report covers only the leg's shards, and moves none back unless it places it.
func (g *leg) isSound(r *report) bool {
	for i, p := range r.Progress {
		sh := g.shardOf(p.Node)
		switch {
		case sh == nil, slices.ContainsFunc(r.Progress[:i], func(o Progress) bool { return o.Node == p.Node }):
			return false
		case p.Log == 0, min(p.Next, p.Fresh, p.First) < 0, min(p.Quiet, p.Idle, p.Behind) < 0, sh.held > maxHeld:
			return false
		case !r.Whole && (p.Log != sh.Log || p.Next < sh.Next && !r.Idle):
			return false
		}
	}
	isCredited := r.Charged || len(r.Progress) == 1
	return len(r.Progress) > 0 && isCredited && (!r.Done || g.sub.isOnce()) && all(r.NewLog, func(node string) bool { return g.shardOf(node) != nil })
}

// accept turns a sound report into an update.
func (g *leg) accept(r *report, provenance exchange.Provenance) {
	s := g.sub
	it := &item{leg: g, isCharged: r.Charged, describe: r.describe, Update: Update{
		Rows: r.rows, Events: r.Events, Late: r.Late, Lost: r.Lost, Failed: r.Failed, Failure: r.Failure, NewLog: r.NewLog, Revisable: r.Revisable,
	}}
	for _, p := range r.Progress {
		sh := g.shardOf(p.Node)
		p.Mark, p.Guess, p.Begins = scan.Clamp(p.Mark), scan.Clamp(p.Guess), scan.Clamp(p.Begins)
		switch {
		case r.Idle:
			// It may have been overtaken on the way.
			if p.Next > sh.Next {
				s.advance(sh, p, provenance)
			}
			return
		case r.Whole:
			sh.Progress, sh.provenance, sh.isRetry = p, provenance, false
		default:
			s.advance(sh, p, provenance)
		}
		sh.addTo(&it.Update)
		sh.isDone, it.shards = r.Done, append(it.shards, sh)
	}
	if r.Charged {
		it.size = itemSize + r.rows.Size()
	}
	s.inbox.put(it)
	if r.Done {
		g.close()
	}
}
