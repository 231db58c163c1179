package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// shardPlacements has the copies that can serve each read. A read with none is left out.
type shardPlacements = map[*sqlsplit.Read]sqlsplit.Placement

// placement is where a query's shards can be read now, and what its answer would lack.
type placement struct {
	paths  []access.Path
	shards shardPlacements
	// label is that of all that the query reads.
	label privacy.Label

	allowPartial bool
	// partial says that a shard may be missing, and lacking names the owners of those that are.
	partial  bool
	lacking  []string
	warnings []string
}

// place finds the copies of each shard that the parties may read, and that are in reach.
func place(paths []access.Path, who access.Parties, nodes availability, allowPartial bool) (*placement, error) {
	p := &placement{paths: paths, shards: shardPlacements{}, allowPartial: allowPartial}
	for _, path := range paths {
		if mismatch := path.Part.Mismatch(); mismatch != "" {
			p.warnings = append(p.warnings, mismatch)
		}
		shard, missing := usableCopies(path, who, nodes)
		switch {
		case len(shard.Nodes) > 0:
			if trusted := slices.DeleteFunc(slices.Clone(shard.Nodes), nodes.suspected); len(trusted) > 0 {
				shard.Nodes = trusted
			}
			p.shards[path.Read] = shard
			p.label = p.label.Join(shard.Label)
		case !allowPartial:
			return nil, missing
		default:
			p.warnPartial("the answer is partial: %s", fault.From(missing.err).Cause)
			for _, cp := range path.Part.Copies {
				p.lacking = append(p.lacking, cp.Node)
			}
		}
	}
	return p, nil
}

// usableCopies returns those of one shard, and the failure for when there is none.
func usableCopies(path access.Path, who access.Parties, nodes availability) (shard sqlsplit.Placement, missing *retryable) {
	shard.Rule = path.Rule
	for _, cp := range path.Part.Copies {
		label := path.LabelAt(cp.Node)
		if !label.Admits(who.Requester) || !label.Admits(who.Coordinator) {
			continue
		}
		switch err := nodes.check(cp.Node); {
		case err != nil:
			missing = &retryable{err: unreachable(path, missing, err), site: cp.Node}
		case cp.Problem != "":
			missing = &retryable{err: query.Unavailable(path.Table, cp)}
		default:
			shard.Nodes = append(shard.Nodes, cp.Node)
			shard.Label = shard.Label.Join(label)
		}
	}
	if path.Rule != nil && len(shard.Nodes) > 0 && len(path.Part.Copies) > 1 {
		shard.Nodes, missing = cellHolders(path, shard.Nodes)
	}
	return shard, missing
}

// cellHolders returns which of a replica's usable copies can give a rule's cells, and the failure
// for when none can. They are the one that renews the cells, or else those that it has sent them to.
func cellHolders(path access.Path, usable []string) (nodes []string, missing *retryable) {
	series := path.Rule.SeriesID()
	keeper, newest := path.Part.Keeper(series)
	for _, cp := range path.Part.Copies {
		switch held := cp.Edition(series); {
		case !slices.Contains(usable, cp.Node):
		case cp.Node == keeper && held == newest:
			return []string{keeper}, nil
		case held.Number > 0:
			nodes = append(nodes, cp.Node)
		}
	}
	why := fmt.Errorf("node %s keeps its released cells and cannot give them, and no other copy has them", keeper)
	return nodes, &retryable{err: unreachable(path, nil, why), site: keeper}
}

// unreachable words the lack of a copy, after those that were already found lacking.
func unreachable(path access.Path, earlier *retryable, why error) error {
	e := fault.From(why)
	cause := fmt.Sprintf("shard %s of table %s is unreachable: %s", path.Part.Name, path.Table.Name, e.Cause)
	if earlier != nil {
		cause = fmt.Sprintf("%s, and %s", fault.From(earlier.err).Cause, e.Cause)
	}
	return fault.New(fault.Unreachable, "%s", cause).Fix("%s, %s", cmp.Or(strings.TrimSuffix(e.Remedy, "."), "Bring the node back"), query.OrPartial)
}

// copies names the nodes that can serve a read.
func (p *placement) copies(path access.Path) []string { return p.shards[path.Read].Nodes }

func (p *placement) warnPartial(format string, args ...any) {
	p.partial = true
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

// checkAdverts deals with the nodes that may hold a shard of which this one does not know.
func (p *placement) checkAdverts(snap discovery.Snapshot, known *inventory.Known, h *history) error {
	if len(p.paths) == 0 {
		return nil
	}
	for _, n := range snap.Nodes {
		if err := p.checkReadable(n, known); err != nil {
			return err
		}
	}
	for _, n := range snap.Nodes {
		name := n.Member.Name
		switch {
		case n.Stale:
			warning := fmt.Sprintf("the answer may be partial: node %s has not said which tables it has now", name)
			// It may have announced a change only a moment ago, so it is worth one more wait.
			if n.Alive && !h.refreshedStale {
				h.refreshedStale = true
				return &retryable{err: fault.New(fault.Unreachable, "%s", warning), remedy: refreshSite, site: name}
			}
			p.warnings = append(p.warnings, warning)
		case n.Unsynced && !n.Alive && n.Offer.SQL && !slices.Contains(p.lacking, name):
			// It may have declared a shard while this node was off.
			p.warnings = append(p.warnings, fmt.Sprintf("the answer may be partial: node %s is down, and %s has had no news of it since starting", name, snap.Self))
		}
	}
	return nil
}

func (p *placement) checkReadable(n discovery.Node, known *inventory.Known) error {
	why := known.Unreadable[n.Member.Name]
	if n.Unreadable {
		why = errors.New(n.Problem)
	}
	if why == nil {
		return nil
	}
	err := fault.New(fault.Unreachable, "the list of node %s's tables cannot be read: %v", n.Member.Name, why)
	if !p.allowPartial {
		return err.Fix("Run the same version of edged on both nodes, " + query.OrPartial)
	}
	p.warnPartial("the answer may be partial: %s", err.Cause)
	return nil
}

// lacksRestrictedTable reports whether a partial answer has no shard at all of a table whose names are hidden
// from someone. No label would then keep a step that spells them out from any site.
func (p *placement) lacksRestrictedTable() bool {
	return p.partial && slices.ContainsFunc(p.paths, func(path access.Path) bool {
		return !path.LabelAt(path.Part.Copies[0].Node).Public() &&
			!slices.ContainsFunc(p.paths, func(other access.Path) bool { return other.Table == path.Table && p.copies(other) != nil })
	})
}
