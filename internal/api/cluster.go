package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// Peer is a node as this node sees it.
type Peer struct {
	Name  string        `json:"name"`
	Alive bool          `json:"alive"`
	Level privacy.Level `json:"level"`
	Tags  []string      `json:"tags"`
	// RTT is the estimated round trip to a node that is alive.
	RTT time.Duration `json:"rtt_ns"`
	// Problem says what is wrong with a node that answers, and ends with the remedy.
	Problem string `json:"problem,omitempty"`
	// Relay is the node through which it is reached, or empty if that is directly.
	Relay string `json:"relay,omitempty"`
	// ClockOffset is how far its clock is ahead of this node's.
	ClockOffset time.Duration `json:"clock_offset_ns"`
}

// CountNodes counts a snapshot's nodes.
func CountNodes(snap discovery.Snapshot) (alive, down int) {
	for _, n := range snap.Nodes {
		if n.Alive {
			alive++
		}
	}
	return alive, len(snap.Nodes) - alive
}

// PeersOf lists a snapshot's nodes.
func PeersOf(snap discovery.Snapshot) []Peer {
	peers := make([]Peer, len(snap.Nodes))
	for i, n := range snap.Nodes {
		peers[i] = Peer{
			Name: n.Member.Name, Level: n.Member.Level, Tags: n.Member.Tags,
			Alive: n.Alive, Problem: peerProblem(n), RTT: snap.Link(snap.Self, n.Member.Name).RTT,
			Relay: n.Relay, ClockOffset: n.ClockOffset,
		}
	}
	return peers
}

func peerProblem(n discovery.Node) string {
	problem := cmp.Or(n.Problem, n.Warning)
	if _, err := catalog.Decode(n.Offer.Catalog); problem == "" && err != nil {
		return "the list of its tables cannot be read: " + err.Error()
	}
	return problem
}

// shardsOf returns none for a list that cannot be read, which is the node's problem.
func shardsOf(n discovery.Node) []catalog.Shard {
	offer, _ := catalog.Decode(n.Offer.Catalog)
	return offer.Shards
}

// PeerWarnings has a line for each of a snapshot's nodes that has a problem.
func PeerWarnings(snap discovery.Snapshot) (lines []string) {
	for _, n := range snap.Nodes {
		if problem := peerProblem(n); problem != "" {
			lines = append(lines, "node "+n.Member.Name+": "+problem)
		}
	}
	return lines
}

// MembersOf lists a roster by name. The snapshot tells who holds the cluster key.
func MembersOf(roster pki.Roster, snap discovery.Snapshot) (members []Member) {
	for _, cert := range roster.Certificates() {
		m := cert.Member()
		node, _ := snap.Node(m.Name)
		members = append(members, Member{Name: m.Name, User: cert.User(), Level: m.Level, Tags: m.Tags, KeyHolder: node.KeyHolder})
	}
	for _, v := range roster.Revocations() {
		members = append(members, Member{Name: v.Name(), User: v.User(), Revoked: true})
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}
