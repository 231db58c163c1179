package testbed

import (
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
)

// Traffic is one direction of a link, and what it has carried since [Up].
type Traffic struct {
	From, To string
	Shape
	Cut bool
	// Bytes and Packets count the IP packets that arrived, with their headers.
	Bytes, Packets int64
	// Dropped counts the packets that met loss, a full queue or a cut.
	Dropped int64
}

func trafficOf(from, to string, s shaper.State) Traffic {
	return Traffic{from, to, Shape(s.Shape), s.Cut, s.Bytes, s.Packets, s.Dropped}
}

// network is a cluster's links, wherever their shaper runs.
type network interface {
	set(a, b int, shape Shape) error
	setCut(a int, others []int, cut bool) error
	traffic() ([]Traffic, error)
}

// SetLink changes the link between two nodes. One that is cut stays cut.
func (c *Cluster) SetLink(a, b string, shape Shape) error {
	from, to, err := c.ends(a, []string{b})
	if err != nil {
		return err
	}
	if m := shape.check(nil); m != nil {
		return m.err
	}
	return c.network.set(from, to[0], shape)
}

// Cut silently drops all packets between a node and the others named, or between
// it and all others if none is named.
func (c *Cluster) Cut(node string, others ...string) error { return c.setCut(node, others, true) }

// Heal undoes [Cluster.Cut]. To wait until the nodes have met again, call [Cluster.Start].
func (c *Cluster) Heal(node string, others ...string) error { return c.setCut(node, others, false) }

func (c *Cluster) setCut(node string, others []string, cut bool) error {
	from, to, err := c.ends(node, others)
	if err != nil {
		return err
	}
	return c.network.setCut(from, to, cut)
}

func (c *Cluster) ends(node string, others []string) (from int, to []int, err error) {
	if _, err := c.find(node); err != nil {
		return 0, nil, err
	}
	from = c.topology.index(node)
	found, err := c.find(others...)
	for _, other := range found {
		if other != from {
			to = append(to, other)
		} else if len(others) > 0 {
			err = fault.New(fault.Invalid, "%s has no link to itself", node).Fix("Name two different nodes.")
		}
	}
	return from, to, err
}

// Traffic returns both directions of every link, in the order of the nodes.
func (c *Cluster) Traffic() ([]Traffic, error) { return c.network.traffic() }

// localNetwork has its shaper in this process.
type localNetwork struct {
	nodes []Node
	links *shaper.Links
}

// shapeHere gives the cluster a network in this process, and returns its links.
func (c *Cluster) shapeHere() *shaper.Links {
	links := c.topology.links()
	c.network = localNetwork{c.topology.Nodes, links}
	return links
}

func (n localNetwork) set(a, b int, shape Shape) error {
	n.links.Set(a, b, shaper.Shape(shape))
	return nil
}

func (n localNetwork) setCut(a int, others []int, cut bool) error {
	for _, b := range others {
		n.links.SetCut(a, b, cut)
	}
	return nil
}

func (n localNetwork) traffic() ([]Traffic, error) {
	var all []Traffic
	for a, from := range n.nodes {
		for b, to := range n.nodes {
			if a != b {
				all = append(all, trafficOf(from.Name, to.Name, n.links.State(a, b)))
			}
		}
	}
	return all, nil
}
