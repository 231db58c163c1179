package discovery

import (
	"cmp"
	"time"

	"github.com/hashicorp/serf/coordinate"

	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

// Links that nobody has measured or declared are taken for middling Wi-Fi.
const (
	defaultRTT  = 10 * time.Millisecond
	defaultRate = 10e6 / 8
)

// Offer is what a node can do for the others.
type Offer struct {
	SQL    bool
	CPUs   int
	Memory uint64 // bytes
	Speed  float64
	// Catalog describes the node's data. It is opaque here, and at most 1 MiB.
	Catalog []byte
	// Tables is the little of it that a user is told.
	Tables []Table `msgpack:",omitempty"`
}

// Table is the name of one of a node's tables, and each label that some of its data has.
type Table struct {
	Name   string
	Labels []privacy.Label `msgpack:",omitempty"`
}

// Node is a member as seen from this one.
type Node struct {
	Member privacy.Member
	// Alive means that there is a connection to the node now, direct or relayed.
	Alive bool
	// Relay is the node through which it is reached, or empty if that is directly.
	Relay string
	// ClockOffset is how far its clock is ahead of ours, to within half a round trip.
	// It is zero for a node that is down, or has yet to be polled.
	ClockOffset time.Duration
	// Problem says why a node that answers cannot be used, as when it speaks
	// another protocol version. It ends with the remedy.
	Problem string
	// Warning says in the same way what is wrong with a node that can be used, as
	// that a second board has its key.
	Warning string
	// Unreadable means that its advert is of a newer version, so Offer is empty
	// whatever it has. Problem then says so.
	Unreadable bool
	// Offer is the latest that we hold, even if the node is down.
	Offer Offer
	// Stale means that we hold no offer, or that the node has announced a newer one.
	Stale bool
	// Replaced means that Offer is that of an earlier node of this name.
	Replaced bool
	// Unsynced means that this node has not compared adverts with it since starting.
	Unsynced bool
	// KeyHolder is the node's own claim that it holds the cluster key.
	KeyHolder bool
	// Condition is coarse, and some seconds old. It is zero for a node that is down.
	Condition
}

// Link is an estimate of the path from one node to another.
type Link struct {
	RTT  time.Duration
	Rate float64 // bytes a second; always finite and above zero
}

// Snapshot is the cluster at one moment. It never changes, and callers must not
// change it, since snapshots share memory.
type Snapshot struct {
	Self  string
	Nodes []Node // sorted by name, Self among them if it is a node; no users, and none that is revoked

	roster pki.Roster
	links  map[string]linkRow
	coords map[string]*coordinate.Coordinate
	hops   func() hopTable // made on first use
}

// Node returns the node of that name.
func (s Snapshot) Node(name string) (Node, bool) {
	i, ok := s.index(name)
	if !ok {
		return Node{}, false
	}
	return s.Nodes[i], true
}

// Members returns the certificate in force of every node and every user, sorted by name.
func (s Snapshot) Members() []pki.Certificate { return s.roster.Certificates() }

// Link estimates the path between any two nodes. For a pair that needs a relay it
// has the sum of both hops' round trips, and the lesser of their rates. A node's link
// to itself has no delay and the highest rate.
func (s Snapshot) Link(from, to string) Link {
	if via := s.relay(from, to); via != "" {
		return s.hop(from, via).then(s.hop(via, to))
	}
	return s.hop(from, to)
}

// hop estimates a direct link. It takes the first that it has of a measurement by
// from, one by to, a declared rate or Vivaldi's round trip, and a default. Of two
// measured round trips the shorter counts.
func (s Snapshot) hop(from, to string) Link {
	if from == to {
		return Link{Rate: maxRate}
	}
	out, back := s.links[from][to], s.links[to][from]
	var predicted time.Duration
	if a, b := s.coords[from], s.coords[to]; a != nil && b != nil && a.IsCompatibleWith(b) {
		predicted = min(max(a.DistanceTo(b), 0), maxRTT)
	}
	return Link{
		RTT:  cmp.Or(shorter(out.RTT, back.RTT), predicted, defaultRTT),
		Rate: cmp.Or(out.Rate, back.Rate, out.Declared, back.Declared, defaultRate),
	}
}

// shorter returns the lesser of two round trips, of which zero is unknown.
func shorter(a, b time.Duration) time.Duration { return cmp.Or(min(a, b), a, b) }
