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
	// knockTime lets TCP send a lost packet again.
	knockTime = 3 * time.Second
	// hearTime lets mDNS ask twice.
	hearTime = 6 * time.Second
)

// localNetworks returns this machine's, loopback apart.
func localNetworks() []netip.Prefix {
	return slices.DeleteFunc(mesh.Subnets(), func(p netip.Prefix) bool { return p.Addr().IsLoopback() })
}

func (v *visit) tryPort() {
	if v.config == nil || v.isUser() {
		return
	}
	at, ready := v.config.Listen, v.daemonIs(diagnosis.Ready)
	if !ready && !v.daemonIs(diagnosis.Stopped) {
		return // It may hold the port, or be about to take it.
	}
	if held, err := netip.ParseAddrPort(v.status.Listen); err == nil {
		at = held
	}
	v.Port = &diagnosis.Port{Address: at.String(), Number: at.Port(), Loopback: at.Addr().IsLoopback(), Offline: len(localNetworks()) == 0, Held: ready}
	if !ready {
		v.Port.Problem = bind(at)
		v.Port.Taken = errors.Is(v.Port.Problem, syscall.EADDRINUSE)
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

// tryPeers waits for all nodes, configured peers and mDNS at once.
func (v *visit) tryPeers(ctx context.Context) {
	if v.own == nil {
		return
	}
	var all sync.WaitGroup
	defer all.Wait()
	addresses, networks := v.listPeers(), localNetworks()
	for i := range v.Peers {
		p := &v.Peers[i]
		p.Nearby = slices.ContainsFunc(addresses[p.Name], func(address string) bool {
			at, err := netip.ParseAddrPort(address)
			return err == nil && slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(at.Addr()) })
		})
		if !p.Alive {
			all.Go(func() { p.Knock, p.Address = knockAll(ctx, addresses[p.Name]) })
		}
	}
	if v.config == nil {
		return
	}
	v.Seeds = make([]diagnosis.Seed, len(v.config.Peers))
	for i, address := range v.config.Peers {
		all.Go(func() { v.Seeds[i] = diagnosis.Seed{Address: address, Knock: knock(ctx, address)} })
	}
	if v.MDNS = (&diagnosis.MDNS{Off: !v.config.MDNS || v.config.Listen.Addr().IsLoopback()}); !v.MDNS.Off {
		all.Go(func() { v.hear(ctx) })
	}
}

// listPeers lists the other nodes, and returns the addresses at which each was last known.
func (v *visit) listPeers() map[string][]string {
	addresses := map[string][]string{}
	saved, _ := v.folder.PeersFile().Load() // a daemon too does without them
	for _, p := range saved {
		if c, err := pki.Verify(v.own.Cluster(), p.Certificate); err == nil {
			addresses[c.Name()] = p.Addrs
		}
	}
	for _, c := range v.roster.Certificates() {
		if c.User() || c.Name() == v.own.Name() {
			continue
		}
		p := diagnosis.Peer{Name: c.Name()}
		if i := slices.IndexFunc(v.seen, func(s api.Peer) bool { return s.Name == p.Name }); i >= 0 {
			s := v.seen[i]
			p.Seen, p.Alive, p.RTT, p.Relay, p.ClockOffset, p.Problem = true, s.Alive, s.RTT, s.Relay, s.ClockOffset, s.Problem
		}
		v.Peers = append(v.Peers, p)
	}
	return addresses
}

func (v *visit) hear(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, hearTime)
	defer cancel()
	var keys []pki.PublicKey
	keys, v.MDNS.Problem = discovery.BrowseKeys(ctx, v.own.Cluster())
	for _, c := range v.roster.Certificates() {
		if c.Name() != v.own.Name() && slices.Contains(keys, c.Key()) {
			v.MDNS.Heard = append(v.MDNS.Heard, c.Name())
		}
	}
}

func knockAll(ctx context.Context, addresses []string) (best diagnosis.Knock, at string) {
	if len(addresses) == 0 {
		return diagnosis.NoAddress, ""
	}
	outcomes := make([]diagnosis.Knock, len(addresses))
	var all sync.WaitGroup
	for i, address := range addresses {
		all.Go(func() { outcomes[i] = knock(ctx, address) })
	}
	all.Wait()
	best = slices.Max(outcomes)
	return best, addresses[slices.Index(outcomes, best)]
}

// knock sends no byte. To greet a node with this one's key would look like a clone.
func knock(ctx context.Context, address string) diagnosis.Knock {
	conn, err := (&net.Dialer{Timeout: knockTime}).DialContext(ctx, "tcp", address)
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
	return diagnosis.Silent
}
