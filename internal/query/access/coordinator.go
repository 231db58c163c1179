package access

import (
	"cmp"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/privacy"
)

// Ineligible is the error for a node that may not coordinate a query which its requester may ask.
type Ineligible struct {
	// Eligible lists the nodes that may.
	Eligible []string
	// refusal is what the requester is told if there is none.
	refusal *fault.Error
}

func (e *Ineligible) Error() string { return e.refusal.Error() }
func (e *Ineligible) Unwrap() error { return e.refusal }

// CheckCoordinator returns an [*Ineligible] unless every shard has a copy that both the requester and the coordinator may read.
func (who Parties) CheckCoordinator(paths []Path, snap discovery.Snapshot) error {
	if len(forbidden(paths, who.Requester, who.Coordinator)) == 0 {
		return nil
	}
	return who.ineligible(paths, eligible(paths, snap, who.Requester), snap)
}

// ineligible words the obstacles of the node that comes closest to coordinating, since
// to admit the one that happened to be asked may take far more.
func (who Parties) ineligible(paths []Path, eligible []string, snap discovery.Snapshot) error {
	judge := func(m privacy.Member) (found []obstacle, levelsShort privacy.Level) {
		denied := forbidden(paths, who.Requester, m)
		for _, p := range denied {
			for _, cp := range p.Part.Copies {
				levelsShort = max(levelsShort, p.LabelAt(cp.Node).Level-m.Level)
			}
		}
		return obstacles(denied, m, m.Name), levelsShort
	}
	least, leastShort := judge(who.Coordinator)
	for _, n := range snap.Nodes {
		found, short := judge(n.Member)
		if n.Offer.SQL && len(found) > 0 && cmp.Or(cmp.Compare(short, leastShort), cmp.Compare(len(found), len(least))) < 0 {
			least, leastShort = found, short
		}
	}
	causes, changes := summarize(least)
	return &Ineligible{eligible, fault.New(fault.Refused, "refused: no node that runs SQL may see all that the query reads: %s", causes).Fix("To permit it, %s.", changes)}
}

// eligible lists the nodes that run SQL and that, with the members, may take every path.
func eligible(paths []Path, snap discovery.Snapshot, members ...privacy.Member) (names []string) {
	for _, n := range snap.Nodes {
		if n.Offer.SQL && len(forbidden(paths, append(slices.Clip(members), n.Member)...)) == 0 {
			names = append(names, n.Member.Name)
		}
	}
	return names
}
