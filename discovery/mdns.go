package discovery

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
	"github.com/libp2p/zeroconf/v2"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/edged/edged/internal/cluster/mesh"
)

const (
	networkCheck = 2 * time.Second
	// The service does not report a peer twice in 53 minutes, so it is made anew
	// this often while a member is missing.
	mdnsRenewal = 15 * time.Second
	// maxMDNSDials bounds what anyone on the LAN can make this node do.
	maxMDNSDials = 8
)

func serviceName(m *mesh.Mesh) string { return serviceOf(m.Certificate().Cluster()) }

// browse runs mDNS, and restarts it when the machine's addresses change, since a
// service that starts before its interface never recovers.
func (d *Discovery) browse() {
	name, finder := serviceName(d.mesh), newFinder(d.ctx, d.mesh, d.log)

	var service mdns.Service
	stop := func() {
		if service != nil {
			service.Close()
			service = nil
		}
	}
	defer stop()
	var started time.Time
	var startedOn []string
	for live := true; live; live = pause(d.ctx, networkCheck, nil) {
		addrs := d.lanAddrs()
		connected, members := d.census()
		looking := service == nil || connected == 0 || connected < members
		if slices.Equal(addrs, startedOn) && (!looking || time.Since(started) < mdnsRenewal) {
			continue
		}
		stop()
		if started, startedOn = time.Now(), addrs; len(addrs) == 0 {
			continue
		}
		service = mdns.NewMdnsService(d.mesh.Host, name, finder)
		if err := service.Start(); err != nil {
			d.log.Debug("cannot start mDNS", "error", err)
			stop()
		}
	}
}

// lanAddrs returns where this node listens, loopback apart. A node with no such
// address stays off the LAN altogether.
func (d *Discovery) lanAddrs() []string {
	return slices.DeleteFunc(d.mesh.ListenAddrs(), func(addr string) bool {
		at, err := netip.ParseAddrPort(addr)
		return err != nil || at.Addr().IsLoopback()
	})
}

// listenForNodes asks by mDNS until ctx ends. libp2p's service would also announce
// the asker, so this reads that service's records itself.
func listenForNodes(ctx context.Context, m *mesh.Mesh, log *slog.Logger) {
	var all sync.WaitGroup
	defer all.Wait()
	finder := newFinder(ctx, m, log)
	// One for each, since a machine may lack either.
	for _, family := range []zeroconf.IPType{zeroconf.IPv4, zeroconf.IPv6} {
		entries, ended := make(chan *zeroconf.ServiceEntry), make(chan struct{})
		all.Go(func() {
			defer close(ended)
			if err := zeroconf.Browse(ctx, serviceName(m), "local", entries, zeroconf.SelectIPTraffic(family)); err != nil {
				log.Debug("cannot ask by mDNS", "error", err)
			}
		})
		all.Go(func() {
			for {
				select {
				case entry, open := <-entries:
					if !open {
						return
					}
					for _, found := range announced(entry.Text) {
						all.Go(func() { finder.HandlePeerFound(found) })
					}
				case <-ended:
					return
				}
			}
		})
	}
}

// announced returns the peers in a service's TXT records.
func announced(records []string) []peer.AddrInfo {
	var addrs []ma.Multiaddr
	for _, record := range records {
		if addr, err := ma.NewMultiaddr(strings.TrimPrefix(record, "dnsaddr=")); err == nil {
			addrs = append(addrs, addr)
		}
	}
	peers, _ := peer.AddrInfosFromP2pAddrs(addrs...) // one with no key spoils only its own answer
	return peers
}

type finder struct {
	ctx   context.Context
	mesh  *mesh.Mesh
	log   *slog.Logger
	slots chan struct{}
}

func newFinder(ctx context.Context, m *mesh.Mesh, log *slog.Logger) finder {
	return finder{ctx, m, log, make(chan struct{}, maxMDNSDials)}
}

// HandlePeerFound dials only within our own subnets, since anyone can answer mDNS.
func (f finder) HandlePeerFound(found peer.AddrInfo) {
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	default:
		return
	}
	if addrs := onLink(mesh.HostPorts(found.Addrs...), mesh.Subnets()); len(addrs) > 0 {
		if err := f.mesh.Dialer.DialPeer(f.ctx, found.ID, addrs); err != nil {
			f.log.Debug("cannot reach a node found by mDNS", "error", err)
		}
	}
}

func onLink(addrs []string, subnets []netip.Prefix) []string {
	return slices.DeleteFunc(addrs, func(addr string) bool {
		at, err := netip.ParseAddrPort(addr)
		return err != nil || at.Addr().IsLoopback() ||
			!slices.ContainsFunc(subnets, func(p netip.Prefix) bool { return p.Contains(at.Addr()) })
	})
}
