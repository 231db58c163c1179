package doctor

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cli/doctor/diagnosis"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	// probeTimeout lets TCP send a lost packet again.
	probeTimeout = 3 * time.Second
	// mdnsTimeout lets mDNS ask twice.
	mdnsTimeout = 6 * time.Second
)

// localNetworks returns this machine's, loopback apart.
func localNetworks() []netip.Prefix {
	return slices.DeleteFunc(mesh.Subnets(), func(p netip.Prefix) bool { return p.Addr().IsLoopback() })
}

func (x *examination) checkPort() {
	if x.config == nil || x.isUser() {
		return
	}
	at, ready := x.config.Listen, x.daemonIs(diagnosis.Ready)
	if !ready && !x.daemonIs(diagnosis.Stopped) {
		return // It may hold the port, or be about to take it.
	}
	if held, err := netip.ParseAddrPort(x.status.Listen); err == nil {
		at = held
	}
	x.Port = &diagnosis.Port{Address: at.String(), Number: at.Port(), Loopback: at.Addr().IsLoopback(), Offline: len(localNetworks()) == 0, Held: ready}
	if !ready {
		x.Port.Problem = bind(at)
		x.Port.Taken = errors.Is(x.Port.Problem, syscall.EADDRINUSE)
	}
}

func bind(at netip.AddrPort) error {
	udp, err := net.ListenPacket("udp", at.String())
	if err != nil {
		return err
	}
	defer udp.Close()
	return bindTCP(at)
}

func bindTCP(at netip.AddrPort) error {
	tcp, err := net.Listen("tcp", at.String())
	if err != nil {
		return err
	}
	return tcp.Close()
}

// checkPeers waits for all nodes, configured peers and mDNS at once.
func (x *examination) checkPeers(ctx context.Context) {
	if x.own == nil {
		return
	}
	var all sync.WaitGroup
	defer all.Wait()
	addresses, networks := x.listPeers(), localNetworks()
	for i := range x.Peers {
		p := &x.Peers[i]
		p.Nearby = slices.ContainsFunc(addresses[p.Name], func(address string) bool {
			at, err := netip.ParseAddrPort(address)
			return err == nil && slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(at.Addr()) })
		})
		if !p.Alive {
			all.Go(func() { p.Probe, p.Address = probeAll(ctx, addresses[p.Name]) })
		}
	}
	if x.config == nil {
		return
	}
	x.Seeds = make([]diagnosis.Seed, len(x.config.Peers))
	for i, address := range x.config.Peers {
		all.Go(func() { x.Seeds[i] = diagnosis.Seed{Address: address, Probe: probe(ctx, address)} })
	}
	x.MDNS = &diagnosis.MDNS{Off: !x.config.MDNS || x.config.Listen.Addr().IsLoopback()}
	if !x.MDNS.Off {
		all.Go(func() { x.askMDNS(ctx) })
	}
}

// listPeers lists the other nodes, and returns the addresses at which each was last known.
func (x *examination) listPeers() map[string][]string {
	addresses := map[string][]string{}
	saved, _ := x.folder.PeersFile().Load() // a daemon too does without them
	for _, p := range saved {
		if c, err := pki.Verify(x.own.Cluster(), p.Certificate); err == nil {
			addresses[c.Name()] = p.Addrs
		}
	}
	for _, c := range x.roster.Certificates() {
		if c.User() || c.Name() == x.own.Name() {
			continue
		}
		p := diagnosis.Peer{Name: c.Name()}
		if i := slices.IndexFunc(x.peers, func(s api.Peer) bool { return s.Name == p.Name }); i >= 0 {
			s := x.peers[i]
			p.Seen, p.Alive, p.RTT, p.Relay, p.ClockOffset, p.Problem = true, s.Alive, s.RTT, s.Relay, s.ClockOffset, s.Problem
		}
		x.Peers = append(x.Peers, p)
	}
	return addresses
}

func (x *examination) askMDNS(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, mdnsTimeout)
	defer cancel()
	var keys []pki.PublicKey
	keys, x.MDNS.Problem = discovery.BrowseKeys(ctx, x.own.Cluster())
	for _, c := range x.roster.Certificates() {
		if c.Name() != x.own.Name() && slices.Contains(keys, c.Key()) {
			x.MDNS.Heard = append(x.MDNS.Heard, c.Name())
		}
	}
}

func probeAll(ctx context.Context, addresses []string) (best diagnosis.Probe, at string) {
	if len(addresses) == 0 {
		return diagnosis.NoAddress, ""
	}
	outcomes := make([]diagnosis.Probe, len(addresses))
	var all sync.WaitGroup
	for i, address := range addresses {
		all.Go(func() { outcomes[i] = probe(ctx, address) })
	}
	all.Wait()
	best = slices.Max(outcomes)
	return best, addresses[slices.Index(outcomes, best)]
}

// probe sends no byte. To greet a node with this one's key would look like a clone.
func probe(ctx context.Context, address string) diagnosis.Probe {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", address)
	_, noName := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
		conn.Close()
		return diagnosis.Open
	case errors.Is(err, syscall.ECONNREFUSED):
		return diagnosis.Refused
	case noName:
		return diagnosis.NoName
	}
	return diagnosis.NoAnswer
}
