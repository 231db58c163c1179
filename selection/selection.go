// Package selection forms a cluster for a piece of work out of the nodes at hand,
// and gives a reason for each node that it leaves out.
//
// The criteria are Dautov and Distefano's. A node is suitable if it can do the
// work, may see the data, is near enough, and has a capacity that is sufficient
// and not far below the others'. Those are hard constraints. Load, temperature
// and the link then rank the suitable nodes, and never exclude one.
package selection

import (
	"cmp"
	"slices"
	"time"

	"github.com/edged/edged/privacy"
)

// Node is a candidate for the work. Its figures may come from a peer, so one that
// is negative or NaN counts as zero, and a huge one is capped.
type Node struct {
	Member privacy.Member
	// Local marks the initiator, whose work crosses no link.
	Local bool
	// Lacks is the functional mismatch in words, such as "has no command ocr" or "is down".
	Lacks  string
	Arch   string
	Memory uint64 // bytes
	Slots  int
	// Speed is that of one slot, in any unit that all nodes share.
	Speed float64
	// Load is the share of its cores in use, from 0 up.
	Load float64
	// Temperature is in °C, or 0 if unknown.
	Temperature float64
	RTT         time.Duration
	// Rate is the link's bytes a second, or 0 if unknown.
	Rate float64
}

// Requirements is what the work asks of a node. A zero bound is no bound.
type Requirements struct {
	Label privacy.Label
	// A node needs all of Tags, and one of Arch.
	Tags, Arch []string
	Memory     uint64
	// MaxDelay bounds the round trip.
	MaxDelay time.Duration
	// MinSpeed bounds the speed of a slot. MinShare bounds Slots × Speed, as a
	// share of the median of the other suitable nodes'.
	MinSpeed, MinShare float64
	// UnitBytes and UnitTime describe a typical unit, for ranking by link. The time
	// is on the local node, or 0 if unknown.
	UnitBytes float64
	UnitTime  time.Duration
}

// Verdict is what became of one node.
type Verdict struct {
	Node Node
	// Reason says why the node is rejected, and reads after its name. It is empty for a chosen node.
	Reason string
	// Capacity is Slots × Speed, less what load, heat and the link take at present.
	// Gain is its share of the chosen nodes' total. Both are zero for a rejected node.
	Capacity, Gain float64
}

// Select returns a verdict for each node: the chosen ones, best first, and then
// the rejected ones by name.
func Select(r Requirements, nodes []Node) []Verdict {
	verdicts := make([]Verdict, len(nodes))
	for i, n := range nodes {
		verdicts[i] = Verdict{Node: n, Reason: Judge(r, n)}
	}
	rejectWeak(r.MinShare, verdicts)
	rate(r, verdicts)
	slices.SortStableFunc(verdicts, func(a, b Verdict) int {
		byName := cmp.Compare(a.Node.Member.Name, b.Node.Member.Name)
		switch {
		case a.chosen() && b.chosen():
			return cmp.Or(better(a, b), byName)
		case a.chosen():
			return -1
		case b.chosen():
			return 1
		}
		return byName
	})
	return verdicts
}

func (v Verdict) chosen() bool { return v.Reason == "" }

// maxFigure is beyond any real speed or rate, and keeps sums and products finite.
const maxFigure = 1e15

// sane returns a peer's figure within 0 and maxFigure.
func sane(x float64) float64 {
	if x > 0 { // and so not NaN
		return min(x, maxFigure)
	}
	return 0
}

// nominal is the node's capacity when it is idle, cool and has no link to cross.
func (n Node) nominal() float64 { return sane(float64(n.Slots)) * sane(n.Speed) }
