package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

const (
	// transferOverhead is the time to start a statement at each end of a transfer.
	transferOverhead = 3 * time.Millisecond
	// codecBytesPerRow turns a site's speed into the rate at which it encodes or decodes a piece.
	codecBytesPerRow = 1.5
)

// blindLink is every link, to a planner that does not know one from another.
var blindLink = discovery.Link{RTT: 20 * time.Millisecond, Rate: 20e6 / 8}

// plan is a query's fragments, and the cluster for which they were planned.
type plan struct {
	*search
	snap  discovery.Snapshot
	view  *view
	sites []joinplan.Site
	// guest is nil if this node is the requester.
	guest *guest
	facts factsOf
	reads []access
	// copies names the nodes that can serve each read.
	copies map[*sqlsplit.Read][]string
	// label is that of all that the query reads.
	label privacy.Label
	// asked holds the pairs on which the split turned, and versions the rows for which they hold.
	asked    map[sqlsplit.Pair]bool
	versions []version
	off      switches
	witness  bool
	step     Step

	zone     string
	columns  []catalog.Column
	warnings []string
	// doubted holds the nodes to do without where other copies allow.
	doubted []string
	// brisk says that a site with spare copies is given up at a short silence.
	brisk bool
	// alone names the sites at which each fragment is to have all the memory.
	alone []string
	// pass is set if the plan is run, and earlier is the ticket's ID of the last one that was.
	pass     exchange.Pass
	earlier  string
	tracker  *Tracker
	failures failures
	// parquet says that the answer is wanted as a piece, and not as text.
	parquet bool
	// partial says that a shard may be missing, and lacking names the owners of those that are.
	partial bool
	lacking []string
}

func (p *plan) site(f *sqlsplit.Fragment) string { return p.sites[f.Site].Member.Name }

func (s *Service) plan(ctx context.Context, st *statement) (*plan, error) {
	snap, v := s.look(ctx, s.viewers(st)...)
	requester, coordinator := s.parties(st)
	snap.Self, v = coordinator.Name, v.forStep(st.step, coordinator.Name)
	known := v.proofs.get().visibleTo(requester, v.tables)
	c, reads, err := s.compileFor(ctx, v, st, requester, known)
	if err != nil {
		return nil, s.unbound(ctx, err, st.SQL, st, v, snap)
	}
	reads = st.step.keeps(reads)
	if err := s.outseen(reads, st, snap); err != nil {
		return nil, err
	}
	p := &plan{step: st.step, zone: st.Zone, snap: snap, view: v, asked: c.Asked, off: st.off, witness: st.witness, columns: c.columns, parquet: st.Parquet || st.step.Feed}
	p.guest, p.facts, p.reads, p.doubted = st.guest, factsOf{s, standing(requester)}, reads, s.doubts.list()
	if slices.Contains(slices.Collect(maps.Values(c.Asked)), true) {
		p.versions = known.versions
	}
	if err := refusal(c.Query, p.reads, requester, st.Bearer, snap); err != nil {
		return nil, &setback{err: err}
	}
	if err := unfitness(p.reads, requester, coordinator, snap); err != nil {
		return nil, err
	}
	if err := st.guest.signedFor(reads); err != nil {
		return nil, err
	}
	placed, err := p.place(st, requester, coordinator)
	if err == nil && len(p.reads) > 0 {
		err = p.unknowns(v, st)
	}
	if err != nil {
		return nil, err
	}
	if p.lacksRestrictedTable() && st.off.split&sqlsplit.Blocks == 0 {
		return nil, &setback{without: rules["placement"], err: fault.New(fault.Unreachable, "a table has no shard in reach")}
	}
	p.chooseSites(placed, st)
	find := func(problem joinplan.Problem) (*search, error) { return c.search(problem, placed, p.facts, st.off) }
	if cuts := st.step.Cuts; len(cuts) > 0 && cuts[0].Node != snap.Self {
		p.search, err = searchFeed(p.describe(st), len(cuts), find)
	} else {
		p.search, err = find(p.describe(st))
	}
	if refused, ok := errors.AsType[*joinplan.Refusal](err); ok {
		return nil, fault.New(fault.Refused, "refused: %v", refused).Fix("Add that node to the allow list of each table named.")
	}
	if errors.Is(err, joinplan.ErrUnreachable) {
		var links []string
		for link := range st.cut {
			links = append(links, link.From+" cannot send to "+link.To)
		}
		slices.Sort(links)
		return nil, fault.New(fault.Unreachable, "%v: %s", err, strings.Join(links, ", ")).Fix("Check the network between those nodes.")
	}
	if err != nil {
		return nil, err
	}
	p.warnings = united(p.warnings, slices.Concat(p.lackedColumns(), p.releaseWarnings(nil)))
	return p, nil
}

// lacksRestrictedTable reports whether a partial answer has no shard at all of a table whose names are hidden
// from someone. No label would then keep a step that spells them out from any site.
func (p *plan) lacksRestrictedTable() bool {
	return p.partial && slices.ContainsFunc(p.reads, func(a access) bool {
		return !a.label(a.Part.Copies[0].Node).Public() &&
			!slices.ContainsFunc(p.reads, func(o access) bool { return o.Table == a.Table && p.copies[o.Read] != nil })
	})
}

func (p *plan) warnPartial(format string, args ...any) {
	p.partial, p.warnings = true, append(p.warnings, fmt.Sprintf(format, args...))
}

// usable returns why a node cannot be a site, or nil.
func (p *plan) usable(name string, st *statement) error {
	n, _ := p.snap.Node(name)
	switch {
	case st.lost[name] != nil:
		return st.lost[name]
	case n.Problem != "":
		return fmt.Errorf("node %s cannot be used: %s", name, n.Problem)
	case !n.Alive:
		return fmt.Errorf("node %s is down", name)
	case !n.Offer.SQL || !(n.Offer.Speed > 0):
		return fmt.Errorf("node %s runs no SQL", name)
	}
	return nil
}

// place finds the copies of each shard that can be read now.
func (p *plan) place(st *statement, requester, coordinator privacy.Member) (map[*sqlsplit.Read]sqlsplit.Placement, error) {
	placed := map[*sqlsplit.Read]sqlsplit.Placement{}
	p.copies = map[*sqlsplit.Read][]string{}
	for _, read := range p.reads {
		if mismatch := read.Part.Mismatch(); mismatch != "" {
			p.warnings = append(p.warnings, mismatch)
		}
		place := sqlsplit.Placement{Rule: read.rule}
		var missing *setback
		for _, cp := range read.Part.Copies {
			label := read.label(cp.Node)
			if !label.Admits(requester) || !label.Admits(coordinator) {
				continue
			}
			if err := p.usable(cp.Node, st); err != nil {
				missing = &setback{wanted: cp.Node, err: absent(read, missing, err)}
			} else if cp.Problem != "" {
				missing = &setback{err: unreadable(read.Table, cp)}
			} else {
				place.Nodes, place.Label = append(place.Nodes, cp.Node), place.Label.Join(label)
			}
		}
		if read.rule != nil && len(place.Nodes) > 0 && len(read.Part.Copies) > 1 {
			place.Nodes, missing = releasers(read, place.Nodes)
		}
		switch {
		case len(place.Nodes) > 0:
			if sure := slices.DeleteFunc(slices.Clone(place.Nodes), p.doubts); len(sure) > 0 {
				place.Nodes = sure
			}
			placed[read.Read], p.copies[read.Read], p.label = place, place.Nodes, p.label.Join(place.Label)
		case !st.AllowPartial:
			return nil, missing
		default:
			p.warnPartial("the answer is partial: %s", fault.From(missing.err).Cause)
			for _, cp := range read.Part.Copies {
				p.lacking = append(p.lacking, cp.Node)
			}
		}
	}
	return placed, nil
}

// releasers returns which of a replica's usable copies can give a rule's cells, and the
// failure if none can: the one that renews them, or else those that it has sent them to.
func releasers(read access, usable []string) (nodes []string, _ *setback) {
	series := read.rule.SeriesID()
	keeper, newest := read.Part.Keeper(series)
	for _, cp := range read.Part.Copies {
		switch held := cp.Edition(series); {
		case !slices.Contains(usable, cp.Node):
		case cp.Node == keeper && held == newest:
			return []string{keeper}, nil
		case held.Number > 0:
			nodes = append(nodes, cp.Node)
		}
	}
	return nodes, &setback{wanted: keeper, err: absent(read, nil, fmt.Errorf("node %s keeps its released cells and cannot give them, and no other copy has them", keeper))}
}

const orPartial = "or pass --allow-partial for an answer without it."

// absent words the lack of a copy, after those that were already found lacking.
func absent(read access, earlier *setback, why error) error {
	e := fault.From(why)
	cause := fmt.Sprintf("shard %s of table %s is unreachable: %s", read.Part.Name, read.Table.Name, e.Cause)
	if earlier != nil {
		cause = fmt.Sprintf("%s, and %s", fault.From(earlier.err).Cause, e.Cause)
	}
	return fault.New(fault.Unreachable, "%s", cause).Fix("%s, %s", cmp.Or(strings.TrimSuffix(e.Remedy, "."), "Bring the node back"), orPartial)
}

func unreadable(t *catalog.Table, cp catalog.Copy) error {
	e := fault.New(fault.Unreachable, "table %s is unavailable on node %s: %s", t.Name, cp.Node, cp.Problem)
	switch {
	case cp.Problem == catalog.Loading:
		return e.Fix("Try again in a moment, " + orPartial)
	case cp.Problem == catalog.Undescribed:
		return e.Fix("Bring that node back if it is down, and try again, " + orPartial)
	case cp.Missing != catalog.Declared:
		return e.Fix("Restore its config, give the shard up with `edged tables forget %s --node %s`, %s", t.Name, cp.Node, orPartial)
	}
	return &brokenShard{e.Fix("Mend its files or settings (`edged status` there has the details), " + orPartial), t.Name, cp.Node}
}

// unknowns deals with the nodes that may hold a shard of which we do not know.
func (p *plan) unknowns(v *view, st *statement) error {
	for _, n := range p.snap.Nodes {
		why := v.known.Unreadable[n.Member.Name]
		if n.Unreadable {
			why = errors.New(n.Problem)
		} else if why == nil {
			continue
		}
		err := fault.New(fault.Unreachable, "the list of node %s's tables cannot be read: %v", n.Member.Name, why)
		if !st.AllowPartial {
			return err.Fix("Run the same version of edged on both nodes, " + orPartial)
		}
		p.warnPartial("the answer may be partial: %s", err.Cause)
	}
	for _, n := range p.snap.Nodes {
		if !n.Stale {
			// It may have declared a shard while this node was off.
			if n.Unsynced && !n.Alive && n.Offer.SQL && !slices.Contains(p.lacking, n.Member.Name) {
				p.warnings = append(p.warnings, fmt.Sprintf("the answer may be partial: node %s is down, and %s has had no news of it since starting", n.Member.Name, p.snap.Self))
			}
			continue
		}
		doubt := fmt.Sprintf("the answer may be partial: node %s has not said which tables it has now", n.Member.Name)
		// It may have announced a change only a moment ago.
		if n.Alive && st.fetchAgain {
			st.fetchAgain = false
			return &setback{changed: n.Member.Name, err: fault.New(fault.Unreachable, "%s", doubt)}
		}
		p.warnings = append(p.warnings, doubt)
	}
	return nil
}

// link returns the way between two sites as the planner may know it.
func (p *plan) link(from, to string) (link discovery.Link) {
	switch {
	case p.off.links:
		return blindLink
	case p.off.detours:
		return p.snap.Link(from, to)
	}
	_, link = p.snap.Route(from, to, typicalPiece, relays(p.snap, p.label))
	return link
}

// describe returns the sites and their links. The coordinator is the first.
func (p *plan) describe(st *statement) joinplan.Problem {
	problem := joinplan.Problem{Sites: slices.Clone(p.sites), Overhead: transferOverhead}
	for _, from := range p.sites {
		var links []joinplan.Link
		for _, to := range p.sites {
			link := p.link(from.Member.Name, to.Member.Name)
			// On a fast link, the time goes into packing and unpacking.
			link.Rate = 1 / (1/link.Rate + 1/(codecBytesPerRow*from.Speed) + 1/(codecBytesPerRow*to.Speed))
			if st.cut[route{From: from.Member.Name, To: to.Member.Name}] {
				link.Rate = 0
			}
			links = append(links, joinplan.Link(link))
		}
		problem.Links = append(problem.Links, links)
	}
	if st.adjust != nil {
		st.adjust(&problem)
	}
	return problem
}
