package web

import (
	"math"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/privacy"
)

type peer struct {
	Name        string        `json:"name"`
	State       string        `json:"state"`
	Level       privacy.Level `json:"level"`
	Tags        []string      `json:"tags"`
	RTT         *float64      `json:"rtt_ms"`
	Relay       string        `json:"relay,omitempty"`
	SQL         bool          `json:"sql"`
	CPUs        int           `json:"cpus"`
	MemoryLimit uint64        `json:"memory_limit"`
	Load        float64       `json:"load"`
	Temperature float64       `json:"temperature,omitempty"`
	Problem     string        `json:"problem,omitempty"`
}

func servePeers(c *call) error {
	snap, err := c.session.Snapshot(c.context())
	peers := []peer{}
	for i, p := range api.PeersOf(snap) {
		n := snap.Nodes[i]
		shown := peer{
			Name: p.Name, State: "down", Level: p.Level, Tags: orEmpty(p.Tags), Relay: p.Relay, Problem: p.Problem,
			SQL: n.Offer.SQL, CPUs: n.Offer.CPUs, MemoryLimit: n.Offer.Memory, Load: n.Load, Temperature: n.Temperature,
		}
		if p.Alive {
			shown.State, shown.RTT = "alive", new(api.Millis(p.RTT))
		}
		peers = append(peers, shown)
	}
	return reply(c, peers, err)
}

type link struct {
	From string  `json:"from"`
	To   string  `json:"to"`
	RTT  float64 `json:"rtt_ms"`
	Rate float64 `json:"bytes_per_second"`
}

func serveLinks(c *call) error {
	snap, err := c.session.Snapshot(c.context())
	links := []link{}
	for _, from := range snap.Nodes {
		for _, to := range snap.Nodes {
			if a, b := from.Member.Name, to.Member.Name; from.Alive && to.Alive && a != b {
				l := snap.Link(a, b)
				links = append(links, link{a, b, api.Millis(l.RTT), math.Round(l.Rate)})
			}
		}
	}
	return reply(c, links, err)
}
