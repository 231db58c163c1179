package query

import (
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// guest is a requester other than this node, for the length of one query.
type guest struct {
	name string
	// passes has one for each attempt, since sites tell runs apart by their tickets.
	passes []exchange.Pass
	used   int
}

// parties returns the member on whose behalf a statement runs, as it is now, and its coordinator.
func (s *Service) parties(st *statement) (requester, coordinator privacy.Member) {
	switch self := s.mesh.Self(); {
	case st.as != nil:
		return st.as.requester, st.as.coordinator
	case st.guest != nil:
		if m, ok := s.mesh.Member(st.guest.name); ok {
			return st.Bearer.Limit(m), self
		}
		return privacy.Member{Name: st.guest.name}, self // the door will give it nothing
	default:
		return st.Bearer.Limit(self), self
	}
}

// certificateOf returns a guest's, or nil if there is none.
func (s *Service) certificateOf(g *guest) []byte {
	if g == nil {
		return nil
	}
	cert, _ := s.mesh.Roster().Certificate(g.name)
	return cert.Bytes()
}

// viewers returns those who will be shown what a statement is bound to.
func (s *Service) viewers(st *statement) []privacy.Member {
	requester, coordinator := s.parties(st)
	if st.as != nil {
		return []privacy.Member{requester, coordinator, st.as.asker}
	}
	return []privacy.Member{requester}
}

// standing names a member and its clearance, so that what it was once shown is not kept for it when that changes.
func standing(m privacy.Member) string { return fmt.Sprint(m) }

// nextPass returns the pass for an attempt.
func (s *Service) nextPass(st *statement) exchange.Pass {
	g := st.guest
	if g == nil {
		return s.door.IssueFor(st.Bearer)
	}
	g.used++
	return g.pass()
}

// pass returns that of the latest attempt, under which the reply is audited.
func (g *guest) pass() exchange.Pass { return g.passes[max(g.used-1, 0)] }

// unsigned says that a query reads tables which its tickets do not name, so that their owners would refuse.
type unsigned struct{ tables []string }

func (u *unsigned) Error() string {
	return "the query was not signed for table " + strings.Join(u.tables, " or ")
}

// signedFor returns an error unless a guest's tickets name the tables of all the reads. There may be no guest.
func (g *guest) signedFor(reads []access) error {
	var tables []string
	for _, a := range reads {
		if g != nil && !g.pass().Ticket().Names(a.Table.Name) {
			tables = united(tables, []string{a.Table.Name})
		}
	}
	if tables != nil {
		return &unsigned{tables}
	}
	return nil
}

// failures holds the provenance of all that sites have said of a run's failures.
type failures struct {
	mu         sync.Mutex
	provenance exchange.Provenance
}

func (f *failures) note(provenance exchange.Provenance) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.provenance = f.provenance.Join(provenance)
}

func (f *failures) noted() exchange.Provenance {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.provenance
}

// LabelledError is a bearer's error, whose words may quote data.
type LabelledError struct {
	error
	Pass       exchange.Pass
	Provenance exchange.Provenance
}

func (m LabelledError) Unwrap() error { return m.error }

// withProvenance gives a bearer's error the provenance of what it may quote.
func (s *Service) withProvenance(st *statement, err error) error {
	if err == nil || st.Bearer.IsOwner() {
		return err
	}
	return LabelledError{err, s.lastPass(st), st.quotable}
}

// lastPass returns that of the latest run, or a new one if nothing has run.
func (s *Service) lastPass(st *statement) exchange.Pass {
	if st.pass.Ticket().ID == "" {
		return s.nextPass(st)
	}
	return st.pass
}

// factsOf is the part of a node's facts that one requester's queries have taught
// it. Facts are data, and show in the estimates of any plan that draws on them.
type factsOf struct {
	*Service
	requester string
}

func (f factsOf) key(signature string) string { return f.requester + ":" + signature }

// Get implements [sqlsplit.Facts].
func (f factsOf) Get(signature string) (sqlsplit.Fact, bool) { return f.facts.Get(f.key(signature)) }

// visibleTo drops the proofs that read a column which m may not. A plan shows which proofs hold.
func (p proven) visibleTo(m privacy.Member, tables catalog.Catalog) proven {
	for _, pair := range p.pairs {
		for _, key := range pair {
			if !provenanceOf(tables, key).Label.Admits(m) {
				p = p.without(key.Table)
			}
		}
	}
	return p
}

// provenanceOf returns the provenance of what is derived from all of a column.
func provenanceOf(tables catalog.Catalog, key sqlsplit.Key) exchange.Provenance {
	t := tables.Table(key.Table)
	provenance := exchange.Provenance{Tables: []string{t.Name}}
	for _, part := range t.Parts {
		for _, cp := range part.Copies {
			provenance.Label = provenance.Label.Join(part.Policy(cp.Node).Of(key.Column))
		}
	}
	return provenance
}

// provenance returns that of the plan itself, whose estimates and proofs derive from data.
func (p *plan) provenance() exchange.Provenance {
	provenance := exchange.Provenance{Label: p.label}
	for _, read := range p.reads {
		provenance = provenance.Join(exchange.Provenance{Tables: []string{read.Table.Name}})
	}
	for pair, held := range p.asked {
		if held {
			provenance = provenance.Join(provenanceOf(p.view.tables, pair[0])).Join(provenanceOf(p.view.tables, pair[1]))
		}
	}
	return provenance
}

// provenanceWith returns that of the plan, and of what was measured if it has run.
func (p *plan) provenanceWith(out *outcome) exchange.Provenance {
	if out == nil {
		return p.provenance()
	}
	return p.provenance().Join(out.provenance)
}

// revised returns the new label of each of the plan's reads whose owner has since changed it.
func (s *Service) revised(p *plan) (label privacy.Label) {
	_, known := s.inventory.Known()
	if known == p.view.known {
		return label
	}
	for _, read := range p.reads {
		for _, cp := range read.Part.Copies {
			old, _ := p.view.known.Copy(cp.Node, cp.Table)
			now := catalog.Closed
			if cp, ok := known.Copy(cp.Node, cp.Table); ok {
				now = read.under(cp.Policy)
			}
			if !reflect.DeepEqual(now, read.under(old.Policy)) {
				label = label.Join(now)
			}
		}
	}
	return label
}
