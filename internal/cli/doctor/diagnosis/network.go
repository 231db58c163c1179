package diagnosis

import (
	"slices"
	"strings"
	"time"
)

// slowLink is a round trip that a working local network does not have.
const slowLink = 500 * time.Millisecond

// Port is where the node listens.
type Port struct {
	Address string
	Number  uint16
	// Loopback says that the address is for this machine alone.
	Loopback bool
	// Offline says that the machine has no other address.
	Offline bool
	// Held says that the daemon has the port, so that it was not tried.
	Held bool
	// Problem says why it cannot be opened, and Taken that another program has it.
	Problem error
	Taken   bool
}

func (f Facts) port() []Finding {
	p := f.Port
	switch {
	case p == nil:
		return nil
	case p.Taken:
		return []Finding{portTaken("listen", p.Number, p.Problem)}
	case p.Problem != nil:
		return []Finding{found(Failed, "%v", p.Problem).fix(`Set listen to an address of this machine and a port above 1023, such as "0.0.0.0:7420".`)}
	case p.Offline && !p.Loopback:
		return []Finding{found(Warning, "this machine is on no network").fix("Check its cable or its Wi-Fi. The node finds its peers once that is back.")}
	}
	finding := found(OK, "%s is free for UDP and TCP", p.Address)
	if p.Held {
		finding = found(OK, "the daemon listens on %s", p.Address)
	}
	if p.Loopback {
		finding.Text += ", which only this machine can reach"
	}
	return []Finding{finding}
}

func portTaken(key string, number uint16, problem error) Finding {
	return found(Failed, "another program has port %d: %v", number, problem).
		fix("Find it with `sudo ss -tulpn sport = %d` and stop it, or set another port in %s.", number, key)
}

// MDNS is what came of asking for the cluster's nodes on the local network.
type MDNS struct {
	Off     bool
	Problem error
	// Heard names the other nodes that answered.
	Heard []string
}

func (f Facts) mdns() []Finding {
	const remedy = "list a node that has a fixed address in peers, so that nodes still meet when their addresses change."
	m := f.MDNS
	if m == nil {
		return nil
	}
	var unheard []string
	for _, p := range f.Peers {
		if p.Nearby && (p.Alive || p.Probe == Open) && !slices.Contains(m.Heard, p.Name) {
			unheard = append(unheard, p.Name)
		}
	}
	// With configured peers, the node does not depend on mDNS.
	degraded := func(finding Finding, advice string) []Finding {
		if len(f.Seeds) == 0 {
			finding.Result, finding.Remedy = Warning, advice+", or "+remedy
		}
		return []Finding{finding}
	}
	switch {
	case m.Off:
		return []Finding{found(OK, "it is off")}
	case m.Problem != nil:
		return degraded(found(OK, "it cannot be used: %v", m.Problem), "Connect to a network that has multicast")
	case len(unheard) > 0:
		return degraded(found(OK, "no answer came from %s, on this same network", strings.Join(unheard, ", ")),
			"Let UDP port 5353 through the firewalls and the access point")
	case len(m.Heard) == 0:
		return []Finding{found(OK, "it can be used, and no other node answered")}
	}
	return []Finding{found(OK, "an answer came from %s", strings.Join(m.Heard, ", "))}
}

// Probe is what came of a TCP connection to a node's addresses. The best counts.
type Probe int

// The outcomes, worst first.
const (
	NoAddress Probe = iota
	NoName
	NoAnswer
	Refused
	Open
)

// Peer is another node.
type Peer struct {
	Name string
	// Seen says that the daemon gave the next five.
	Seen        bool
	Alive       bool
	RTT         time.Duration
	Relay       string
	ClockOffset time.Duration
	Problem     string
	// Probe is for a node that is not known to be alive, and Address is the one that did best.
	Probe   Probe
	Address string
	// Nearby says that it has an address on one of this machine's networks.
	Nearby bool
}

// Seed is an address in the config's peers.
type Seed struct {
	Address string
	Probe   Probe
}

func (f Facts) peers() (all []Finding) {
	for _, p := range f.Peers {
		all = append(all, p.judge())
	}
	for _, s := range f.Seeds {
		switch s.Probe {
		case Open:
		case NoName:
			all = append(all, found(Warning, "the name in %s, of the config's peers, cannot be looked up", s.Address).fix("Check its spelling, or give an IP address."))
		default:
			all = append(all, found(Warning, "no node answers at %s, of the config's peers", s.Address).fix("Check the address, and that its node is running."))
		}
	}
	if f.Member.Name == "" {
		return all
	}
	return orElse(all, "no other node is known")
}

func (p Peer) judge() Finding {
	rtt := p.RTT.Round(10 * time.Microsecond)
	switch {
	case p.Problem != "":
		return reported(Failed, "cannot use "+p.Name+": "+p.Problem, "Run `edged doctor` there.")
	case p.Alive && p.Relay != "":
		return found(Warning, "%s is reached only through %s, in %v", p.Name, p.Relay, rtt).
			fix("It works while a relay is up. For a direct path, let its port through any firewall or router between them, for UDP and TCP.")
	case p.Alive && p.RTT >= slowLink:
		return found(Warning, "%s is reached directly, but a round trip takes %v", p.Name, rtt).fix("If that is Wi-Fi, move the board or the access point, or use a cable.")
	case p.Alive:
		return found(OK, "%s is reached directly, in %v", p.Name, rtt)
	case p.Probe == Open && !p.Seen:
		return found(OK, "the port of %s is open at %s", p.Name, p.Address)
	case p.Probe == Open:
		return found(Warning, "%s is down, though its port is open at %s", p.Name, p.Address).
			fix("Run `edged doctor` there. Its daemon may be frozen, or another machine may have its address.")
	case p.Probe == Refused:
		return found(Warning, "%s is down: the machine at %s is on, but nothing listens there", p.Name, p.Address).fix("Start edged there, or run `edged doctor` there.")
	case p.Probe == NoAddress:
		return found(Warning, "%s is down, and no address of it is known", p.Name).fix("Start edged there, and it will make itself known.")
	}
	return found(Warning, "%s is down: nothing answers at %s", p.Name, p.Address).
		fix("Check its power, its network and any firewall. If it is gone for good, replace or revoke it.")
}
