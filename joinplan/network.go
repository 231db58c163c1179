package joinplan

import (
	"math"
	"time"

	"github.com/edged/edged/privacy"
)

// never is the time of what cannot happen. Times are seconds in a float64,
// since the bad plans of a wide join overflow any integer.
var never = math.Inf(1)

const (
	// minWidth keeps rows with no needed column, as under count(*), from
	// travelling free.
	minWidth = 1
	// transferBytes is what a transfer adds to a plan's traffic beside its
	// rows. Traffic only breaks ties, so this only has to be above zero.
	transferBytes = 256
)

// network is the cluster as the cost model sees it.
type network struct {
	sites []Site
	// computing sites have a speed. The usable ones can also be sent a fragment.
	computing, usable mask
	// start is when a site has its fragment, and perRow its time for one row.
	start, perRow []float64
	paths         []path
}

// path is free within a site, and has an endless latency where there is no link.
type path struct{ latency, perByte float64 }

func (p path) time(bytes float64) float64 { return p.latency + bytes*p.perByte }

// both returns when two transfers that share the path have both arrived.
func (p path) both(readyA, bytesA, readyB, bytesB float64) float64 {
	a, b := bytesA*p.perByte, bytesB*p.perByte
	return max(readyA+a, readyB+b, min(readyA, readyB)+a+b) + p.latency
}

func newNetwork(p *Problem) *network {
	n := len(p.Sites)
	net := &network{sites: p.Sites, start: make([]float64, n), perRow: make([]float64, n), paths: make([]path, n*n)}
	for to, site := range p.Sites {
		for from := range n {
			switch link := p.Links[from][to]; {
			case from == to:
			case link.Rate == 0:
				net.paths[to*n+from].latency = never
			default:
				net.paths[to*n+from] = path{p.Overhead.Seconds() + link.RTT.Seconds()/2, 1 / link.Rate}
			}
		}
		if site.Speed == 0 {
			continue
		}
		net.computing |= bit(to)
		net.perRow[to] = 1 / site.Speed
		if to == p.Requester {
			net.usable |= bit(to)
		} else if link := p.Links[p.Requester][to]; link.Rate > 0 {
			net.usable |= bit(to)
			net.start[to] = link.RTT.Seconds() / 2
		}
	}
	return net
}

func (n *network) path(from, to int) path { return n.paths[to*len(n.sites)+from] }

// admitted returns those of the sites that satisfy the label.
func (n *network) admitted(label privacy.Label, sites mask) mask {
	if label.Public() {
		return sites
	}
	for s := range sites.all() {
		if !label.Admits(n.sites[s].Member) {
			sites &^= bit(s)
		}
	}
	return sites
}

// moved is the traffic of sending bytes from one site to another.
func moved(from, to int, bytes float64) float64 {
	if from == to {
		return 0
	}
	return bytes + transferBytes
}

// cost orders plans: by time, and among equally fast ones by traffic.
type cost struct{ time, traffic float64 }

func (c cost) less(o cost) bool {
	return c.time < o.time || c.time == o.time && c.traffic < o.traffic
}

// duration saturates at the longest Duration.
func duration(seconds float64) time.Duration {
	if ns := math.Round(seconds * 1e9); ns < math.MaxInt64 {
		return time.Duration(ns)
	}
	return math.MaxInt64
}
