package query

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/sqlsplit"
	"github.com/edged/edged/privacy"
)

// guest is a requester other than this node, for the length of one query.
type guest struct {
	member privacy.Member
	// passes has one for each attempt, since sites tell runs apart by their tickets.
	passes []exchange.Pass
	used   int

	mu sync.Mutex
	// failures is the mark of all that sites have said of failures.
	failures exchange.Mark
}

// requester returns the member on whose behalf a statement runs.
func (s *Service) requester(st *statement) privacy.Member {
	if st.guest != nil {
		return st.guest.member
	}
	return s.mesh.Self()
}

// nextPass returns the pass for an attempt.
func (s *Service) nextPass(g *guest) exchange.Pass {
	if g == nil {
		return s.door.Issue()
	}
	g.used++
	return g.pass()
}

// pass returns that of the latest attempt, under which the reply is audited.
func (g *guest) pass() exchange.Pass { return g.passes[max(g.used-1, 0)] }

func (g *guest) noteFailure(mark exchange.Mark) {
	if g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.failures = g.failures.Join(mark)
	}
}

// factsOf is the part of a node's facts that one requester's queries have taught
// it. Facts are data, and show in the estimates of any plan that draws on them.
type factsOf struct {
	*Service
	requester string
}

// No member's name has a colon.
func (f factsOf) key(signature string) string { return f.requester + ":" + signature }

// Get implements [sqlsplit.Facts].
func (f factsOf) Get(signature string) (sqlsplit.Fact, bool) { return f.facts.Get(f.key(signature)) }

// visibleTo drops the proofs that read a shard which m may not. A plan shows which proofs hold.
func (p proven) visibleTo(m privacy.Member, tables catalog.Catalog) proven {
	for _, pair := range p.pairs {
		for _, key := range pair {
			if !markOf(tables.Table(key.Table)).Label.Admits(m) {
				p = p.without(key.Table)
			}
		}
	}
	return p
}

// markOf returns the mark of what is derived from all of a table.
func markOf(t *catalog.Table) exchange.Mark {
	mark := exchange.Mark{Tables: []string{t.Name}}
	for _, part := range t.Parts {
		for _, cp := range part.Copies {
			mark.Label = mark.Label.Join(part.Label(cp.Node))
		}
	}
	return mark
}

// mark returns that of the plan itself, whose estimates and proofs derive from data.
func (p *plan) mark() exchange.Mark {
	mark := exchange.Mark{Label: p.label}
	for _, read := range p.reads {
		mark = mark.Join(exchange.Mark{Tables: []string{read.Table.Name}})
	}
	for pair, held := range p.asked {
		if held {
			mark = mark.Join(markOf(p.view.tables.Table(pair[0].Table))).Join(markOf(p.view.tables.Table(pair[1].Table)))
		}
	}
	return mark
}

// unfit says that this node may not coordinate a query that its requester may ask.
type unfit struct {
	refusal *fault.Error
	// able lists the nodes that may.
	able []string
}

func (u *unfit) Error() string { return u.refusal.Error() }
func (u *unfit) Unwrap() error { return u.refusal }

// unfitness returns nil if every shard has a copy that both members may read.
func unfitness(reads []sqlsplit.Read, requester, coordinator privacy.Member, snap discovery.Snapshot) error {
	forbidden := func(m privacy.Member) int {
		return slices.IndexFunc(reads, func(read sqlsplit.Read) bool { return !mayRead(read, requester, m) })
	}
	i := forbidden(coordinator)
	if i < 0 {
		return nil
	}
	u := &unfit{}
	for _, n := range snap.Nodes {
		if n.Offer.SQL && forbidden(n.Member) < 0 {
			u.able = append(u.able, n.Member.Name)
		}
	}
	var causes, changes []string
	for _, cp := range reads[i].Part.Copies {
		if why := cp.Label.Shortfall(coordinator); why != "" {
			causes = append(causes, fmt.Sprintf("table %s on node %s is labelled %v, and %s %s", cp.Table, cp.Node, cp.Label, coordinator.Name, why))
			changes = append(changes, change(cp, coordinator))
		}
	}
	u.refusal = fault.New(fault.Refused, "refused: no node that runs SQL may see all that the query reads: %s", strings.Join(causes, "; ")).
		Fix("To permit it, %s.", strings.Join(changes, ", and "))
	if len(u.able) == 0 {
		return &setback{err: u}
	}
	return u
}
