package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/joinplan"
)

const (
	// maxAttempts bounds the plans made for one query.
	maxAttempts = 8
	// Only the first briskAttempts give a site up early, which leaves the rest for real failures.
	briskAttempts = 3
	// refreshTimeout bounds the wait for fresh adverts before a query is given up.
	refreshTimeout = 3 * time.Second
)

// statement is a request, and what its failed attempts have shown.
type statement struct {
	Request
	// guest is the requester, unless that is this node.
	guest *guest
	// pass is that of the latest run.
	pass exchange.Pass
	// quotable is the provenance of all that an error may quote, from any run.
	quotable exchange.Provenance
	// as is set if the plan is only to be shown, for another member.
	as  *supposition
	off switches
	// step is set for a statement of a continuous query.
	step Step
	// witness asks for the versions of the shards that are read.
	witness bool
	// fetchAgain says that an advert which is known to be old is worth one more wait.
	fetchAgain bool
	// lost holds the sites that stopped answering, and cut the links that failed.
	lost map[string]error
	cut  map[route]bool
	// forgiven holds the sites that failed once and were asked again.
	forgiven []string
	// alone holds the sites at which it ran out of memory beside other queries.
	alone []string
	// adjust, if set, changes what the planner is told of the cluster. No answer may depend on it.
	adjust func(*joinplan.Problem)
}

// setback is a failure after which another plan may succeed. With no other field
// set, it is one that fresher adverts may cure.
type setback struct {
	// err is what to tell the user if none does.
	err error
	// lost is a site that stopped answering, changed one that is not as its
	// advert said, and wanted one that is thought to be down.
	lost, changed, wanted string
	// broke says that the lost site's stream ended, which it also does when the mesh finds another way.
	broke bool
	// doubted is a site that fell silent for a moment, and crowded one that ran out of memory beside other queries.
	doubted, crowded string
	// cut is a direct link that failed.
	cut route
	// without is what the next plan must not use.
	without switches
}

func (s *setback) Error() string { return fmt.Sprint(s.err) }

// forgive reports whether a lost site is worth one more try, as it has restarted or is reached another way.
func (st *statement) forgive(b *setback, then, now discovery.Snapshot) bool {
	was, _ := then.Node(b.lost)
	is, _ := now.Node(b.lost)
	if !is.Alive || !b.broke && is.Relay == was.Relay || slices.Contains(st.forgiven, b.lost) {
		return false
	}
	st.forgiven = append(st.forgiven, b.lost)
	return true
}

// attempt plans a query and, if asked, runs it. It goes round again for as long
// as a failure teaches it something.
func (s *Service) attempt(ctx context.Context, st *statement, run bool) (*plan, *outcome, error) {
	off, err := switchedOff(st.Without)
	if err != nil {
		return nil, nil, err
	}
	ctx, done, err := s.begin(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer done()
	// A continuous query takes one step at a time, and must not fall behind a burst of others.
	if st.step.SQL == "" {
		st.Tracker.enter(Queued)
		if err := s.queue.enter(ctx, s.name()); err != nil {
			return nil, nil, err
		}
		defer s.queue.leave()
	}
	st.off, st.lost, st.cut = st.off.and(off), map[string]error{}, map[route]bool{}
	st.fetchAgain = true
	st.Tracker.enter(Planning)
	s.refresh(ctx, func(n discovery.Node) bool { return n.Alive && n.Stale })
	var earlier string
	for attempt, refreshed := 1, false; ; attempt++ {
		var out *outcome
		p, err := s.plan(ctx, st)
		if err == nil && run {
			p.brisk, p.alone, p.pass = attempt <= briskAttempts, st.alone, s.nextPass(st)
			p.tracker, st.pass = st.Tracker, p.pass
			p.earlier, earlier = earlier, p.pass.Ticket().ID
			if out, err = s.executeAndCompare(ctx, p); err == nil {
				s.learn(p, out)
				s.proveLater(p)
			}
			st.quotable = st.quotable.Join(p.failures.noted())
			if err == nil && st.Parquet {
				st.quotable = st.quotable.Join(out.provenance) // a value that does not fit would be quoted
				err = s.export(ctx, p, out)
			}
		}
		if err == nil {
			return p, out, nil
		}
		if ctx.Err() != nil {
			return p, nil, context.Cause(ctx)
		}
		setback, ok := errors.AsType[*setback](err)
		if !ok {
			return p, nil, err
		}
		st.Tracker.enter(Planning)
		switch {
		case attempt == maxAttempts:
			return p, nil, s.detailed(st, setback.err)
		case setback.without != switches{}:
			st.off = st.off.and(setback.without)
		case setback.lost != "" && st.forgive(setback, p.snap, s.cluster.Snapshot()):
		case setback.lost != "":
			st.lost[setback.lost] = setback.err
		case setback.doubted != "":
			s.doubts.add(setback.doubted)
		case setback.crowded != "":
			st.alone = append(st.alone, setback.crowded)
		case setback.cut != route{}:
			st.cut[setback.cut], st.off.detours = true, true
		case setback.changed != "":
			s.refresh(ctx, func(n discovery.Node) bool { return n.Member.Name == setback.changed })
		case refreshed:
			return p, nil, s.detailed(st, setback.err)
		default:
			// The change that would let this query run may be only a moment old.
			refreshed = true
			s.refresh(ctx, func(n discovery.Node) bool {
				return st.lost[n.Member.Name] == nil && (n.Alive || n.Member.Name == setback.wanted)
			})
		}
	}
}

func (s *Service) refresh(ctx context.Context, which func(discovery.Node) bool) {
	var names []string
	for _, n := range s.cluster.Snapshot().Nodes {
		if which(n) {
			names = append(names, n.Member.Name)
		}
	}
	if len(names) > 0 {
		ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		_ = s.cluster.Refresh(ctx, names...) // planning reports a node that is needed and still missing
	}
}
