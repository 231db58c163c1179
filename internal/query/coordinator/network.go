package coordinator

import (
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

const (
	// transferOverhead is the time to start a statement at each end of a transfer.
	transferOverhead = 3 * time.Millisecond
	// codecBytesPerRow turns a site's speed into the rate at which it encodes or decodes a piece.
	codecBytesPerRow = 1.5
)

// uniformLink is every link, to a planner that does not know one from another.
var uniformLink = discovery.Link{RTT: 20 * time.Millisecond, Rate: 20e6 / 8}

// network is the cluster's links, as the planner may know them for data with a label.
type network struct {
	snap  discovery.Snapshot
	label privacy.Label
	off   query.Rules
}

func (n network) link(from, to string) discovery.Link {
	switch {
	case n.off.Links:
		return uniformLink
	case n.off.Detours:
		return n.snap.Link(from, to)
	}
	_, link := protocol.BestRoute(n.snap, from, to, protocol.TypicalPiece, n.label)
	return link
}

// problem describes the sites and the links between them.
func (n network) problem(sites []joinplan.Site, broken map[protocol.Route]bool) joinplan.Problem {
	problem := joinplan.Problem{Sites: sites, Overhead: transferOverhead}
	for _, from := range sites {
		var links []joinplan.Link
		for _, to := range sites {
			link := n.link(from.Member.Name, to.Member.Name)
			// On a fast link, the time goes into packing and unpacking.
			link.Rate = 1 / (1/link.Rate + 1/(codecBytesPerRow*from.Speed) + 1/(codecBytesPerRow*to.Speed))
			if broken[protocol.Route{From: from.Member.Name, To: to.Member.Name}] {
				link.Rate = 0
			}
			links = append(links, joinplan.Link(link))
		}
		problem.Links = append(problem.Links, links)
	}
	return problem
}
