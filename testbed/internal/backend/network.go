package backend

import (
	"github.com/edged/edged/internal/base/shaper"
)

// Network is a cluster's links, wherever their shaper runs.
type Network interface {
	SetShape(a, b int, shape shaper.Shape) error
	SetCut(a int, others []int, cut bool) error
	// Links returns both directions of every link, in the order of the nodes.
	Links() ([]Link, error)
}

// Link is one direction of a link.
type Link struct {
	From, To string
	shaper.State
}

// localNetwork has its shaper in this process.
type localNetwork struct {
	nodes []Node
	links *shaper.Links
}

func (n localNetwork) SetShape(a, b int, shape shaper.Shape) error {
	n.links.Set(a, b, shape)
	return nil
}

func (n localNetwork) SetCut(a int, others []int, cut bool) error {
	for _, b := range others {
		n.links.SetCut(a, b, cut)
	}
	return nil
}

func (n localNetwork) Links() ([]Link, error) {
	var all []Link
	for a, from := range n.nodes {
		for b, to := range n.nodes {
			if a != b {
				all = append(all, Link{from.Name, to.Name, n.links.State(a, b)})
			}
		}
	}
	return all, nil
}
