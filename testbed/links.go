package testbed

import (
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

// SetLink changes the link between two nodes. One that is cut stays cut.
func (c *Cluster) SetLink(a, b string, shape Shape) error {
	from, to, err := c.topology.ends(a, []string{b})
	if err != nil {
		return err
	}
	if m := shape.check(nil); m != nil {
		return m.err
	}
	return c.hosts.SetShape(from, to[0], shaper.Shape(shape))
}

// Cut silently drops all packets between a node and the others named, or between
// it and all others if none is named.
func (c *Cluster) Cut(node string, others ...string) error { return c.setCut(node, others, true) }

// Heal undoes [Cluster.Cut]. To wait until the nodes have met again, call [Cluster.Start].
func (c *Cluster) Heal(node string, others ...string) error { return c.setCut(node, others, false) }

func (c *Cluster) setCut(node string, others []string, cut bool) error {
	from, to, err := c.topology.ends(node, others)
	if err != nil {
		return err
	}
	return c.hosts.SetCut(from, to, cut)
}

// Traffic returns both directions of every link, in the order of the nodes.
func (c *Cluster) Traffic() ([]Traffic, error) {
	links, err := c.hosts.Links()
	var all []Traffic
	for _, l := range links {
		all = append(all, Traffic{l.From, l.To, Shape(l.Shape), l.Cut, l.Bytes, l.Packets, l.Dropped})
	}
	return all, err
}
